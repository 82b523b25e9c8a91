use std::fmt;

use timemark_core::DeviceInfo;

use super::{Profile, RegionStats, regions_of};
use crate::raw::TrackData;

/// One track of a [`Profile`].
#[derive(Clone)]
pub struct TrackStats<'a> {
    pub(super) profile: &'a Profile,
    pub(super) data: &'a TrackData,
    pub(super) rows: Vec<usize>,
}

impl<'a> TrackStats<'a> {
    /// The name that the program gave it.
    pub fn name(&self) -> &'a str {
        &self.data.name
    }

    /// The device of its queue.
    pub fn device(&self) -> &'a DeviceInfo {
        &self.profile.data.devices[self.data.device].info
    }

    /// Whether its queue is out of order, so that timing gave the work an order that it lacked.
    pub fn is_ordered_by_marks(&self) -> bool {
        self.data.ordered_by_marks
    }

    /// Whether it is on all queues, and a tracer timed it.
    pub fn is_traced(&self) -> bool {
        self.data.traced
    }

    /// Why a track on all queues found no tracer, so that its times are the host's.
    pub fn untraced_because(&self) -> Option<&'a str> {
        self.data.untraced_because.as_deref()
    }

    /// The region at `path` on this track alone.
    pub fn region(&self, path: &str) -> Option<RegionStats> {
        self.profile.find(self.rows.iter().copied(), path)
    }

    /// Its regions, in program order with each parent before its children.
    pub fn regions(&self) -> Vec<RegionStats> {
        regions_of(self.all_rows())
    }

    /// Its [`remainders`](Profile::remainders), with which its top regions add up to the wall time.
    /// Empty unless it is traced.
    pub fn remainders(&self) -> Vec<RegionStats> {
        self.profile.remainders_among(self.rows.iter().copied())
    }

    /// Its regions, and then its remainders.
    pub(super) fn all_rows(&self) -> Vec<RegionStats> {
        self.profile.fold(self.rows.iter().copied())
    }
}

impl fmt::Debug for TrackStats<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TrackStats({:?} on {})", self.name(), self.device())
    }
}
