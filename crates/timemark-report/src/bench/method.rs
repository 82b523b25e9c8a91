//! How a benchmark's samples were taken.

use std::fmt;

/// Whether a gate kept the host's launch delay out of the samples, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BenchMethod {
    /// Each sample was enqueued behind a closed gate.
    Gated,
    /// Ungated, as the user asked.
    Ungated,
    /// Ungated, because the backend has no gate.
    NoGate,
    /// Ungated, because the work blocked behind the closed gate.
    GateBlocked,
}

/// The state of the device's cache at the start of each sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CacheMode {
    /// As the previous sample left it.
    #[default]
    Warm,
    /// Flushed, outside the timed span.
    Cold,
}

/// Why a benchmark took no more samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BenchStop {
    /// The median's confidence interval was tight, or more samples would not have narrowed it.
    Converged,
    /// The time budget ran out.
    Budget,
    /// It had the most samples allowed.
    SampleLimit,
    /// It was clearly slower than another variant of its race.
    Eliminated,
    /// A later release saved a reason that this one does not know.
    Other,
}

impl fmt::Display for BenchMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gated => "gated",
            Self::Ungated => "ungated (as asked)",
            Self::NoGate => "ungated (no gate)",
            Self::GateBlocked => "ungated (the work blocked)",
        })
    }
}

impl fmt::Display for CacheMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Warm => "warm",
            Self::Cold => "cold",
        })
    }
}

impl fmt::Display for BenchStop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Converged => "converged",
            Self::Budget => "budget",
            Self::SampleLimit => "sample limit",
            Self::Eliminated => "eliminated",
            Self::Other => "other",
        })
    }
}
