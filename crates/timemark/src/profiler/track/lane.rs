//! One queue's lock, and what is done outside it: reading the clock and placing marks.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use timemark_core::{AsCommand, Command, Error, ErrorKind, Position};
use timemark_report::Loss;

use super::cost::{Operation, Turns};
use super::record::{Frame, Key, OpenCall, Parent, Request, Timer};
use super::recorder::Recorder;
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

    /// Opens `call`, unless there is no room for it: then it is counted as lost.
    #[inline(always)]
    pub(crate) fn open(&self, call: &mut OpenCall, request: Request, parent: Parent) {
        self.kernels.prepare(&self.link.queue);
        let meter = self.start_meter();
        let mut recorder = lock(&self.recorder);
        recorder.open(call, request, parent);
        let operation = kind_of(call, Operation::Open);
        recorder.cost.count(operation);
        drop(recorder);
        self.place_start(call, None);
        self.stop_meter(meter, operation);
    }

    #[inline(always)]
    pub(crate) fn close(&self, call: &mut OpenCall, request: Request) -> Ready {
        let (meter, operation) = (self.start_meter(), kind_of(call, Operation::Close));
        let (closed_ns, marked) = self.place_end(call, request.thread);
        let mut recorder = lock(&self.recorder);
        recorder.close(call, request, closed_ns);
        recorder.cost.count(operation);
        let ready = after_close(&recorder, marked.then_some(closed_ns));
        drop(recorder);
        self.stop_meter(meter, operation);
        ready.unwrap_or_else(|| self.collect(Reach::Ripe))
    }

    /// Closes `call`, and opens its sibling with the same mark.
    #[inline(always)]
    pub(crate) fn next(&self, call: &mut OpenCall, request: Request) -> Ready {
        self.kernels.prepare(&self.link.queue);
        let (meter, operation) = (self.start_meter(), kind_of(call, Operation::Next));
        let (closed_ns, marked) = self.place_end(call, request.thread);
        let position = (call.marks.as_ref())
            .filter(|_| self.kernels.is_running())
            .and_then(|marks| marks.end_position(&self.link));
        let mut recorder = lock(&self.recorder);
        recorder.next(call, request, closed_ns);
        recorder.cost.count(operation);
        let ready = after_close(&recorder, marked.then_some(closed_ns));
        drop(recorder);
        self.place_start(call, position);
        self.stop_meter(meter, operation);
        ready.unwrap_or_else(|| self.collect(Reach::Ripe))
    }

    /// Closes `call` as if it had never opened. A graph keeps its stamps, which must be paired.
    pub(crate) fn cancel(&self, call: &mut OpenCall, request: Request) {
        if !matches!(call.timer, Some(Timer::Graph { .. })) {
            call.timer = Some(Timer::Untimed(Untimed::Captured));
        }
        let mut recorder = lock(&self.recorder);
        recorder.open.call(call.key).counts = false;
        recorder.close(call, request, 0);
    }

    #[inline(always)]
    fn place_start(&self, call: &mut OpenCall, joint: Option<Position>) {
        let Some(marks) = &mut call.marks else { return };
        if let Err(loss) = marks.place_start(&self.link) {
            call.timer = Some(Timer::Untimed(loss.into()));
        } else if self.kernels.is_running() {
            let watch = self.kernels.watch(marks.position(&self.link, joint));
            lock(&self.recorder).open.call(call.key).watch = watch;
        }
    }

    /// Returns when a call that is being timed closed, and whether that took a mark.
    #[inline(always)]
    fn place_end(&self, call: &mut OpenCall, thread: u64) -> (i64, bool) {
        let placed = match (call.timer, &mut call.marks) {
            (Some(Timer::Host), _) => return (self.link.now_ns(), false),
            (Some(Timer::Marks), _) if self.link.is_per_thread && thread != call.thread => {
                Err(Loss::WrongThread.into())
            }
            (Some(Timer::Marks), Some(marks)) => marks.place_end(&self.link),
            _ => return (0, false),
        };
        let placed = placed.inspect_err(|&why| call.timer = Some(Timer::Untimed(why)));
        (placed.unwrap_or(0), placed.is_ok())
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

    // What a program tells or asks of an open call.

    pub(crate) fn rename(&self, key: Key, name: &str) -> Frame {
        lock(&self.recorder).rename(key, name)
    }

    pub(crate) fn tag(&self, key: Key, tag: u64) -> Frame {
        let mut recorder = lock(&self.recorder);
        let frame = &mut recorder.open.call(key).record.frame;
        frame.tag = Some(tag);
        *frame
    }

    pub(crate) fn add_work(&self, key: Key, work: [u64; 3]) {
        let mut recorder = lock(&self.recorder);
        for (sum, more) in recorder.open.call(key).record.work.iter_mut().zip(work) {
            *sum = sum.saturating_add(more);
        }
    }

    pub(crate) fn attach<C: Command>(&self, call: &OpenCall, command: &impl AsCommand<C>) {
        let attached = match call.timer {
            Some(Timer::Marks) => {
                let (command, mut recorder) = (command.as_command(), lock(&self.recorder));
                let commands = &mut recorder.open.call(call.key).commands;
                commands.get_or_insert_default().attach(command)
            }
            Some(Timer::Host) => Err(Error::new(
                ErrorKind::Misuse,
                "a command was attached on a host track; attach it on its queue's track",
            )),
            _ => Ok(()),
        };
        _ = self.link.checked(attached);
    }

    /// A call's frame, and its parent's.
    pub(crate) fn frames(&self, key: Key) -> (Frame, Option<Frame>) {
        let mut recorder = lock(&self.recorder);
        let call = recorder.open.call(key);
        (call.record.frame, call.parent)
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
        lock(&self.recorder).open.innermost(seat, thread).copied()
    }

    pub(crate) fn nest(&self, seat: u32, frame: Frame) -> Key {
        lock(&self.recorder).open.nest(seat, frame)
    }

    pub(crate) fn unnest(&self, seat: u32, key: Key) {
        let open = &mut lock(&self.recorder).open;
        open.seat(seat).unnest(key);
        open.release(key);
    }

    pub(crate) fn update_nested(&self, key: Key, frame: Frame) {
        lock(&self.recorder).open.call(key).record.frame = frame;
    }

    // For its device and its profiler. None waits for the device.

    pub(crate) fn collect(&self, reach: Reach) -> Ready {
        let mut recorder = lock(&self.recorder);
        recorder.collect(self.link.now_ns(), reach);
        ready(&recorder)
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
        ready(&recorder)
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
        if recorder.marks.len() > 0 || !recorder.totals.outbox.is_empty() {
            return None;
        }
        if let Some(from_ns) = recorder.totals.blind.since_ns() {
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
    match call.timer {
        Some(Timer::Untimed(_)) => Operation::Untimed,
        _ => if_timed,
    }
}

/// What is ready, or `None` if it is time to collect. Only a call that placed a mark collects, so
/// that a step which sampling skips makes no driver call.
#[inline(always)]
fn after_close(recorder: &Recorder, marked_ns: Option<i64>) -> Option<Ready> {
    let is_due = marked_ns.is_some_and(|now_ns| recorder.should_collect(now_ns));
    (!is_due).then(|| ready(recorder))
}

#[inline(always)]
fn ready(recorder: &Recorder) -> Ready {
    Ready {
        batches: recorder.totals.batch.stretches.len() / BATCH,
        spans: !recorder.totals.outbox.is_empty(),
    }
}
