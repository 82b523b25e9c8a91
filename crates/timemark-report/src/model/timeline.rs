//! Single calls, placed on the host's clock.

use std::sync::Arc;

/// The latest spans, placed on the host's clock.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimelineData {
    /// The spans, in no order.
    pub spans: Vec<SpanData>,
    /// The latest kernels, copies and fills, in no order.
    pub kernels: Vec<KernelSlice>,
    /// The latest steps, each with the host time at which it ended.
    pub step_ends: Vec<(u64, i64)>,
    /// The spans that fell out of the ring, or had no place in time.
    pub dropped: u64,
}

/// One timed call. Its duration is exact and its start is not, so neighbours may seem to cross.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpanData {
    /// An index into the rows.
    pub row: usize,
    /// When the device began it.
    pub start_ns: i64,
    /// How long it took.
    pub duration_ns: u64,
    /// When the host opened and closed it. `None` for a graph's replay and on a host track.
    pub enqueued_ns: Option<(i64, i64)>,
    /// The step in which it opened. `None` for a graph's replay.
    pub step: Option<u64>,
    /// The user's tag, or else its parent's.
    pub tag: Option<u64>,
    /// A number that no other call of its profiler has. `None` for a graph's replay.
    pub id: Option<u64>,
    /// The `id` of the call that it opened in, which the timeline may lack.
    pub parent: Option<u64>,
    /// The number of the thread that opened it. `None` for a graph's replay.
    pub thread: Option<u64>,
    /// The number of the queue that ran it. The host and a per-thread stream have one for each
    /// thread. `None` only in a file of the first release.
    pub lane: Option<u64>,
}

/// One kernel, copy or fill inside a timed call.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelSlice {
    /// Its demangled name, in full.
    pub name: Arc<str>,
    /// An index into the rows: the innermost region around it.
    pub row: usize,
    /// The `lane` of that region's span.
    pub lane: u64,
    /// When the device began it. Kernels of one lane may overlap, as a graph's branches do.
    pub start_ns: i64,
    /// How long it took.
    pub duration_ns: u64,
}
