//! The two marks of one call.
//!
//! A driver blocks when its queue is full, and must not take a snapshot down with it. So marks are
//! placed outside all locks, and an open call carries its own.

use slab::Slab;
use timemark_core::{Clock, Result};
use timemark_report::Loss;

use super::commands::Commands;
use super::tracing::Tracing;
use crate::host_time::{duration, nanos};
use crate::kernels::Watch;
use crate::profiler::calls::Call;
use crate::profiler::link::Link;
use crate::profiler::totals::{Timed, Untimed};
use crate::queue::Slot;
use crate::thread;

/// The marks that close one call and open the next, each with the number of calls that hold it.
pub(super) type Joints = Slab<(Slot, u8)>;

#[derive(Default)]
pub(super) enum Held {
    #[default]
    Nothing,
    Own(Slot),
    /// A key of the timer's [`Joints`].
    Joint(usize),
}

/// Which of a call's marks is to be placed.
#[derive(Clone, Copy)]
pub(crate) enum Edge {
    Start,
    End,
}

/// The marks of an open call, if it has any.
#[derive(Default)]
pub(crate) struct Marks(pub(super) Option<Box<Pair>>);

/// It lasts until its call is counted, and then serves another with the same marks. It is boxed and
/// filled in where it lies, since copying what was just written stalls the processor.
#[derive(Default)]
pub(super) struct Pair {
    pub(super) start: Held,
    pub(super) end: Held,
    /// Theirs, among the marks of their lane.
    pub(super) numbers: (u64, u64),
    /// The one that opened it.
    pub(super) thread: u64,
    pub(super) opened_ns: i64,
    pub(super) closed_ns: i64,
    /// The last time at which a poll found it unfinished.
    pub(super) polled_ns: i64,
    pub(super) state: State,
    pub(super) commands: Option<Box<Commands>>,
    pub(super) watch: Option<Watch>,
    /// Its call, once that has closed.
    pub(super) call: Call,
}

#[derive(Clone, Copy, Default)]
pub(super) enum State {
    #[default]
    Open,
    /// Its end was placed.
    Closed,
    Untimed(Untimed),
}

impl Marks {
    #[inline(always)]
    pub(crate) fn is_some(&self) -> bool {
        self.0.is_some()
    }

    /// Moves them, if there are any.
    #[inline(always)]
    pub(crate) fn give_to(&mut self, other: &mut Self) {
        if self.is_some() {
            std::mem::swap(self, other);
        }
    }

    #[inline(always)]
    pub(crate) fn place(&mut self, edge: Edge, link: &Link, tracing: &Tracing) {
        match (&mut self.0, edge) {
            (Some(pair), Edge::Start) => pair.place_start(link, tracing),
            (Some(pair), Edge::End) if matches!(pair.state, State::Open) => {
                pair.state = (pair.place_end(link)).map_or_else(State::Untimed, |()| State::Closed);
            }
            _ => {}
        }
    }
}

impl Held {
    #[inline(always)]
    fn place(&mut self, link: &Link) -> Result<(), Untimed> {
        let Self::Own(slot) = self else {
            return Ok(());
        };
        let is_placed = link.checked(link.queue.erased().place_unless_capturing(slot))?;
        is_placed.then_some(()).ok_or(Untimed::Captured)
    }

    /// Lets the next call start at it, and returns its key.
    pub(super) fn share(&mut self, joints: &mut Joints) -> Option<usize> {
        let Self::Own(slot) = std::mem::take(self) else {
            return None;
        };
        let key = joints.insert((slot, 1));
        *self = Self::Joint(key);
        Some(key)
    }

    /// Lets go of a shared mark. One of its own stays, for the next call.
    #[inline(always)]
    fn release(&mut self, joints: &mut Joints, spent: &mut Vec<Slot>) {
        if let Self::Joint(key) = *self {
            *self = Self::Nothing;
            joints[key].1 -= 1;
            if joints[key].1 == 0 {
                spent.push(joints.remove(key).0);
            }
        }
    }

    /// Gives up a mark of its own.
    #[inline]
    pub(super) fn spend(&mut self, spent: &mut Vec<Slot>) {
        if let Self::Own(slot) = std::mem::take(self) {
            spent.push(slot);
        }
    }

    /// Makes sure of a mark of its own, which is one of the `spent` or of the pool.
    #[inline(always)]
    pub(super) fn fill(&mut self, spent: &mut Vec<Slot>, link: &Link) {
        if !matches!(self, Self::Own(_)) {
            *self = Self::Own(spent.pop().unwrap_or_else(|| link.queue.spare_slot()));
        }
    }

    #[inline]
    pub(super) fn slot<'a>(&'a self, joints: &'a Joints) -> Option<&'a Slot> {
        match self {
            Self::Nothing => None,
            Self::Own(slot) => Some(slot),
            Self::Joint(key) => Some(&joints[*key].0),
        }
    }
}

impl Pair {
    /// Enqueues the start mark, unless the call before did.
    fn place_start(&mut self, link: &Link, tracing: &Tracing) {
        if let Err(why) = self.start.place(link) {
            self.state = State::Untimed(why);
        } else if tracing.is_running() {
            self.watch = tracing.watch(link);
        }
    }

    fn place_end(&mut self, link: &Link) -> Result<(), Untimed> {
        if link.is_per_thread && self.thread != thread::id() {
            return Err(Loss::WrongThread.into());
        }
        link.require_usable()?;
        self.closed_ns = link.now_ns();
        self.end.place(link)?;
        self.watch.iter().for_each(Watch::close);
        Ok(())
    }

    /// Makes it ready for another call.
    #[inline(always)]
    pub(super) fn release(&mut self, joints: &mut Joints, spent: &mut Vec<Slot>) {
        self.start.release(joints, spent);
        self.end.release(joints, spent);
        (self.state, self.commands, self.watch) = Default::default();
    }

    /// Its time, with no place yet, or `None` while it runs.
    #[inline]
    pub(super) fn read(
        &mut self,
        link: &Link,
        joints: &Joints,
        now_ns: i64,
    ) -> Result<Option<Timed>> {
        let (queue, info) = (&link.queue, link.queue.info());
        let (Some(start), Some(end)) = (self.start.slot(joints), self.end.slot(joints)) else {
            return Ok(None);
        };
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
