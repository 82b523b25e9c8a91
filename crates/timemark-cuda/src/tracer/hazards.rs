//! What makes it unsafe to leave CUPTI.
//!
//! A recorded graph writes to CUPTI's memory, and goes on doing so with records off. If that memory
//! goes at the wrong moment, the program's context is destroyed. So anything not known to be safe
//! is a reason to stay.

use timemark_core::thread_number;

pub(super) const OLD_CUPTI: &str = "leaving is known to be safe only from CUPTI 13 on";
pub(super) const ON_REQUEST: &str = "it waits for cudaProfilerStart and cudaProfilerStop";
pub(super) const OTHER_TOOL: &str = "another tool seems to use it too";
pub(super) const OTHER_USER: &str = "another profiler or benchmark uses it";
pub(super) const NOT_IDLE: &str = "the device did not catch up with the host";
pub(super) const CONTEXTS: &str = "the program uses several contexts or devices";
pub(super) const FAILED: &str = "it refused to end";
const THREADS: &str = "several threads use graphs";
const UNRECORDED: &str = "a graph has run while its records were off";

#[derive(Default)]
pub(super) struct Hazards {
    /// Why CUPTI must stay for good.
    lasting: Option<&'static str>,
    /// The one thread that captures and launches graphs. No other may leave.
    graph_thread: Option<u64>,
    /// CUPTI has been in the process while we heard nothing.
    was_unwatched: bool,
    /// A capture is in progress that began before we listened.
    pub(super) has_stray_capture: bool,
    /// The captures that a framework has announced, and not yet ended.
    pub(super) announced: usize,
    /// A thread is leaving now.
    pub(super) is_leaving: bool,
}

impl Hazards {
    pub(super) fn lasting(&self) -> Option<&'static str> {
        let unwatched = (self.was_unwatched && self.has_graphs()).then_some(UNRECORDED);
        self.lasting.or(unwatched)
    }

    pub(super) fn stay(&mut self, why: &'static str) {
        self.lasting.get_or_insert(why);
    }

    pub(super) fn has_graphs(&self) -> bool {
        self.graph_thread.is_some()
    }

    /// Notes that the calling thread captures or launches a graph.
    pub(super) fn use_graph(&mut self) {
        if *self.graph_thread.get_or_insert(thread_number()) != thread_number() {
            self.stay(THREADS);
        }
    }

    pub(super) fn replay_unrecorded(&mut self) {
        self.stay(UNRECORDED);
    }

    pub(super) fn set_unwatched(&mut self, was_unwatched: bool) {
        self.was_unwatched = was_unwatched;
    }

    pub(super) fn is_capturing(&self) -> bool {
        self.has_stray_capture || self.announced > 0
    }

    /// Whether the calling thread may leave now.
    pub(super) fn allow_leaving(&self) -> bool {
        let is_the_one = (self.graph_thread).is_none_or(|thread| thread == thread_number());
        is_the_one && self.lasting().is_none() && !self.is_capturing()
    }
}
