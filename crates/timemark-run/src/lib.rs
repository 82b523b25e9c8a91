//! The library that `timemark run` injects into a program. It has no Rust API.
//!
//! The command names it in each vendor's variable, and in `TIMEMARK_RUN_LIBRARY`. Whoever calls
//! first starts the `session`: the global profiler of this copy of timemark, which holds the
//! process's one tracer and saves its one profile.
//!
//! ```text
//! cuda, nvtx, kokkos   what each of them calls, and `opencl` too
//! api                  what Python's hooks and a program's own copies of timemark call
//! python               the part of that which hooks call for each module
//!   names              makes one name of those that differ only by a counter
//!   stack              the ranges that a thread has pushed
//!   session            opens regions, and counts steps
//!   window             chooses the part of the run to record
//! ```

#![cfg(target_os = "linux")]

mod api;
mod cuda;
mod kokkos;
mod names;
mod nvtx;
#[cfg(feature = "opencl")]
mod opencl;
mod operators;
mod python;
mod session;
mod stack;
mod window;
