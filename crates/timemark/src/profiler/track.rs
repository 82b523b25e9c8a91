//! A program's handle of a track.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::calls::Parent;
use super::region::Region;
use super::route::Route;
use super::timers::{Marks, Mode};
use crate::{Queue, thread};

/// A named queue of a [`Profiler`](crate::Profiler), on which regions are opened.
///
/// A clone is another handle of the same track. No method waits for the device or fails: what
/// goes wrong is counted in the profile.
#[derive(Clone)]
pub struct Track(pub(super) Arc<Route>);

impl Track {
    /// Opens a region behind the work enqueued so far. It closes when it is dropped.
    ///
    /// Its parent is the innermost region that this thread has open on this track.
    #[inline]
    pub fn region(&self, name: &str) -> Region {
        Region::nested(Cow::Owned(self.0.clone()), name, None)
    }

    /// As [`region`](Self::region), and timed on `queue` in place of the track's own.
    ///
    /// The track keeps the last few hundred such queues alive, until
    /// [`forget`](crate::Profiler::forget). On another device the row keeps its path, under a track
    /// of the same name there.
    pub fn region_on(&self, queue: &Queue, name: &str) -> Region {
        Region::nested(Cow::Owned(self.on(queue)), name, None)
    }

    /// As [`region`](Self::region), and inside `parent`: for a worker that takes over a part of
    /// another thread's region. A parent counts if its track has this name.
    pub fn region_in(&self, parent: Option<Parent>, name: &str) -> Region {
        Region::nested(Cow::Owned(self.0.clone()), name, Some(&parent))
    }

    /// As [`region_in`](Self::region_in), and timed on `queue` as in [`region_on`](Self::region_on).
    pub fn region_under(&self, parent: Option<Parent>, queue: &Queue, name: &str) -> Region {
        Region::nested(Cow::Owned(self.on(queue)), name, Some(&parent))
    }

    /// Runs `work` inside a region, and returns what it returns.
    #[inline]
    pub fn time<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        let mut scope = Scope {
            route: &self.0,
            slot: 0,
            id: None,
            marks: Marks::default(),
        };
        if self.0.is_enabled() {
            scope.slot = thread::slot();
            scope.id = (self.0).open(scope.slot, (name, Mode::Nested), None, &mut scope.marks);
        }
        work()
    }

    /// Opens a region that has no parent and is no parent, for an async task or another thread.
    #[inline]
    pub fn detached(&self, name: &str) -> Region {
        Region::detached(self.0.clone(), name, None)
    }

    /// As [`detached`](Self::detached), on `queue` and inside `parent`: for tasks that take turns
    /// on a thread, whose nesting is not the thread's. A parent counts if its track has this name.
    pub fn detached_in(&self, parent: Option<&Region>, queue: &Queue, name: &str) -> Region {
        self.detached_under(parent.and_then(Region::as_parent), queue, name)
    }

    /// As [`detached_in`](Self::detached_in), for a parent whose region is elsewhere or closed.
    pub fn detached_under(&self, parent: Option<Parent>, queue: &Queue, name: &str) -> Region {
        Region::detached(self.on(queue), name, parent)
    }

    /// The innermost region that this thread has open on this track.
    pub fn current(&self) -> Option<Parent> {
        self.0.stack(thread::slot()).innermost().copied()
    }

    /// Opens a region that stays open until this thread's matching [`end`](Self::end), for callbacks
    /// and languages with no place for a guard. A `queue` is as in [`region_on`](Self::region_on).
    ///
    /// The profile says so if one is never ended.
    #[inline]
    pub fn begin(&self, queue: Option<&Queue>, name: &str) {
        self.keep(None, queue, || name);
    }

    /// Closes the latest region that this thread has begun, and returns whether there was one.
    #[inline]
    pub fn end(&self) -> bool {
        self.0.end(thread::slot(), None)
    }

    /// Lends `job` the latest region that this thread has begun, if there is one.
    pub fn with_begun<T>(&self, job: impl FnOnce(&mut Region) -> T) -> Option<T> {
        let slot = thread::slot();
        let begun = self.0.stack(slot).end(None)?;
        let route = begun.away.unwrap_or_else(|| self.0.clone());
        let mut region = Region::at(Some(Cow::Owned(route)), slot, begun.id, Mode::Begun);
        let result = job(&mut region);
        let (away, id) = region.into_begun(&self.0);
        self.0.stack(slot).begin(None, id, away);
        Some(result)
    }

    /// As [`begin`](Self::begin). One with a `key` is ended by that.
    #[inline]
    pub(crate) fn keep<'a>(
        &self,
        key: Option<u64>,
        queue: Option<&Queue>,
        name: impl FnOnce() -> &'a str,
    ) {
        (self.0).begin(key, queue.and_then(|queue| self.0.away(queue)), name);
    }

    /// Closes the latest region that was kept under `key`, in any order and on any thread.
    #[cfg(feature = "tracing")]
    pub(crate) fn end_keyed(&self, key: u64) {
        let end = |slot| self.0.end(slot, Some(key));
        _ = end(thread::slot()) || self.0.slots().any(end);
    }

    /// Counts time that another language's layer spent on its regions. It is not public API.
    #[doc(hidden)]
    pub fn add_cost(&self, ns: u64) {
        let lane = self.0.lane(thread::slot());
        self.0.shared.sampler.add_cost(ns);
        lane.add_upkeep(ns.try_into().unwrap_or(i64::MAX));
    }

    /// The queue that it was created on.
    pub fn queue(&self) -> &Queue {
        &self.0.queue
    }

    fn on(&self, queue: &Queue) -> Arc<Route> {
        self.0.away(queue).unwrap_or_else(|| self.0.clone())
    }
}

/// The guard of a call. It borrows its track, which saves counting one more handle of that.
struct Scope<'a> {
    route: &'a Route,
    slot: u32,
    id: Option<u64>,
    marks: Marks,
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.route.close(self.slot, id, &mut self.marks, false);
        }
    }
}

impl fmt::Debug for Track {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Track")
            .field("name", &self.0.name)
            .field("queue", self.queue())
            .finish()
    }
}
