use std::fmt;
use std::time::Duration;

use timemark_core::DeviceInfo;

use super::Profile;
use crate::raw::{SpanData, TrackData};

/// One timed call on the timeline of a [`Profile`].
#[derive(Clone, Copy)]
pub struct TimelineSpan<'a> {
    pub(super) profile: &'a Profile,
    pub(super) data: &'a SpanData,
}

impl<'a> TimelineSpan<'a> {
    /// The path of its region.
    pub fn path(&self) -> &'a str {
        &self.profile.paths[self.data.row]
    }

    /// The name of its track.
    pub fn track(&self) -> &'a str {
        &self.track_data().name
    }

    /// The device that ran it.
    pub fn device(&self) -> &'a DeviceInfo {
        &self.profile.data.devices[self.track_data().device].info
    }

    /// When the device began it, in nanoseconds of the host's clock since the window began, to
    /// within the device's alignment error. Negative if it was pending from an earlier window.
    pub fn start_ns(&self) -> i64 {
        self.data.start_ns
    }

    /// The time between its two marks.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.data.duration_ns)
    }

    /// When the host opened and closed it, on the scale of [`start_ns`](Self::start_ns). `None`
    /// for a graph's replay, and on a host track.
    pub fn enqueued_ns(&self) -> Option<(i64, i64)> {
        self.data.enqueued_ns
    }

    /// The step in which it opened. `None` for a graph's replay.
    pub fn step(&self) -> Option<u64> {
        self.data.step
    }

    /// A number that no other call of its profiler has. `None` for a graph's replay, and in a file
    /// that is older than ids.
    pub fn id(&self) -> Option<u64> {
        self.data.id
    }

    /// The [`id`](Self::id) of the call that it opened in, which the timeline may lack.
    pub fn parent(&self) -> Option<u64> {
        self.data.parent
    }

    /// The number of the thread that opened it. `None` where the [`id`](Self::id) is.
    pub fn thread(&self) -> Option<u64> {
        self.data.thread
    }

    /// The tag that the program gave it, or else its parent's.
    pub fn tag(&self) -> Option<u64> {
        self.data.tag
    }

    fn track_data(&self) -> &'a TrackData {
        let data = &self.profile.data;
        &data.tracks[data.rows[self.data.row].track]
    }
}

impl fmt::Debug for TimelineSpan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimelineSpan")
            .field("path", &self.path())
            .field("start_ns", &self.start_ns())
            .field("time", &self.time())
            .finish_non_exhaustive()
    }
}
