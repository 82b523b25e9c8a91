//! Counts one lane's finished calls into its rows, until its device takes them.

use std::sync::Arc;

use timemark_report::raw::{Block, Hints, SpanData, Work};

use super::blind::Blind;
use super::record::Record;
use super::row_stats::RowStats;
use crate::host_time::duration;
use crate::profiler::link::Link;
use crate::profiler::names::RowId;
use crate::profiler::shared::Shared;
use crate::profiler::span::{Label, Span};
use crate::profiler::timer::{Outcome, Timed, Untimed};

/// What becomes of a window once it is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Then {
    /// It goes on.
    Keep,
    /// A new one begins, and inherits the calls that are not over.
    Take,
    /// A new one begins with nothing.
    Discard,
}

/// Some time on a lane, by the host's clock.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub(crate) start_ns: i64,
    pub(crate) end_ns: i64,
    pub(crate) lane: u64,
    /// `None` where calls that sampling skipped may have run.
    pub(crate) row: Option<RowId>,
}

/// The places of finished calls.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) stretches: Vec<Stretch>,
    /// For the timeline. Their rows and times are still the profiler's own.
    pub(crate) spans: Vec<SpanData>,
}

/// All else that a lane has counted.
#[derive(Default)]
pub(crate) struct Handover {
    pub(crate) rows: Vec<(RowId, RowStats)>,
    /// The calls that are not over: each with its step, and whether it is open.
    pub(crate) unfinished: Vec<(RowId, u64, bool)>,
    /// The spans with no place in time, and their total.
    pub(crate) unplaced: (u64, u64),
    pub(crate) cost_ns: u64,
    pub(crate) alignment_error_ns: Option<i64>,
}

pub(super) struct Totals {
    /// By row.
    rows: Vec<Option<Box<RowTotals>>>,
    pub(super) batch: Batch,
    /// Spans for the user's callback.
    pub(super) outbox: Vec<Span>,
    pub(super) blind: Blind,
    unplaced: (u64, u64),
    /// The number of the window, and its first step.
    pub(super) window: (u32, u64),
    shared: Arc<Shared>,
    link: Arc<Link>,
}

#[derive(Default)]
struct RowTotals {
    /// Its calls of the latest step, which go into `stats` together.
    step: (u64, Block),
    stats: RowStats,
    hints: Hints,
    label: Option<Arc<Label>>,
}

impl Totals {
    pub(super) fn new(shared: Arc<Shared>, link: Arc<Link>, first_step: u64) -> Self {
        Self {
            rows: Vec::new(),
            batch: Batch::default(),
            outbox: Vec::new(),
            blind: Blind::default(),
            unplaced: (0, 0),
            window: (0, first_step),
            shared,
            link,
        }
    }

    #[inline(always)]
    pub(super) fn count(&mut self, record: &Record, outcome: &Outcome) {
        let (frame, window) = (&record.frame, self.window.0);
        let row = self.add(frame.row, frame.choice.step, outcome, 1);
        let tally = &mut row.stats.tally;
        if record.work != [0; 3] {
            let [bytes, flops, items] = record.work.map(u128::from);
            let work = Work {
                bytes,
                flops,
                items,
            };
            tally.work.merge(work);
            if let Ok(timed) = outcome {
                tally.timed_work.merge(work);
                timed.busy_ns.inspect(|_| tally.busy_work.merge(work));
            }
        }
        let Ok(timed) = outcome else { return };
        let host_ns = timed
            .host_ns
            .map_or(0, |(from_ns, to_ns)| (to_ns - from_ns) as u64);
        tally.host.record(host_ns);
        if frame.choice.apart {
            tally.apart.record(timed.ns as u64);
            tally.host_apart.record(host_ns);
            timed
                .busy_ns
                .inspect(|&ns| tally.busy_apart.record(ns as u64));
            row.stats.first_was_sampled |= frame.choice.sampled;
        }
        if record.window != window {
            tally.carried.record(timed.ns as u64);
        }
        if record.beside_parent {
            tally.beside_parent.record(timed.ns as u64);
        }
        if let Some(end_ns) = timed.end_ns
            && let Some(blind) = self.blind.see(frame.id, end_ns - timed.ns, end_ns)
        {
            self.add_blind(frame.lane, blind);
        }
        self.pass_on(frame.row, frame.lane, timed, Some(record));
    }

    /// Counts replays of a graph, whose steps are not known.
    pub(super) fn count_replays(&mut self, row: RowId, lane: u64, outcome: &Outcome, calls: u64) {
        let step = self.shared.sampler.step();
        self.add(row, step, outcome, calls).stats.steps.keep(0..0);
        if let Ok(timed) = outcome {
            self.pass_on(row, lane, timed, None);
        }
    }

    pub(super) fn add_blind(&mut self, lane: u64, (start_ns, end_ns): (i64, i64)) {
        let row = None;
        self.batch.stretches.push(Stretch {
            start_ns,
            end_ns,
            lane,
            row,
        });
    }

