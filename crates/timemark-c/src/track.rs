use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use timemark::{Profiler, Queue, Region, Track};

use crate::guard::{act, act_on, given, make_or};
use crate::profiler::timemark_profiler;
use crate::queue::timemark_queue;
use crate::status::timemark_status;
use crate::text::Text;
use crate::{stack, vendors};

/// A named queue of a profiler, on which regions are opened. Threads may share one.
pub(crate) struct timemark_track {
    pub(crate) track: Track,
    /// Finds its regions on a thread's stack. Unlike its address, it is never reused.
    pub(crate) id: u64,
}

/// Creates a track on `queue`. Tracks of one name and device share their rows.
#[unsafe(no_mangle)]
extern "C" fn timemark_track_new(
    profiler: Option<&timemark_profiler>,
    name: Text<'_>,
    queue: Option<&timemark_queue>,
) -> Option<Box<timemark_track>> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let handle = |track| timemark_track {
        track,
        id: NEXT_ID.fetch_add(1, Relaxed),
    };
    let unused = || Some(handle(Profiler::new().track("", &Queue::host())));
    make_or(unused, || {
        Ok(handle(
            given(profiler)?.0.track(&name.lossy(), &given(queue)?.0),
        ))
    })
}

/// Opens a region behind the work enqueued so far, inside the innermost one that this thread has
/// open on `track`. The same thread closes it with `timemark_end`.
#[unsafe(no_mangle)]
extern "C" fn timemark_begin(track: Option<&timemark_track>, name: Text<'_>) -> timemark_status {
    act(|| {
        let track = given(track)?;
        stack::push(track.id, || Some(track.track.region(&name.lossy())))
    })
}

/// As `timemark_begin`, but the region is timed on another queue. If only `queue` is null, the
/// call fails and its `timemark_end` still pairs with it.
#[unsafe(no_mangle)]
extern "C" fn timemark_begin_on(
    track: Option<&timemark_track>,
    queue: Option<&timemark_queue>,
    name: Text<'_>,
) -> timemark_status {
    act(|| {
        let track = given(track)?;
        stack::push(track.id, || {
            Some(track.track.region_on(&queue?.0, &name.lossy()))
        })?;
        given(queue).map(drop)
    })
}

/// Closes the region that this thread began last, and opens its sibling, with one mark for both.
#[unsafe(no_mangle)]
extern "C" fn timemark_next(track: Option<&timemark_track>, name: Text<'_>) -> timemark_status {
    act(|| {
        stack::with_last(given(track)?.id, |region| {
            region.next(&name.lossy());
            Ok(())
        })
    })
}

/// Closes the region that this thread began last on `track`. With none, it fails and does nothing.
#[unsafe(no_mangle)]
extern "C" fn timemark_end(track: Option<&timemark_track>) -> timemark_status {
    act(|| stack::pop(given(track)?.id))
}

/// Adds, to the region that this thread began last, the bytes that it reads and writes.
#[unsafe(no_mangle)]
extern "C" fn timemark_add_bytes(track: Option<&timemark_track>, bytes: u64) -> timemark_status {
    act(|| {
        stack::with_last(given(track)?.id, |region| {
            region.add_bytes(bytes);
            Ok(())
        })
    })
}

/// Adds, to the region that this thread began last, its floating-point operations.
#[unsafe(no_mangle)]
extern "C" fn timemark_add_flops(track: Option<&timemark_track>, flops: u64) -> timemark_status {
    act(|| {
        stack::with_last(given(track)?.id, |region| {
            region.add_flops(flops);
            Ok(())
        })
    })
}

/// Adds, to the region that this thread began last, its items, such as cells or tokens.
#[unsafe(no_mangle)]
extern "C" fn timemark_add_items(track: Option<&timemark_track>, items: u64) -> timemark_status {
    act(|| {
        stack::with_last(given(track)?.id, |region| {
            region.add_items(items);
            Ok(())
        })
    })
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
    act(|| stack::with_last(given(track)?.id, attach))
}

/// Frees `track`, and closes the regions that this thread began on it and did not end.
#[unsafe(no_mangle)]
extern "C" fn timemark_track_free(track: Option<Box<timemark_track>>) {
    if track.is_some() {
        act_on(track, |track| stack::pop_all(track.id));
    }
}
