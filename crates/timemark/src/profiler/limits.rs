use std::time::Duration;

use timemark_report::raw::MAX_REGION_DEPTH;

/// What bounds a [`Profiler`](crate::Profiler)'s memory and waiting. A profile counts and shows
/// each limit that was passed, except `steps`.
///
/// ```
/// use timemark::{Limits, Profiler};
///
/// let profiler = Profiler::with_limits(Limits::default().paths(100).pending(1_000));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Limits {
    pub(crate) paths: usize,
    pub(crate) depth: usize,
    pub(crate) name_bytes: usize,
    pub(crate) tracks: usize,
    pub(crate) pending: usize,
    pub(crate) open: usize,
    pub(crate) errors: usize,
    pub(crate) steps: usize,
    pub(crate) graph_ring: usize,
    pub(crate) patience: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            paths: 4096,
            depth: 64,
            name_bytes: 256,
            tracks: 1024,
            pending: 16_384,
            open: 65_536,
            errors: 16,
            steps: 1024,
            graph_ring: 8192,
            patience: Duration::from_secs(600),
        }
    }
}

impl Limits {
    /// Distinct region paths, and distinct track names: 4,096. Later ones go to `(other)`.
    pub fn paths(self, paths: usize) -> Self {
        Self { paths, ..self }
    }

    /// Levels of nesting: 64. Deeper regions go to `(other)`. At most 1,024, which a file holds.
    pub fn depth(self, depth: usize) -> Self {
        let depth = depth.min(MAX_REGION_DEPTH);
        Self { depth, ..self }
    }

    /// Bytes in a name: 256. A longer one is cut.
    pub fn name_bytes(self, name_bytes: usize) -> Self {
        Self { name_bytes, ..self }
    }

    /// Live tracks: 1,024. The regions of a further one are counted as lost. A dropped track does
    /// not count, though its pending regions are still timed. Tracks on all queues may have 64 names,
    /// and later ones go to `(other)`.
    pub fn tracks(self, tracks: usize) -> Self {
        Self { tracks, ..self }
    }

    /// Pending regions on one queue, for each of its tracks: 16,384. Further ones are counted as
    /// lost.
    pub fn pending(self, pending: usize) -> Self {
        Self { pending, ..self }
    }

    /// Open regions on one queue, for each of its tracks: 65,536. Further ones are counted as lost.
    /// Each thread may have a thousandth as many besides.
    pub fn open(self, open: usize) -> Self {
        Self { open, ..self }
    }

    /// Distinct errors whose text is kept: 16.
    pub fn errors(self, errors: usize) -> Self {
        Self { errors, ..self }
    }

    /// The latest steps for which each region keeps its total: 1,024.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Replays of one region in a graph that can await collection: 8,192. Older ones are counted
    /// as lost. CUDA rounds it up to a power of two, and takes at most 2^24. A graph that calls a
    /// region many times gets a ring for each 16 of those calls, up to 32 rings.
    pub fn graph_ring(self, replays: usize) -> Self {
        Self {
            graph_ring: replays.max(1),
            ..self
        }
    }

    /// How long [`finish`](crate::Profiler::finish) waits without progress: 10 minutes.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }
}
