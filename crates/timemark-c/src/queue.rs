use std::ffi::c_void;

use timemark::{Device, Queue};

use crate::guard::{free, make, read};
use crate::text::Text;

/// A stream or queue of any vendor. What is made from it keeps it alive, so it may be freed first.
pub(crate) struct timemark_queue(pub(crate) Queue);

/// The host as a queue: its marks read the monotonic clock at once.
#[unsafe(no_mangle)]
extern "C" fn timemark_queue_host() -> Option<Box<timemark_queue>> {
    make(|| Ok(timemark_queue(Queue::host())))
}

/// Whatever a region launches, on any stream. A track on it places no marks, and starts a tracer.
#[unsafe(no_mangle)]
extern "C" fn timemark_queue_all() -> Option<Box<timemark_queue>> {
    make(|| Ok(timemark_queue(Queue::all())))
}

/// Creates a queue of timemark's own on a device such as "cuda:1", "opencl", "host" or "auto".
/// It may block while the device opens.
#[unsafe(no_mangle)]
extern "C" fn timemark_queue_new(device: Text<'_>) -> Option<Box<timemark_queue>> {
    make(|| Ok(timemark_queue(Device::open(&device.lossy())?.new_queue()?)))
}

/// The vendor's handle, for launching work. It is valid while `queue` is. Null for the host.
#[unsafe(no_mangle)]
extern "C" fn timemark_queue_as_raw(queue: Option<&timemark_queue>) -> *mut c_void {
    read(queue, |queue| queue.0.as_raw())
}

#[unsafe(no_mangle)]
extern "C" fn timemark_queue_free(queue: Option<Box<timemark_queue>>) {
    free(queue);
}
