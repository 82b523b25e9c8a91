//! The one nesting: which calls a thread has open on a track.

use std::sync::Arc;

use super::calls::{Ids, Parent, Rows};
use super::devices::Lane;
use super::timers::OpenCall;
use crate::thread;

/// Bounds the memory of a loop that lacks its `end`. Further begins are only counted.
const MOST_BEGUN: usize = 1 << 16;
/// The calls for which it keeps room once all have closed.
const FEW_OPEN: usize = 256;

/// Each entry bears its thread, since a later thread takes over the stack of one that has ended.
/// An `R` is a route to another queue.
// A cache line of its own, so that threads do not slow each other.
#[repr(align(128))]
pub(super) struct Stack<R> {
    /// With their ids. The first `open` are open, outermost first, and the others are spare.
    calls: Vec<(u64, Box<OpenCall>)>,
    open: usize,
    begun: Vec<Begun<R>>,
    unkept: usize,
    pub(super) own: Own,
}

/// What a thread needs to open and close calls without their lane.
#[derive(Default)]
pub(super) struct Own {
    pub(super) rows: Rows,
    /// The step and the window of the calls that are counted there.
    pub(super) counted_in: (u64, u32),
    pub(super) ids: Ids,
    /// That of the track's own queue, once a usual call has opened there.
    pub(super) lane: Option<Arc<Lane>>,
}

impl Own {
    /// Gives its counts to the lane, unless they are of that step and window.
    pub(super) fn count_from(&mut self, when: (u64, u32)) {
        if self.counted_in != when {
            self.hand_in();
            self.counted_in = when;
        }
    }

    fn hand_in(&mut self) {
        if let Some(lane) = self.lane.as_ref().filter(|_| self.rows.has_counts()) {
            lane.count_untimed(self.counted_in, self.rows.take_counts());
        }
    }
}

/// What is kept in place of a guard.
pub(super) struct Begun<R> {
    thread: u64,
    /// What ends it, if that is not the thread's next `end`.
    key: Option<u64>,
    /// That of its call, if it is being recorded.
    pub(super) id: Option<u64>,
    pub(super) away: Option<R>,
}

impl<R> Begun<R> {
    const NONE: Self = Self {
        thread: 0,
        key: None,
        id: None,
        away: None,
    };
}

impl<R> Stack<R> {
    pub(super) fn new(rows: Rows) -> Self {
        Self {
            calls: Vec::new(),
            open: 0,
            begun: Vec::new(),
            unkept: 0,
            own: Own {
                rows,
                ..Own::default()
            },
        }
    }

    /// The call that this thread's next one opens in.
    #[inline(always)]
    pub(super) fn innermost(&self) -> Option<&Parent> {
        let mut calls = self.calls[..self.open].iter().map(|(_, open)| &open.call);
        (calls.rfind(|call| call.thread == thread::id())).map(|call| &call.own)
    }

    /// Where the next call is filled in.
    #[inline(always)]
    pub(super) fn make_spare(&mut self) -> (&mut OpenCall, &mut Own) {
        if self.open >= self.calls.len() {
            self.grow();
        }
        (&mut self.calls[self.open].1, &mut self.own)
    }

    #[cold]
    fn grow(&mut self) {
        self.calls.push(Default::default());
    }

    #[inline(always)]
    fn place_of(&self, id: u64) -> Option<usize> {
        self.calls[..self.open].iter().rposition(|it| it.0 == id)
    }

    #[inline]
    pub(super) fn get(&mut self, id: u64) -> Option<&mut OpenCall> {
        self.place_of(id).map(|at| &mut *self.calls[at].1)
    }

    /// Tells the lane of all that the thread has done without it.
    #[cold]
    pub(super) fn hand_in(&mut self) {
        self.own.hand_in();
        let calls = self.calls[..self.open].iter_mut().map(|it| &mut *it.1);
        if let Some(lane) = &self.own.lane {
            lane.list(calls.filter(|open| open.key.is_none()));
        }
    }

