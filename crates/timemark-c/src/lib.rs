//! timemark's C library. `include/timemark.h` is generated from these modules, so their doc
//! comments are written for C, and the rules that hold for every call stand in `cbindgen.toml`.
//!
//! There is a module for each handle. An entry takes `Option<&T>` for a handle that it reads and
//! `Option<Box<T>>` for one that it frees, which C passes as pointers, and runs under the `guard`.
//! Nothing here measures: each entry calls the Rust method of its name.

#![expect(non_camel_case_types, reason = "types bear their names in C")]

mod guard;
mod status;
mod text;

// The header lists the calls in this order.
mod program;

mod queue;
mod vendors;

mod limits;
mod profiler;
mod track;

mod region;

mod profile;
mod ranks;
mod region_stats;

mod bench;
mod bench_result;
mod suite;

mod kernel_stats;

mod mark;
mod region_timer;
