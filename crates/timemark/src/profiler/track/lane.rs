//! One queue's lock, and what is done outside it: reading the clock and placing marks.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use timemark_core::Position;
use timemark_report::Loss;

use super::cost::{Operation, Turns};
use super::record::{Frame, OpenCall, Parent, Request, Start};
use super::recorder::{End, Recorder};
use super::totals::{Batch, Handover, Then};
use super::watched::Watched;
use crate::lock::{lock, try_lock};
use crate::profiler::link::Link;
use crate::profiler::names::RowId;
use crate::profiler::shared::Shared;
use crate::profiler::span::Span;
use crate::profiler::timer::{KernelTimer, Reach, Untimed};

/// Spans that a lane gathers before its device takes them.
const BATCH: usize = 256;

/// A queue, or one thread's share of the host or of a per-thread stream.
// A cache line of its own, so that threads on neighbouring lanes do not slow each other.
#[repr(align(128))]
pub(crate) struct Lane {
    recorder: Mutex<Recorder>,
    turns: Turns,
    /// Its id and its horizon as of its last batch, which hold while it is too busy to ask.
    horizon: (AtomicU64, AtomicI64),
    /// Its device's.
    kernels: Arc<KernelTimer<Watched>>,
    pub(crate) link: Arc<Link>,
}

/// What a lane has ready after a call closed. The caller sees to it with no lock held.
#[derive(Clone, Copy, Default)]
#[must_use]
pub(crate) struct Ready {
    /// How many batches, for its device.
    pub(crate) batches: usize,
    /// Spans for the user's callback.
    pub(crate) spans: bool,
}

/// How far a lane has got.
pub(crate) struct Progress {
    /// The calls with marks that have been collected.
    pub(crate) collected: u64,
    pub(crate) pending: u64,
    pub(crate) oldest: Option<RowId>,
    /// The replays that have been read. `None` if no graph holds a region of this lane.
    pub(crate) replays: Option<u64>,
}

impl Lane {
    pub(crate) fn new(
        shared: &Arc<Shared>,
        link: &Arc<Link>,
        kernels: &Arc<KernelTimer<Watched>>,
    ) -> Self {
        let recorder = Recorder::new(shared, link);
        Self {
            horizon: (recorder.id.into(), link.now_ns().into()),
            recorder: Mutex::new(recorder),
            turns: Turns::default(),
            kernels: kernels.clone(),
            link: link.clone(),
        }
    }

    #[inline(always)]
    pub(crate) fn open(&self, request: Request, parent: Parent) -> OpenCall {
        self.kernels.prepare(&self.link.queue);
        let meter = self.start_meter();
        let mut recorder = lock(&self.recorder);
        let mut call = recorder.begin(request, parent, None);
        let operation = kind_of(&call, Operation::Open);
        recorder.cost.count(operation);
        drop(recorder);
        self.place_start(&mut call, None);
        self.stop_meter(meter, operation);
        call
    }

    /// Closes `call` on `thread`. If it `nests`, that is in this lane.
    #[inline(always)]
    pub(crate) fn close(&self, call: &mut OpenCall, thread: u64, nests: bool) -> Ready {
        let (meter, operation) = (self.start_meter(), kind_of(call, Operation::Close));
        let (end, closed_ns) = self.place_end(call, thread);
        let mut recorder = lock(&self.recorder);
        if nests {
            recorder
                .open
                .seat(call.record.seat)
                .unnest(call.record.frame.id);
        }
        recorder.end(call, end, true, false);
        recorder.cost.count(operation);
        let (due, ready) = after_close(&recorder, closed_ns);
        drop(recorder);
        self.stop_meter(meter, operation);
        if due {
            self.collect(Reach::Ripe)
        } else {
            ready
        }
    }

    /// Closes `call`, and opens its sibling with the same mark.
    #[inline]
    pub(crate) fn next(&self, call: &mut OpenCall, request: Request) -> Ready {
        self.kernels.prepare(&self.link.queue);
        let (meter, operation) = (self.start_meter(), kind_of(call, Operation::Next));
        let (end, closed_ns) = self.place_end(call, request.thread);
        let position = match &end {
            End::Marks(marks) if self.kernels.is_running() => marks.position(&self.link),
            _ => None,
        };
        let mut recorder = lock(&self.recorder);
        if request.nests {
            recorder
                .open
                .seat(request.seat)
                .unnest(call.record.frame.id);
        }
        let joint = recorder.end(call, end, true, true);
        *call = recorder.begin(request, Parent::Given(call.parent), joint);
        recorder.cost.count(operation);
        let (due, ready) = after_close(&recorder, closed_ns);
        drop(recorder);
        self.place_start(call, position);
        self.stop_meter(meter, operation);
        if due {
            self.collect(Reach::Ripe)
        } else {
            ready
        }
    }

