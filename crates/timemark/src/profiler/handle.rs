//! Opens and closes one call: it nests on its thread, and is timed in the lane of its queue.

use std::sync::Arc;

use super::calls::{Nesting, Parent, Parents, Stack};
use super::devices::{Lane, OpenCall, Ready, Request};
use super::route::{Route, Routes};
use crate::lock::HotGuard;
use crate::thread;

/// What the handles of one track, and its open regions, share.
pub(super) struct TrackState {
    pub(super) routes: Routes,
    pub(super) nesting: Nesting<Handle>,
}

impl TrackState {
    /// Opens a call that has no guard, unless too many are open. One with a `key` is ended by that.
    #[inline]
    pub(super) fn begin(&self, key: Option<u64>, away: Option<Arc<Route>>, name: &str) {
        let slot = thread::slot();
        let mut stack = self.nesting.of(slot);
        if key.is_some() || stack.admit() {
            let (handle, parents) = stack.begin(key);
            (handle.away, handle.slot) = (away, slot);
            handle.mode = key.map_or(Mode::Begun, |_| Mode::Nested);
            if self.routes.shared.settings.is_enabled() {
                handle.open_on(parents, self, name);
            }
        }
    }

    /// Closes the latest call of `stack` that was begun under `key`, and returns whether it had one.
    #[inline(always)]
    pub(super) fn end(&self, mut stack: HotGuard<Stack<Handle>>, key: Option<u64>) -> bool {
        let ended = stack.end(key, |handle, parents| {
            handle.open.iter().for_each(|open| parents.remove(open.id));
            let ready = handle.stop(self, false);
            (handle.away.take(), handle.slot, ready)
        });
        let Some((away, slot, ready)) = ended else {
            return key.is_none() && stack.end_unkept();
        };
        drop(stack);
        ready.inspect(|&ready| self.route(&away).pass_on(slot, ready));
        true
    }

    #[inline(always)]
    fn route<'a>(&'a self, away: &'a Option<Arc<Route>>) -> &'a Route {
        away.as_deref().unwrap_or(&self.routes.home)
    }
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
            self.open_on(&mut track.nesting.of(self.slot).parents, track, name);
        }
    }

    #[inline(always)]
    fn open_on(&mut self, parents: &mut Parents, track: &TrackState, name: &str) {
        if let Some(own) = self.start(track, name, parents.innermost(), Some(parents.len())) {
            parents.push(own);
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
            Some(own) if self.mode != Mode::Detached => {
                track.nesting.of(self.slot).parents.push(own)
            }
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
        let route = track.route(&self.away);
        let request = request(route, name, self.mode, nested);
        (route.lane(self.slot)).open(&mut self.open, request, parent)
    }

    #[inline(always)]
    pub(super) fn close(&mut self, track: &TrackState, is_cancelled: bool) {
        if let Some(open) = self.open.as_ref().filter(|_| self.mode != Mode::Detached) {
            track.nesting.of(self.slot).parents.remove(open.id);
        }
        if let Some(ready) = self.stop(track, is_cancelled) {
            track.route(&self.away).pass_on(self.slot, ready);
        }
    }

    /// Closes its call in the lane, if it is open.
    #[inline(always)]
    fn stop(&mut self, track: &TrackState, is_cancelled: bool) -> Option<Ready> {
        let lane = || track.route(&self.away).lane(self.slot);
        (self.open.is_some()).then(|| lane().close(&mut self.open, is_cancelled))
    }

    /// Closes its call and opens the sibling `name`, with the same mark where it can.
    #[inline(always)]
    pub(super) fn next(&mut self, track: &TrackState, name: &str) {
        let route = track.route(&self.away);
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
            let parents = &mut track.nesting.of(self.slot).parents;
            parents.remove(id);
            own.into_iter().for_each(|own| parents.push(own));
        }
        route.pass_on(self.slot, ready);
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
        let route = track.route(&self.away);
        let open = self.open.as_mut()?;
        Some(job(route.lane(self.slot), open))
    }

    pub(super) fn as_parent(&self, track: &TrackState) -> Option<Parent> {
        let route = track.route(&self.away);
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
            track.nesting.of(self.slot).parents.update(own);
        }
    }

    pub(super) fn rename(&mut self, track: &TrackState, name: &str) {
        let root = track.route(&self.away).root;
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
