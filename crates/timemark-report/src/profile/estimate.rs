//! Sums over calls of which only some were measured.

use crate::raw::Sum;

/// The time of `calls` calls, if `timed` of them take `total_ns`.
pub(crate) fn share_of(total_ns: u64, calls: u64, timed: u64) -> u64 {
    let ns = u128::from(total_ns) * u128::from(calls) / u128::from(timed);
    u64::try_from(ns).unwrap_or(u64::MAX)
}

/// The time of some measured calls, and of others that are taken at their mean.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Estimate {
    measured: Sum,
    /// The measured calls that can stand for others.
    fair: Sum,
    /// The time of the others, each taken at its own track's mean.
    others_ns: u64,
    /// The others of tracks that have no mean. They are taken at that of all the tracks.
    without_mean: u64,
}

impl Estimate {
    /// The `warm_up` calls are among the `measured`, and stand only for themselves.
    pub(crate) fn new(measured: Sum, warm_up: Sum, others: u64) -> Self {
        let mut estimate = Self {
            measured,
            fair: measured.without(warm_up),
            ..Self::default()
        };
        match estimate.at_the_mean_ns(others) {
            Some(ns) => estimate.others_ns = ns,
            None => estimate.without_mean = others,
        }
        estimate
    }

    /// `None` if no call was measured, or none that can stand for the others.
    pub(crate) fn total_ns(&self) -> Option<u64> {
        let parts = [self.others_ns, self.at_the_mean_ns(self.without_mean)?];
        let total_ns = parts
            .into_iter()
            .fold(self.measured.ns, u64::saturating_add);
        (self.measured.calls > 0).then_some(total_ns)
    }

    /// The time of so many further calls.
    pub(crate) fn at_the_mean_ns(&self, calls: u64) -> Option<u64> {
        match calls {
            0 => Some(0),
            _ => (self.fair.calls > 0).then(|| share_of(self.fair.ns, calls, self.fair.calls)),
        }
    }

    /// The part of the total that was not measured, but taken at the mean.
    pub(crate) fn others_ns(&self) -> u64 {
        self.others_ns
    }

    pub(crate) fn with_others_ns(self, others_ns: u64) -> Self {
        Self { others_ns, ..self }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.measured.merge(other.measured);
        self.fair.merge(other.fair);
        self.others_ns = self.others_ns.saturating_add(other.others_ns);
        self.without_mean = self.without_mean.saturating_add(other.without_mean);
    }
}