    /// Closes `call` as if it had never opened. A graph keeps its stamps, which must be paired.
    pub(crate) fn cancel(&self, call: &mut OpenCall) {
        let end = match std::mem::replace(&mut call.start, Start::Untimed(Untimed::Captured)) {
            Start::Graph { ring } => End::Graph { ring },
            Start::Marks(marks) => End::Untimed(Untimed::Captured, Some(marks)),
            Start::Host { .. } | Start::Untimed(_) => End::Untimed(Untimed::Captured, None),
        };
        lock(&self.recorder).end(call, end, false, false);
    }

    pub(crate) fn rename(&self, call: &mut OpenCall, name: &str) {
        lock(&self.recorder).rename(call, name);
    }

    #[inline(always)]
    fn place_start(&self, call: &mut OpenCall, joint: Option<Position>) {
        if let Start::Marks(marks) = &mut call.start
            && let Err(loss) = marks.place_start(&self.link)
            && let Start::Marks(marks) =
                std::mem::replace(&mut call.start, Start::Untimed(loss.into()))
        {
            lock(&self.recorder).marks.abandon(marks);
        }
        if self.kernels.is_running()
            && let Start::Marks(marks) = &call.start
        {
            call.watch = self.kernels.watch(marks.position(&self.link, joint));
        }
    }

    /// Also returns when a mark was placed, if one was.
    #[inline(always)]
    fn place_end(&self, call: &mut OpenCall, thread: u64) -> (End, Option<i64>) {
        let end = match std::mem::replace(&mut call.start, Start::Untimed(Untimed::Captured)) {
            Start::Host { opened_ns } => End::Host {
                opened_ns,
                closed_ns: self.link.now_ns(),
            },
            Start::Marks(marks)
                if self.link.is_per_thread && thread != call.record.frame.thread =>
            {
                End::Untimed(Loss::WrongThread.into(), Some(marks))
            }
            Start::Marks(marks) => match marks.close(&self.link) {
                Ok(marks) => {
                    if let Some(watch) = &mut call.watch {
                        watch.close(marks.position(&self.link));
                    }
                    let closed_ns = marks.closed_ns;
                    return (End::Marks(marks), Some(closed_ns));
                }
                Err((marks, why)) => End::Untimed(why, Some(marks)),
            },
            Start::Graph { ring } => End::Graph { ring },
            Start::Untimed(why) => End::Untimed(why, None),
        };
        (end, None)
    }

    /// Now and then: the time, less what reading the clock once more will add.
    #[inline(always)]
    fn start_meter(&self) -> Option<i64> {
        self.turns.is_timed().then(|| {
            let first_ns = self.link.now_ns();
            2 * self.link.now_ns() - first_ns
        })
    }

    #[inline(always)]
    fn stop_meter(&self, started_ns: Option<i64>, operation: Operation) {
        if let Some(started_ns) = started_ns {
            let ns = self.link.now_ns() - started_ns;
            lock(&self.recorder).cost.sample(operation, ns);
        }
    }

    // Seats, and nesting for calls that are timed on another lane.

    pub(crate) fn add_seat(&self, root: RowId, refused: bool) -> u32 {
        lock(&self.recorder).open.add_seat(root, refused)
    }

    pub(crate) fn drop_seat(&self, seat: u32) {
        let mut recorder = lock(&self.recorder);
        let track = recorder.open.seat(seat).number;
        recorder.graphs.leave(track);
        recorder.open.drop_seat(seat);
    }

    pub(crate) fn innermost(&self, seat: u32, thread: u64) -> Option<Frame> {
        lock(&self.recorder).open.seat(seat).innermost(thread)
    }

    pub(crate) fn nest(&self, seat: u32, call: &OpenCall) {
        if call.key.is_some() {
            lock(&self.recorder)
                .open
                .seat(seat)
                .stack
                .push(call.record.frame);
        }
    }

    pub(crate) fn unnest(&self, seat: u32, id: u64) {
        lock(&self.recorder).open.seat(seat).unnest(id);
    }

    pub(crate) fn update_nested(&self, seat: u32, frame: Frame) {
        lock(&self.recorder).open.seat(seat).update(frame);
    }

    // For its device and its profiler. None waits for the device.

