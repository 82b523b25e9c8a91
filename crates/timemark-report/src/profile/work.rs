//! What a region's queue executed, and how fast it did the work that the program stated.

use std::time::Duration;

use timemark_core::Clock;

use super::RegionStats;
use crate::KernelStats;
use crate::raw::Work;
use crate::units::ratio;

impl RegionStats {
    /// The time that the device spent executing, summed over the
    /// [`busy_calls`](Self::busy_calls). Unlike [`total`](Self::total), it is never scaled up.
    pub fn busy(&self) -> Option<Duration> {
        (self.tally.busy_calls > 0).then(|| Duration::from_nanos(self.tally.busy_ns))
    }

    /// The timed calls for which the vendor told a busy time.
    pub fn busy_calls(&self) -> u64 {
        self.tally.busy_calls
    }

    /// The share of its span, from 0 to 1, in which its queue ran nothing: it waited for the host,
    /// or for another queue.
    ///
    /// It is taken over the calls that have both a span and a complete busy time, which attached
    /// events do not give. `None` if there is no such call.
    pub fn idle(&self) -> Option<f64> {
        let tally = &self.tally;
        let mut busy = ratio(tally.watched_busy_ns, tally.watched.ns)?;
        // Among a sample, the calls that are timed in any case would weigh too much.
        let fair = tally.watched.without(tally.apart);
        if tally.busy_apart.calls == tally.apart.calls
            && tally.watched.calls == tally.busy_calls
            && let Some(weight) = ratio(tally.unsampled, fair.calls)
        {
            let fair_busy_ns = tally.watched_busy_ns.saturating_sub(tally.busy_apart.ns);
            busy = (tally.watched_busy_ns as f64 + weight * fair_busy_ns as f64)
                / (tally.watched.ns as f64 + weight * fair.ns as f64);
        }
        Some((1.0 - busy).max(0.0))
    }

    /// The kernels, copies and fills that its queue ran in it and its children, the longest first.
    ///
    /// They are those of the calls that [`idle`](Self::idle) is taken over, and are not scaled up
    /// under sampling. Beyond 64 names, the rest are summed in one last entry. Empty unless kernel
    /// times were on.
    pub fn kernels(&self) -> Vec<KernelStats> {
        self.tally.kernels.stats()
    }

    /// The bytes that its closed calls said they moved, timed or not. `None` if none did.
    pub fn bytes(&self) -> Option<u128> {
        stated(self.tally.work.bytes)
    }

    /// The floating-point operations that its closed calls stated. `None` if none did.
    pub fn flops(&self) -> Option<u128> {
        stated(self.tally.work.flops)
    }

    /// The items that its closed calls stated. `None` if none did.
    pub fn items(&self) -> Option<u128> {
        stated(self.tally.work.items)
    }

    /// The bytes of the calls that have a time on the [`rate_clock`](Self::rate_clock), over that
    /// time. Over several tracks or ranks it is the rate of one, not their sum.
    pub fn bytes_per_second(&self) -> Option<f64> {
        self.rate(|work| work.bytes)
    }

    /// As [`bytes_per_second`](Self::bytes_per_second), of floating-point operations.
    pub fn flops_per_second(&self) -> Option<f64> {
        self.rate(|work| work.flops)
    }

    /// As [`bytes_per_second`](Self::bytes_per_second), of items.
    pub fn items_per_second(&self) -> Option<f64> {
        self.rate(|work| work.items)
    }

    /// What its rates are taken over: busy time where it is known, and else its
    /// [`clock`](Self::clock). `None` if it has no rate, or mixes clocks.
    pub fn rate_clock(&self) -> Option<Clock> {
        self.rated_work()?.2
    }

    /// The busy time of all the calls that the total is of, with those that have none at the mean.
    pub(crate) fn whole_busy_ns(&self) -> Option<u64> {
        self.busy.total_ns()
    }

    /// The share of the work launched meanwhile that ran on other queues. `None` unless kernels
    /// were recorded.
    pub(crate) fn share_elsewhere(&self) -> Option<f64> {
        let (tally, elsewhere_ns) = (&self.tally, self.tally.elsewhere.ns);
        let recorded = elsewhere_ns > 0 || !tally.kernels.named.is_empty();
        ratio(
            elsewhere_ns,
            elsewhere_ns.saturating_add(tally.watched_busy_ns),
        )
        .filter(|_| recorded)
    }

    /// The work that has a time, with that time and its clock.
    fn rated_work(&self) -> Option<(Work, u64, Option<Clock>)> {
        let tally = &self.tally;
        let bases = [
            (tally.busy_work, tally.busy_ns, Some(Clock::Busy)),
            (tally.timed_work, tally.timed().ns, self.clock),
        ];
        let mut bases = bases.into_iter();
        bases.find(|&(work, ns, _)| ns > 0 && work != Work::default())
    }

    fn rate(&self, amount: fn(Work) -> u128) -> Option<f64> {
        let (work, ns, _) = self.rated_work()?;
        Some(stated(amount(work))? as f64 * 1e9 / ns as f64)
    }
}

fn stated(amount: u128) -> Option<u128> {
    (amount > 0).then_some(amount)
}
