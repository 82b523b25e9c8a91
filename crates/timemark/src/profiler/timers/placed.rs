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
use crate::profiler::link::Link;
use crate::profiler::totals::{Timed, Untimed};
use crate::queue::Slot;
use crate::thread;

/// The marks that close one call and open the next, each with the number of calls that hold it.
pub(super) type Joints = Slab<(Slot, u8)>;

pub(super) enum Held {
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

/// The marks of an open call, if it has any. They are boxed so that they are cheap to lend, and the
/// box stays for the next call.
#[derive(Default)]
pub(crate) struct Marks(Option<Box<Option<Pair>>>);

pub(super) struct Pair {
    pub(super) start: Held,
    pub(super) end: Slot,
    /// That of its start, among the marks of its lane.
    pub(super) number: u64,
    /// The one that opened it.
    thread: u64,
    pub(super) opened_ns: i64,
    /// When its end was placed, or why it has no time.
    pub(super) closed_ns: Result<Option<i64>, Untimed>,
    pub(super) commands: Option<Box<Commands>>,
    pub(super) watch: Option<Watch>,
}

/// A closed call that the device has not been seen to finish.
pub(super) struct Pending {
    pub(super) start: Held,
    pub(super) end: Held,
    pub(super) numbers: (u64, u64),
    pub(super) opened_ns: i64,
    pub(super) closed_ns: i64,
    /// The last time at which a poll found it unfinished.
    pub(super) polled_ns: i64,
    pub(super) commands: Option<Box<Commands>>,
    pub(super) watch: Option<Watch>,
}

impl Marks {
    #[inline(always)]
    pub(crate) fn is_some(&self) -> bool {
        self.0.as_deref().is_some_and(Option::is_some)
    }

    #[inline(always)]
    pub(super) fn pair(&mut self) -> Option<&mut Pair> {
        self.0.as_deref_mut()?.as_mut()
    }

    #[inline(always)]
    pub(super) fn room(&mut self) -> &mut Option<Pair> {
        self.0.get_or_insert_default()
    }

    #[inline(always)]
    pub(super) fn take(&mut self) -> Option<Pair> {
        self.0.as_deref_mut()?.take()
    }

    #[inline(always)]
    pub(crate) fn place(&mut self, edge: Edge, link: &Link, tracing: &Tracing) {
        match (self.pair(), edge) {
            (Some(pair), Edge::Start) => pair.place_start(link, tracing),
            (Some(pair), Edge::End) => pair.place_end(link),
            (None, _) => {}
        }
    }
}

impl Pair {
    #[inline(always)]
    pub(super) fn new(start: Held, end: Slot, number: u64, opened_ns: i64) -> Self {
        Self {
            start,
            end,
            number,
            thread: thread::id(),
            opened_ns,
            closed_ns: Ok(None),
            commands: None,
            watch: None,
        }
    }

    /// Enqueues the start mark, unless the call before did.
    fn place_start(&mut self, link: &Link, tracing: &Tracing) {
        if let Held::Own(slot) = &mut self.start
            && let Err(loss) = link.place(slot)
        {
            self.closed_ns = Err(loss.into());
        } else if tracing.is_running() {
            self.watch = tracing.watch(link);
        }
    }

    fn place_end(&mut self, link: &Link) {
        self.closed_ns = self.closed_ns.and_then(|_| {
            if link.is_per_thread && self.thread != thread::id() {
                return Err(Loss::WrongThread.into());
            }
            if link.is_capturing()? {
                return Err(Untimed::Captured);
            }
            let closed_ns = link.now_ns();
            link.place(&mut self.end)?;
            self.watch.iter().for_each(Watch::close);
            Ok(Some(closed_ns))
        });
    }
}

impl Held {
    #[inline(always)]
    pub(super) fn release(self, joints: &mut Joints, spent: &mut Vec<Slot>) {
        match self {
            Self::Own(slot) => spent.push(slot),
            Self::Joint(key) if joints[key].1 > 1 => joints[key].1 -= 1,
            Self::Joint(key) => spent.push(joints.remove(key).0),
        }
    }

    #[inline]
    pub(super) fn slot<'a>(&'a self, joints: &'a Joints) -> &'a Slot {
        match self {
            Self::Own(slot) => slot,
            Self::Joint(key) => &joints[*key].0,
        }
    }
}

impl Pending {
    /// Its time, with no place yet, or `None` while it runs.
    #[inline]
    pub(super) fn read(
        &mut self,
        link: &Link,
        joints: &Joints,
        now_ns: i64,
    ) -> Result<Option<Timed>> {
        let (queue, info) = (&link.queue, link.queue.info());
        let (start, end) = (self.start.slot(joints), self.end.slot(joints));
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
