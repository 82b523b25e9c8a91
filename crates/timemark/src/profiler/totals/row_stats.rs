//! What has been gathered about one row.

use timemark_report::raw::{Block, History, StepTotals, Sum, Tally};

#[derive(Clone)]
pub(crate) struct RowStats {
    pub(crate) tally: Tally,
    pub(crate) steps: StepTotals,
    pub(crate) history: History,
    /// Whether the sampler chose a call that was set apart as the first.
    pub(super) first_was_sampled: bool,
}

impl Default for RowStats {
    fn default() -> Self {
        Self {
            tally: Tally::default(),
            steps: StepTotals::unbounded(),
            history: History::default(),
            first_was_sampled: false,
        }
    }
}

impl RowStats {
    /// Adds calls of one step, in a window that began at `first_step`.
    pub(super) fn add_step(&mut self, step: u64, calls: Block, first_step: u64, max_steps: usize) {
        let total = (calls.untimed == 0).then_some(calls.ns);
        self.steps.add((step, total), max_steps);
        self.history.add(step.saturating_sub(first_step), calls);
    }

    pub(crate) fn merge(&mut self, other: &Self, max_steps: usize) {
        self.tally.merge(&other.tally);
        self.history.merge(&other.history);
        self.steps.keep(other.steps.kept());
        for total in other.steps.totals() {
            self.steps.add(total, max_steps);
        }
        self.first_was_sampled |= other.first_was_sampled;
    }

    /// The tally as a profile holds it. A first call that the sampler chose anyway is a fair
    /// sample, and serves where there is no other.
    pub(crate) fn take_tally(&mut self) -> Tally {
        let mut tally = std::mem::take(&mut self.tally);
        if self.first_was_sampled && tally.warm_up.calls == tally.times.count() {
            [tally.warm_up, tally.warm_up_host, tally.warm_up_busy] = [Sum::default(); 3];
        }
        tally
    }
}
