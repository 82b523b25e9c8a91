//! What is kept of one region on one rank.

use std::time::Duration;

use crate::profile::cells::{RATE_HEADINGS, Scale, busy_cells, rate_cells};
use crate::profile::work_record;
use crate::table::{Record, ms};
use crate::units::prefixed;
use crate::{LastingChange, RegionStats};

/// The lines under a region, of which it has those that some rank fills.
pub(super) const DETAILS: [&str; 8] = {
    let [bandwidth, compute, items] = RATE_HEADINGS;
    [
        "busy",
        "idle",
        "bytes a call",
        "flops a call",
        "items a call",
        bandwidth,
        compute,
        items,
    ]
};

#[derive(Clone, Debug)]
pub(super) struct Cell {
    pub(super) calls: u64,
    timed: u64,
    pub(super) total_ns: Option<u64>,
    pub(super) inexact: bool,
    pub(super) sampled: bool,
    pub(super) change: Option<LastingChange>,
    /// The texts of [`DETAILS`] and their fields, if it has a busy time or work.
    details: Option<Box<(Vec<String>, Record)>>,
}

impl Cell {
    pub(super) fn new(region: &RegionStats, steps: u64) -> Self {
        Self {
            calls: region.calls(),
            timed: region.timed(),
            total_ns: region.whole_ns(),
            inexact: region.is_inexact(),
            sampled: region.is_sampled(),
            change: region.lasting_change(),
            details: details(region, Scale::of(steps)).map(Box::new),
        }
    }

    /// Its text in one of the lines of [`DETAILS`].
    pub(super) fn detail(&self, line: usize) -> &str {
        self.details.as_ref().map_or("", |details| &details.0[line])
    }

    pub(super) fn record(&self, steps: u64) -> Record {
        let per_step = Scale::of(steps).ms_per_step(self.total_ns);
        let mut record = vec![
            ("steps", steps.into()),
            ("calls", self.calls.into()),
            ("timed", self.timed.into()),
            ("estimate", self.inexact.into()),
            ("total_ms", ms(self.total_ns.map(Duration::from_nanos))),
            ("ms_per_step", per_step.into()),
            ("change_step", self.change.map(|it| it.step()).into()),
            ("change_factor", self.change.map(|it| it.factor()).into()),
        ];
        record.extend(self.details.iter().flat_map(|details| details.1.clone()));
        record
    }
}

fn details(region: &RegionStats, scale: Scale) -> Option<(Vec<String>, Record)> {
    let amounts = [
        (region.bytes(), "B"),
        (region.flops(), "FLOP"),
        (region.items(), ""),
    ];
    if region.busy_calls() == 0 && amounts.iter().all(|(amount, _)| amount.is_none()) {
        return None;
    }
    let closed = (region.calls() - region.open()).max(1);
    let amounts = amounts.map(|(amount, unit)| {
        let text = amount.map(|amount| prefixed(amount as f64 / closed as f64, unit));
        text.unwrap_or_default()
    });
    let texts = busy_cells(region, scale).into_iter().chain(amounts);
    let busy = scale.ms_per_step(region.whole_busy_ns());
    let fields = [
        ("busy_ms_per_step", busy.into()),
        ("idle", region.idle().into()),
    ];
    let record = work_record(region).into_iter().chain(fields);
    Some((texts.chain(rate_cells(region)).collect(), record.collect()))
}
