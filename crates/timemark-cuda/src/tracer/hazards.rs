//! What makes it unsafe to leave CUPTI.
//!
//! A recorded graph writes to CUPTI's memory, and goes on doing so with records off. If that memory
//! goes at the wrong moment, the program's context is destroyed. And of about 3,000 leavings beside a
//! thread that was launching kernels, one crashed the process. So anything not known to be safe is a
//! reason to stay.
//!
//! The threads of PyTorch's backward pass are no such reason. They run only while the thread that
//! leads is in `backward`, so they sleep if they have launched nothing since it ended a step.

use std::fs;

use timemark_core::thread_number;

pub(super) const OLD_CUPTI: &str = "leaving is known to be safe only from CUPTI 13 on";
pub(super) const ON_REQUEST: &str = "it waits for cudaProfilerStart and cudaProfilerStop";
pub(super) const OTHER_TOOL: &str = "another tool seems to use it too";
pub(super) const OTHER_USER: &str = "another profiler or benchmark uses it";
pub(super) const NOT_IDLE: &str =
    "no step began at a safe moment, with a device that could catch up";
pub(super) const CONTEXTS: &str = "the program uses several contexts or devices";
pub(super) const FAILED: &str = "it refused to end";
const THREADS: &str = "several threads launch work";
const UNRECORDED: &str = "a graph has run while its records were off";

#[derive(Default)]
pub(super) struct Hazards {
    /// Why CUPTI must stay for good.
    lasting: Option<&'static str>,
    /// The first thread that launched or captured, and whether another has. Autograd's count only if
    /// they use graphs.
    leader: Option<u64>,
    has_leaders: bool,
    /// The names of autograd's threads.
    followers: Vec<Vec<u8>>,
    has_graphs: bool,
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
        let unwatched = (self.was_unwatched && self.has_graphs).then_some(UNRECORDED);
        (self.lasting.or(unwatched)).or(self.has_leaders.then_some(THREADS))
    }

    pub(super) fn stay(&mut self, why: &'static str) {
        self.lasting.get_or_insert(why);
    }

    /// Notes the first launch of the calling thread, and returns whether it is one of autograd's.
    /// Nothing but their names tells them. A thread that one of them starts inherits its name, and
    /// may run at any time.
    pub(super) fn meet_thread(&mut self) -> bool {
        let name = fs::read("/proc/thread-self/comm").unwrap_or_default();
        let follows = name.starts_with(b"pt_autograd") && !self.followers.contains(&name);
        match follows {
            true => self.followers.push(name),
            false => self.lead(),
        }
        follows
    }

    pub(super) fn is_leader(&self) -> bool {
        self.leader == Some(thread_number())
    }

    fn lead(&mut self) {
        self.has_leaders |= *self.leader.get_or_insert(thread_number()) != thread_number();
    }

    /// Notes that it captures or launches a graph.
    pub(super) fn use_graph(&mut self) {
        self.has_graphs = true;
        self.lead();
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

    /// Whether the one thread that launches may leave now.
    pub(super) fn allow_leaving(&self) -> bool {
        self.lasting().is_none() && !self.is_capturing()
    }

    /// Whether the calling thread may end another tool's CUPTI.
    pub(super) fn allow_clearing(&self) -> bool {
        let is_alone = !self.has_leaders && self.leader.is_none_or(|it| it == thread_number());
        is_alone && self.lasting.is_none() && !self.has_graphs && !self.is_capturing()
    }
}
