//! What the profiler costs the host on one lane.
//!
//! Timing every opening and closing would double the clock's reads, so a few stand for the rest.
//! Collecting and handing in come in bursts, and are timed always.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use timemark_report::raw::Histogram;

/// The first operations are all timed, for the sake of short runs.
const FIRST: u32 = 16;
/// A prime, so that it does not fall in with a program's own period.
const PERIOD: u32 = 127;
/// An operation was held back by a full queue if it took this long, and this many times the least.
const WAIT_NS: u64 = 20_000;
const WAIT_FACTOR: u64 = 10;

/// Operations that cost about the same each time.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Open,
    Close,
    Next,
    Untimed,
}

#[derive(Default)]
pub(crate) struct Cost {
    /// For each kind of operation, how many there were and what a few of them took.
    operations: [(u64, Histogram); 4],
    least_ns: [Option<u64>; 4],
    upkeep_ns: u64,
}

/// Chooses the operations that are timed, without the lane's lock.
#[derive(Default)]
pub(crate) struct Turns(AtomicU32);

impl Turns {
    #[inline]
    pub(crate) fn is_timed(&self) -> bool {
        // A turn that is lost in a race does no harm, and a true increment would be dear.
        let turn = self.0.load(Relaxed);
        let next = if turn == FIRST + PERIOD {
            FIRST + 1
        } else {
            turn + 1
        };
        self.0.store(next, Relaxed);
        turn < FIRST || turn == FIRST + PERIOD
    }
}

impl Cost {
    #[inline]
    pub(crate) fn count(&mut self, operation: Operation) {
        self.operations[operation as usize].0 += 1;
    }

    /// Leaves out waits, which the next launch would have had in its place. Returns the time of the
    /// operations that it stands for.
    pub(crate) fn sample(&mut self, operation: Operation, ns: i64) -> u64 {
        let (ns, least_ns) = (ns.max(0) as u64, &mut self.least_ns[operation as usize]);
        let least_ns = *least_ns.insert(least_ns.map_or(ns, |least_ns| least_ns.min(ns)));
        if ns > WAIT_NS.max(WAIT_FACTOR * least_ns) {
            return 0;
        }
        self.operations[operation as usize].1.record(ns);
        ns * u64::from(PERIOD)
    }

    pub(crate) fn add_upkeep(&mut self, ns: i64) {
        self.upkeep_ns = self.upkeep_ns.saturating_add(ns.max(0) as u64);
    }

    /// The cost since it was last taken. The samples stay.
    pub(crate) fn take_ns(&mut self) -> u64 {
        let means = self
            .operations
            .each_ref()
            .map(|(_, samples)| mean_ns(samples));
        let unsampled_ns = means.into_iter().flatten().max().unwrap_or(0);
        let counts = self
            .operations
            .iter_mut()
            .map(|(count, _)| std::mem::take(count));
        (counts.zip(means))
            .map(|(count, ns)| count.saturating_mul(ns.unwrap_or(unsampled_ns)))
            .fold(std::mem::take(&mut self.upkeep_ns), u64::saturating_add)
    }
}

/// Leaves out the extremes: a thread that was put aside has not paid that for timing.
fn mean_ns(samples: &Histogram) -> Option<u64> {
    let deciles = (1..10).map(|tenths| Some(samples.quantile_ns(f64::from(tenths) / 10.0)? / 9));
    deciles.sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_for_a_full_queue_are_no_cost() {
        let mut cost = Cost::default();
        for ns in [900; 10].into_iter().chain([100_000; 90]) {
            cost.count(Operation::Open);
            cost.sample(Operation::Open, ns);
        }
        assert_eq!(cost.take_ns(), 100 * 900);
    }
}
