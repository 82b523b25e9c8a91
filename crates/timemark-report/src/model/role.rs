/// What a row stands for. All but [`Region`](Self::Region) are top rows of a traced track, with
/// which its top rows add up to the wall time. They have a time, and no calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Role {
    /// A region of the program.
    #[default]
    Region,
    /// `(outside)`: busy and idle time that belongs to no region.
    Outside,
    /// `(timemark)`: idle time that tracing caused.
    Tracing,
    /// `(overlap)`: busy time that several top rows count. It is taken off their sum.
    Overlap,
    /// `(start-up)`: under `timemark run`, the time outside regions before the first launch.
    StartUp,
}

impl Role {
    pub(crate) const REMAINDERS: [Self; 4] =
        [Self::Outside, Self::Tracing, Self::Overlap, Self::StartUp];

    /// The name of its row. A region has the program's.
    pub fn row_name(self) -> Option<&'static str> {
        match self {
            Self::Region => None,
            Self::Outside => Some("(outside)"),
            Self::Tracing => Some("(timemark)"),
            Self::Overlap => Some("(overlap)"),
            Self::StartUp => Some("(start-up)"),
        }
    }
}
