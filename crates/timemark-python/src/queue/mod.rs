//! Queues and marks. A `queue` argument is a `Choice`, which yields a framework's stream, and
//! that is `Wrapped` unless it is among the `Recent` ones.

mod choice;
mod classes;
mod recent;
mod wrapped;

pub(crate) use self::choice::Choice;
pub(crate) use self::classes::{Mark, Queue};
pub(crate) use self::recent::Recent;
pub(crate) use self::wrapped::Wrapped;
