//! timemark's CUDA backend: marks are CUDA events.
//!
//! Programs use it through the `timemark` crate, whose `Queue::wrap` takes cudarc's
//! `Arc<CudaStream>` (feature `cudarc`) or cust's `Arc<Stream>` (feature `cust`). Any other stream
//! enters by [`CudaQueue::from_raw`].
//!
//! ```no_run
//! use timemark_core::QueueBackend;
//!
//! for device in timemark_cuda::devices()? {
//!     println!("{device}");
//! }
//! let queue = timemark_cuda::CudaQueue::open(0)?;
//! let stream = queue.as_raw(); // a `CUstream` to launch on
//! # Ok::<(), timemark_core::Error>(())
//! ```
//!
//! # Caveats
//!
//! - The driver is loaded at run time, and must be for CUDA 11.8 or later.
//! - The driver gives times as `f32` milliseconds, which hold about seven digits.
//! - The per-thread stream is another stream on each thread, so its marks pair only within one.
//! - Once a context is reset or destroyed, its queues and marks give `ErrorKind::DeviceLost`.
//! - A driver for CUDA 11.8 shows only a reset, and only until the device is used again.
//! - The null and the per-thread stream are those of the current context, or else of the device's
//!   primary one. A mark on the null stream waits for every blocking stream, and holds it up.
//! - A cust stream must be in the primary context. Wrap it while that is alive.
//! - The driver crashes on a destroyed stream, and no call tells of one. After `forget`, or while a
//!   tracer runs, a region on it is a lost call.
//! - compute-sanitizer reports the one call that finds a destroyed context other than the primary,
//!   or the null stream held up by a capture.
//!
//! # The tracer
//!
//! With the feature `cupti`, CUPTI is loaded when tracing first starts. Its records' layouts were
//! checked against 11.8, 12.1 and 13.0.
//!
//! - It does not start the driver, and records once the program does. It goes on after a reset.
//! - A parent's tracer ignores the child of a `fork`.
//! - A call has no busy time if CUPTI dropped its records, if another tool took them, or if the
//!   system's time was set meanwhile. The profile says which.
//! - Kernels that are launched from the device, and decompression, are not traced.

mod borrowed;
mod captures;
#[cfg(feature = "nvml")]
mod conditions;
mod context;
#[cfg(feature = "cudarc-0-19")]
mod cudarc_adapter;
#[cfg(feature = "cust-0-3")]
mod cust_adapter;
mod device;
mod driver;
mod empty_kernel;
mod error;
mod fence;
mod gate;
mod last_use;
mod life;
mod mark;
mod memory;
mod module;
mod queue;
mod scratch;
mod stamp_reader;
mod stamp_ring;
mod stream;
#[cfg(feature = "cupti")]
mod tracer;

pub use device::devices;
pub use driver::has_started;
pub use mark::CudaMark;
pub use queue::CudaQueue;
#[cfg(feature = "cupti")]
pub use tracer::{await_injection, notify, on_profiler_request, trace};
