//! One queue's lock, and what is done outside it: placing marks and fetching records.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use timemark_report::Loss;

use super::recorder::Recorder;
use crate::lock::HotLock;
use crate::profiler::calls::{Origin, RowId};
use crate::profiler::link::{Kind, Link};
use crate::profiler::shared::Shared;
use crate::profiler::span::Span;
use crate::profiler::timers::{
    Backlog, Edge, Flush, Marks, OpenCall, Reach, Ticket, Timer, TracedTimer, Tracing,
};
use crate::profiler::totals::{Batch, Handover, Operation, Turns};

/// Spans that a lane gathers before its device takes them.
const BATCH: usize = 256;

/// A queue, one thread's share of the host or of a per-thread stream, or one track's of all queues.
// A cache line of its own, so that threads on neighbouring lanes do not slow each other.
#[repr(align(128))]
pub(crate) struct Lane {
    recorder: HotLock<Recorder>,
    turns: Turns,
    /// Its timer, if that is a tracer's, which needs no lock of the lane's.
    pub(crate) traced: Option<TracedTimer>,
    /// Its id and its `earliest` as of its last batch, which hold while it is too busy to ask.
    earliest: (AtomicU64, AtomicI64),
    pub(crate) tracing: Arc<Tracing>,
    pub(crate) link: Arc<Link>,
}

/// What a lane has ready after a call closed. The caller sees to it with no lock held.
#[derive(Clone, Copy, Default, PartialEq)]
#[must_use]
pub(crate) struct Ready {
    /// How many batches, for its device.
    pub(crate) batches: u8,
    /// Spans for the user's callback.
    pub(crate) spans: bool,
    /// It is time to fetch records, and to count finished calls.
    flush: bool,
    poll: bool,
}

impl Lane {
    pub(super) fn new(
        id: u64,
        shared: &Arc<Shared>,
        link: &Arc<Link>,
        tracing: Arc<Tracing>,
        timers: Vec<Box<dyn Timer>>,
        traced: Option<TracedTimer>,
    ) -> Self {
        Self {
            earliest: (id.into(), link.now_ns().into()),
            recorder: HotLock::new(Recorder::new(id, shared, link, timers)),
            turns: Turns::default(),
            traced,
            tracing,
            link: link.clone(),
        }
    }

    /// Comes before a call opens.
    #[inline(always)]
    pub(crate) fn prepare(&self) {
        self.tracing.prepare(&self.link.queue);
    }

    /// Runs what opens or closes a call, and now and then takes its time.
    #[inline(always)]
    pub(crate) fn metered<T>(&self, operation: impl FnOnce() -> T) -> T {
        let started_ns = self.turns.is_timed().then(|| self.start_meter());
        let result = operation();
        started_ns.inspect(|&started_ns| self.stop_meter(started_ns));
        result
    }

    /// The time, less what reading the clock once more will add.
    #[cold]
    fn start_meter(&self) -> i64 {
        self.turns.choose_next();
        self.recorder.lock().cost.count_others(&self.turns);
        let first_ns = self.link.now_ns();
        2 * self.link.now_ns() - first_ns
    }

    #[cold]
    fn stop_meter(&self, started_ns: i64) {
        let ns = self.link.now_ns() - started_ns;
        self.recorder.lock().sample_cost(ns);
    }

    /// Opens the call that `open` describes, unless there is no room for it: then it is counted as lost.
    #[inline(never)]
    pub(crate) fn open(&self, open: &mut OpenCall, origin: &Origin, name: &str) -> bool {
        let mut recorder = self.recorder.lock();
        let is_open = recorder.open(open, origin, name, None);
        recorder.cost.count(kind_of(open, Operation::Open));
        is_open
    }

    /// Places the first mark of a call that has opened, or the last of one that is to close. The
    /// caller holds no lock.
    #[inline(always)]
    pub(crate) fn place(&self, marks: &mut Marks, edge: Edge) {
        marks.place(edge, &self.link, &self.tracing);
    }

