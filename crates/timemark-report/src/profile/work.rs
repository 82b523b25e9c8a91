//! What a region's queue executed, and how fast it did the work that the program stated.

use std::time::Duration;

use timemark_core::Clock;

use super::{RegionStats, share_of};
use crate::KernelStats;
use crate::raw::Work;
use crate::units::ratio;

impl RegionStats {
    /// The time that the device spent executing, over the calls that [`total`](Self::total) is of.
    /// Those beyond the [`busy_calls`](Self::busy_calls) are taken at the mean.
    pub fn busy(&self) -> Option<Duration> {
        self.whole_busy_ns().map(Duration::from_nanos)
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
        let timed = ratio(tally.fully_seen_busy_ns, tally.fully_seen.ns)?;
        // Among a sample, the calls that are timed in any case would weigh too much.
        let is_like_total = self.is_estimate()
            && tally.warm_up_busy.calls == tally.warm_up.calls
            && tally.fully_seen.calls == tally.busy_calls;
        let totals = self.whole_busy_ns().zip(self.total_ns());
        let whole = totals.and_then(|(busy_ns, ns)| ratio(busy_ns, ns));
        Some((1.0 - whole.filter(|_| is_like_total).unwrap_or(timed)).max(0.0))
    }

    /// The [`idle`](Self::idle) share of its [`total`](Self::total). On a traced track it is the
    /// time in which the device ran nothing, and that was charged to it or to its children.
    pub fn idle_time(&self) -> Option<Duration> {
        self.idle_ns().map(Duration::from_nanos)
    }

    /// The part of its [`busy`](Self::busy) time that it launched outside its children. `None`
    /// unless kernels were recorded, and in a file before version 3.
    pub fn self_busy(&self) -> Option<Duration> {
        self.self_busy_ns().map(Duration::from_nanos)
    }

    /// The part of its [`idle_time`](Self::idle_time) that was charged to no child. `None` unless
    /// it is traced.
    pub fn self_idle_time(&self) -> Option<Duration> {
        self.self_idle_ns().map(Duration::from_nanos)
    }

    /// The share of its collectives' time, from 0 to 1, in which their device also ran other work.
    /// `None` unless it is traced and launched some of NCCL's kernels.
    pub fn hidden(&self) -> Option<f64> {
        ratio(self.tally.hidden_ns, self.tally.collective_ns)
    }

    /// The time of its collectives, over the calls that the total is of.
    pub(super) fn collective_ns(&self) -> Option<u64> {
        let tally = &self.tally;
        let busy_ns = self.whole_busy_ns().filter(|_| tally.collective_ns > 0)?;
        let scale = ratio(busy_ns, tally.fully_seen_busy_ns)?;
        Some((tally.collective_ns as f64 * scale) as u64)
    }

    /// Those of its [`kernels`](Self::kernels) that it launched outside its children.
    pub fn self_kernels(&self) -> Vec<KernelStats> {
        self.tally.own_kernels.stats()
    }

    /// The kernels, copies and fills that its queue ran in it and its children, the longest first.
    ///
    /// They are those of the calls that [`idle`](Self::idle) is taken over, and are not scaled up
    /// under sampling. Beyond 64 names, the rest are summed in one last entry. Empty unless it is
    /// traced, or kernel times were on.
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

    pub(super) fn idle_ns(&self) -> Option<u64> {
        let total_ns = self
            .total_ns()
            .filter(|_| self.tally.fully_seen.calls > 0)?;
        Some((self.idle().unwrap_or(0.0) * total_ns as f64).round() as u64)
    }

    pub(super) fn self_busy_ns(&self) -> Option<u64> {
        let tally = &self.tally;
        let is_known = self.knows_own_kernels && tally.fully_seen.calls > 0;
        let busy_ns = self.whole_busy_ns().filter(|_| is_known)?;
        Some(share_of(
            tally.own_busy_ns,
            busy_ns,
            tally.fully_seen_busy_ns.max(1),
        ))
    }

    pub(super) fn self_idle_ns(&self) -> Option<u64> {
        let tally = &self.tally;
        let idle_ns = self.idle_ns().filter(|_| self.is_traced())?;
        let timed_ns = tally.fully_seen.ns.saturating_sub(tally.fully_seen_busy_ns);
        Some(share_of(tally.own_idle_ns, idle_ns, timed_ns.max(1)))
    }

    /// The share of the work launched meanwhile that ran on other queues. `None` unless kernels
    /// were recorded.
    pub(crate) fn share_elsewhere(&self) -> Option<f64> {
        let (tally, elsewhere_ns) = (&self.tally, self.tally.elsewhere.ns);
        let recorded = elsewhere_ns > 0 || !tally.kernels.named.is_empty();
        ratio(
            elsewhere_ns,
            elsewhere_ns.saturating_add(tally.fully_seen_busy_ns),
        )
        .filter(|_| recorded && !self.is_traced())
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
