//! What a profiler saw in keeping to a budget.

use super::sum::Sum;

/// A budget, and its bursts in one window.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BudgetData {
    /// The share of the wall time that timing may cost.
    pub share: f64,
    /// Whether slices of time stood for steps. The cost is then the bursts' whole length.
    pub by_time: bool,
    /// The bursts whose cost is known.
    pub bursts: u64,
    /// The time by which they outlasted as many usual steps, and what counting regions took.
    pub cost_ns: u64,
    /// Half the width of its 95% interval, from the scatter of the usual steps.
    pub cost_doubt_ns: u64,
    /// The steps between bursts, in which no replay of a graph was counted.
    pub untimed_steps: u64,
    /// Those of them that took far longer than usual.
    pub stalls: Sum,
    /// The wall time and the number of the longest.
    pub longest_stall: Option<(u64, u64)>,
    /// Why the vendor's tracing stayed in the process between bursts.
    pub stays_because: Option<String>,
}

impl BudgetData {
    /// Notes that `step` took `ns`, which is far longer than usual.
    pub fn add_stall(&mut self, step: u64, ns: u64) {
        self.stalls.record(ns);
        self.longest_stall = self.longest_stall.max(Some((ns, step)));
    }

    /// Widens the cost's interval by an independent error.
    pub fn add_doubt(&mut self, ns: u64) {
        self.cost_doubt_ns = (self.cost_doubt_ns as f64).hypot(ns as f64) as u64;
    }

    /// Adds a `later` window.
    pub fn merge(&mut self, later: Self) {
        (self.share, self.by_time) = (later.share, later.by_time);
        self.bursts = self.bursts.saturating_add(later.bursts);
        self.cost_ns = self.cost_ns.saturating_add(later.cost_ns);
        self.add_doubt(later.cost_doubt_ns);
        self.untimed_steps = self.untimed_steps.saturating_add(later.untimed_steps);
        self.stalls.merge(later.stalls);
        self.longest_stall = self.longest_stall.max(later.longest_stall);
        self.stays_because = self.stays_because.take().or(later.stays_because);
    }
}
