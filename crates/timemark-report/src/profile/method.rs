use timemark_core::DeviceKind;

use crate::raw::{DeviceData, Tally, TrackData};

/// How a region's calls were measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RegionMethod {
    /// By the host's clock.
    Host,
    /// By two marks on one queue.
    Marks,
    /// By two stamps inside a graph, at each replay.
    Stamps,
    /// By a tracer's records of what they launched on any queue. Their time is busy plus idle.
    Traced,
}

impl RegionMethod {
    pub(super) fn of(tally: &Tally, track: &TrackData, device: &DeviceData) -> Self {
        if track.traced {
            Self::Traced
        } else if device.info.kind() == DeviceKind::Host {
            Self::Host
        } else if tally.replayed > tally.times.count() / 2 {
            Self::Stamps
        } else {
            Self::Marks
        }
    }
}
