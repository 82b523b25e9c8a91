use std::ffi::c_void;

use timemark::Region;

use crate::guard::{act, act_on, free, given, make_or};
use crate::queue::timemark_queue;
use crate::status::{Outcome, timemark_status};
use crate::text::Text;
use crate::track::timemark_track;
use crate::vendors;

/// An open region that may end in another function or on another thread. Closing or cancelling
/// it frees it.
pub(crate) struct timemark_region(pub(crate) Region);

#[inline]
fn open(body: impl FnOnce() -> Outcome<Region>) -> Option<Box<timemark_region>> {
    make_or(|| None, || body().map(timemark_region))
}

/// As `timemark_begin`, with a handle that closes it. The two kinds nest in each other.
#[unsafe(no_mangle)]
extern "C" fn timemark_track_region(
    track: Option<&timemark_track>,
    name: Text<'_>,
) -> Option<Box<timemark_region>> {
    open(|| Ok(given(track)?.0.region(&name.lossy())))
}

/// As `timemark_track_region`, but the region is timed on another queue.
#[unsafe(no_mangle)]
extern "C" fn timemark_track_region_on(
    track: Option<&timemark_track>,
    queue: Option<&timemark_queue>,
    name: Text<'_>,
) -> Option<Box<timemark_region>> {
    open(|| Ok(given(track)?.0.region_on(&given(queue)?.0, &name.lossy())))
}

/// Opens a region that has no parent and is no parent, for a task that others overtake.
#[unsafe(no_mangle)]
extern "C" fn timemark_track_detached(
    track: Option<&timemark_track>,
    name: Text<'_>,
) -> Option<Box<timemark_region>> {
    open(|| Ok(given(track)?.0.detached(&name.lossy())))
}

/// Closes `region` and opens its sibling under the same handle, with one mark for both.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_next(
    region: Option<&mut timemark_region>,
    name: Text<'_>,
) -> timemark_status {
    act_on(region, |region| region.0.next(&name.lossy()))
}

/// As `timemark_add_bytes`.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_add_bytes(
    region: Option<&mut timemark_region>,
    bytes: u64,
) -> timemark_status {
    act_on(region, |region| region.0.add_bytes(bytes))
}

/// As `timemark_add_flops`.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_add_flops(
    region: Option<&mut timemark_region>,
    flops: u64,
) -> timemark_status {
    act_on(region, |region| region.0.add_flops(flops))
}

/// As `timemark_add_items`.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_add_items(
    region: Option<&mut timemark_region>,
    items: u64,
) -> timemark_status {
    act_on(region, |region| region.0.add_items(items))
}

/// As `timemark_attach_opencl`.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_region_attach_opencl(
    region: Option<&mut timemark_region>,
    event: *mut c_void,
) -> timemark_status {
    // SAFETY: C passes null or a live event.
    act(|| unsafe { vendors::attach_opencl(&mut given(region)?.0, event) })
}

/// Closes `region` behind the work enqueued so far, and frees it.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_close(region: Option<Box<timemark_region>>) {
    free(region);
}

/// Frees `region` without counting the call, for work that turned out not to happen.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_cancel(region: Option<Box<timemark_region>>) {
    if region.is_some() {
        act_on(region, |region| region.0.cancel());
    }
}