    #[inline(always)]
    pub(super) fn depth(&self) -> usize {
        self.open
    }

    /// Takes a call out, in any order, and lends it for the last time.
    #[inline(always)]
    pub(super) fn pop(&mut self, id: u64) -> Option<(&mut OpenCall, &mut Own)> {
        let at = self.place_of(id)?;
        self.open -= 1;
        if at < self.open || self.calls.len() > FEW_OPEN {
            self.set_aside(at);
        }
        Some((&mut self.calls[self.open].1, &mut self.own))
    }

    #[cold]
    fn set_aside(&mut self, at: usize) {
        self.calls[at..=self.open].rotate_left(1);
        self.calls.truncate(FEW_OPEN.max(self.open + 1));
    }

    /// As [`pop`](Self::pop), if that call is the innermost and passes a `test`.
    #[inline(always)]
    pub(super) fn pop_if(
        &mut self,
        id: u64,
        test: impl FnOnce(&OpenCall) -> bool,
    ) -> Option<(&OpenCall, &mut Own)> {
        let at = self.open.wrapping_sub(1);
        let (_, open) = self.calls.get(at).filter(|it| it.0 == id && test(&it.1))?;
        self.open = at;
        Some((open, &mut self.own))
    }

    /// The innermost call, and the one that was popped from above it last.
    #[inline(always)]
    pub(super) fn spare(&mut self) -> Option<(Option<&OpenCall>, &mut OpenCall, &mut Own)> {
        let (around, spare) = self.calls.split_at_mut_checked(self.open)?;
        let around = around.last().map(|it| &*it.1);
        Some((around, &mut spare.first_mut()?.1, &mut self.own))
    }

    /// Keeps the spare one, which has opened.
    #[inline(always)]
    pub(super) fn push(&mut self) -> &mut OpenCall {
        let (id, open) = &mut self.calls[self.open];
        (*id, self.open) = (open.call.own.id, self.open + 1);
        open
    }

    /// Whether the next `end` is for a call that was not admitted, which this ends.
    #[inline]
    pub(super) fn end_unkept(&mut self) -> bool {
        let rest = self.unkept.checked_sub(1);
        rest.map(|rest| self.unkept = rest).is_some()
    }

    /// Whether a call may be begun under `key`. If not, the next `end` is for it.
    #[inline(always)]
    pub(super) fn admit(&mut self, key: Option<u64>) -> bool {
        let is_full = key.is_none() && (self.unkept > 0 || self.begun.len() >= MOST_BEGUN);
        self.unkept += usize::from(is_full);
        !is_full
    }

    /// Keeps a call in place of a guard.
    #[inline(always)]
    pub(super) fn begin(&mut self, key: Option<u64>, id: Option<u64>, away: Option<R>) {
        // Filled in where it lies, since copying what was just written stalls the processor.
        self.begun.push(Begun::NONE);
        if let Some(begun) = self.begun.last_mut() {
            (begun.thread, begun.key, begun.id, begun.away) = (thread::id(), key, id, away);
        }
    }

    /// Takes the latest that was begun under `key`, or with none the latest that this thread began.
    #[inline(always)]
    pub(super) fn end(&mut self, key: Option<u64>) -> Option<Begun<R>> {
        let is_next = |it: &Begun<R>| it.thread == thread::id() && self.unkept == 0;
        let is_it = |it: &Begun<R>| it.key == key && (key.is_some() || is_next(it));
        match self.begun.iter().rposition(is_it)? {
            at if at + 1 == self.begun.len() => self.begun.pop(),
            at => Some(self.begun.remove(at)),
        }
    }

    /// Takes all that were begun, since nothing can end them any more.
    pub(super) fn abandon_begun(&mut self) -> Vec<Begun<R>> {
        std::mem::take(&mut self.begun)
    }
}
