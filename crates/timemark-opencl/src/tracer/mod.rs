//! The tracer, which stands between a program and its drivers.
//!
//! It adds profiling to each queue and an event to each command, and hides both. Finished events
//! are read on the program's own calls and at a flush, so it has no thread and never waits.
//!
//! ```text
//! handle       one user's tracer
//! entry        the ways in: as a loader's layer, or in the `drivers`' own tables
//! libraries    what the process has loaded
//! onward       the `table` of the functions that come after ours
//! commands     our functions for what enqueues work; `extensions` has those outside the table
//! queues       ours for what makes, describes and releases queues and events
//! hub          what all of these share in one process:
//!   log        the queues and the launches, on the program's hot path
//!   reader     reads events, places them by the `clock`, and tells the sinks
//! ```
//!
//! The log's lock is never held across a driver call. The reader's is, and comes first. A program's
//! call only tries for that one, since it may come from a callback inside the driver.

mod clock;
mod commands;
mod drivers;
mod entry;
mod error;
mod extensions;
mod handle;
mod hub;
mod libraries;
mod log;
mod onward;
mod queues;
mod reader;
mod table;

pub use self::entry::{
    LOADER_VARIABLES, enter_as_driver, enter_as_layer, layer_info, require_traced,
};
pub use self::handle::trace;
pub use self::hub::leave;
pub use self::onward::is_dormant;
