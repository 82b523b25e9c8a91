//! What the profiler costs the host on one lane.
//!
//! Timing every opening and closing would double the clock's reads, so a few stand for the rest.
//! Collecting and handing in come in bursts, and are timed always.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use timemark_report::raw::Histogram;

/// The first operations are all timed, for the sake of short runs.
const FIRST: u64 = 16;
/// A prime, so that it does not fall in with a program's own period.
const PERIOD: u64 = 127;
/// An operation was held back by a full queue if it took this long, and this many times the least.
const WAIT_NS: u64 = 20_000;
const WAIT_FACTOR: u64 = 10;

/// Operations that cost about the same each time.
#[derive(Clone, Copy, Default)]
pub(crate) enum Operation {
    Open,
    Close,
    Next,
    Untimed,
    /// Either end of a usual call.
    #[default]
    Usual,
}

#[derive(Default)]
pub(crate) struct Cost {
    /// For each kind of operation, how many there were and what a few of them took.
    counts: [u64; 5],
    samples: [Histogram; 5],
    last: Operation,
    sampled: u64,
    least_ns: [Option<u64>; 5],
    upkeep_ns: u64,
    /// The turns that have been counted.
    turns: u64,
}

/// Chooses the operations that are timed, without the lane's lock.
#[derive(Default)]
pub(crate) struct Turns {
    taken: AtomicU64,
    next_timed: AtomicU64,
}

impl Turns {
    #[inline]
    pub(crate) fn is_timed(&self) -> bool {
        // A turn that is lost in a race does no harm, and a true increment would be dear.
        let turn = self.taken.load(Relaxed);
        self.taken.store(turn + 1, Relaxed);
        turn >= self.next_timed.load(Relaxed)
    }

    /// Comes after a turn that is timed.
    pub(crate) fn choose_next(&self) {
        let taken = self.taken.load(Relaxed);
        let next = if taken < FIRST {
            taken
        } else {
            taken.next_multiple_of(PERIOD)
        };
        self.next_timed.store(next, Relaxed);
    }
}

impl Cost {
    #[inline]
    pub(crate) fn count(&mut self, operation: Operation) {
        self.counts[operation as usize] += 1;
        (self.last, self.turns) = (operation, self.turns + 1);
    }

    /// Counts the operations that it was not told of. Until the next that it is, they are the last.
    pub(crate) fn count_others(&mut self, turns: &Turns) {
        let others = turns.taken.load(Relaxed).saturating_sub(self.turns);
        self.counts[Operation::Usual as usize] += others;
        (self.last, self.turns) = (Operation::Usual, self.turns + others);
    }

    /// Takes the time of the last operation, and returns that of those which it stands for. It leaves
    /// out waits, which the next launch would have had in its place.
    pub(crate) fn sample(&mut self, ns: i64) -> u64 {
        let operation = self.last;
        self.sampled += 1;
        let (ns, least_ns) = (ns.max(0) as u64, &mut self.least_ns[operation as usize]);
        let least_ns = *least_ns.insert(least_ns.map_or(ns, |least_ns| least_ns.min(ns)));
        if ns > WAIT_NS.max(WAIT_FACTOR * least_ns) {
            return 0;
        }
        self.samples[operation as usize].record(ns);
        ns * if self.sampled > FIRST { PERIOD } else { 1 }
    }

    pub(crate) fn add_upkeep(&mut self, ns: i64) {
        self.upkeep_ns = self.upkeep_ns.saturating_add(ns.max(0) as u64);
    }

    /// The cost since it was last taken. The samples stay.
    pub(crate) fn take_ns(&mut self) -> u64 {
        let means = self.samples.each_ref().map(mean_ns);
        let unsampled_ns = means.into_iter().flatten().max().unwrap_or(0);
        let counts = std::mem::take(&mut self.counts).into_iter();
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
            cost.sample(ns);
        }
        assert_eq!(cost.take_ns(), 100 * 900);
    }
}