    #[inline(never)]
    pub(crate) fn close(&self, open: &mut OpenCall, is_cancelled: bool) -> Ready {
        if is_cancelled {
            open.change().is_cancelled = true;
        }
        let closed_ns = (!is_cancelled).then(|| open.note_end(&self.link));
        let mut recorder = self.recorder.lock();
        recorder.cost.count(kind_of(open, Operation::Close));
        recorder.close(open, false);
        self.after_close(&recorder, closed_ns.flatten())
    }

    /// Closes a call, has it `describe`d as its sibling `name`, and opens that with the same mark.
    /// Returns whether it is open.
    pub(crate) fn next(
        &self,
        open: &mut OpenCall,
        (origin, name): (&Origin, &str),
        describe: impl FnOnce(&mut OpenCall),
    ) -> (bool, Ready) {
        let (closed_ns, after) = (open.note_end(&self.link), open.timer);
        let mut recorder = self.recorder.lock();
        recorder.cost.count(kind_of(open, Operation::Next));
        recorder.close(open, true);
        describe(open);
        let is_open = recorder.open(open, origin, name, after);
        (is_open, self.after_close(&recorder, closed_ns))
    }

    /// Only a call that has a time asks for upkeep, so that a step which sampling skips makes no
    /// driver call.
    #[inline(always)]
    fn after_close(&self, recorder: &Recorder, closed_ns: Option<i64>) -> Ready {
        Ready {
            flush: self.is_flush_due(closed_ns),
            poll: closed_ns.is_some_and(|now_ns| recorder.is_due(now_ns)),
            ..ready(recorder)
        }
    }

    #[inline(always)]
    fn is_flush_due(&self, now_ns: Option<i64>) -> bool {
        now_ns.is_some_and(|now_ns| self.tracing.is_flush_due(now_ns))
    }

    /// Fetches records and counts finished calls, where it is time to.
    pub(super) fn upkeep(&self, ready: Ready) -> Ready {
        let flush = || self.tracing.flush_if_due(self.link.now_ns());
        // A traced lane counts it as idle time of ours.
        if let Some(ns) = ready.flush.then(flush).flatten()
            && self.link.kind != Kind::All
        {
            self.add_upkeep(ns);
        }
        match ready.poll {
            true => self.poll(Reach::Old),
            false => ready,
        }
    }

    pub(crate) fn rename(&self, open: &OpenCall, name: &str) {
        self.recorder.lock().rename(open, name);
    }

    // For the usual calls, which a thread opens and closes without it.

    /// What is due after a traced call that opened at that time has closed.
    #[inline(always)]
    pub(crate) fn after_traced(&self, opened_ns: Option<i64>) -> Ready {
        Ready {
            flush: self.is_flush_due(opened_ns),
            ..Ready::default()
        }
    }

