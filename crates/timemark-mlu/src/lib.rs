//! timemark's backend for Cambricon MLUs. Use it through `timemark`, with the feature `mlu`.
//!
//! **It has not run on an MLU.** It follows public copies of `cnrt.h`, and is tested on stand-in
//! drivers of both generations. Run `timemark check mlu` before you trust it.
//!
//! # What it measures
//!
//! A mark is a CNRT notifier.
//!
//! | | CNRT 5.0 and later | CNRT 4 |
//! |---|---|---|
//! | Span | `cnrtNotifierElapsedTime` | none |
//! | Busy time | `cnrtNotifierDuration` | `cnrtNotifierDuration` |
//! | The time between two marks is | the span | the busy time |
//! | Timeline, and marks of two queues | yes | no |
//! | Gate for benchmarks | where `cnrtInvokeHostFunc` works, as in 6.14 | no |
//! | Cache flush and warm-up | yes | from 4.7.6 |
//! | Regions during a capture | skipped | there is no capture |
//!
//! Busy time leaves out idle gaps, and only kernels are sure to count: a copy or a fill may read 0.
//! There is no empty kernel to measure the marks' floor with, so a benchmark's time is its raw time.
//!
//! # What it needs
//!
//! Linux, and `libcnrt.so` at run time. A copy that the process has already loaded wins. Otherwise
//! it is sought in `$NEUWARE_HOME/lib64`, `/usr/local/neuware/lib64` and the system's path.
//! Building needs no SDK.
//!
//! # Caveats
//!
//! - CNRT cannot tell a queue's device, so [`MluQueue::from_raw`] takes the thread's current one.
//! - Each call makes the queue's device current, and then restores the thread's own. CNRT cannot
//!   unset a device: on CNRT 4 a thread that had none keeps the queue's, and later versions count
//!   such a thread as on device 0, which restoring may open. Setting the device on each thread
//!   that times avoids both.
//! - A poll that finds work running sets the thread's last error. It is cleared again, as is any
//!   error of ours, so read your own launch's error before the next timing call.
//! - A notifier completes even if the work before it failed. Only waiting for the queue tells.
//! - Dropping the last handle or mark of a queue from [`MluQueue::open`] waits for its work, which
//!   CNRT might otherwise lose.
//! - Waits and allocations leave another queue's capture intact where CNRT has
//!   `cnrtThreadExchangeQueueCaptureMode`. Without it, make none during a global capture.
//! - On CNRT 4 it calls `cnrtInit` once. It never calls `cnrtDestroy` or `cnrtDeviceReset`. CNRT
//!   counts these calls, so the application's own `cnrtDestroy` may then leave the devices open.
//! - Null and `cnrtQueuePerThread` are the per-thread queue. `cnrtQueueLegacy` is one for all
//!   threads.

mod device;
mod error;
mod gate;
mod handle;
mod mark;
mod queue;
mod runtime;
mod scratch;

pub use device::devices;
pub use mark::MluMark;
pub use queue::MluQueue;
