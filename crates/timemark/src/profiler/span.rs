use std::sync::Arc;
use std::time::Duration;

use timemark_core::{Clock, DeviceInfo};

/// One timed call of a region, as [`Profiler::on_span`](crate::Profiler::on_span) hands it over.
#[derive(Clone, Debug)]
pub struct Span {
    pub(crate) label: Arc<Label>,
    pub(crate) time: Duration,
    pub(crate) busy: Option<Duration>,
    pub(crate) host: Option<Duration>,
    pub(crate) launch_bound: Option<bool>,
    pub(crate) step: Option<u64>,
    pub(crate) tag: Option<u64>,
    pub(crate) start_ns: Option<i64>,
    pub(crate) id: Option<u64>,
    pub(crate) parent: Option<u64>,
    pub(crate) thread: Option<u64>,
}

/// What all the spans of one row have in common.
#[derive(Debug)]
pub(crate) struct Label {
    pub(crate) path: String,
    pub(crate) track: Box<str>,
    pub(crate) device: DeviceInfo,
    pub(crate) clock: Clock,
}

impl Span {
    /// The region's path, such as `forces/prune`.
    pub fn path(&self) -> &str {
        &self.label.path
    }

    /// The name of its track.
    pub fn track(&self) -> &str {
        &self.label.track
    }

    /// The device that it ran on.
    pub fn device(&self) -> &DeviceInfo {
        &self.label.device
    }

    /// What [`time`](Self::time) measures.
    pub fn clock(&self) -> Clock {
        self.label.clock
    }

    /// The time between its two marks or, on all queues, its busy and idle time.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// The time spent executing, where the vendor tells or commands were attached.
    pub fn busy(&self) -> Option<Duration> {
        self.busy
    }

    /// The host's own time from open to close. `None` for a graph's replay.
    pub fn host(&self) -> Option<Duration> {
        self.host
    }

    /// Whether the queue had run dry when it closed, if that is known.
    pub fn launch_bound(&self) -> Option<bool> {
        self.launch_bound
    }

    /// The step in which it opened. `None` for a graph's replay.
    pub fn step(&self) -> Option<u64> {
        self.step
    }

    /// What [`Region::tag`](crate::Region::tag) gave it, or else its parent's tag.
    pub fn tag(&self) -> Option<u64> {
        self.tag
    }

    /// When the device began it, in nanoseconds of the host's clock since the profiler was
    /// created. `None` where the two clocks cannot be aligned.
    pub fn start_ns(&self) -> Option<i64> {
        self.start_ns
    }

    /// A number that no other call of this profiler has. `None` for a graph's replay.
    pub fn id(&self) -> Option<u64> {
        self.id
    }

    /// The [`id`](Self::id) of the call that it opened in, whose span usually comes later.
    pub fn parent(&self) -> Option<u64> {
        self.parent
    }

    /// The thread that opened it, by a number that no other thread of the process gets. `None` for
    /// a graph's replay.
    pub fn thread(&self) -> Option<u64> {
        self.thread
    }
}
