//! Kernel times, from CUPTI's records.
//!
//! CUPTI numbers the driver's calls across all threads, and a record bears the number of the call
//! that launched it. A subscriber hears the numbers of our marks, which so stand in one order with
//! the launches. It also hears each graph's launch, because a graph's branches are reported on
//! streams of the driver's own.
//!
//! ```text
//! recorder      the one subscription, shared by all recorders
//!   calls       the numbers of marks and graph launches
//!   delivery    buffers out, and records to the sinks
//!     record    one record's fields and name
//! ```
//!
//! CUPTI calls back on any thread, with locks of its own held. So only the subscription's lock is
//! held across a call that may call back, and no callback takes that one.

mod calls;
mod delivery;
mod error;
mod record;
mod recorder;

pub(crate) use self::calls::Positions;
pub(crate) use self::recorder::Recorder;
