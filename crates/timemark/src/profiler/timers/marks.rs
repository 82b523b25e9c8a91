//! Times a call by two marks in its queue, and by the kernels between them if those are traced.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;

use timemark_core::Clock;
use timemark_report::Loss;

use super::open_call::{OpenCall, Ticket};
use super::placed::{Held, Joints, Pair, State};
use super::timer::{Backlog, Reach, Timer};
use crate::host_time::nanos;
use crate::kernels::Watch;
use crate::profiler::calls::Call;
use crate::profiler::clocks::{MarkClock, Neighbours, Outline};
use crate::profiler::link::Link;
use crate::profiler::problems::Limit;
use crate::profiler::totals::{Handover, Outcome, Timed, Totals, Untimed};
use crate::queue::Slot;

/// Recording leaves a call alone until it is this old, or this many are behind it. A younger one
/// is often pending, and on OpenCL such a poll costs two questions and a flush.
const OLD_NS: i64 = 10_000_000;
const OLD_BEHIND: usize = 256;

/// Calls that are read together. One close reads no more, so that it stays short when a long
/// backlog finishes at once; and each link of a chain of neighbours adds its rounding.
const BATCH: usize = 64;

/// A long kernel on another queue holds back a call's records. After this it counts without them.
const RECORDS_DEADLINE_NS: i64 = 10_000_000_000;

/// One lane's pending calls, in the order they closed.
pub(crate) struct MarkTimer {
    pending: VecDeque<Box<Pair>>,
    #[expect(clippy::vec_box, reason = "they are lent to calls")]
    spare: Vec<Box<Pair>>,
    /// So many of the first of those have given their marks back.
    emptied: usize,
    /// The calls whose span is known, and whose kernels are not, each with its deadline.
    waiting: VecDeque<(Call, Timed, Watch, i64)>,
    joints: Joints,
    /// The end of the call that was stopped last, if the next may share it: its key and its time.
    joint: Option<(usize, i64)>,
    /// On their way to the queue's pool, unless the next calls take them first.
    spent: Vec<Slot>,
    /// How many marks have been given a number.
    numbered: u64,
    /// How many calls have left `pending`.
    finished: u64,
    /// The batch in hand.
    batch: Vec<Outcome>,
    outlines: Vec<Outline>,
    neighbours: Neighbours,
    clock: MarkClock,
    // Last, so that marks are dropped before their queue.
    link: Arc<Link>,
}

impl Timer for MarkTimer {
    fn start(&mut self, open: &mut OpenCall, totals: &mut Totals) -> Option<Ticket> {
        let call = &open.call;
        if !call.own.choice.is_timed() {
            self.note_skip(totals);
            return Some(Ticket::Untimed(Untimed::Unsampled));
        }
        let joint = self.joint.take().filter(|_| open.joins);
        let opened_ns = match joint.map_or_else(|| self.opening_ns(), |(_, ns)| Ok(ns)) {
            Ok(ns) => ns,
            Err(why) => return Some(Ticket::Untimed(why)),
        };
        let mut pair = self.spare.pop().unwrap_or_default();
        self.emptied = self.emptied.min(self.spare.len());
        pair.end.fill(&mut self.spent, &self.link);
        if let Some((key, _)) = joint {
            self.joints[key].1 += 1;
            pair.start.spend(&mut self.spent);
            pair.start = Held::Joint(key);
        } else {
            pair.start.fill(&mut self.spent, &self.link);
            self.numbered += 1;
        }
        (pair.numbers.0, pair.thread, pair.opened_ns) = (self.numbered, call.thread, opened_ns);
        totals.skipped.time(call.own.id);
        (open.opened_ns, open.marks.0) = (Some(opened_ns), Some(pair));
        Some(Ticket::Marks)
    }

    fn stop(&mut self, open: &mut OpenCall, totals: &mut Totals) {
        let call = &open.call;
        self.joint = None;
        let why = match (open.marks.0.take(), open.ticket) {
            (Some(mut pair), _) => {
                let why = match pair.state {
                    State::Closed if self.has_room(pair.closed_ns, totals) => {
                        return self.keep(call, pair, open.joins);
                    }
                    State::Untimed(why) => why,
                    _ => Loss::Backlog.into(),
                };
                let is_full = matches!(pair.state, State::Closed);
                self.link.problems.pass(Limit::Pending, is_full.into());
                pair.release(&mut self.joints, &mut self.spent);
                self.spare.push(pair);
                self.recycle();
                why
            }
            (_, Ticket::Untimed(why)) => why,
            _ => return,
        };
        totals.count(call, &Err(why), None);
        if matches!(why, Untimed::Unsampled) {
            self.note_skip(totals);
        }
    }

