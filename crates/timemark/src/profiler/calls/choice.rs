//! What is done in a step, and with one call.

/// What is done in a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    Timed,
    Skipped,
    /// It is timed, and is no fair sample of the later ones.
    WarmUp,
    /// Tracers start, for a burst that begins with the next step.
    LeadIn,
    /// Tracers let go.
    Rest,
}

impl Phase {
    pub(super) const ALL: [Self; 5] = [
        Self::Timed,
        Self::Skipped,
        Self::WarmUp,
        Self::LeadIn,
        Self::Rest,
    ];

    /// Whether it lies between a budget's bursts.
    #[inline]
    pub(crate) fn is_between(self) -> bool {
        matches!(self, Self::LeadIn | Self::Rest)
    }
}

/// When a call opened, and why it is timed, if it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Choice {
    pub(crate) step: u64,
    /// It changes with a budget's phase, and wraps around.
    pub(super) era: u16,
    /// The sampler chose it.
    pub(crate) sampled: bool,
    /// It is timed whatever the sampler chose, so it is no fair sample of its row.
    pub(crate) apart: bool,
    /// It opened between a budget's bursts, where no tracer hears of it.
    pub(crate) between: bool,
    /// No call inside it is counted. Their numbers are estimated instead.
    pub(crate) hides_inside: bool,
    /// It lies in such a call.
    pub(crate) is_hidden: bool,
}

impl Choice {
    #[inline]
    pub(crate) fn is_timed(self) -> bool {
        self.sampled || self.apart
    }

    /// Whether not even a tracer hears of it.
    #[inline]
    pub(crate) fn is_only_counted(self) -> bool {
        self.between && !self.is_timed()
    }
}

/// One round of the wyrand mixer. Ranks that were built apart must agree on it, so it is no
/// library's to change.
pub(super) fn mixed(number: u64) -> u64 {
    let seed = number.wrapping_add(0x2d35_8dcc_aa6c_78a5);
    let product = u128::from(seed) * u128::from(seed ^ 0x8bb8_4b93_962e_acc9);
    product as u64 ^ (product >> 64) as u64
}