    /// Lists calls that are open.
    pub(crate) fn list<'a>(&self, calls: impl Iterator<Item = &'a mut OpenCall>) {
        calls.for_each(|open| self.recorder.lock().list(open));
    }

    /// Takes the counts of untimed calls that opened in one step of one window.
    pub(crate) fn count_untimed(&self, when: (u64, u32), rows: impl Iterator<Item = (RowId, u64)>) {
        let totals = &mut self.recorder.lock().totals;
        rows.for_each(|(row, calls)| totals.count_untimed(when, row, calls));
    }

    // For its tracks, its device and its profiler. None waits for the device.

    pub(super) fn attach(&self) {
        self.recorder.lock().attach();
        self.tracing.set_unused(false);
    }

    pub(crate) fn detach(&self, track: u64) {
        self.recorder.lock().detach(track);
    }

    /// Counts all the calls that have finished.
    pub(super) fn collect(&self) -> Ready {
        self.link.passes.iter().for_each(|passes| passes.poll());
        let ready = self.poll(Reach::All);
        if !self.backlog().awaits_records {
            return ready;
        }
        self.tracing.flush(Flush::Ready);
        self.poll(Reach::All)
    }

    fn poll(&self, reach: Reach) -> Ready {
        let mut recorder = self.recorder.lock();
        recorder.poll(self.link.now_ns(), reach);
        ready(&recorder)
    }

    /// Reads its graphs' replays, unless another thread is in the lane.
    pub(crate) fn try_collect_replays(&self) -> Ready {
        let Some(mut recorder) = self.recorder.try_lock() else {
            return Ready::default();
        };
        if recorder.backlog().has_graphs {
            recorder.poll(self.link.now_ns(), Reach::Replays);
        }
        ready(&recorder)
    }

    pub(super) fn hand_in(&self, batch: &mut Batch) {
        self.hand_in_from(&mut self.recorder.lock(), batch);
    }

    /// A lane that is busy keeps its last `earliest`, and hands in by itself.
    pub(super) fn try_hand_in(&self, batch: &mut Batch) {
        if let Some(mut recorder) = self.recorder.try_lock() {
            recorder.poll_if_quiet(self.link.now_ns());
            self.hand_in_from(&mut recorder, batch);
        }
    }

    pub(super) fn hand_over(&self, is_reset: bool, batch: &mut Batch) -> Handover {
        let mut recorder = self.recorder.lock();
        recorder.cost.count_others(&self.turns);
        let handover = recorder.hand_over(is_reset);
        self.hand_in_from(&mut recorder, batch);
        handover
    }

    /// Hands over for the last time, if it has no track and nothing left to count.
    pub(super) fn retire(&self, batch: &mut Batch) -> Option<Handover> {
        let mut recorder = self.recorder.lock();
        if self.link.kind == Kind::All && recorder.is_unused() {
            self.tracing.set_unused(true);
            self.tracing.flush(Flush::Ready);
        }
        recorder.cost.count_others(&self.turns);
        let handover = recorder.retire()?;
        self.hand_in_from(&mut recorder, batch);
        Some(handover)
    }

    fn hand_in_from(&self, recorder: &mut Recorder, batch: &mut Batch) {
        batch.append(&mut recorder.totals.batch);
        self.earliest.1.store(recorder.earliest_ns(), Relaxed);
        self.earliest.0.store(recorder.id, Relaxed);
    }

    /// Its id, and the time before which no span that it has yet to hand in began.
    pub(super) fn earliest(&self) -> (u64, i64) {
        (self.earliest.0.load(Relaxed), self.earliest.1.load(Relaxed))
    }

    pub(super) fn take_spans(&self, spans: &mut Vec<Span>) {
        spans.append(&mut self.recorder.lock().totals.outbox);
    }

    pub(crate) fn add_upkeep(&self, ns: i64) {
        self.recorder.lock().cost.add_upkeep(ns);
    }

    pub(super) fn note_company(&self) {
        self.recorder.lock().totals.has_company = true;
    }

    /// Tells its timers that the profiler was turned on or off.
    pub(crate) fn follow_switch(&self) {
        let timers = &mut self.recorder.lock().timers;
        timers.iter_mut().for_each(|timer| timer.follow_switch());
    }

    pub(crate) fn abandon_pending(&self, reason: Loss) {
        self.recorder.lock().abandon_pending(reason);
    }

    pub(crate) fn backlog(&self) -> Backlog {
        self.recorder.lock().backlog()
    }

    /// The rows of the calls that were begun and have not been ended.
    pub(crate) fn unended(&self) -> Vec<RowId> {
        self.recorder.lock().unended()
    }
}

#[inline(always)]
fn kind_of(open: &OpenCall, if_timed: Operation) -> Operation {
    match open.ticket {
        Ticket::Untimed(_) => Operation::Untimed,
        _ => if_timed,
    }
}

#[inline(always)]
fn ready(recorder: &Recorder) -> Ready {
    let batches = recorder.totals.batch.stretches.len() / BATCH;
    Ready {
        batches: batches.try_into().unwrap_or(u8::MAX),
        spans: !recorder.totals.outbox.is_empty(),
        ..Ready::default()
    }
}
