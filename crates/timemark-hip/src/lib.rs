//! timemark's backend for AMD GPUs, through HIP. Use it through `timemark`, with the feature `hip`.
//!
//! **It has not run on an AMD GPU.** It follows the runtime's source from ROCm 5.2 to 7, and is
//! tested on stand-ins of an old and a new release. Run `timemark check hip` before you trust it.
//!
//! ```no_run
//! use timemark_hip::HipQueue;
//!
//! # let stream = std::ptr::null_mut();
//! let ours = HipQueue::open(0)?;
//! // SAFETY: the program keeps `stream`, a `hipStream_t`, alive.
//! let theirs = unsafe { HipQueue::from_raw(stream) }?;
//! # Ok::<(), timemark_core::Error>(())
//! ```
//!
//! # What it measures
//!
//! A mark is a HIP event, and the time between two is their span. Regions during a capture are
//! skipped. A benchmark has a gate where the device can wait on a value or run a host function, and
//! a floor where hiprtc is installed too. Compiling its kernel takes about a second, once a device.
//!
//! # What it needs
//!
//! `libamdhip64.so` 5.2 or later at run time. A copy that the process has already loaded wins, so
//! load PyTorch first. Otherwise it is sought in `$ROCM_PATH/lib`, on the system's path and in
//! `/opt/rocm/lib`. On Windows it comes from System32. Building needs no ROCm.
//!
//! # Caveats
//!
//! - Waiting for a mark does not make the work's writes visible to the host, because marks leave
//!   out the cache flush that would be timed with them. Synchronize the stream for that.
//! - Before ROCm 7 every HIP call resets the thread's last error, so read your own launch's error
//!   before the next timing call. No status of ours is left there.
//! - A device's streams share four hardware queues. With more streams than that, one may wait
//!   behind another, and the timeline is then less exact. `GPU_MAX_HW_QUEUES` raises the number.
//! - HIP can give a very short span a time below zero. That is an error, or a lost call.
//! - A wait is a series of polls, since HIP's own can destroy a capture and blocks other threads.
//! - On Debian 12, LLVM aborts a process that loads both Debian's hiprtc and its PoCL. Name one
//!   device there, as in `timemark check hip`, or set `OCL_ICD_VENDORS=/dev/null`.

mod compiler;
mod device;
mod empty_kernel;
mod error;
mod gate;
mod mark;
mod memory;
mod queue;
mod runtime;
mod scratch;
mod stream;

pub use device::devices;
pub use mark::HipMark;
pub use queue::HipQueue;
