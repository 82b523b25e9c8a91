//! The tracer, on CUPTI's callbacks and records.
//!
//! A subscriber hears each call that launches work, and notes its moment and thread under the
//! number that CUPTI gives the call. The work's records bear the same number.
//!
//! ```text
//! subscription   a tracer
//! attachment     the one subscriber, shared by all tracers
//! callbacks      what it hears; `calls` chooses among the driver's
//! switch         turns records on and off
//! leaving        takes CUPTI out of the process, where no `hazards` forbid it
//! notices        what a framework tells of its captures, and of its own profiler
//! buffers        lent to CUPTI, and taken back
//! hub            what all of these share in one process:
//!   log          the launches and the lent buffers, on the program's hot path
//!   cost         what CUPTI adds to a launch
//!   graphs       captures, and the graphs and executables made from them
//!   reader       joins records (`record`, `clock`) to launches, and finds how far that is complete
//!   sinks        those who are told
//! ```
//!
//! CUPTI calls back on any thread, with locks of its own held. So only the locks on the users and
//! on the attachment are held across a call that may call back. The others are taken in the order
//! reader, graphs, log, and a launch or a step takes only the last two, which are never held while
//! records are read. That on the hazards is held alone.

mod attachment;
mod buffers;
mod callbacks;
mod calls;
mod clock;
mod cost;
mod error;
mod graphs;
mod hazards;
mod hub;
mod leaving;
mod log;
mod notices;
mod queue_number;
mod reader;
mod record;
mod sinks;
mod subscription;
mod switch;

pub use self::callbacks::on_profiler_request;
pub use self::notices::{await_injection, notify};
pub(crate) use self::queue_number::QueueNumber;
pub use self::subscription::trace;
