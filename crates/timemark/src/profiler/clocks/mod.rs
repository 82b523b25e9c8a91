//! Places a device's times on the host's clock.
//!
//! A driver tells only the time between two marks. So once a second we place an *anchor*, a mark on
//! an idle queue of ours. It runs just after it is placed, which gives a [`fix`]: the stretch of
//! the host's time in which it ran. Anchors are polled in passing and never waited for.
//!
//! Any other mark lies at its distance from an anchor ([`marks`]). That costs a driver call, which
//! is saved where a span's [`neighbours`] tell enough. The stamps in a graph are on another clock,
//! with anchors of their own ([`stamps`]), and those of [`passes`] need none.

mod anchors;
mod fix;
mod marks;
mod neighbours;
mod passes;
mod stamps;

pub(super) use self::anchors::Anchors;
pub(super) use self::marks::MarkClock;
pub(super) use self::neighbours::{Neighbours, Outline};
pub(super) use self::passes::{PassClock, gap_ns};
pub(super) use self::stamps::StampClock;
