//! The ways to time a call: by the host's clock, by marks, by stamps in a graph or a pass, and by a tracer.

mod commands;
mod graph;
mod host;
mod marks;
mod open_call;
mod passes;
mod placed;
mod switches;
mod timer;
mod traced;
mod tracing;

pub(super) use self::graph::GraphTimer;
pub(super) use self::host::HostTimer;
pub(super) use self::marks::MarkTimer;
pub(super) use self::open_call::{Mode, OpenCall, Ticket};
pub(super) use self::passes::PassTimer;
pub(super) use self::placed::{Edge, Marks};
pub(super) use self::timer::{Backlog, Reach, Timer};
pub(super) use self::traced::TracedTimer;
pub(super) use self::tracing::{Flush, Tracing};