    fn is_due(&self, now_ns: i64) -> bool {
        self.pending.len() >= OLD_BEHIND + BATCH
            || (self.pending.front()).is_some_and(|call| now_ns - call.closed_ns >= OLD_NS)
            || !self.waiting.is_empty()
    }

    fn poll(&mut self, now_ns: i64, reach: Reach, totals: &mut Totals) -> bool {
        if reach == Reach::Replays {
            return false;
        }
        let before = self.finished;
        let more = loop {
            let after = self.read_batch(now_ns, reach);
            self.place_batch(totals.wants_places());
            self.batch.extend(after.err().map(|loss| Err(loss.into())));
            self.count_batch(now_ns, totals);
            let more = after != Ok(false);
            if !more || reach != Reach::All && self.finished - before >= BATCH as u64 {
                break more;
            }
        };
        if self.finished > before {
            self.clock.seen(self.link.now_ns());
        }
        if reach == Reach::All {
            self.recycle();
        }
        self.count_waiting(now_ns, totals);
        more
    }

    fn backlog(&self) -> Backlog {
        Backlog {
            finished: self.finished,
            pending: self.pending.len() as u64,
            oldest: self.pending.front().map(|pair| pair.call.own.row),
            progress: self.finished,
            has_graphs: false,
            awaits_records: !self.waiting.is_empty(),
        }
    }

    fn earliest_ns(&self) -> Option<i64> {
        let waiting = self
            .waiting
            .iter()
            .filter_map(|(_, timed, ..)| timed.host_ns);
        (self.pending.iter().map(|call| call.opened_ns))
            .chain(waiting.map(|(opened_ns, _)| opened_ns))
            .min()
    }

    fn hand_over(&mut self, _: &mut Totals, handover: &mut Handover) {
        let waiting = self.waiting.iter().map(|(call, ..)| call);
        let pending = self.pending.iter().map(|pair| &pair.call);
        (waiting.chain(pending)).for_each(|call| handover.add_pending(call));
        handover.add_alignment_error(self.clock.take_error_ns());
    }

    fn abandon_pending(&mut self, reason: Loss, totals: &mut Totals) {
        self.count_waiting(i64::MAX, totals);
        self.batch.clear();
        self.batch.resize(self.pending.len(), Err(reason.into()));
        self.count_batch(0, totals);
        self.recycle();
    }
}

impl MarkTimer {
    pub(crate) fn new(link: Arc<Link>) -> Self {
        Self {
            pending: VecDeque::new(),
            spare: Vec::new(),
            emptied: 0,
            waiting: VecDeque::new(),
            joints: Joints::new(),
            joint: None,
            spent: Vec::new(),
            numbered: 0,
            finished: 0,
            batch: Vec::new(),
            outlines: Vec::new(),
            neighbours: Neighbours::new(nanos(link.queue.info().dry_delay())),
            clock: MarkClock::new(&link.queue),
            link,
        }
    }

    /// The time for a call's first mark, which itself finds out whether the queue is capturing.
    #[inline(always)]
    fn opening_ns(&mut self) -> Result<i64, Untimed> {
        self.link.require_usable()?;
        let now_ns = self.link.now_ns();
        if !self.clock.is_due(now_ns) {
            return Ok(now_ns);
        }
        if self.link.is_capturing()? {
            return Err(Untimed::Captured);
        }
        self.refresh_anchor();
        Ok(self.link.now_ns())
    }

    /// Gives the queue's pool all the marks that no call holds.
    fn recycle(&mut self) {
        for pair in &mut self.spare[self.emptied..] {
            pair.start.spend(&mut self.spent);
            pair.end.spend(&mut self.spent);
        }
        self.emptied = self.spare.len();
        self.link.queue.recycle_all(&mut self.spent);
    }

    #[inline]
    fn note_skip(&self, totals: &mut Totals) {
        if self.link.queue.info().clock() == Clock::Span {
            totals.skipped.skip(|| self.link.now_ns());
        }
    }

    /// Whether one more call may be pending, after a poll if it takes one.
    #[inline(always)]
    fn has_room(&mut self, now_ns: i64, totals: &mut Totals) -> bool {
        if self.pending.len() >= totals.room {
            self.poll(now_ns, Reach::Few, totals);
        }
        self.pending.len() < totals.room
    }

