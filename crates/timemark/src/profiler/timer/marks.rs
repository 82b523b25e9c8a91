//! Times a call by two marks in its queue.
//!
//! A driver blocks when its queue is full, and must not take a snapshot down with it. So marks are
//! placed outside the lane's lock, and an open call carries its own.

use std::collections::VecDeque;
use std::sync::Arc;

use slab::Slab;
use timemark_core::{Clock, Position, Result};
use timemark_report::Loss;

use super::commands::Commands;
use super::finished::{Outcome, Timed, Untimed};
use crate::host_time::{duration, nanos};
use crate::profiler::align::{MarkClock, Neighbours, Outline};
use crate::profiler::link::Link;
use crate::queue::Slot;

/// Recording leaves a call alone until it is this old, or this many are behind it. A younger one
/// is often pending, and on OpenCL such a poll costs two questions and a flush.
const RIPE_NS: i64 = 10_000_000;
const RIPE_BEHIND: usize = 256;

/// Calls that are read together. One close reads no more, so that it stays short when a long
/// backlog finishes at once; and each link of a chain of neighbours adds its rounding.
const BATCH: usize = 64;

/// How much one poll collects.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    /// A batch of the calls that are ripe.
    Ripe,
    /// A batch, however young.
    Few,
    All,
}

enum Held {
    Own(Slot),
    /// It closes one call and opens the next. A key of the timer's `shared`.
    Shared(usize),
}

/// The marks of an open call.
pub(crate) struct Opened {
    start: Held,
    end: Slot,
    number: u64,
    pub(crate) opened_ns: i64,
}

/// The mark that closed a call, for the next to open with.
pub(crate) struct SharedMark {
    key: usize,
    number: u64,
    placed_ns: i64,
}

/// A closed call that the device has not been seen to finish.
struct Pending {
    start: Held,
    end: Held,
    numbers: (u64, u64),
    opened_ns: i64,
    closed_ns: i64,
    /// The last time at which a poll found it unfinished.
    polled_ns: i64,
    commands: Option<Box<Commands>>,
}

/// One lane's pending calls, in the order they closed, each with its record `R`.
pub(crate) struct MarkTimer<R> {
    pending: VecDeque<Pending>,
    /// Apart from `pending`, so that they are read and dropped where they lie.
    records: VecDeque<R>,
    /// Each with the number of calls that hold it.
    shared: Slab<(Slot, u8)>,
    /// On their way to the queue's pool, unless the next calls take them first.
    spent: Vec<Slot>,
    /// How many marks have been given a number.
    numbered: u64,
    /// How many calls have left `pending`.
    collected: u64,
    /// The batch in hand.
    batch: Vec<Outcome>,
    outlines: Vec<Outline>,
    neighbours: Neighbours,
    clock: MarkClock,
    // Last, so that marks are dropped before their queue.
    link: Arc<Link>,
}

impl Opened {
    /// Enqueues the start mark, unless the call before did.
    #[inline(always)]
    pub(crate) fn place_start(&mut self, link: &Link) -> Result<(), Loss> {
        match &mut self.start {
            Held::Own(slot) => link.place(slot),
            Held::Shared(_) => Ok(()),
        }
    }

    /// Where its start stands among the kernel records. One that is shared is at `joint`.
    pub(crate) fn position(&self, link: &Link, joint: Option<Position>) -> Option<Position> {
        match &self.start {
            Held::Own(slot) => link.queue.erased().position(slot),
            Held::Shared(_) => joint,
        }
    }

    /// Enqueues the end mark and returns when, unless a capture has begun since the start.
    #[inline(always)]
    pub(crate) fn place_end(&mut self, link: &Link) -> Result<i64, Untimed> {
        if link.is_capturing()? {
            return Err(Untimed::Captured);
        }
        let closed_ns = link.now_ns();
        link.place(&mut self.end)?;
        Ok(closed_ns)
    }

    /// Where its end, once placed, stands among the kernel records.
    pub(crate) fn end_position(&self, link: &Link) -> Option<Position> {
        link.queue.erased().position(&self.end)
    }
}

