use std::sync::Arc;

use timemark_core::DeviceInfo;
use timemark_report::raw::{KernelSlice, SpanData};

use super::handover::{Batch, Handover, Stretch};
use super::outcome::{Outcome, Timed, Untimed};
use super::row::Row;
use super::skipped::Skipped;
use crate::host_time::duration;
use crate::kernels::Executed;
use crate::profiler::calls::{Call, RowId, Source};
use crate::profiler::link::{Kind, Link};
use crate::profiler::shared::Shared;
use crate::profiler::span::{Label, Span};

/// One lane's finished calls, until its device takes them.
pub(crate) struct Totals {
    /// By row.
    rows: Vec<Option<Box<Row>>>,
    pub(crate) batch: Batch,
    /// Spans for the user's callback.
    pub(crate) outbox: Vec<Span>,
    pub(crate) skipped: Skipped,
    /// How many calls may be pending.
    pub(crate) room: usize,
    /// Whether its spans may meet those of another lane, or of a graph.
    pub(crate) has_company: bool,
    /// The device that its spans name.
    device: DeviceInfo,
    unplaced: (u64, u64),
    shared: Arc<Shared>,
    link: Arc<Link>,
}

impl Totals {
    pub(crate) fn new(shared: Arc<Shared>, link: Arc<Link>) -> Self {
        Self {
            rows: Vec::new(),
            batch: Batch::default(),
            outbox: Vec::new(),
            skipped: Skipped::new(shared.limits.pending),
            room: 0,
            has_company: false,
            device: link.queue.info().device().clone(),
            unplaced: (0, 0),
            shared,
            link,
        }
    }

    /// Counts a call, unless it was cancelled, hidden or opened before a reset.
    #[inline(always)]
    pub(crate) fn count(&mut self, call: &Call, outcome: &Outcome, executed: Option<Executed>) {
        if call.is_cancelled || call.own.choice.is_hidden || !self.shared.counts(call.window) {
            return;
        }
        if let (Ok(timed), Some(executed)) = (outcome, executed) {
            return self.count_executed(call, timed, executed);
        }
        row(&mut self.rows, call.own.row).add(call, outcome, 1, &self.shared);
        if let Ok(timed) = outcome {
            self.pass_on(call, timed);
        }
    }

    fn count_executed(&mut self, call: &Call, timed: &Timed, executed: Executed) {
        let timed = Timed {
            busy_ns: Some(executed.busy_ns as i64),
            watched: true,
            ..*timed
        };
        let row = row(&mut self.rows, call.own.row);
        row.add(call, &Ok(timed), 1, &self.shared);
        row.add_executed(&executed);
        let slices = executed.slices.into_iter();
        (self.batch.kernels).extend(slices.map(|(name, time_ns)| KernelSlice {
            name,
            row: call.own.row as usize,
            lane: call.own.lane,
            start_ns: time_ns.start,
            duration_ns: (time_ns.end - time_ns.start) as u64,
        }));
        self.pass_on(call, &timed);
    }

    /// Counts untimed calls that opened in one step of one window.
    pub(crate) fn count_untimed(&mut self, (step, window): (u64, u32), id: RowId, calls: u64) {
        if self.shared.counts(window) {
            let mut call = Call::default();
            call.own.choice.step = step;
            row(&mut self.rows, id).add(&call, &Err(Untimed::Unsampled), calls, &self.shared);
        }
    }

    /// Counts replays of a graph by their stamps. Their steps are not known.
    pub(crate) fn count_stamps(&mut self, id: RowId, lane: u64, outcome: &Outcome, calls: u64) {
        let mut call = Call {
            source: Source::Stamps,
            window: u32::MAX,
            ..Call::default()
        };
        (call.own.row, call.own.lane) = (id, lane);
        call.own.choice.step = self.shared.sampler.step();
        let row = row(&mut self.rows, id);
        row.add(&call, outcome, calls, &self.shared);
        row.stats.steps.keep(0..0);
        if let Ok(timed) = outcome {
            self.pass_on(&call, timed);
        }
    }

    pub(crate) fn add_skipped(&mut self, lane: u64, (start_ns, end_ns): (i64, i64)) {
        let row = None;
        self.batch.stretches.push(Stretch {
            start_ns,
            end_ns,
            lane,
            row,
        });
    }

