//! The ways to time a call. Each starts, stops and polls, and yields finished calls.
//!
//! A timer knows nothing of rows or callbacks: it hands back whatever record it was given.

mod commands;
mod finished;
mod graph;
pub(super) mod host;
mod kernels;
mod marks;
mod switches;

pub(super) use self::commands::Commands;
pub(super) use self::finished::{Outcome, Timed, Untimed};
pub(super) use self::graph::GraphTimer;
pub(super) use self::kernels::{Flush, KernelTimer};
pub(super) use self::marks::{MarkTimer, Opened, Reach, SharedMark};