    #[inline(always)]
    fn keep(&mut self, call: &Call, mut pair: Box<Pair>, joins: bool) {
        let closed_ns = pair.closed_ns;
        if self.clock.is_due(closed_ns) {
            self.refresh_anchor();
        }
        self.numbered += 1;
        pair.call = *call;
        (pair.numbers.1, pair.polled_ns) = (self.numbered, closed_ns);
        if joins {
            self.joint = (pair.end.share(&mut self.joints)).map(|key| (key, closed_ns));
        }
        self.pending.push_back(pair);
    }

    #[inline]
    fn is_old(&self, index: usize, now_ns: i64) -> bool {
        self.pending.get(index).is_some_and(|call| {
            self.pending.len() - index > OLD_BEHIND || now_ns - call.closed_ns >= OLD_NS
        })
    }

    /// Fills the batch with the times of the oldest calls. Returns whether the next may be finished
    /// too, or why it is lost.
    fn read_batch(&mut self, now_ns: i64, reach: Reach) -> Result<bool, Loss> {
        self.batch.clear();
        self.outlines.clear();
        for index in 0..BATCH {
            if index == self.pending.len() || reach == Reach::Old && !self.is_old(index, now_ns) {
                return Ok(false);
            }
            if self.link.is_lost() {
                return Err(Loss::DeviceLost);
            }
            let call = &mut self.pending[index];
            // One anchor serves a batch.
            if index > 0 && self.clock.is_stale_at(call.closed_ns) {
                break;
            }
            let read = call.read(&self.link, &self.joints, now_ns);
            let Some(timed) = self.link.checked(read)? else {
                return Ok(false);
            };
            self.outlines.push(Outline {
                marks: call.numbers,
                joined: matches!(call.end, Held::Joint(_)),
                ns: timed.ns,
                closed_ns: call.closed_ns,
            });
            self.batch.push(Ok(timed));
            if index == 0 {
                if self.clock.awaits_first_anchor() {
                    self.refresh_anchor();
                }
                self.clock.move_on_to(self.outlines[0].closed_ns);
            }
        }
        Ok(true)
    }

    /// A span stands even where its place cannot be had.
    fn place_batch(&mut self, exactly: bool) {
        let dry_ns = nanos(self.link.queue.info().dry_delay());
        let placements = self.neighbours.place(&self.outlines, exactly, |index| {
            let call = &self.pending[index];
            let not_before_ns = (call.closed_ns)
                .max(call.opened_ns + self.outlines[index].ns)
                .max(call.polled_ns - dry_ns);
            let mark = (!self.link.is_lost()).then(|| call.end.slot(&self.joints))??;
            self.link
                .checked(self.clock.locate(mark, not_before_ns))
                .ok()?
        });
        for (timed, placement) in self.batch.iter_mut().flatten().zip(placements) {
            timed.end_ns = placement.map(|placement| placement.end_ns);
            timed.launch_bound = placement.map(|placement| placement.ran_dry);
        }
    }

    fn refresh_anchor(&mut self) {
        _ = self
            .link
            .checked(self.clock.refresh(&self.link.context.anchors));
    }

    /// Lets go of the batch's marks, and counts the calls that need no kernels.
    fn count_batch(&mut self, now_ns: i64, totals: &mut Totals) {
        for (outcome, mut pair) in (self.batch.iter()).zip(self.pending.drain(..self.batch.len())) {
            match (outcome, pair.watch.take()) {
                (&Ok(timed), Some(watch)) if timed.busy_ns.is_none() => {
                    let deadline_ns = now_ns + RECORDS_DEADLINE_NS;
                    (self.waiting).push_back((pair.call, timed, watch, deadline_ns));
                }
                _ => totals.count(&pair.call, outcome, None),
            }
            pair.release(&mut self.joints, &mut self.spent);
            self.spare.push(pair);
        }
        self.finished += self.batch.len() as u64;
    }

    /// Counts the calls whose records have all come, or never will.
    fn count_waiting(&mut self, now_ns: i64, totals: &mut Totals) {
        while let Some((call, timed, watch, deadline_ns)) = self.waiting.front_mut() {
            let mut executed = match watch.poll() {
                Poll::Pending if now_ns < *deadline_ns => return,
                Poll::Pending => Ok(None),
                Poll::Ready(executed) => executed,
            };
            if let Ok(Some(kernels)) = &mut executed
                && let Err(error) = kernels.fit(timed.ns, timed.end_ns)
            {
                executed = Err(error);
            }
            let executed = executed.unwrap_or_else(|error| {
                self.link.problems.note(error);
                None
            });
            totals.count(call, &Ok(*timed), executed);
            self.waiting.pop_front();
        }
    }
}