impl<R> MarkTimer<R> {
    pub(crate) fn new(link: Arc<Link>) -> Self {
        Self {
            pending: VecDeque::new(),
            records: VecDeque::new(),
            shared: Slab::new(),
            spent: Vec::new(),
            numbered: 0,
            collected: 0,
            batch: Vec::new(),
            outlines: Vec::new(),
            neighbours: Neighbours::new(nanos(link.queue.info().dry_delay())),
            clock: MarkClock::new(&link.queue),
            link,
        }
    }

    /// The marks for a call that opens now. The caller places the first.
    #[inline(always)]
    pub(crate) fn start(&mut self) -> Opened {
        let (start, end) = (self.spare_slot(), self.spare_slot());
        let mut opened_ns = self.link.now_ns();
        if self.clock.is_due(opened_ns) {
            self.refresh_anchor();
            opened_ns = self.link.now_ns();
        }
        self.numbered += 1;
        Opened {
            start: Held::Own(start),
            end,
            number: self.numbered,
            opened_ns,
        }
    }

    /// The marks for a call that opens where another closed.
    #[inline(always)]
    pub(crate) fn start_at(&mut self, mark: SharedMark) -> Opened {
        self.shared[mark.key].1 += 1;
        let end = self.spare_slot();
        Opened {
            start: Held::Shared(mark.key),
            end,
            number: mark.number,
            opened_ns: mark.placed_ns,
        }
    }

    #[inline(always)]
    fn spare_slot(&mut self) -> Slot {
        (self.spent.pop()).unwrap_or_else(|| self.link.queue.spare_slot())
    }

    /// Takes a closed call. If asked to `share` its end mark, it returns that, for use before the
    /// next collection.
    #[inline(always)]
    pub(crate) fn stop(
        &mut self,
        record: R,
        marks: Opened,
        closed_ns: i64,
        commands: Option<Box<Commands>>,
        share: bool,
    ) -> Option<SharedMark> {
        self.records.push_back(record);
        if self.clock.is_due(closed_ns) {
            self.refresh_anchor();
        }
        self.numbered += 1;
        let (end, shared) = if share {
            let mark = SharedMark {
                key: self.shared.insert((marks.end, 1)),
                number: self.numbered,
                placed_ns: closed_ns,
            };
            (Held::Shared(mark.key), Some(mark))
        } else {
            (Held::Own(marks.end), None)
        };
        self.pending.push_back(Pending {
            start: marks.start,
            end,
            numbers: (marks.number, self.numbered),
            opened_ns: marks.opened_ns,
            closed_ns,
            polled_ns: closed_ns,
            commands,
        });
        shared
    }

    /// Takes back the marks of a call that will have no time.
    #[cold]
    pub(crate) fn abandon(&mut self, marks: Opened) {
        marks.start.release(&mut self.shared, &mut self.spent);
        self.spent.push(marks.end);
        self.link.queue.recycle_all(&mut self.spent);
    }

    /// Gives up on every pending call, and yields its record.
    pub(crate) fn abandon_pending(&mut self, each: impl FnMut(&R)) {
        self.records.iter().for_each(each);
        self.pop(self.records.len());
        self.link.queue.recycle_all(&mut self.spent);
    }

    /// Whether enough calls are ripe to be worth a poll.
    #[inline]
    pub(crate) fn is_ripe(&self, now_ns: i64) -> bool {
        self.pending.len() >= RIPE_BEHIND + BATCH
            || (self.pending.front()).is_some_and(|call| now_ns - call.closed_ns >= RIPE_NS)
    }

    #[inline]
    fn is_ripe_at(&self, index: usize, now_ns: i64) -> bool {
        self.pending.get(index).is_some_and(|call| {
            self.pending.len() - index > RIPE_BEHIND || now_ns - call.closed_ns >= RIPE_NS
        })
    }

    /// Yields finished calls, oldest first, and returns whether more may be finished. Unless they
    /// are wanted `exactly`, their places are good only for this lane's own coverage.
    pub(crate) fn collect(
        &mut self,
        now_ns: i64,
        reach: Reach,
        exactly: bool,
        mut each: impl FnMut(&R, &Outcome),
    ) -> bool {
        let before = self.collected;
        let more = loop {
            let after = self.read_batch(now_ns, reach);
            self.place_batch(exactly);
            self.batch.extend(after.err().map(|loss| Err(loss.into())));
            for (record, outcome) in self.records.iter().zip(&self.batch) {
                each(record, outcome);
            }
            self.pop(self.batch.len());
            let more = after != Ok(false);
            if !more || reach != Reach::All && self.collected - before >= BATCH as u64 {
                break more;
            }
        };
        if self.collected > before {
            self.clock.seen(self.link.now_ns());
        }
        if reach == Reach::All {
            self.link.queue.recycle_all(&mut self.spent);
        }
        more
    }

