use std::time::Duration;

use timemark::Limits;

use crate::guard::{act_on, free, make};
use crate::status::timemark_status;

/// What bounds a profiler's memory and waiting, for `timemark_profiler_with_limits`.
pub(crate) struct timemark_limits(pub(crate) Limits);

fn set(
    limits: Option<&mut timemark_limits>,
    change: impl FnOnce(Limits) -> Limits,
) -> timemark_status {
    act_on(limits, |limits| limits.0 = change(limits.0.clone()))
}

/// The default limits.
#[unsafe(no_mangle)]
extern "C" fn timemark_limits_new() -> Option<Box<timemark_limits>> {
    make(|| Ok(timemark_limits(Limits::default())))
}

/// Distinct region paths. Later ones go to `(other)`.
#[unsafe(no_mangle)]
extern "C" fn timemark_limits_paths(
    limits: Option<&mut timemark_limits>,
    paths: usize,
) -> timemark_status {
    set(limits, |limits| limits.paths(paths))
}

/// Levels of nesting. Deeper regions go to `(other)`.
#[unsafe(no_mangle)]
extern "C" fn timemark_limits_depth(
    limits: Option<&mut timemark_limits>,
    levels: usize,
) -> timemark_status {
    set(limits, |limits| limits.depth(levels))
}

/// Bytes in a name. A longer one is cut.
#[unsafe(no_mangle)]
extern "C" fn timemark_limits_name_bytes(
    limits: Option<&mut timemark_limits>,
    bytes: usize,
) -> timemark_status {
    set(limits, |limits| limits.name_bytes(bytes))
}

/// Live tracks. The regions of a further one are counted as lost.
#[unsafe(no_mangle)]
extern "C" fn timemark_limits_tracks(
    limits: Option<&mut timemark_limits>,
    tracks: usize,
) -> timemark_status {
    set(limits, |limits| limits.tracks(tracks))
}

/// Pending regions on one track. Further ones are counted as lost.
#[unsafe(no_mangle)]
extern "C" fn timemark_limits_pending(
    limits: Option<&mut timemark_limits>,
    regions: usize,
) -> timemark_status {
    set(limits, |limits| limits.pending(regions))
}

/// Open regions on one track. Further ones are counted as lost.
#[unsafe(no_mangle)]
extern "C" fn timemark_limits_open(
    limits: Option<&mut timemark_limits>,
    regions: usize,
) -> timemark_status {
    set(limits, |limits| limits.open(regions))
}

/// Distinct errors whose text is kept.
#[unsafe(no_mangle)]
extern "C" fn timemark_limits_errors(
    limits: Option<&mut timemark_limits>,
    errors: usize,
) -> timemark_status {
    set(limits, |limits| limits.errors(errors))
}

/// The latest steps for which each region keeps its total.
#[unsafe(no_mangle)]
extern "C" fn timemark_limits_steps(
    limits: Option<&mut timemark_limits>,
    steps: usize,
) -> timemark_status {
    set(limits, |limits| limits.steps(steps))
}

/// Replays of one region in a graph that can await collection.
#[unsafe(no_mangle)]
extern "C" fn timemark_limits_graph_ring(
    limits: Option<&mut timemark_limits>,
    replays: usize,
) -> timemark_status {
    set(limits, |limits| limits.graph_ring(replays))
}

/// How long `timemark_finish` waits for a device that makes no progress.
#[unsafe(no_mangle)]
extern "C" fn timemark_limits_patience_ns(
    limits: Option<&mut timemark_limits>,
    time_ns: u64,
) -> timemark_status {
    set(limits, |limits| {
        limits.patience(Duration::from_nanos(time_ns))
    })
}

#[unsafe(no_mangle)]
extern "C" fn timemark_limits_free(limits: Option<Box<timemark_limits>>) {
    free(limits);
}
