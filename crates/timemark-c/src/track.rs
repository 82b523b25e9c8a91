use std::ffi::c_void;

use timemark::{Profiler, Queue, Region, Track};

use crate::guard::{act, act_on, given, make_or};
use crate::profiler::timemark_profiler;
use crate::queue::timemark_queue;
use crate::status::{Failure, timemark_status};
use crate::text::Text;
use crate::vendors;

/// A named queue of a profiler, on which regions are opened. Threads may share one.
pub(crate) struct timemark_track(pub(crate) Track);

#[cold]
fn none_begun() -> Failure {
    Failure::misuse("this thread has no region begun on this track; call timemark_begin first")
}

#[inline]
fn change(track: Option<&timemark_track>, change: impl FnOnce(&mut Region)) -> timemark_status {
    act(|| given(track)?.0.with_begun(change).ok_or_else(none_begun))
}

/// Creates a track on `queue`. Tracks of one name and device share their rows.
#[unsafe(no_mangle)]
extern "C" fn timemark_track_new(
    profiler: Option<&timemark_profiler>,
    name: Text<'_>,
    queue: Option<&timemark_queue>,
) -> Option<Box<timemark_track>> {
    let unused = || Some(timemark_track(Profiler::new().track("", &Queue::host())));
    make_or(unused, || {
        let (profiler, queue) = (&given(profiler)?.0, &given(queue)?.0);
        Ok(timemark_track(profiler.track(&name.lossy(), queue)))
    })
}

/// Opens a region behind the work enqueued so far, inside the innermost one that this thread has
/// open on `track`. The same thread closes it with `timemark_end`.
#[unsafe(no_mangle)]
extern "C" fn timemark_begin(track: Option<&timemark_track>, name: Text<'_>) -> timemark_status {
    act_on(track, |track| track.0.begin(None, &name.lossy()))
}

/// As `timemark_begin`, but the region is timed on another queue. If only `queue` is null, the
/// call fails and the region is timed on the host, so that its `timemark_end` still pairs with it.
#[unsafe(no_mangle)]
extern "C" fn timemark_begin_on(
    track: Option<&timemark_track>,
    queue: Option<&timemark_queue>,
    name: Text<'_>,
) -> timemark_status {
    act(|| {
        let on = queue.map_or_else(Queue::host, |queue| queue.0.clone());
        given(track)?.0.begin(Some(&on), &name.lossy());
        given(queue).map(drop)
    })
}

/// Closes the region that this thread began last, and opens its sibling, with one mark for both.
#[unsafe(no_mangle)]
extern "C" fn timemark_next(track: Option<&timemark_track>, name: Text<'_>) -> timemark_status {
    change(track, |region| region.next(&name.lossy()))
}

/// Closes the region that this thread began last on `track`. With none, it fails and does nothing.
#[unsafe(no_mangle)]
extern "C" fn timemark_end(track: Option<&timemark_track>) -> timemark_status {
    act(|| given(track)?.0.end().then_some(()).ok_or_else(none_begun))
}

/// Adds, to the region that this thread began last, the bytes that it reads and writes.
#[unsafe(no_mangle)]
extern "C" fn timemark_add_bytes(track: Option<&timemark_track>, bytes: u64) -> timemark_status {
    change(track, |region| region.add_bytes(bytes))
}

/// Adds, to the region that this thread began last, its floating-point operations.
#[unsafe(no_mangle)]
extern "C" fn timemark_add_flops(track: Option<&timemark_track>, flops: u64) -> timemark_status {
    change(track, |region| region.add_flops(flops))
}

/// Adds, to the region that this thread began last, its items, such as cells or tokens.
#[unsafe(no_mangle)]
extern "C" fn timemark_add_items(track: Option<&timemark_track>, items: u64) -> timemark_status {
    change(track, |region| region.add_items(items))
}

/// Adds a `cl_event`'s own time to the busy time of the region that this thread began last. The
/// event may be released at once.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_attach_opencl(
    track: Option<&timemark_track>,
    event: *mut c_void,
) -> timemark_status {
    // SAFETY: C passes null or a live event.
    let attach = |region: &mut Region| unsafe { vendors::attach_opencl(region, event) };
    act(|| given(track)?.0.with_begun(attach).ok_or_else(none_begun)?)
}

/// Frees `track`, and closes the regions that this thread began on it and did not end.
#[unsafe(no_mangle)]
extern "C" fn timemark_track_free(track: Option<Box<timemark_track>>) {
    if track.is_some() {
        act_on(track, |track| while track.0.end() {});
    }
}
