//! A layer over the system's OpenCL that imitates drivers whose stamps are false.
//!
//! opencl3 loads it in place of the ICD loader when `OPENCL_DYLIB_PATH` names it. The work runs on
//! the real driver. The layer counts references, refuses handles that the caller does not hold,
//! fails on demand, and changes what events report.
//!
//! It takes the settings of `timemark-sim`, and these, each of which is on when it is not 0:
//!
//! | Setting | Effect | Like |
//! |---|---|---|
//! | `ZERO_MARKERS` | A marker's stamps are 0. | Apple |
//! | `ZERO_BARRIERS` | A barrier's stamps are 0. | NVIDIA |
//! | `EARLY_MARKERS` | A marker is stamped when it is enqueued. | Intel's GPUs |
//! | `STALE_MARKERS` | A marker ends with the work before it, unless a flush came between them. | AMD |
//! | `UNSTAMPED_MARKERS`, `UNSTAMPED_FILLS` | Their stamps are never available. | AMD's for the CPU |
//! | `FAKE_STAMPS` | Every event reads 0, 1, 2, 3, at any time and on any queue. | rusticl 22.3 |
//! | `NO_REFUSALS` | A stamp that is not available reads 0, with success. | Oclgrind |
//! | `NEEDS_FLUSH` | A command is pending until its queue is flushed. | what the standard allows |
//! | `OLD_VERSION` | Every device reports OpenCL 1.1. | old drivers |
//! | `NO_COMPILER` | No program can be built. | the embedded profile |
//! | `STRICT_CONTEXTS` | A context is refused after its last release, though its queues work. | Intel's for the CPU |
//! | `STRICT_GATES` | Releasing anything but an event while a user event is unset is a violation. | what the standard leaves undefined |
//! | `REVERSE`, `WRAP`, `FORGET` | Spoils the end stamp of commands enqueued meanwhile on the queue whose address is the value. | ROCm |
//!
//! A failing release still releases, so that the counts show whether the caller asked.

mod calls;
mod objects;
mod real;
mod stamps;

use std::ffi::c_void;

type Handle = *mut c_void;
type Status = i32;

const SUCCESS: Status = 0;
const COMPILER_NOT_AVAILABLE: Status = -3;
const OUT_OF_HOST_MEMORY: Status = -6;
const INVALID_VALUE: Status = -30;
const INVALID_CONTEXT: Status = -34;

fn is_on(setting: &str) -> bool {
    timemark_sim::setting(setting).is_some_and(|value| value != 0.0)
}
