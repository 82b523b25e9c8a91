//! A strict stand-in for `libcnrt.so`. Cargo features choose its generation.
//!
//! It shares no declaration with `cnrt-sys`, so that a slip there is not repeated here. Each export
//! has the safety contract of the CNRT call of its name. Beside bad handles, these are violations:
//! a legacy call before `cnrtInit`, a resource of a device that is not current, timing a notifier
//! that is pending (on the busy clock) or was never placed, destroying a busy queue, freeing memory
//! that is being filled, placing in a queue that captures, and querying, waiting, allocating or
//! freeing during any capture, unless the thread is in relaxed mode.
//!
//! It takes the settings of `timemark-sim`, and these:
//!
//! | Setting | Effect |
//! |---|---|
//! | `DEVICES` | How many devices there are. 2 by default. |
//! | `BUSY_RATE` | Multiplies busy times alone. |
//! | `FILLS_ARE_IDLE` | Fills add nothing to the busy clock. |
//! | `FILL_GB_PER_S` | The speed of a fill. 100 by default. |
//! | `CAPTURING` | While it is 1, every queue is capturing. |
//! | `CAPTURING_ELSEWHERE` | While it is 1, some other queue is. |
//! | `FAIL_CODE` | What a call returns when it is made to fail. |
//! | `NO_HOST_FUNCTIONS` | The device does not support `cnrtInvokeHostFunc`. |
//! | `OLD_BUSY_CODE` | "Still running" is 632014. |
//!
//! It adds the counts `created_on.<device>`, `selections` of a device, and `waits`.
//!
//! The export `sim_launch(queue, us)` enqueues a kernel.

#![cfg(any(feature = "legacy", feature = "modern"))]

mod device;
#[cfg(feature = "legacy")]
mod legacy;
#[cfg(feature = "modern")]
mod modern;
mod notifier;
mod queue;
mod status;
