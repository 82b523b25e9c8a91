use std::fmt;

/// What a comparison concludes about one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// It takes longer, by more than both thresholds and by more than the noise.
    Slower,
    /// It takes less time, by more than both thresholds and by more than the noise.
    Faster,
    /// The change lies within a threshold, and so does its whole confidence interval.
    Same,
    /// The noise could hide a change past the thresholds, or the samples are too few to tell.
    TooNoisy,
    /// The old runs have a time for it, and a new one has none that can be trusted.
    Missing,
    /// Only the new runs have a time for it.
    Added,
}

impl Verdict {
    /// Whether it always fails a gate: [`Slower`](Self::Slower) and [`Missing`](Self::Missing) do.
    pub fn fails(self) -> bool {
        matches!(self, Self::Slower | Self::Missing)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Same => "same",
            Self::TooNoisy => "too noisy",
            Self::Missing => "missing",
            Self::Added => "added",
        })
    }
}
