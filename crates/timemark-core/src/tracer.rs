//! What a vendor's tracing tells of the kernels, copies and fills that a process runs.

use std::ops::Range;
use std::sync::Arc;

use crate::{DeviceInfo, Error, Moment, Result};

/// Traces all of one vendor's devices, for one [`TraceSink`]. Several may exist at once.
///
/// It records from the start, and dropping it lets go of the vendor's tracing. No method waits for
/// a device, or harms a capture.
pub trait Tracer: Send + Sync {
    /// Says whether launches from now on need activities. Earlier ones still get theirs, and
    /// captures are told either way. While they do not, the replay of a capture still gets one, of
    /// its first node and with no time, so that its regions' calls are counted.
    ///
    /// It is said again at every step, so a tracer may stop late.
    fn set_recording(&self, on: bool) -> Result<()>;

    /// As `set_recording(false)`, for a long pause: it may let go of the vendor's tracing until it
    /// records again, and then tells of no capture or replay. It is said again at every step.
    ///
    /// To let go, it may make one of the program's launches wait a moment for the device.
    fn rest(&self) -> Result<Rest> {
        self.set_recording(false).map(|()| Rest::Free)
    }

    /// Hands the sink what is ready, and tells it how far that is complete. Work in flight may hold
    /// back the activities of finished work.
    fn flush(&self) -> Result<()>;

    /// Hands the sink everything. Work in flight gets an activity with no time, and never another.
    fn force_flush(&self) -> Result<()>;
}

/// How far a [`Tracer`] has come in letting go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Rest {
    /// It no longer slows the program.
    Free,
    /// It stays, and slows launches. The text says why, as in "another tool uses it".
    Stays(&'static str),
    /// It waits for a safe moment.
    Leaving,
}

/// What the hooks in a framework tell all tracers. It is not public API.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    CaptureBegins,
    CaptureEnded,
    /// Another profiler is about to take the vendor's tracing.
    ToolBegins,
    ToolEnded,
}

impl Notice {
    /// By the numbers that the hooks know them by.
    pub const ALL: [Self; 4] = [
        Self::CaptureBegins,
        Self::CaptureEnded,
        Self::ToolBegins,
        Self::ToolEnded,
    ];
}

/// Takes what a [`Tracer`] finds, whether or not anything flushes.
///
/// Any thread may call it, from inside the driver too, so it makes no driver call and waits for
/// none. One tracer makes one call at a time.
pub trait TraceSink: Send + Sync {
    /// Takes more activities, in no order.
    fn add(&self, activities: &[Activity]);

    /// Learns that every launch before `moment` has had its activities added or reported lost, and
    /// that every capture which began before it has been told. No later launch has an earlier time.
    fn complete_before(&self, moment: Moment);

    /// Learns that activities are missing, and not which: any that are not yet complete.
    fn lose(&self, why: Error);

    /// Learns how a graph was captured, before any activity names it.
    fn add_capture(&self, capture: &Capture) {
        let _ = capture;
    }

    /// Learns that no launch after `moment` replays the capture `id`.
    fn drop_capture(&self, id: u64, moment: Moment) {
        let _ = (id, moment);
    }
}

/// One call of the host that put work in a queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// When the call began.
    pub moment: Moment,
    /// Who made it, by [`thread_number`](crate::thread_number). 0 if that is not known.
    pub thread: u64,
    /// Tells apart the queues of all devices. All of a graph's work has the queue of its launch.
    pub queue: u64,
    /// How much longer tracing made the call, where that is far more than the call's own time.
    pub added_ns: u32,
    /// About how much longer it made any other call. That is only told, and moves no time.
    pub cost_ns: u32,
}

/// One execution of a kernel, a copy or a fill.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Activity {
    /// Demangled. Activities of one kernel should share the allocation, which is then not read.
    pub name: Arc<str>,
    /// Where it ran. Activities of one device should share the allocation.
    pub device: Arc<DeviceInfo>,
    /// What launched it. The activities of a graph's replay have the same.
    pub launch: Launch,
    /// When it ran, on the clock of [`Moment::ns`]. `None` if that was lost. It is never reversed.
    pub time_ns: Option<Range<i64>>,
    /// The [`Capture::id`] and the index in its [`nodes`](Capture::nodes), if it is of a replay
    /// and both are certain.
    pub node: Option<(u64, u32)>,
}

/// Launches that went into a graph, and did not run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capture {
    /// No other capture of the process has it.
    pub id: u64,
    /// From its beginning to its end.
    pub during: Range<Moment>,
    /// What made each of the graph's nodes.
    pub nodes: Vec<Launch>,
}
