//! Takes one call to its lanes: it nests in that of its track's own queue, and is timed in that of
//! the queue that it names. Mostly the two are one.

use super::seats::{Seat, Seats, TrackState};
use super::track::{Frame, Key, Lane, OpenCall, Parent, Request};
use crate::thread;

/// Where a region's calls go.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) track: &'a TrackState,
    /// Its seats on another queue than the track's own.
    pub(super) away: Option<&'a Seats>,
    /// Whether the thread's later regions open inside it.
    pub(super) nests: bool,
}

#[derive(Default)]
pub(super) struct Call {
    pub(super) open: OpenCall,
    /// That of the thread that opened it.
    berth: u32,
    /// Where it nests, if that is not the lane that times it.
    at_home: Option<Key>,
}

impl<'a> Site<'a> {
    #[inline(always)]
    fn seats(self) -> &'a Seats {
        self.away.unwrap_or(&self.track.home)
    }

    /// The lane that times `call`.
    #[inline(always)]
    pub(super) fn lane(self, call: &Call) -> &'a Lane {
        &self.seats().of(call.berth).lane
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

    /// Opens `call`, unless there is no room for it: then it is counted as lost.
    #[inline(always)]
    pub(super) fn open(self, call: &mut Call, name: &str, parent: Parent) {
        call.berth = thread::berth();
        if self.nests && self.away.is_some() {
            return self.open_away(call, name, parent);
        }
        let seat = self.seats().of(call.berth);
        (seat.lane).open(&mut call.open, self.request(seat, name), parent);
    }

    fn open_away(self, call: &mut Call, name: &str, parent: Parent) {
        let (home, seat) = (self.track.home.of(call.berth), self.seats().of(call.berth));
        let parent = match parent {
            Parent::Innermost => home.lane.innermost(home.key, thread::id()),
            Parent::Given(parent) => parent.copied(),
        };
        let parent = Parent::Given(parent.as_ref());
        (seat.lane).open(&mut call.open, self.request(seat, name), parent);
        if call.open.is_open() {
            self.nest(call);
        }
    }

    #[inline(always)]
    pub(super) fn close(self, call: &mut Call) {
        self.unnest(call);
        let seat = self.seats().of(call.berth);
        let ready = seat.lane.close(&mut call.open, self.request(seat, ""));
        self.seats().device.tend(&seat.lane, ready);
    }

    /// Closes `call` and opens its sibling with the same mark, unless it returns false.
    #[inline(always)]
    pub(super) fn next(self, call: &mut Call, name: &str) -> bool {
        let seat = self.seats().of(call.berth);
        let request = self.request(seat, name);
        // Another thread may have lanes of its own.
        let moved = request.thread != call.open.thread
            && (self.seats().link.is_per_thread || self.track.home.link.is_per_thread);
        if moved || !self.track.shared.settings.is_enabled() {
            return false;
        }
        let ready = seat.lane.next(&mut call.open, request);
        if call.at_home.is_some() {
            self.unnest(call);
            self.nest(call);
        }
        self.seats().device.tend(&seat.lane, ready);
        true
    }

    pub(super) fn cancel(self, call: &mut Call) {
        self.unnest(call);
        let seat = self.seats().of(call.berth);
        seat.lane.cancel(&mut call.open, self.request(seat, ""));
    }

    pub(super) fn rename(self, call: &Call, name: &str) {
        self.hand_down(call, self.lane(call).rename(call.open.key, name));
    }

    pub(super) fn tag(self, call: &Call, tag: u64) {
        self.hand_down(call, self.lane(call).tag(call.open.key, tag));
    }

    fn hand_down(self, call: &Call, frame: Frame) {
        if let Some(key) = call.at_home {
            let home = self.track.home.of(call.berth);
            home.lane.update_nested(key, frame);
        }
    }

    fn nest(self, call: &mut Call) {
        let (frame, _) = self.lane(call).frames(call.open.key);
        let home = self.track.home.of(call.berth);
        call.at_home = Some(home.lane.nest(home.key, frame));
    }

    #[inline(always)]
    fn unnest(self, call: &mut Call) {
        if let Some(key) = call.at_home.take() {
            let home = self.track.home.of(call.berth);
            home.lane.unnest(home.key, key);
        }
    }
}
