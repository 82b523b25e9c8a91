//! What the lanes of one device have handed in during one window.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use timemark_core::DeviceInfo;
use timemark_report::raw::{KernelSlice, SpanData};

use super::coverage::Coverage;
use super::overlap::Overlap;
use crate::profiler::calls::RowId;
use crate::profiler::shared::Shared;
use crate::profiler::totals::{Batch, Handover, RowStats};

/// New spans that make a settling worth its cost.
const SETTLE_AFTER: usize = 1024;

pub(super) struct Ledger {
    pub(super) totals: DeviceTotals,
    /// Those on which its tracers have seen work, in any window.
    pub(super) traced_devices: Vec<Arc<DeviceInfo>>,
    overlap: Option<Overlap>,
    coverage: Coverage,
    /// Kept for its capacity.
    batch: Batch,
    settle_at: usize,
    shared: Arc<Shared>,
}

#[derive(Default)]
pub(super) struct DeviceTotals {
    pub(super) rows: FxHashMap<RowId, RowStats>,
    pub(super) timeline: VecDeque<SpanData>,
    pub(super) kernels: VecDeque<KernelSlice>,
    /// Spans that fell out of the timeline, or had no place on it.
    pub(super) dropped: u64,
    pub(super) cost_ns: u64,
    /// The most that one lane has told since the last reading.
    pub(super) tracer_ns: u64,
    pub(super) alignment_error_ns: Option<i64>,
    unplaced_ns: u64,
}

impl Ledger {
    pub(super) fn new(shared: Arc<Shared>, finds_overlap: bool) -> Self {
        Self {
            totals: DeviceTotals::default(),
            traced_devices: Vec::new(),
            overlap: finds_overlap.then(Overlap::default),
            coverage: Coverage::default(),
            batch: Batch::default(),
            settle_at: 0,
            shared,
        }
    }

    /// Takes the spans that `fill` puts in a batch.
    pub(super) fn take_batch<T>(&mut self, fill: impl FnOnce(&mut Batch) -> T) -> T {
        let result = fill(&mut self.batch);
        if let Some(overlap) = &mut self.overlap {
            self.batch
                .stretches
                .iter()
                .for_each(|&stretch| overlap.add(stretch));
        }
        for span in self
            .batch
            .stretches
            .drain(..)
            .filter(|span| span.row.is_some())
        {
            self.coverage.add(span.start_ns, span.end_ns);
        }
        let (totals, capacity) = (&mut self.totals, self.shared.settings.timeline_spans());
        for span in self.batch.spans.drain(..).filter(|_| capacity > 0) {
            while totals.timeline.len() >= capacity {
                totals.timeline.pop_front();
                totals.dropped += 1;
            }
            totals.timeline.push_back(span);
        }
        totals.kernels.extend(self.batch.kernels.drain(..));
        (totals.kernels).drain(..totals.kernels.len().saturating_sub(capacity));
        result
    }

    pub(super) fn take(&mut self, handover: Handover) {
        let totals = &mut self.totals;
        for (row, stats) in &handover.rows {
            totals
                .rows
                .entry(*row)
                .or_default()
                .merge(stats, self.shared.limits.steps);
        }
        for device in handover.devices {
            if !self.traced_devices.contains(&device) {
                self.traced_devices.push(device);
            }
        }
        totals.dropped += handover.unplaced.0;
        totals.unplaced_ns = totals.unplaced_ns.saturating_add(handover.unplaced.1);
        totals.cost_ns = totals.cost_ns.saturating_add(handover.cost_ns);
        totals.tracer_ns = totals.tracer_ns.max(handover.tracer_ns);
        totals.alignment_error_ns = totals.alignment_error_ns.max(handover.alignment_error_ns);
    }

    pub(super) fn should_settle(&self) -> bool {
        self.unsettled() >= self.settle_at
    }

    fn unsettled(&self) -> usize {
        self.coverage
            .len()
            .max(self.overlap.as_ref().map_or(0, Overlap::len))
    }

    /// Decides what no later span can change, given each lane's id and horizon.
    pub(super) fn settle(&mut self, horizons: impl Iterator<Item = (u64, i64)>) {
        let mut earliest_ns = i64::MAX;
        let horizons =
            horizons.inspect(|&(_, horizon_ns)| earliest_ns = earliest_ns.min(horizon_ns));
        match &mut self.overlap {
            Some(overlap) => overlap.settle(horizons, |row, overlapped| {
                let tally = &mut self.totals.rows.entry(row).or_default().tally;
                tally.overlapped.record(overlapped);
            }),
            None => horizons.for_each(drop),
        }
        self.coverage.settle(earliest_ns);
        self.settle_at = 2 * self.unsettled() + SETTLE_AFTER;
    }

    /// The union of the spans, unless over 1% of their time has no place. Settle first.
    pub(super) fn covered_ns(&self) -> Option<u64> {
        let (covered_ns, totals) = (self.coverage.total_ns(), &self.totals);
        // The union of a sample of the spans says nothing of the union of all.
        let mut tallies = totals.rows.values().map(|stats| &stats.tally);
        let whole = tallies.all(|tally| tally.unsampled == tally.too_deep);
        (whole && totals.unplaced_ns <= covered_ns / 100).then_some(covered_ns)
    }

    /// Starts an empty window at `now_ns`. The step `in_progress` ends there, so its totals go along.
    pub(super) fn restart(&mut self, now_ns: i64, in_progress: Option<u64>) {
        self.overlap.iter_mut().for_each(Overlap::end_window);
        self.coverage = Coverage::starting_at(now_ns);
        let rows = std::mem::take(&mut self.totals).rows;
        let Some(step) = in_progress else { return };
        for (row, mut stats) in rows {
            stats.steps.keep(step..u64::MAX);
            self.totals.rows.entry(row).or_default().steps = stats.steps;
        }
    }
}