    pub(crate) fn collect(&self, reach: Reach) -> Ready {
        let mut recorder = lock(&self.recorder);
        recorder.collect(self.link.now_ns(), reach);
        after_close(&recorder, None).1
    }

    /// Reads its graphs' replays, unless another thread is in the lane.
    pub(crate) fn try_collect_replays(&self) -> Ready {
        let Some(mut recorder) = try_lock(&self.recorder).filter(|lane| !lane.graphs.is_empty())
        else {
            return Ready::default();
        };
        let now_ns = self.link.now_ns();
        recorder.collect_replays(now_ns);
        recorder.cost.add_upkeep(self.link.now_ns() - now_ns);
        after_close(&recorder, None).1
    }

    pub(crate) fn hand_in(&self, batch: &mut Batch) {
        self.hand_in_from(&mut lock(&self.recorder), batch);
    }

    /// A lane that is busy keeps its last horizon, and hands in by itself.
    pub(crate) fn try_hand_in(&self, batch: &mut Batch) {
        if let Some(mut recorder) = try_lock(&self.recorder) {
            recorder.collect_if_quiet(self.link.now_ns());
            self.hand_in_from(&mut recorder, batch);
        }
    }

    pub(crate) fn hand_over(&self, then: Then, step: u64, batch: &mut Batch) -> Handover {
        let mut recorder = lock(&self.recorder);
        let handover = recorder.hand_over(then, step);
        self.hand_in_from(&mut recorder, batch);
        handover
    }

    /// Hands over for the last time, if no track is seated here and nothing is left to count.
    pub(crate) fn retire(&self, batch: &mut Batch) -> Option<Handover> {
        let recorder = &mut *lock(&self.recorder);
        // A graph can be replayed at any time.
        if recorder.open.live > 0 || !recorder.graphs.is_empty() {
            return None;
        }
        let now_ns = self.link.now_ns();
        recorder.collect(now_ns, Reach::All);
        if recorder.marks.pending().len() > 0 || !recorder.totals.outbox.is_empty() {
            return None;
        }
        if let Some(from_ns) = recorder.totals.blind.from_ns() {
            recorder.totals.add_blind(recorder.id, (from_ns, now_ns));
        }
        self.hand_in_from(recorder, batch);
        Some(recorder.hand_over(Then::Keep, 0))
    }

    fn hand_in_from(&self, recorder: &mut Recorder, batch: &mut Batch) {
        self.horizon.1.store(recorder.hand_in(batch), Relaxed);
        self.horizon.0.store(recorder.id, Relaxed);
    }

    /// Its id, and the time before which no span that it has yet to hand in began.
    pub(crate) fn horizon(&self) -> (u64, i64) {
        (self.horizon.0.load(Relaxed), self.horizon.1.load(Relaxed))
    }

    pub(crate) fn take_spans(&self, spans: &mut Vec<Span>) {
        spans.append(&mut lock(&self.recorder).totals.outbox);
    }

    pub(crate) fn add_upkeep(&self, ns: i64) {
        lock(&self.recorder).cost.add_upkeep(ns);
    }

    pub(crate) fn note_company(&self) {
        lock(&self.recorder).has_company = true;
    }

    /// Counts its graphs' replays from here on, or not, as `is_on` says under the lock.
    pub(crate) fn switch(&self, is_on: impl FnOnce() -> bool) {
        lock(&self.recorder).graphs.switch(is_on());
    }

    pub(crate) fn abandon_pending(&self, reason: Loss) {
        lock(&self.recorder).abandon_pending(Some(reason));
    }

    pub(crate) fn progress(&self) -> Progress {
        let recorder = lock(&self.recorder);
        let mut pending = recorder.marks.pending();
        Progress {
            collected: recorder.marks.collected(),
            pending: pending.len() as u64,
            oldest: pending.next().map(|((record, _), _)| record.frame.row),
            replays: recorder.graphs.replays(),
        }
    }
}

#[inline(always)]
fn kind_of(call: &OpenCall, if_timed: Operation) -> Operation {
    match call.start {
        Start::Untimed(_) => Operation::Untimed,
        _ => if_timed,
    }
}

/// Whether to collect, and what is ready. Only a call that placed a mark collects, so that a step
/// which sampling skips makes no driver call.
#[inline(always)]
fn after_close(recorder: &Recorder, closed_ns: Option<i64>) -> (bool, Ready) {
    let ready = Ready {
        batches: recorder.totals.batch.stretches.len() / BATCH,
        spans: !recorder.totals.outbox.is_empty(),
    };
    (
        closed_ns.is_some_and(|now_ns| recorder.should_collect(now_ns)),
        ready,
    )
}
