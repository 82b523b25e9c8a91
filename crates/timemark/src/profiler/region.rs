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
    /// `None` if the profiler was off.
    call: Option<Call>,
    owned: OwnedSite,
}

struct OwnedSite {
    track: Arc<TrackState>,
    away: Option<Arc<Seats>>,
    nests: bool,
    /// The parent of a region that does not nest.
    given: Option<Frame>,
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

    #[inline(always)]
    fn open(&self, name: &str) -> Option<Call> {
        let parent = match self.nests {
            true => Parent::Innermost,
            false => Parent::Given(self.given),
        };
        let is_on = self.track.shared.settings.is_enabled();
        is_on.then(|| self.site().open(name, parent))
    }
}

impl Region {
    pub(super) fn open(
        track: &Arc<TrackState>,
        away: Option<Arc<Seats>>,
        parent: Parent,
        name: &str,
    ) -> Self {
        let (nests, given) = match parent {
            Parent::Innermost => (true, None),
            Parent::Given(given) => (false, given),
        };
        let track = track.clone();
        let owned = OwnedSite {
            track,
            away,
            nests,
            given,
        };
        let call = owned.open(name);
        Self { call, owned }
    }

    /// What a child on `track` inherits from it.
    pub(super) fn frame_for(&self, track: &TrackState) -> Option<Frame> {
        let call = self.call.as_ref()?;
        self.owned
            .track
            .shares_rows_with(track)
            .then(|| call.frame())
    }

    /// Closes this region and opens its sibling `name`, with one mark for both.
    pub fn next(&mut self, name: &str) {
        match &mut self.call {
            Some(call) if self.owned.track.shared.settings.is_enabled() => {
                self.owned.site().next(call, name);
            }
            Some(call) => {
                self.owned.site().close(call);
                self.call = None;
            }
            None => self.call = self.owned.open(name),
        }
    }

    /// Closes it, as dropping it does.
    pub fn close(self) {}

    /// Closes it without counting it, for work that turned out not to happen. Regions inside it
    /// still count, and so do the replays of one that is in a graph.
    pub fn cancel(mut self) {
        if let Some(mut call) = self.call.take() {
            self.owned.site().cancel(&mut call);
        }
    }

    /// Counts this call under `name`, for work whose kind is known only after it starts.
    ///
    /// Regions already opened inside it keep their paths. In a graph it has no effect.
    pub fn rename(&mut self, name: &str) {
        if let Some(call) = &mut self.call {
            self.owned.site().rename(call, name);
        }
    }

    /// Gives this call a number, such as a request's id, which [`Span::tag`](crate::Span::tag)
    /// and the timeline hand back. Regions that open inside it from now on inherit it. A graph's
    /// replays carry none.
    pub fn tag(&mut self, tag: u64) {
        if let Some(call) = &mut self.call {
            self.owned.site().tag(call, tag);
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
        if let Some(call) = &mut self.call {
            for (sum, more) in call.open.record.work.iter_mut().zip(work) {
                *sum = sum.saturating_add(more);
            }
        }
    }

    /// Adds a command's own execution time to this call's busy time. With the feature `opencl`
    /// it takes an opencl3 `Event`, which may be dropped at once.
    pub fn attach<C: Command>(&mut self, command: &impl AsCommand<C>) {
        if let Some(call) = &mut self.call {
            call.open.attach(&self.owned.site().seats().link, command);
        }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        if let Some(call) = &mut self.call {
            self.owned.site().close(call);
        }
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region")
            .field("recording", &self.call.is_some())
            .finish()
    }
}
