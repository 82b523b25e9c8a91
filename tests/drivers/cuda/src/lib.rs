//! A strict stand-in for `libcuda.so.1` and for CUPTI. Cargo features choose its version.
//!
//! It shares no declaration with `timemark-cuda-sys`, so that a slip there is not repeated here.
//! Each export has the safety contract of the driver call of its name. Beside bad handles, these
//! are violations: a call before `cuInit`, one that needs a context with none current, anything of
//! a destroyed context, a call that spoils a capture, and freeing memory or code that pending work
//! or a launched graph uses. Work on the null stream is not ordered with other streams' work.
//!
//! CUDA 11.8 refuses every call on an event or a stream while no context is current, as the manual
//! allows.
//!
//! It runs no PTX. It knows timemark's kernels by name, and `spin(ns)`; any other takes 1 us.
//!
//! It takes the settings of `timemark-sim`, and these:
//!
//! | Setting | Effect |
//! |---|---|
//! | `DEVICES` | How many devices there are. 2 by default. |
//! | `VERSION` | What `cuDriverGetVersion` gives. |
//! | `FAIL_CODE` | What a call returns when it is made to fail. 999 by default. |
//! | `KERNEL_FAULT` | Events stay pending, and only a query or a wait tells of the fault. |
//! | `MIG` | Each device is a part of a GPU. |
//! | `GREEN` | Every created stream is of a green context, as CUDA 12.4 to 12.9 treat one. |
//! | `SANITIZER` | Any call that fails is a violation, but for a query of pending work. |
//! | `QUEUE_STEPS` | Enqueuing blocks while a stream has more steps pending. A launch is two. |
//! | `EVENT_US` | The device time that an event takes. 0 by default. |
//! | `CLOCK_SKIP_S` | Added to the stamp of every event recorded from now on. |
//!
//! It adds the counts `opened.<device>`, of contexts created, and `waits`, of blocking calls.

mod capture;
mod context;
mod cupti;
mod device;
mod event;
mod graph;
mod kernel;
mod memory;
mod status;
mod stream;
mod tool;
