//! The tracks that are seated in one lane, and their open calls.

use slab::Slab;

use super::record::Frame;
use crate::profiler::names::RowId;

#[derive(Default)]
pub(super) struct OpenCalls {
    seats: Slab<Seat>,
    calls: Slab<Open>,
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
    /// The open calls that can be parents, oldest first, on whichever lane they are timed.
    pub(super) stack: Vec<Frame>,
    dropped: bool,
}

pub(super) struct Open {
    pub(super) row: RowId,
    pub(super) step: u64,
    /// Set where the call is being timed.
    pub(super) opened_ns: Option<i64>,
    /// Whether it is a call of this window: not from before a reset, nor part of a graph.
    pub(super) counts: bool,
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

    #[inline]
    pub(super) fn seat(&mut self, seat: u32) -> &mut Seat {
        &mut self.seats[seat as usize]
    }

    #[inline]
    pub(super) fn insert(&mut self, seat: u32, call: Open) -> u32 {
        self.seat(seat).open += 1;
        self.calls.insert(call) as u32
    }

    #[inline]
    pub(super) fn remove(&mut self, seat: u32, key: u32) -> Open {
        self.seat(seat).open -= 1;
        self.calls.remove(key as usize)
    }

    pub(super) fn call(&mut self, key: u32) -> &mut Open {
        &mut self.calls[key as usize]
    }

    /// The open calls of this window.
    pub(super) fn counting(&self) -> impl Iterator<Item = &Open> {
        self.calls
            .iter()
            .map(|(_, call)| call)
            .filter(|call| call.counts)
    }

    pub(super) fn disown_all(&mut self) {
        self.calls
            .iter_mut()
            .for_each(|(_, call)| call.counts = false);
    }
}

impl Seat {
    #[inline]
    pub(super) fn innermost(&self, thread: u64) -> Option<Frame> {
        self.stack
            .iter()
            .rfind(|frame| frame.thread == thread)
            .copied()
    }

    #[inline]
    pub(super) fn unnest(&mut self, id: u64) {
        if self.stack.pop_if(|top| top.id == id).is_none()
            && let Some(at) = self.stack.iter().rposition(|frame| frame.id == id)
        {
            self.stack.remove(at);
        }
    }

    /// Gives later children the call's new name or tag.
    pub(super) fn update(&mut self, frame: Frame) {
        if let Some(known) = self.stack.iter_mut().rfind(|known| known.id == frame.id) {
            *known = frame;
        }
    }
}
