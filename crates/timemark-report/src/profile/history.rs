//! A region's time from its window's first step to its last.

use std::ops::Range;
use std::time::Duration;

use super::estimate::Estimate;
use crate::raw::{History, MAX_BLOCKS, Sum};
use crate::student;

/// A region's calls in some consecutive steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepBlock {
    steps: Range<u64>,
    calls: u64,
    timed: u64,
    total_ns: Option<u64>,
}

impl StepBlock {
    /// Its steps, of which there is at least one. They count from the profiler's creation.
    pub fn steps(&self) -> Range<u64> {
        self.steps.clone()
    }

    /// The calls that opened in them, and have finished.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// Those of the calls that have a time.
    pub fn timed(&self) -> u64 {
        self.timed
    }

    /// The time of the calls, with those that have none taken at the block's mean. `None` if
    /// there is no such mean.
    pub fn total(&self) -> Option<Duration> {
        self.total_ns.map(Duration::from_nanos)
    }

    /// The [`total`](Self::total) over the number of steps.
    pub fn per_step(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.total_ns? / self.len()))
    }

    pub(crate) fn len(&self) -> u64 {
        self.steps.end - self.steps.start
    }
}

/// A history, with the steps that it is of.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Course {
    history: History,
    window: Range<u64>,
    /// Where the longest of the merged windows ends.
    last_end: u64,
}

impl Course {
    pub(super) fn new(history: History, window: Range<u64>) -> Self {
        Self {
            history,
            last_end: window.end,
            window,
        }
    }

    /// Both together, over the steps that both cover. `None` if they begin at different steps.
    pub(super) fn merged(mut self, other: &Self) -> Option<Self> {
        (self.window.start == other.window.start).then(|| {
            self.history.merge(&other.history);
            self.window.end = self.window.end.min(other.window.end);
            self.last_end = self.last_end.max(other.last_end);
            self
        })
    }

    /// The share by which the mean of the timed calls may miss that of all, 19 times in 20. Each
    /// block is one observation, since neighbouring calls are alike. The `warm_up` calls come first.
    pub(super) fn doubt(&self, mut warm_up: u64) -> Option<f64> {
        let blocks = self.history.blocks.iter().filter(|block| {
            let is_fair = warm_up == 0 && block.timed > 0;
            warm_up = warm_up.saturating_sub(block.timed);
            is_fair
        });
        let blocks = Vec::from_iter(blocks.map(|block| (block.ns as f64, block.timed as f64)));
        let freedom = blocks.len().checked_sub(1).filter(|&freedom| freedom > 0)?;
        let (ns, calls) = (blocks.iter()).fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let squares = blocks.iter().map(|it| (it.0 - it.1 * ns / calls).powi(2));
        let variance = squares.sum::<f64>() * blocks.len() as f64 / freedom as f64;
        (ns > 0.0).then(|| student::interval(freedom as u64) * variance.sqrt() / ns)
    }

    /// The `warm_up` calls lie in the first block that has calls. Unless `settled`, the steps after
    /// the last such block may have calls that are yet to finish.
    pub(super) fn blocks(&self, mut warm_up: Sum, settled: bool) -> Vec<StepBlock> {
        if self.history.blocks.is_empty() {
            return Vec::new();
        }
        let steps = self.window.end - self.window.start;
        let mut history = self.history.clone();
        // A row that stopped early still has short blocks.
        while steps.saturating_sub(1) >> history.shift >= MAX_BLOCKS as u64 {
            history.coarsen();
        }
        let recorded = history.blocks.len();
        let count = steps.div_ceil(1 << history.shift) as usize;
        history.blocks.resize(count, Default::default());
        let blocks = history.iter().enumerate().map(|(index, (own, block))| {
            let measured = Sum {
                ns: block.ns,
                calls: block.timed,
            };
            let calls = block.timed.saturating_add(block.untimed);
            // The longer windows have calls in it that the shortest lacks.
            let uneven = own.end > steps && self.last_end > self.window.end;
            let total_ns = match calls {
                _ if uneven => None,
                0 => (settled || index < recorded).then_some(0),
                _ => {
                    Estimate::new(measured, std::mem::take(&mut warm_up), block.untimed).total_ns()
                }
            };
            StepBlock {
                steps: self.window.start + own.start..self.window.start + own.end.min(steps),
                calls,
                timed: block.timed,
                total_ns,
            }
        });
        blocks.collect()
    }
}