    /// Leaves a timed call for the device, and for the user's callback.
    #[inline(always)]
    fn pass_on(&mut self, call: &Call, timed: &Timed) {
        match timed.end_ns {
            // A tracer knows the overlap and the coverage exactly.
            _ if self.link.kind == Kind::All => {}
            Some(end_ns) => {
                let (start_ns, lane) = (end_ns - timed.ns, call.own.lane);
                if call.source == Source::Region
                    && let Some(skipped) = self.skipped.see(call.own.id, start_ns, end_ns)
                {
                    self.add_skipped(lane, skipped);
                }
                self.batch.stretches.push(Stretch {
                    start_ns,
                    end_ns,
                    lane,
                    row: Some(call.own.row),
                });
            }
            None => {
                self.unplaced.0 += 1;
                self.unplaced.1 = self.unplaced.1.saturating_add(timed.ns as u64);
            }
        }
        if self.wants_spans() && call.source != Source::Rest {
            self.describe(call, timed);
        }
    }

    /// Whether anything looks at single calls.
    #[inline]
    fn wants_spans(&self) -> bool {
        self.shared.settings.timeline_spans() > 0 || self.shared.callback.is_set()
    }

    /// Whether spans need their exact places, and not only ones good for this lane's coverage.
    pub(crate) fn wants_places(&self) -> bool {
        self.has_company || self.wants_spans()
    }

    fn describe(&mut self, call: &Call, timed: &Timed) {
        let (shared, id) = (&*self.shared, call.own.row);
        let known = Some(call).filter(|call| call.source != Source::Stamps);
        let start_ns = timed.end_ns.map(|end_ns| end_ns - timed.ns);
        let span = SpanData {
            row: id as usize,
            start_ns: start_ns.unwrap_or_default(),
            duration_ns: timed.ns as u64,
            enqueued_ns: timed.host_ns.filter(|_| self.link.kind != Kind::Host),
            step: known.map(|call| call.own.choice.step),
            tag: call.own.tag,
            id: known.map(|call| call.own.id),
            parent: call.parent_id,
            thread: known.map(|call| call.thread),
            lane: Some(call.own.lane),
        };
        if shared.callback.is_set() && !call.in_callback {
            let label = row(&mut self.rows, id).label.get_or_insert_with(|| {
                Arc::new(Label {
                    path: shared.names.path(id),
                    track: shared.names.track(id).name.into(),
                    device: self.device.clone(),
                    clock: self.link.queue.info().clock(),
                })
            });
            self.outbox.push(Span {
                label: label.clone(),
                time: duration(timed.ns),
                busy: timed.busy_ns.map(duration),
                host: (timed.host_ns).map(|(from_ns, to_ns)| duration(to_ns - from_ns)),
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

    /// Names another device in the spans from now on.
    pub(crate) fn set_device(&mut self, device: DeviceInfo) {
        self.device = device;
        (self.rows.iter_mut().flatten()).for_each(|row| row.label = None);
    }

    /// Bounds what waits for a device and a callback, where no region may come to pass it on.
    pub(crate) fn trim(&mut self) {
        let capacity = self.shared.settings.timeline_spans();
        self.unplaced.0 += keep_latest(&mut self.batch.spans, capacity);
        keep_latest(&mut self.batch.kernels, capacity);
        keep_latest(&mut self.outbox, self.shared.limits.open);
    }

    /// Gives up the rows' statistics, and leaves them empty.
    pub(crate) fn hand_over(&mut self, handover: &mut Handover) {
        let rows = (0..).zip(&mut self.rows);
        let rows = rows.filter_map(|(id, row)| Some((id, row.as_mut()?.take(&self.shared)?)));
        handover.rows.extend(rows);
        let (spans, ns) = std::mem::take(&mut self.unplaced);
        handover.unplaced.0 += spans;
        handover.unplaced.1 = handover.unplaced.1.saturating_add(ns);
    }
}

#[inline(always)]
fn row(rows: &mut Vec<Option<Box<Row>>>, id: RowId) -> &mut Row {
    if rows.len() <= id as usize {
        rows.resize_with(id as usize + 1, || None);
    }
    rows[id as usize].get_or_insert_with(new_row)
}

#[cold]
fn new_row() -> Box<Row> {
    Box::default()
}

/// Once there are twice as many as wanted, so that each is moved once. Returns how many went.
fn keep_latest<T>(items: &mut Vec<T>, count: usize) -> u64 {
    match items.len() / 2 >= count {
        true => items.drain(..items.len() - count).len() as u64,
        false => 0,
    }
}
