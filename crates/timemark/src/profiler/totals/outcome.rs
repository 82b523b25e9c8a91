//! What a timer finds.

use timemark_report::Loss;

pub(crate) type Outcome = Result<Timed, Untimed>;

/// The time of one call.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timed {
    pub(crate) ns: i64,
    /// When it ended, on the host's clock.
    pub(crate) end_ns: Option<i64>,
    /// When the host opened and closed it.
    pub(crate) host_ns: Option<(i64, i64)>,
    /// Its busy time, where that is not from a tracer.
    pub(crate) busy_ns: Option<i64>,
    /// Whether that is all that the queue ran in the span, which leaves the rest idle.
    pub(crate) watched: bool,
    pub(crate) launch_bound: Option<bool>,
}

/// Why a call has no time.
#[derive(Clone, Copy)]
pub(crate) enum Untimed {
    Unsampled,
    TooDeep,
    Captured,
    Lost(Loss),
}

impl From<Loss> for Untimed {
    fn from(loss: Loss) -> Self {
        Self::Lost(loss)
    }
}
