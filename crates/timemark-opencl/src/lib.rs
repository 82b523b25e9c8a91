//! timemark's OpenCL backend: marks are profiling events, reached through [`opencl3`].
//!
//! Programs use it through the `timemark` crate with the feature `opencl`, whose `Queue::wrap`
//! takes an opencl3 `CommandQueue` or an `Arc` of one. By itself it looks like this:
//!
//! ```no_run
//! use timemark_core::QueueBackend;
//! use timemark_opencl::OpenClQueue;
//!
//! let queue = OpenClQueue::open(0)?;
//! let (mut start, mut end) = (None, None);
//! queue.place(&mut start)?;
//! // Enqueue work on `queue.as_raw()`.
//! queue.place(&mut end)?;
//! if let (Some(start), Some(end)) = (start, end) {
//!     queue.wait(&end)?;
//!     println!("{:?}", queue.elapsed(&start, &end)?);
//! }
//! # Ok::<(), timemark_core::Error>(())
//! ```
//!
//! # What it needs
//!
//! - A driver for OpenCL 1.2 or later. Building needs no SDK: the ICD loader is opened at run time,
//!   and `OPENCL_DYLIB_PATH` names another than the system's. On Android set it to `libOpenCL.so`.
//! - opencl3's feature `dynamic`, which this crate turns on. **It beats `static` in the whole
//!   program**, so your own OpenCL calls then go to the loader that is opened at run time too.
//! - A queue made with `CL_QUEUE_PROFILING_ENABLE`. Any other is refused at once.
//! - opencl3 0.12. **This crate cannot share a build with opencl3 0.10 or 0.11**, because their
//!   bindings claim the same native library (`links = "OpenCL"`), which Cargo refuses.
//!
//! # What it measures
//!
//! A mark is a marker, and a span is the device's clock from the end of one to the end of the
//! next. Markers take device time of their own, tens of microseconds on some drivers. For short
//! kernels, attach their events to the region: its busy time is the sum of those commands' own
//! times, with no marker in it. Polling flushes the marks' queue and no other, so flush a queue
//! yourself if you attach its events to a region of another.
//!
//! On an out-of-order queue a mark is a marker and then a barrier. A region there holds its own
//! commands and no others, at the price of an order that the queue did not have.
//!
//! # Drivers whose stamps are false
//!
//! Some drivers stamp a marker before the work ahead of it ends, give it that work's stamp or none,
//! count in a unit other than nanoseconds, or return constants. So the first queue of each device
//! blocks for a trial, which runs buffer fills on a private queue and holds their stamps against the
//! host's clock. If markers read false, a mark becomes a fill of four bytes. If those read false
//! too, the error is [`BadClock`](timemark_core::ErrorKind::BadClock) and names the driver.
//!
//! The trial asks only that each stamp lie between two moments that the host saw, so load makes
//! it longer and cannot make it fail. A pass lasts for the process. A failure is not remembered.
//!
//! # The tracer
//!
//! On Linux, `trace` tells of every command on every queue, and stands behind `Queue::all()` and
//! `timemark run`.
//!
//! Outside `timemark run` it enters each driver that is loaded, so start it after the first OpenCL
//! call and before the queues. The calls that are open have no time, and the profile says why, if a
//! driver is loaded later, if work runs on an older queue with no profiling, or if a command buffer
//! is enqueued. Of the extensions that enqueue work, only Intel's unified shared memory is traced.
//! A kernel that the device enqueues is not seen.
//!
//! # Devices
//!
//! `opencl:N` counts the devices of all platforms, in the loader's order. A queue on a sub-device
//! bears the name of its root device.
//!
//! Wrap a queue before you release its context. Intel's CPU runtime refuses the context after that,
//! and the queue then has no timeline, gate, floor or cache flush.

mod command;
mod device;
mod empty_kernel;
mod error;
mod gate;
mod lead_in;
mod mark;
mod object;
mod queue;
mod scratch;
#[cfg(target_os = "linux")]
mod tracer;
mod trial;
mod witness;

pub use command::OpenClCommand;
pub use device::devices;
pub use mark::OpenClMark;
pub use queue::OpenClQueue;
#[cfg(target_os = "linux")]
pub use tracer::{LOADER_VARIABLES, is_dormant, require_traced, trace};
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use tracer::{enter_as_driver, enter_as_layer, layer_info, leave};
