//! The tracks that are seated in one lane, and their open calls.
//!
//! A call's record stays in one place from open to close, since copies of it are dear.

use slab::Slab;

use super::record::{Frame, Key, Parent, Record, Request};
use super::watched::Watched;
use crate::kernels::Watch;
use crate::profiler::names::RowId;
use crate::profiler::timer::Commands;

#[derive(Default)]
pub(super) struct OpenCalls {
    seats: Slab<Seat>,
    calls: Vec<Open>,
    /// The calls whose place can be written over.
    free: Vec<Key>,
    /// The seats whose tracks are alive.
    pub(super) live: usize,
    seated: u64,
}

/// One track's part of a lane.
pub(super) struct Seat {
    /// No other seat of the lane ever has it.
    pub(super) number: u64,
    pub(super) root: RowId,
    /// Its track is past the limit on tracks, so calls are only counted.
    pub(super) refused: bool,
    pub(super) open: usize,
    pub(super) pending: usize,
    /// The open calls that can be parents, oldest first, each with its thread.
    pub(super) stack: Vec<(u64, Key)>,
    dropped: bool,
}

#[derive(Default)]
pub(super) struct Open {
    pub(super) record: Record,
    pub(super) parent: Option<Frame>,
    /// Set where the call is being timed.
    pub(super) opened_ns: Option<i64>,
    /// Whether it is a call of this window and lane: not from before a reset, nor part of a graph.
    pub(super) counts: bool,
    pub(super) commands: Option<Box<Commands>>,
    pub(super) watch: Option<Watch<Watched>>,
}

impl OpenCalls {
    pub(super) fn add_seat(&mut self, root: RowId, refused: bool) -> u32 {
        self.live += 1;
        self.seated += 1;
        self.seats.insert(Seat {
            number: self.seated,
            root,
            refused,
            open: 0,
            pending: 0,
            stack: Vec::new(),
            dropped: false,
        }) as u32
    }

    /// The seat itself goes with its last pending call.
    pub(super) fn drop_seat(&mut self, seat: u32) {
        self.live -= 1;
        self.seat(seat).dropped = true;
        self.seat(seat).pending += 1;
        self.end_pending(seat);
    }

    #[inline]
    pub(super) fn end_pending(&mut self, key: u32) {
        let seat = self.seat(key);
        seat.pending -= 1;
        if seat.dropped && seat.pending == 0 {
            self.seats.remove(key as usize);
        }
    }

    #[inline(always)]
    pub(super) fn seat(&mut self, seat: u32) -> &mut Seat {
        &mut self.seats[seat as usize]
    }

    #[inline(always)]
    pub(super) fn call(&mut self, key: Key) -> &mut Open {
        &mut self.calls[key as usize]
    }

    #[inline(always)]
    pub(super) fn seat_and_call(&mut self, seat: u32, key: Key) -> (&mut Seat, &mut Open) {
        (
            &mut self.seats[seat as usize],
            &mut self.calls[key as usize],
        )
    }

    /// The call that a thread's next one opens in.
    #[inline(always)]
    pub(super) fn innermost(&self, seat: u32, thread: u64) -> Option<&Frame> {
        let stack = &self.seats[seat as usize].stack;
        let &(_, key) = stack.iter().rfind(|entry| entry.0 == thread)?;
        Some(&self.calls[key as usize].record.frame)
    }

    /// Makes room for a call, of which only the parent is then known.
    #[inline(always)]
    pub(super) fn claim(&mut self, request: Request, parent: Parent) -> Key {
        let key = self.vacancy();
        let parent = match parent {
            Parent::Innermost => self.innermost(request.seat, request.thread),
            Parent::Given(parent) => parent,
        };
        match parent {
            Some(&parent) => self.call(key).parent = Some(parent),
            None => self.call(key).parent = None,
        }
        key
    }

    /// Makes a call that is timed in another lane the parent of later ones here.
    pub(super) fn nest(&mut self, seat: u32, frame: Frame) -> Key {
        let key = self.vacancy();
        self.call(key).record.frame = frame;
        self.seat(seat).stack.push((frame.thread, key));
        key
    }

    #[inline(always)]
    fn vacancy(&mut self) -> Key {
        self.free.pop().unwrap_or_else(|| self.grow())
    }

    #[cold]
    fn grow(&mut self) -> Key {
        self.calls.push(Open::default());
        (self.calls.len() - 1) as Key
    }

    #[inline(always)]
    pub(super) fn release(&mut self, key: Key) {
        self.free.push(key);
    }

    /// The open calls of this window.
    pub(super) fn counting(&mut self) -> impl Iterator<Item = &Open> {
        // Or one burst of open calls would slow every later look.
        if self.free.len() == self.calls.len() {
            self.calls.clear();
            self.free.clear();
        }
        self.calls.iter().filter(|call| call.counts)
    }

    pub(super) fn disown_all(&mut self) {
        self.calls.iter_mut().for_each(|call| call.counts = false);
    }
}

impl Seat {
    #[inline(always)]
    pub(super) fn unnest(&mut self, key: Key) {
        if self.stack.pop_if(|top| top.1 == key).is_none()
            && let Some(at) = self.stack.iter().rposition(|entry| entry.1 == key)
        {
            self.stack.remove(at);
        }
    }
}
