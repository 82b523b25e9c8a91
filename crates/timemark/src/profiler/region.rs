use std::fmt;
use std::sync::Arc;

use timemark_core::{AsCommand, Command, PassStamps, Unstamped};

use super::calls::Parent;
use super::handle::{Handle, TrackState};

/// An open region, from [`Track::region`](crate::Track::region) or [`region`](crate::region).
/// Dropping it closes it.
///
/// It borrows nothing and may move to another thread. No method waits for the device or fails.
#[must_use = "a region closes when it is dropped; bind it, as in `let _region = ...`"]
pub struct Region(Option<(Arc<TrackState>, Handle)>);

impl Region {
    /// One of no track, which never records.
    #[inline(always)]
    pub(super) fn inert() -> Self {
        Self(None)
    }

    // Inlined, so that the region is filled in where the caller keeps it.
    #[inline(always)]
    pub(super) fn new(
        track: &Arc<TrackState>,
        handle: Handle,
        open: impl FnOnce(&mut Handle),
    ) -> Self {
        let mut region = Self(Some((track.clone(), handle)));
        region.with(|handle, _| open(handle));
        region
    }

    /// Leaves its call open. One of another track is closed, since `track` could not do that.
    pub(super) fn into_handle(mut self, track: &Arc<TrackState>) -> Handle {
        let own = self.0.take_if(|(own, _)| Arc::ptr_eq(own, track));
        own.map(|(_, handle)| handle).unwrap_or_default()
    }

    #[inline(always)]
    fn with(&mut self, job: impl FnOnce(&mut Handle, &TrackState)) {
        if let Some((track, handle)) = &mut self.0 {
            job(handle, track);
        }
    }

    /// Its place in the tree, for regions of other threads and tasks. `None` if it is not being
    /// recorded.
    pub fn as_parent(&self) -> Option<Parent> {
        let (track, handle) = self.0.as_ref()?;
        handle.as_parent(track)
    }

    /// Closes this region and opens its sibling `name`, with one mark for both.
    pub fn next(&mut self, name: &str) {
        self.with(|handle, track| handle.next(track, name));
    }

    /// Closes it, as dropping it does.
    pub fn close(self) {}

    /// Closes it without counting it, for work that turned out not to happen. Regions inside it
    /// still count, and so do the replays of one that is in a graph.
    pub fn cancel(mut self) {
        self.with(|handle, track| handle.close(track, true));
    }

    /// Counts this call under `name`, for work whose kind is known only after it starts.
    ///
    /// Regions already opened inside it keep their paths. In a graph it has no effect.
    pub fn rename(&mut self, name: &str) {
        self.with(|handle, track| handle.rename(track, name));
    }

    /// Gives this call a number, such as a request's id, which [`Span::tag`](crate::Span::tag)
    /// and the timeline hand back. Regions that open inside it from now on inherit it. A graph's
    /// replays carry none.
    pub fn tag(&mut self, tag: u64) {
        self.with(|handle, track| {
            handle.hand_down(track, |lane, open| {
                lane.change(open, |call| {
                    call.own.tag = Some(tag);
                    call.own
                })
            });
        });
    }

    /// Between a budget's bursts, leaves the calls inside it uncounted, so that hooks need not open
    /// them. Returns whether it does. It is not public API.
    #[doc(hidden)]
    pub fn hide_inside(&mut self) -> bool {
        let mut hides = false;
        self.with(|handle, track| {
            handle.hand_down(track, |lane, open| {
                lane.change(open, |call| {
                    let choice = &mut call.own.choice;
                    choice.hides_inside |= choice.between && !choice.sampled;
                    hides = choice.hides_inside;
                    call.own
                })
            });
        });
        hides
    }

    /// Adds to the bytes that this call moves, from which its row gets a rate in GB/s. A graph's
    /// replays carry no work.
    #[inline]
    pub fn add_bytes(&mut self, bytes: u64) {
        self.add_work(0, bytes);
    }

    /// As [`add_bytes`](Self::add_bytes), for floating-point operations.
    #[inline]
    pub fn add_flops(&mut self, flops: u64) {
        self.add_work(1, flops);
    }

    /// As [`add_bytes`](Self::add_bytes), for cells, tokens, or whatever else the program counts.
    #[inline]
    pub fn add_items(&mut self, items: u64) {
        self.add_work(2, items);
    }

    #[inline]
    fn add_work(&mut self, kind: usize, more: u64) {
        self.with(|handle, track| {
            handle.with_lane(track, |lane, open| {
                lane.change(open, |call| {
                    call.work[kind] = call.work[kind].saturating_add(more);
                });
            });
        });
    }

    /// For a backend with [`PassStamps`]: makes this call one pass.
    /// `reserve` finds room for it in `stamps`, which later tells of it by the key given there.
    ///
    /// `None` if the call needs no stamps, cannot have them, or is on a queue with other `stamps`.
    /// Then the pass runs without.
    #[inline]
    pub fn as_pass<T>(
        &mut self,
        stamps: &impl PassStamps,
        reserve: impl FnOnce(u64) -> Result<T, Unstamped>,
    ) -> Option<T> {
        let (track, handle) = self.0.as_mut()?;
        handle.with_lane(track, |lane, open| lane.as_pass(open, stamps, reserve))?
    }

    /// Adds a command's own execution time to this call's busy time. With the feature `opencl`
    /// it takes an opencl3 `Event`, which may be dropped at once.
    pub fn attach<C: Command>(&mut self, command: &impl AsCommand<C>) {
        self.with(|handle, track| {
            handle.with_lane(track, |lane, open| lane.attach_command(open, command));
        });
    }
}

impl Drop for Region {
    #[inline]
    fn drop(&mut self) {
        if let Some((track, handle)) = &mut self.0 {
            close(handle, track);
        }
    }
}

#[inline(never)]
fn close(handle: &mut Handle, track: &TrackState) {
    handle.close(track, false);
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_open = self.0.as_ref().is_some_and(|(_, handle)| handle.is_open());
        f.debug_struct("Region")
            .field("recording", &is_open)
            .finish()
    }
}
