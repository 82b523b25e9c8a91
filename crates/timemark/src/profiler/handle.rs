//! A program's handle of a track.

use std::fmt;
use std::sync::Arc;

use super::call::{Call, Site};
use super::region::Region;
use super::seats::TrackState;
use super::track::Parent;
use crate::Queue;

/// A named queue of a [`Profiler`](crate::Profiler), on which regions are opened.
///
/// A clone is another handle of the same track. No method waits for the device or fails: what
/// goes wrong is counted in the profile.
#[derive(Clone)]
pub struct Track(pub(super) Arc<TrackState>);

impl Track {
    /// Opens a region behind the work enqueued so far. It closes when it is dropped.
    ///
    /// Its parent is the innermost region that this thread has open on this track.
    #[inline]
    pub fn region(&self, name: &str) -> Region {
        Region::open(&self.0, None, Parent::Innermost, name)
    }

    /// As [`region`](Self::region), and timed on `queue` in place of the track's own.
    ///
    /// The track keeps the last few hundred such queues alive, until
    /// [`forget`](crate::Profiler::forget). On another device the row keeps its path, under a track
    /// of the same name there.
    pub fn region_on(&self, queue: &Queue, name: &str) -> Region {
        Region::open(&self.0, self.0.away(queue), Parent::Innermost, name)
    }

    /// Runs `work` inside a region, and returns what it returns.
    #[inline]
    pub fn time<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        if !self.0.shared.settings.is_enabled() {
            return work();
        }
        let mut scope = Scope(&self.0, Call::default());
        scope.open(name);
        work()
    }

    /// Opens a region that has no parent and is no parent, for an async task or another thread.
    #[inline]
    pub fn detached(&self, name: &str) -> Region {
        Region::open(&self.0, None, Parent::Given(None), name)
    }

    /// As [`detached`](Self::detached), on `queue` and inside `parent`: for tasks that take turns
    /// on a thread, whose nesting is not the thread's. A parent counts if its track has this name.
    pub fn detached_in(&self, parent: Option<&Region>, queue: &Queue, name: &str) -> Region {
        let parent = parent.and_then(|parent| parent.frame_for(&self.0));
        Region::open(
            &self.0,
            self.0.away(queue),
            Parent::Given(parent.as_ref()),
            name,
        )
    }

    /// The queue that it was created on.
    pub fn queue(&self) -> &Queue {
        &self.0.home.link.queue
    }
}

/// A region that borrows its track, which saves counting one more handle of it.
struct Scope<'a>(&'a TrackState, Call);

impl<'a> Scope<'a> {
    fn site(track: &'a TrackState) -> Site<'a> {
        let (away, nests) = (None, true);
        Site { track, away, nests }
    }

    fn open(&mut self, name: &str) {
        Self::site(self.0).open(&mut self.1, name, Parent::Innermost);
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        if self.1.open.is_open() {
            Self::site(self.0).close(&mut self.1);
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