    #[inline(always)]
    fn add(&mut self, row: RowId, step: u64, outcome: &Outcome, calls: u64) -> &mut RowTotals {
        if self.rows.len() <= row as usize {
            self.rows.resize_with(row as usize + 1, || None);
        }
        let row = self.rows[row as usize].get_or_insert_default();
        if row.step.0 != step {
            row.end_step(self.window.1, self.shared.limits.steps);
            row.step.0 = step;
        }
        let (tally, block) = (&mut row.stats.tally, &mut row.step.1);
        match *outcome {
            Ok(ref timed) => {
                let ns = timed.ns as u64;
                block.merge(Block {
                    ns,
                    timed: 1,
                    untimed: 0,
                });
                tally.times.record_hinted(ns, &mut row.hints);
                if let Some(busy_ns) = timed.busy_ns {
                    tally.busy_ns = tally.busy_ns.saturating_add(busy_ns as u64);
                    tally.busy_calls += 1;
                    if timed.watched {
                        tally.watched.record(ns);
                        tally.watched_busy_ns =
                            tally.watched_busy_ns.saturating_add(busy_ns as u64);
                    }
                }
                if let Some(launch_bound) = timed.launch_bound {
                    tally.launch_bound.record(launch_bound);
                }
            }
            Err(why) => {
                block.untimed += calls;
                tally.too_deep += calls * u64::from(matches!(why, Untimed::TooDeep));
                *match why {
                    Untimed::Unsampled | Untimed::TooDeep => &mut tally.unsampled,
                    Untimed::Captured => &mut tally.captured,
                    Untimed::Lost(loss) => tally.lost.entry(loss).or_default(),
                } += calls;
            }
        }
        row
    }

    /// Leaves a timed call for the device, and for the user's callback.
    #[inline(always)]
    fn pass_on(&mut self, row: RowId, lane: u64, timed: &Timed, record: Option<&Record>) {
        match timed.end_ns {
            Some(end_ns) => self.batch.stretches.push(Stretch {
                start_ns: end_ns - timed.ns,
                end_ns,
                lane,
                row: Some(row),
            }),
            None => {
                self.unplaced.0 += 1;
                self.unplaced.1 = self.unplaced.1.saturating_add(timed.ns as u64);
            }
        }
        if self.wants_spans() {
            self.describe(row, lane, timed, record);
        }
    }

    /// Whether anything looks at single calls.
    #[inline]
    pub(super) fn wants_spans(&self) -> bool {
        self.shared.settings.timeline_spans() > 0 || self.shared.callback.is_set()
    }

    fn describe(&mut self, row: RowId, lane: u64, timed: &Timed, record: Option<&Record>) {
        let (shared, frame) = (&*self.shared, record.map(|record| &record.frame));
        let start_ns = timed.end_ns.map(|end_ns| end_ns - timed.ns);
        let span = SpanData {
            row: row as usize,
            start_ns: start_ns.unwrap_or_default(),
            duration_ns: timed.ns as u64,
            enqueued_ns: timed.host_ns.filter(|_| !self.link.is_host),
            step: frame.map(|frame| frame.choice.step),
            tag: frame.and_then(|frame| frame.tag),
            id: frame.map(|frame| frame.id),
            parent: record.and_then(|record| record.parent),
            thread: frame.map(|frame| frame.thread),
            lane: Some(lane),
        };
        if shared.callback.is_set() && !record.is_some_and(|record| record.in_callback) {
            let totals = self.rows[row as usize].get_or_insert_default();
            let label = totals.label.get_or_insert_with(|| {
                let info = self.link.queue.info();
                Arc::new(Label {
                    path: shared.names.path(row),
                    track: shared.names.track(row).name.into(),
                    device: info.device().clone(),
                    clock: info.clock(),
                })
            });
            self.outbox.push(Span {
                label: label.clone(),
                time: duration(timed.ns),
                busy: timed.busy_ns.map(duration),
                launch_bound: timed.launch_bound,
                start_ns: start_ns.map(|ns| ns - shared.created_ns()),
                step: span.step,
                tag: span.tag,
                id: span.id,
                parent: span.parent,
                thread: span.thread,
            });
        }
        if start_ns.is_some() && shared.settings.timeline_spans() > 0 {
            self.batch.spans.push(span);
        }
    }

    /// Takes the rows' statistics, and leaves them empty.
    pub(super) fn take(&mut self) -> Handover {
        let rows = (0..).zip(&mut self.rows).filter_map(|(id, row)| {
            let row = row.as_mut()?;
            row.end_step(self.window.1, self.shared.limits.steps);
            (row.stats.tally.calls() > 0).then(|| (id, std::mem::take(&mut row.stats)))
        });
        Handover {
            rows: rows.collect(),
            unplaced: std::mem::take(&mut self.unplaced),
            ..Handover::default()
        }
    }
}

impl RowTotals {
    fn end_step(&mut self, first_step: u64, max_steps: usize) {
        let calls = std::mem::take(&mut self.step.1);
        if calls != Block::default() {
            self.stats
                .add_step(self.step.0, calls, first_step, max_steps);
        }
    }
}
