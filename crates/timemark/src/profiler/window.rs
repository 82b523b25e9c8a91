//! Gathers what the tracks have counted into a profile.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use timemark_core::Clock;
use timemark_report::raw::{
    DeviceData, ProfileData, RowData, SpanData, StepTotals, TimelineData, TrackData,
};

use super::ledger::{Ledger, Placed};
use super::registry::{Registry, RowId};
use super::roster::{DeviceEntry, Roster};
use super::row_stats::RowStats;
use super::shared::Shared;
use super::span::Span;
use crate::host_time::{HostTime, nanos};
use crate::lock::lock;

/// What becomes of a window once it is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Then {
    /// It goes on.
    Keep,
    /// A new one begins, and inherits the calls that are not over.
    Take,
    /// A new one begins with nothing.
    Discard,
}

/// The stretch of time that the next profile will cover.
pub(super) struct Window {
    pub(super) host_time: HostTime,
    start_ns: i64,
    start_unix_ns: Option<u64>,
    first_step: u64,
    step_ends: VecDeque<(u64, i64)>,
}

/// The devices' results, still under the registry's numbers.
#[derive(Default)]
struct Gathered {
    devices: Vec<DeviceData>,
    rows: BTreeMap<RowId, RowStats>,
    spans: Vec<Placed>,
    dropped: u64,
}

impl Window {
    pub(super) fn begin(host_time: HostTime, first_step: u64) -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH
            .elapsed()
            .ok()
            .filter(|_| !host_time.is_steered());
        Self {
            start_ns: nanos(host_time.now()),
            start_unix_ns: since_epoch.map(|time| time.as_nanos() as u64),
            host_time,
            first_step,
            step_ends: VecDeque::new(),
        }
    }

    pub(super) fn end_step(&mut self, step: u64, capacity: usize) {
        if capacity > 0 {
            self.step_ends
                .drain(..self.step_ends.len().saturating_sub(capacity - 1));
            self.step_ends
                .push_back((step, nanos(self.host_time.now())));
        }
    }

    /// Spans that are found on the way go into `spans`, for the user's callback.
    pub(super) fn read(
        &mut self,
        shared: &Shared,
        roster: &Roster,
        then: Then,
        spans: &mut Vec<Span>,
    ) -> ProfileData {
        let step = shared.steps.current().number;
        let mut gathered = Gathered::default();
        for device in &roster.devices {
            let mut ledger = lock(&device.ledger);
            gather_tracks(shared, device, &mut ledger, then, &mut gathered.rows, spans);
            gathered.add(shared, device, &ledger);
            if then != Then::Keep {
                // The step in progress ends in the next window, so its totals go along.
                let rows = std::mem::take(&mut ledger.totals.rows);
                ledger.restart(nanos(self.host_time.now()));
                for (row, RowStats { mut steps, .. }) in
                    rows.into_iter().filter(|_| then == Then::Take)
                {
                    steps.forget_before(step);
                    ledger.totals.rows.entry(row).or_default().steps = steps;
                }
            }
        }
        let mut data = self.number(&shared.registry(), gathered, step);
        if shared.timeline_spans.load(Relaxed) == 0 {
            data.timeline = None;
        }
        data.errors = shared.incidents.errors(then != Then::Keep);
        data.limits_passed = shared.incidents.limits_passed(then != Then::Keep);
        if then != Then::Keep {
            *self = Self::begin(self.host_time.clone(), step);
        }
        data
    }

    /// Numbers the rows that had calls, with their parents, tracks and devices, from 0.
    fn number(&self, registry: &Registry, gathered: Gathered, step: u64) -> ProfileData {
        let Gathered {
            devices,
            mut rows,
            spans,
            dropped,
        } = gathered;
        rows.retain(|_, stats| stats.tally != Default::default());
        for row in rows.keys().copied().collect::<Vec<_>>() {
            let parent_of = |&row: &RowId| registry.rows[row as usize].parent;
            std::iter::successors(parent_of(&row), parent_of)
                .for_each(|parent| _ = rows.entry(parent).or_default());
        }
        let row_ids: Vec<_> = rows.keys().copied().collect();
        let lane_ids = distinct(row_ids.iter().map(|&row| registry.rows[row as usize].lane));
        let device_ids = distinct(lane_ids.iter().map(|&lane| registry.lanes[lane].device));

        let wall_ns = (nanos(self.host_time.now()) - self.start_ns).max(0) as u64;
        let since_start = |ns: i64| ns - self.start_ns;
        let device = |&id: &usize| {
            let covered_ns = devices[id].covered_ns.map(|ns| ns.min(wall_ns));
            DeviceData {
                covered_ns,
                ..devices[id].clone()
            }
        };
        let track = |&id: &usize| {
            let lane = &registry.lanes[id];
            TrackData {
                name: lane.name.to_string(),
                device: index_in(&device_ids, lane.device),
                ordered_by_marks: lane.ordered_by_marks,
            }
        };
        let row = |(id, mut stats): (RowId, RowStats)| {
            let row = &registry.rows[id as usize];
            stats.steps.forget_before(self.first_step);
            RowData {
                track: index_in(&lane_ids, row.lane),
                parent: row.parent.map(|parent| index_in(&row_ids, parent)),
                name: row.name.to_string(),
                tally: stats.tally,
                steps: StepTotals::new(stats.steps.known_from..step, stats.steps.iter()),
                history: Default::default(),
            }
        };
        let span = |span: Placed| SpanData {
            row: index_in(&row_ids, span.row),
            start_ns: since_start(span.start_ns),
            duration_ns: (span.end_ns - span.start_ns) as u64,
            enqueued_ns: span
                .enqueued_ns
                .map(|(opened, closed)| (since_start(opened), since_start(closed))),
            step: span.step,
            tag: span.tag,
            ..SpanData::default()
        };
        let step_ends = self
            .step_ends
            .iter()
            .map(|&(step, ns)| (step, since_start(ns)))
            .collect();
        ProfileData {
            start_unix_ns: self.start_unix_ns,
            wall_ns,
            first_step: self.first_step,
            steps: step - self.first_step,
            devices: device_ids.iter().map(device).collect(),
            tracks: lane_ids.iter().map(track).collect(),
            rows: rows.into_iter().map(row).collect(),
            timeline: Some(TimelineData {
                spans: spans.into_iter().map(span).collect(),
                step_ends,
                dropped,
                kernels: Vec::new(),
            }),
            ..ProfileData::default()
        }
    }
}

