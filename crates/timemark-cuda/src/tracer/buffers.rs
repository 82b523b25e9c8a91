//! Lends CUPTI its buffers, and takes them back.

use timemark_cuda_sys::CUcontext;

use super::hub::guarded;

/// About 2,400 kernels. A larger buffer would hold their records back for longer.
const BUFFER_BYTES: usize = 512 << 10;
/// So many are kept, since a new one costs the launching thread a fault for each page.
const MOST_SPARE: usize = 4;
/// In `u64`s, because CUPTI wants its buffers aligned to 8 bytes.
type Buffer = [u64; BUFFER_BYTES / 8];

/// # Safety
///
/// CUPTI calls it, with three places to write to.
pub(super) unsafe extern "system" fn lend(
    buffer: *mut *mut u8,
    bytes: *mut usize,
    most_records: *mut usize,
) {
    // It never refuses: CUPTI before 12.9 crashes if it gets no buffer.
    let mut spare = None;
    guarded(|hub, _| spare = hub.log.lock().spare.pop());
    let make = || Box::into_raw(Box::<Buffer>::new_zeroed()).cast::<u8>();
    let new = spare.map_or_else(make, std::ptr::with_exposed_provenance_mut);
    guarded(|hub, _| hub.log.lock().lend(new.expose_provenance()));
    // SAFETY: the caller's promise. 0 records means as many as fit.
    unsafe { (*buffer, *bytes, *most_records) = (new, BUFFER_BYTES, 0) };
}

/// # Safety
///
/// CUPTI calls it, once, with a buffer that has `valid_bytes` of records.
pub(super) unsafe extern "system" fn take_back(
    _context: CUcontext,
    _stream: u32,
    buffer: *mut u8,
    _bytes: usize,
    valid_bytes: usize,
) {
    guarded(|hub, library| {
        if valid_bytes > 0 {
            // SAFETY: the caller's promise.
            let read = unsafe { hub.read(library.cupti, buffer, valid_bytes) };
            read.unwrap_or_else(|why| hub.lose(&why));
        }
    });
    guarded(|hub, library| {
        let is_ours = hub.log.lock().take_back(buffer.addr());
        if is_ours {
            // SAFETY: `lend` made it, and CUPTI is done with it.
            let mut buffer = unsafe { Box::from_raw(buffer.cast::<Buffer>()) };
            if hub.log.lock().spare.len() < MOST_SPARE {
                buffer.fill(0);
                (hub.log.lock().spare).push(Box::into_raw(buffer).expose_provenance());
            }
        }
        hub.settle(library.cupti);
    });
}
