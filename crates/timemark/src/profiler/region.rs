use std::fmt;
use std::sync::Arc;

use timemark_core::{AsCommand, Command};

use super::call::{Call, Site};
use super::seats::{Seats, TrackState};
use super::track::{Frame, Parent};

/// An open region, from [`Track::region`](crate::Track::region). Dropping it closes it.
///
/// It borrows nothing and may move to another thread. No method waits for the device or fails.
#[must_use = "a region closes when it is dropped; bind it, as in `let _region = ...`"]
pub struct Region {
    /// Not open if the profiler was off, or had no room.
    call: Call,
    owned: OwnedSite,
    /// The parent of its next call, while it has none that knows.
    parent: Option<Box<Frame>>,
}

struct OwnedSite {
    track: Arc<TrackState>,
    away: Option<Arc<Seats>>,
    nests: bool,
}

impl OwnedSite {
    #[inline(always)]
    fn site(&self) -> Site<'_> {
        Site {
            track: &self.track,
            away: self.away.as_deref(),
            nests: self.nests,
        }
    }
}

impl Region {
    // Inlined, so that the region is filled in where the caller keeps it.
    #[inline(always)]
    pub(super) fn open(
        track: &Arc<TrackState>,
        away: Option<Arc<Seats>>,
        parent: Parent,
        name: &str,
    ) -> Self {
        let (track, nests) = (track.clone(), matches!(parent, Parent::Innermost));
        let mut region = Self {
            call: Call::default(),
            owned: OwnedSite { track, away, nests },
            parent: None,
        };
        region.open_in(parent, name);
        region
    }

    fn open_in(&mut self, parent: Parent, name: &str) {
        if self.owned.track.shared.settings.is_enabled() {
            self.owned.site().open(&mut self.call, name, parent);
        }
        if let (false, Parent::Given(parent)) = (self.call.open.is_open(), parent) {
            self.parent = parent.copied().map(Box::new);
        }
    }

    /// Its site and its call, if that is open.
    #[inline(always)]
    fn live(&mut self) -> Option<(Site<'_>, &mut Call)> {
        (self.call.open.is_open()).then_some((self.owned.site(), &mut self.call))
    }

    /// What a child on `track` inherits from it.
    pub(super) fn frame_for(&self, track: &TrackState) -> Option<Frame> {
        let (call, site) = (&self.call, self.owned.site());
        let counts = call.open.is_open() && site.track.shares_rows_with(track);
        counts.then(|| site.lane(call).frames(call.open.key).0)
    }

    /// Closes this region and opens its sibling `name`, with one mark for both.
    pub fn next(&mut self, name: &str) {
        if !self
            .live()
            .is_some_and(|(site, call)| site.next(call, name))
        {
            self.reopen(name);
        }
    }

    #[cold]
    fn reopen(&mut self, name: &str) {
        let parent = if let Some((site, call)) = self.live() {
            let (_, parent) = site.lane(call).frames(call.open.key);
            site.close(call);
            parent
        } else if self.owned.nests {
            // After a pause, the parent that it had may have closed.
            return self.open_in(Parent::Innermost, name);
        } else {
            self.parent.as_deref().copied()
        };
        self.open_in(Parent::Given(parent.as_ref()), name);
    }

    /// Closes it, as dropping it does.
    pub fn close(self) {}

    /// Closes it without counting it, for work that turned out not to happen. Regions inside it
    /// still count, and so do the replays of one that is in a graph.
    pub fn cancel(mut self) {
        if let Some((site, call)) = self.live() {
            site.cancel(call);
        }
    }

    /// Counts this call under `name`, for work whose kind is known only after it starts.
    ///
    /// Regions already opened inside it keep their paths. In a graph it has no effect.
    pub fn rename(&mut self, name: &str) {
        if let Some((site, call)) = self.live() {
            site.rename(call, name);
        }
    }

    /// Gives this call a number, such as a request's id, which [`Span::tag`](crate::Span::tag)
    /// and the timeline hand back. Regions that open inside it from now on inherit it. A graph's
    /// replays carry none.
    pub fn tag(&mut self, tag: u64) {
        if let Some((site, call)) = self.live() {
            site.tag(call, tag);
        }
    }

    /// Adds to the bytes that this call moves, from which its row gets a rate in GB/s. A graph's
    /// replays carry no work.
    #[inline]
    pub fn add_bytes(&mut self, bytes: u64) {
        self.add_work([bytes, 0, 0]);
    }

    /// As [`add_bytes`](Self::add_bytes), for floating-point operations.
    #[inline]
    pub fn add_flops(&mut self, flops: u64) {
        self.add_work([0, flops, 0]);
    }

    /// As [`add_bytes`](Self::add_bytes), for cells, tokens, or whatever else the program counts.
    #[inline]
    pub fn add_items(&mut self, items: u64) {
        self.add_work([0, 0, items]);
    }

    #[inline]
    fn add_work(&mut self, work: [u64; 3]) {
        if let Some((site, call)) = self.live() {
            site.lane(call).add_work(call.open.key, work);
        }
    }

    /// Adds a command's own execution time to this call's busy time. With the feature `opencl`
    /// it takes an opencl3 `Event`, which may be dropped at once.
    pub fn attach<C: Command>(&mut self, command: &impl AsCommand<C>) {
        if let Some((site, call)) = self.live() {
            site.lane(call).attach(&call.open, command);
        }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        if let Some((site, call)) = self.live() {
            site.close(call);
        }
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region")
            .field("recording", &self.call.open.is_open())
            .finish()
    }
}
