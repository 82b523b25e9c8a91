use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::choice::Choice;
use super::names::RowId;

/// A call's place in the tree of regions, for [`Track::region_in`](crate::Track::region_in).
///
/// It may go to any thread or task, and outlive its call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parent {
    pub(crate) id: u64,
    pub(crate) tag: Option<u64>,
    pub(crate) row: RowId,
    /// 1 for an outermost call.
    pub(crate) depth: u32,
    pub(crate) lane: u64,
    /// Its profiler, and the name of its track.
    pub(crate) family: (u32, u32),
    pub(crate) choice: Choice,
}

impl Parent {
    /// `None` for a track's [`top`](Origin::top).
    #[inline(always)]
    pub(crate) fn if_real(&self) -> Option<&Self> {
        (self.depth > 0).then_some(self)
    }
}

/// What a call takes from its track.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    /// It stands in for the parent of a call that has none. Its row is the track's root.
    pub(crate) top: Parent,
    /// Tells the track on this queue from all others of the profiler.
    pub(crate) track: u64,
    /// It is past the limit on tracks, so calls are only counted.
    pub(crate) is_refused: bool,
}

/// One run of a region. A timer keeps it, and counts it once with its readings.
#[derive(Clone, Copy, Default)]
pub(crate) struct Call {
    /// What it hands down to the calls inside it.
    pub(crate) own: Parent,
    pub(crate) parent_id: Option<u64>,
    pub(crate) thread: u64,
    /// Bytes, floating-point operations and items.
    pub(crate) work: [u64; 3],
    /// The number of the window in which it opened.
    pub(crate) window: u32,
    pub(crate) source: Source,
    /// It is timed on another lane than its parent, so it is no part of that one's time.
    pub(crate) beside_parent: bool,
    /// It opened inside the user's callback.
    pub(crate) in_callback: bool,
    pub(crate) is_cancelled: bool,
}

/// Rising ids for calls. They are taken from the profiler's in blocks, so that nobody contends.
#[derive(Default)]
pub(crate) struct Ids(Range<u64>);

impl Ids {
    #[inline(always)]
    pub(crate) fn next(&mut self, all: &AtomicU64) -> u64 {
        self.0.next().unwrap_or_else(|| self.more(all))
    }

    #[cold]
    fn more(&mut self, all: &AtomicU64) -> u64 {
        const BLOCK: u64 = 4096;
        let first = all.fetch_add(BLOCK, Relaxed);
        self.0 = first + 1..first + BLOCK;
        first
    }
}

/// What made a call.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Source {
    /// The program opened a region.
    #[default]
    Region,
    /// A graph's replay left two stamps, which tell nothing of its launch.
    Stamps,
    /// A tracer saw a graph's replay.
    Replay,
    /// It stands for what no region holds, in one step.
    Rest,
}