    /// Fills the batch with the times of the oldest calls. Returns whether the next may be finished
    /// too, or why it is lost.
    fn read_batch(&mut self, now_ns: i64, reach: Reach) -> Result<bool, Loss> {
        self.batch.clear();
        self.outlines.clear();
        for index in 0..BATCH {
            if index == self.pending.len()
                || reach == Reach::Ripe && !self.is_ripe_at(index, now_ns)
            {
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
            let read = call.read(&self.link, &self.shared, now_ns);
            let Some(timed) = self.link.checked(read)? else {
                return Ok(false);
            };
            self.outlines.push(Outline {
                marks: call.numbers,
                joined: matches!(call.end, Held::Shared(_)),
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
            let mark = (!self.link.is_lost()).then(|| call.end.slot(&self.shared))?;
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

    /// Lets go of the oldest `calls`.
    fn pop(&mut self, calls: usize) {
        self.records.drain(..calls);
        for call in self.pending.drain(..calls) {
            call.start.release(&mut self.shared, &mut self.spent);
            call.end.release(&mut self.shared, &mut self.spent);
        }
        self.collected += calls as u64;
    }

    /// The pending calls, oldest first, each with the time at which it opened.
    pub(crate) fn pending(&self) -> impl ExactSizeIterator<Item = (&R, i64)> {
        let opened_ns = self.pending.iter().map(|call| call.opened_ns);
        self.records.iter().zip(opened_ns)
    }

    pub(crate) fn len(&self) -> usize {
        self.pending.len()
    }

    pub(crate) fn collected(&self) -> u64 {
        self.collected
    }

    pub(crate) fn take_alignment_error_ns(&mut self) -> Option<i64> {
        self.clock.take_error_ns()
    }
}

impl Held {
    #[inline(always)]
    fn release(self, shared: &mut Slab<(Slot, u8)>, spent: &mut Vec<Slot>) {
        match self {
            Self::Own(slot) => spent.push(slot),
            Self::Shared(key) if shared[key].1 > 1 => shared[key].1 -= 1,
            Self::Shared(key) => spent.push(shared.remove(key).0),
        }
    }

    #[inline]
    fn slot<'a>(&'a self, shared: &'a Slab<(Slot, u8)>) -> &'a Slot {
        match self {
            Self::Own(slot) => slot,
            Self::Shared(key) => &shared[*key].0,
        }
    }
}

impl Pending {
    /// Its time, with no place yet, or `None` while it runs.
    #[inline]
    fn read(
        &mut self,
        link: &Link,
        shared: &Slab<(Slot, u8)>,
        now_ns: i64,
    ) -> Result<Option<Timed>> {
        let (queue, info) = (&link.queue, link.queue.info());
        let (start, end) = (self.start.slot(shared), self.end.slot(shared));
        let Some(mut time) = queue.erased().elapsed(start, end)? else {
            self.polled_ns = now_ns;
            return Ok(None);
        };
        // `now_ns` is from before the poll, so only a fresh reading can convict.
        if nanos(time) > now_ns - self.opened_ns {
            time = queue.validate(time, duration(queue.now_ns() - self.opened_ns))?;
        }

        // The span stands even where its busy time cannot be had.
        let busy = match &mut self.commands {
            Some(commands) => match commands.poll() {
                Ok(false) => return Ok(None),
                done => done.map(|_| commands.busy()),
            },
            None if info.clock() == Clock::Busy => Ok(Some(time)),
            None if info.has_busy() => (queue.erased().busy(start, end))
                .and_then(|busy| busy.map(|busy| queue.validate(busy, time)).transpose()),
            None => Ok(None),
        };
        let busy = link.checked(busy).ok().flatten();
        Ok(Some(Timed {
            ns: nanos(time),
            host_ns: Some((self.opened_ns, self.closed_ns)),
            busy_ns: busy.map(nanos),
            watched: busy.is_some() && self.commands.is_none() && info.clock() == Clock::Span,
            ..Timed::default()
        }))
    }
}