/// Moves all that a device's tracks have counted into its ledger, and notes in `rows` the calls
/// that are not over.
fn gather_tracks(
    shared: &Shared,
    device: &DeviceEntry,
    ledger: &mut Ledger,
    then: Then,
    rows: &mut BTreeMap<RowId, RowStats>,
    spans: &mut Vec<Span>,
) {
    for track in &device.tracks {
        let mut recorder = lock(&track.recorder);
        if then == Then::Discard {
            recorder.discard_unfinished();
        }
        recorder.collect(&track.source);
        spans.append(&mut recorder.rows.outbox);
        ledger.take_all(track, &mut recorder);
        for call in recorder.unfinished() {
            let stats = rows.entry(call.row).or_default();
            stats.add_to_step(Some(call.step), None, shared.limits.steps);
            if then == Then::Keep {
                *if call.is_open {
                    &mut stats.tally.open
                } else {
                    &mut stats.tally.pending
                } += 1;
            }
        }
    }
    ledger.settle();
}

impl Gathered {
    fn add(&mut self, shared: &Shared, device: &DeviceEntry, ledger: &Ledger) {
        let totals = &ledger.totals;
        for (&row, stats) in &totals.rows {
            self.rows
                .entry(row)
                .or_default()
                .merge(stats, shared.limits.steps);
        }
        self.spans.extend(&totals.timeline);
        self.dropped += totals.dropped;

        // The union of a sample of the spans says nothing of the union of all.
        let whole = totals.rows.values().all(|stats| stats.tally.unsampled == 0);
        let mark_ns = totals.marks.samples.quantile_ns(0.5);
        self.devices.push(DeviceData {
            info: device.info.clone(),
            clock: device.clock,
            covered_ns: ledger
                .covered_ns()
                .filter(|_| whole && device.clock == Clock::Span),
            mark_cost_ns: mark_ns.map(|ns| ns.saturating_mul(totals.marks.count)),
            alignment_error_ns: totals.alignment_error_ns.map(|ns| ns as u64),
        });
    }
}

fn distinct(ids: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut ids: Vec<_> = ids.collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

fn index_in<T: Ord>(sorted: &[T], id: T) -> usize {
    sorted.partition_point(|other| *other < id)
}
