//! The profiler: named, nested regions on tracks.
//!
//! A call is the host's, and devices add readings to it:
//!
//! ```text
//! region, track   what a program holds
//!   route         puts the call on its thread's `stack`, and finds the lane of its queue
//!   devices/      a lane records the call, with its name and step from calls/
//!   timers/       one takes it: host, marks, graph, passes or traced. clocks/ places times.
//!   totals/       counts it once, when its readings are in
//! snapshot        gathers the devices into a profile, which output/ prints and saves
//! ```
//!
//! Locks are taken in this order: the output's, the window, a thread's stack, a device's ledger,
//! its list of lanes, a lane, a tracer's, an account, and last any one of the rest. A warm region
//! takes its thread's to open and to close, and its lane's unless it is usual and needs none. None is
//! held while a mark of the user's queue is placed, or while the user's callback runs.

mod callback;
mod calls;
mod clocks;
mod control;
mod devices;
mod global;
mod limits;
mod link;
mod output;
mod problems;
mod region;
mod route;
mod settings;
mod shared;
mod slicer;
mod snapshot;
mod source;
mod span;
mod stack;
mod timers;
mod totals;
mod track;
mod wait;

pub use self::calls::Parent;
pub use self::control::Profiler;
pub use self::global::{demand, program_track, region, step};
pub use self::limits::Limits;
pub use self::region::Region;
pub use self::span::Span;
pub use self::track::Track;
