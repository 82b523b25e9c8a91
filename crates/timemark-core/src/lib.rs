//! What a timemark backend implements, and the types that every timemark crate shares.
//!
//! Programs that time their work use the `timemark` crate. This one is for writing a backend:
//! implement the four required methods of [`QueueBackend`], and pooling, nesting, validation and
//! statistics come from above. Each further capability is a method with a default, so a backend
//! that lacks one still works, and its results say what is missing.

#![forbid(unsafe_code)]

mod backend;
mod benchmark;
mod command;
mod conditions;
mod device;
mod error;
mod graph;
mod host_clock;
#[doc(hidden)]
pub mod lock;
mod moment;
mod pass;
mod queue_info;
mod reading;
mod tracer;

pub use backend::{AsQueue, QueueBackend};
pub use benchmark::{EmptyKernel, Fence, Gate, Scratch};
pub use command::{AsCommand, Command};
pub use conditions::{Conditions, Throttle};
pub use device::{DeviceInfo, DeviceKind};
pub use error::{Error, ErrorKind, Result};
pub use graph::{Replay, StampRing};
pub use host_clock::HostClock;
pub use moment::{Moment, host_ns, thread_number};
pub use pass::{PassStamps, Stamped, Unstamped};
pub use queue_info::{Clock, QueueInfo};
pub use reading::duration_from_reading;
pub use tracer::{Activity, Capture, Launch, Notice, Rest, TraceSink, Tracer};
