//! The calls that take a vendor's handle. Every build exports them all.

use std::ffi::{c_int, c_void};

use timemark::{Error, ErrorKind, Queue, Region};

use crate::guard::make;
use crate::queue::timemark_queue;
use crate::status::{Failure, Outcome};

/// Borrows the arguments through an unsafe constructor of a backend that may be left out.
macro_rules! borrow {
    ($feature:literal, $($constructor:ident)::+($($argument:expr),+)) => {
        make(|| {
            let borrowed = Queue::borrowed(|| {
                #[cfg(feature = $feature)]
                {
                    // SAFETY: C passes a live handle or a default one, and keeps it alive.
                    unsafe { timemark::$($constructor)::+($($argument),+) }.map(Queue::from_backend)
                }
                #[cfg(not(feature = $feature))]
                {
                    _ = ($($argument),+,);
                    Err(Error::new(ErrorKind::NotCompiled, "").with_backend($feature))
                }
            });
            Ok(timemark_queue(borrowed?))
        })
    };
}

const CURRENT: Option<usize> = None;

fn index(device: c_int) -> timemark::Result<Option<usize>> {
    let message = || format!("there is no device {device}; count from 0");
    let negative = |_| Error::new(ErrorKind::Misuse, message());
    usize::try_from(device).map(Some).map_err(negative)
}

/// Borrows a `cudaStream_t` or a `CUstream`. A default stream is that of the current context, or
/// of device 0 if there is none yet. Keep the stream alive while anything places marks on it, and
/// call `timemark_profiler_forget` before you destroy it.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_queue_cuda(stream: *mut c_void) -> Option<Box<timemark_queue>> {
    borrow!("cuda", cuda::CudaQueue::from_raw_on(stream, CURRENT))
}

/// As `timemark_queue_cuda`, but a default stream is that of `device`.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_queue_cuda_on(
    stream: *mut c_void,
    device: c_int,
) -> Option<Box<timemark_queue>> {
    borrow!("cuda", cuda::CudaQueue::from_raw_on(stream, index(device)?))
}

/// Borrows a `hipStream_t`, as `timemark_queue_cuda` does. A default stream is that of the
/// thread's current device.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_queue_hip(stream: *mut c_void) -> Option<Box<timemark_queue>> {
    borrow!("hip", hip::HipQueue::from_raw_on(stream, CURRENT))
}

/// As `timemark_queue_hip`, on `device`.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_queue_hip_on(
    stream: *mut c_void,
    device: c_int,
) -> Option<Box<timemark_queue>> {
    borrow!("hip", hip::HipQueue::from_raw_on(stream, index(device)?))
}

/// Borrows a `cnrtQueue_t` of the thread's current device, as `timemark_queue_cuda` does.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_queue_mlu(queue: *mut c_void) -> Option<Box<timemark_queue>> {
    borrow!("mlu", mlu::MluQueue::from_raw_on(queue, CURRENT))
}

/// As `timemark_queue_mlu`, on `device`.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_queue_mlu_on(
    queue: *mut c_void,
    device: c_int,
) -> Option<Box<timemark_queue>> {
    borrow!("mlu", mlu::MluQueue::from_raw_on(queue, index(device)?))
}

/// Retains a `cl_command_queue` that was made with `CL_QUEUE_PROFILING_ENABLE`. The first of each
/// device blocks briefly, to test the driver's clock.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_queue_opencl(queue: *mut c_void) -> Option<Box<timemark_queue>> {
    borrow!("opencl", opencl::OpenClQueue::from_raw(queue))
}

/// # Safety
///
/// `event` is null or a live `cl_event`.
pub(crate) unsafe fn attach_opencl(region: &mut Region, event: *mut c_void) -> Outcome {
    if event.is_null() {
        return Err(Failure::misuse("the event is null; did its enqueue fail?"));
    }
    #[cfg(feature = "opencl")]
    {
        // The region retains the event for itself, and the caller's reference stays the caller's.
        region.attach(&*std::mem::ManuallyDrop::new(opencl3::event::Event::new(
            event,
        )));
        Ok(())
    }
    #[cfg(not(feature = "opencl"))]
    {
        _ = region;
        Err(Failure::not_compiled("opencl"))
    }
}
