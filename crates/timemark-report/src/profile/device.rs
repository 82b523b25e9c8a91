use std::fmt;
use std::time::Duration;

use timemark_core::{Clock, DeviceInfo};

use super::{Profile, RegionStats, regions_of};
use crate::raw::DeviceData;

/// One device of a [`Profile`]. Its traced tracks have an entry apart from those with marks.
#[derive(Clone)]
pub struct DeviceStats<'a> {
    pub(super) profile: &'a Profile,
    pub(super) data: &'a DeviceData,
    pub(super) traced: bool,
    pub(super) rows: Vec<usize>,
}

impl<'a> DeviceStats<'a> {
    /// Its description.
    pub fn info(&self) -> &'a DeviceInfo {
        &self.data.info
    }

    /// What the times of its regions measure.
    pub fn clock(&self) -> Clock {
        self.data.clock
    }

    /// Whether its tracks are traced. It may then stand for several devices, as `cuda:0+cuda:1`.
    pub fn is_traced(&self) -> bool {
        self.traced
    }

    /// The time during which at least one timed span ran on it: a union, not a sum of tracks.
    /// `None` if its spans could not be placed in time.
    pub fn covered(&self) -> Option<Duration> {
        self.data.covered_ns.map(Duration::from_nanos)
    }

    /// An estimate of all that the profiler cost the host for its regions: marks, polling and sums.
    /// On all queues it holds what CUPTI adds to launches, and only what the device waited for.
    pub fn mark_cost(&self) -> Option<Duration> {
        self.data.mark_cost_ns.map(Duration::from_nanos)
    }

    /// How far its spans may lie from their true place on the timeline. Durations are unaffected.
    ///
    /// A span is placed by an anchor: a mark on an idle queue, which runs between two moments that
    /// the host saw. The error is that window, plus 50 parts in a million for drift. Anchors are
    /// renewed each second, because `f32` milliseconds from an hour-old one would step by 250 us.
    pub fn alignment_error(&self) -> Option<Duration> {
        self.data.alignment_error_ns.map(Duration::from_nanos)
    }

    /// The region at `path`, folded over this device's tracks.
    pub fn region(&self, path: &str) -> Option<RegionStats> {
        self.profile.find(self.rows.iter().copied(), path)
    }

    /// Its regions, folded over its tracks, with each parent before its children.
    pub fn regions(&self) -> Vec<RegionStats> {
        regions_of(self.profile.fold(self.rows.iter().copied()))
    }
}

impl fmt::Debug for DeviceStats<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceStats({})", self.info())
    }
}
