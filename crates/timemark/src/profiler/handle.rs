//! Opens and closes one call: it nests on its thread, and is timed in the lane of its queue.

use std::sync::Arc;

use super::calls::{Nesting, Parent};
use super::devices::{Lane, OpenCall, Request};
use super::route::{Route, Routes};
use crate::thread;

/// What the handles of one track, and its open regions, share.
pub(super) struct TrackState {
    pub(super) routes: Routes,
    pub(super) nesting: Nesting<Handle>,
}

/// A region without its track, which each method is given.
#[derive(Default)]
pub(super) struct Handle {
    /// `None` if the profiler was off or had no room, and once it has closed.
    open: Option<OpenCall>,
    /// Its way to another queue than the track's own.
    away: Option<Arc<Route>>,
    /// That of the thread that opened it.
    slot: u32,
    mode: Mode,
    /// The parent of its next call, while it has none that knows.
    parent: Option<Box<Parent>>,
}

/// What a call is to the thread that opens it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Mode {
    /// Nothing: its parent is given.
    #[default]
    Detached,
    /// It is the parent of the thread's later calls.
    Nested,
    /// As `Nested`, and no guard will close it.
    Begun,
}

impl Handle {
    #[inline(always)]
    pub(super) fn new(away: Option<Arc<Route>>, mode: Mode) -> Self {
        Self {
            away,
            mode,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Opens a call inside the thread's innermost.
    #[inline(always)]
    pub(super) fn open(&mut self, track: &TrackState, name: &str) {
        if track.routes.shared.settings.is_enabled() {
            self.slot = thread::slot();
            let mut stack = track.nesting.of(self.slot);
            let (parent, nested) = (stack.innermost(), Some(stack.len()));
            if let Some(own) = self.start(track, name, parent, nested) {
                stack.push(own);
            }
        }
    }

    /// Opens a call inside `parent`.
    #[inline]
    pub(super) fn open_in(&mut self, track: &TrackState, name: &str, parent: Option<Parent>) {
        let parent = parent.filter(|parent| parent.family == track.routes.home.family);
        let mut own = None;
        if track.routes.shared.settings.is_enabled() {
            self.slot = thread::slot();
            own = self.start(track, name, parent.as_ref(), None);
        }
        match own {
            Some(own) if self.mode != Mode::Detached => track.nesting.of(self.slot).push(own),
            Some(_) => {}
            None => self.parent = parent.map(Box::new),
        }
    }

    #[inline(always)]
    fn start(
        &mut self,
        track: &TrackState,
        name: &str,
        parent: Option<&Parent>,
        nested: Option<usize>,
    ) -> Option<Parent> {
        let route = self.away.as_deref().unwrap_or(&track.routes.home);
        let request = request(route, name, self.mode, nested);
        (route.lane(self.slot)).open(&mut self.open, request, parent)
    }

    #[inline(always)]
    pub(super) fn close(&mut self, track: &TrackState, is_cancelled: bool) {
        let Some(open) = &self.open else { return };
        if self.mode != Mode::Detached {
            track.nesting.of(self.slot).remove(open.id);
        }
        let route = self.away.as_deref().unwrap_or(&track.routes.home);
        let lane = route.lane(self.slot);
        let ready = lane.close(&mut self.open, is_cancelled);
        route.device.pass_on(lane, ready);
    }

    /// Closes its call and opens the sibling `name`, with the same mark where it can.
    #[inline(always)]
    pub(super) fn next(&mut self, track: &TrackState, name: &str) {
        let route = self.away.as_deref().unwrap_or(&track.routes.home);
        let stays = |open: &&OpenCall| open.thread == thread::id();
        let is_enabled = track.routes.shared.settings.is_enabled();
        let Some(id) =
            (self.open.as_ref().filter(stays).map(|open| open.id)).filter(|_| is_enabled)
        else {
            return self.reopen(track, name);
        };
        let lane = route.lane(self.slot);
        let (own, ready) = lane.next(&mut self.open, request(route, name, self.mode, None));
        if self.mode != Mode::Detached {
            let mut stack = track.nesting.of(self.slot);
            stack.remove(id);
            own.into_iter().for_each(|own| stack.push(own));
        }
        route.device.pass_on(lane, ready);
    }

    #[cold]
    fn reopen(&mut self, track: &TrackState, name: &str) {
        let parent = match self.with_lane(track, |lane, open| lane.parent_of(open)) {
            Some(parent) => parent,
            None if self.mode == Mode::Detached => self.parent.as_deref().copied(),
            // After a pause, the parent that it had may have closed.
            None => return self.open(track, name),
        };
        self.close(track, false);
        self.open_in(track, name, parent);
    }

    /// Runs `job` if its call is open.
    #[inline]
    pub(super) fn with_lane<T>(
        &mut self,
        track: &TrackState,
        job: impl FnOnce(&Lane, &mut OpenCall) -> T,
    ) -> Option<T> {
        let route = self.away.as_deref().unwrap_or(&track.routes.home);
        let open = self.open.as_mut()?;
        Some(job(route.lane(self.slot), open))
    }

    pub(super) fn as_parent(&self, track: &TrackState) -> Option<Parent> {
        let route = self.away.as_deref().unwrap_or(&track.routes.home);
        let open = self.open.as_ref()?;
        Some(route.lane(self.slot).change(open, |call| call.own))
    }

    /// Makes a change that later calls inside it inherit.
    pub(super) fn hand_down(
        &mut self,
        track: &TrackState,
        change: impl FnOnce(&Lane, &mut OpenCall) -> Parent,
    ) {
        if let Some(own) = self.with_lane(track, change)
            && self.mode != Mode::Detached
        {
            track.nesting.of(self.slot).update(own);
        }
    }

    pub(super) fn rename(&mut self, track: &TrackState, name: &str) {
        let root = self.away.as_deref().unwrap_or(&track.routes.home).root;
        self.hand_down(track, |lane, open| lane.rename(open, root, name));
    }
}

#[inline(always)]
fn request<'a>(route: &Route, name: &'a str, mode: Mode, nested: Option<usize>) -> Request<'a> {
    Request {
        name,
        nested,
        root: route.root,
        family: route.family,
        track: route.track,
        is_refused: route.is_refused,
        is_begun: mode == Mode::Begun,
        is_detached: mode == Mode::Detached,
    }
}
