//! Takes one call to its lanes: it nests in that of its track's own queue, and is timed in that of
//! the queue that it names. Mostly the two are one.

use super::seats::{Seat, Seats, TrackState};
use super::thread;
use super::track::{Frame, OpenCall, Parent, Request};

/// Where a region's calls go.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) track: &'a TrackState,
    /// Its seats on another queue than the track's own.
    pub(super) away: Option<&'a Seats>,
    /// Whether the thread's later regions open inside it.
    pub(super) nests: bool,
}

pub(super) struct Call {
    pub(super) open: OpenCall,
    /// That of the thread that opened it, if either of its lanes is that thread's.
    berth: Option<usize>,
}

impl<'a> Site<'a> {
    #[inline(always)]
    pub(super) fn seats(self) -> &'a Seats {
        self.away.unwrap_or(&self.track.home)
    }

    #[inline(always)]
    fn request<'n>(self, seat: &Seat, name: &'n str) -> Request<'n> {
        Request {
            seat: seat.key,
            name,
            thread: thread::id(),
            nests: self.nests && self.away.is_none(),
        }
    }

    /// Whether it nests in another lane than the one that times it.
    #[inline(always)]
    fn nests_apart(self) -> bool {
        self.nests && self.away.is_some()
    }

    #[inline(always)]
    pub(super) fn open(self, name: &str, mut parent: Parent) -> Call {
        let seat = self.seats().current();
        let request = self.request(seat, name);
        let home = self.nests_apart().then(|| self.track.home.current());
        if let (Some(home), Parent::Innermost) = (home, parent) {
            parent = Parent::Given(home.lane.innermost(home.key, request.thread));
        }
        let open = seat.lane.open(request, parent);
        home.inspect(|home| home.lane.nest(home.key, &open));
        let berth = seat.berth.or(home.and_then(|home| home.berth));
        Call { open, berth }
    }

    #[inline(always)]
    pub(super) fn close(self, call: &mut Call) {
        if self.nests_apart() {
            self.unnest(call);
        }
        let (seats, nests) = (self.seats(), self.nests && self.away.is_none());
        let lane = &seats.of(call.berth).lane;
        let ready = lane.close(&mut call.open, thread::id(), nests);
        seats.device.tend(lane, ready);
    }

    #[inline]
    pub(super) fn next(self, call: &mut Call, name: &str) {
        let seat = self.seats().of(call.berth);
        let request = self.request(seat, name);
        if call.berth.is_some() && request.thread != call.open.record.frame.thread {
            // This thread has lanes of its own.
            self.close(call);
            *call = self.open(name, Parent::Given(call.open.parent));
            return;
        }
        let closed = call.open.record.frame.id;
        let ready = seat.lane.next(&mut call.open, request);
        if self.nests_apart() {
            let home = self.track.home.of(call.berth);
            home.lane.unnest(home.key, closed);
            home.lane.nest(home.key, &call.open);
        }
        self.seats().device.tend(&seat.lane, ready);
    }

    pub(super) fn cancel(self, call: &mut Call) {
        if self.nests {
            self.unnest(call);
        }
        self.seats().of(call.berth).lane.cancel(&mut call.open);
    }

    pub(super) fn rename(self, call: &mut Call, name: &str) {
        self.seats()
            .of(call.berth)
            .lane
            .rename(&mut call.open, name);
        self.hand_down(call);
    }

    pub(super) fn tag(self, call: &mut Call, tag: u64) {
        call.open.record.frame.tag = Some(tag);
        self.hand_down(call);
    }

    fn hand_down(self, call: &Call) {
        if self.nests {
            let home = self.track.home.of(call.berth);
            home.lane.update_nested(home.key, call.frame());
        }
    }

    fn unnest(self, call: &Call) {
        let home = self.track.home.of(call.berth);
        home.lane.unnest(home.key, call.frame().id);
    }
}

impl Call {
    pub(super) fn frame(&self) -> Frame {
        self.open.record.frame
    }
}
