//! The profiler. A `Track` makes `Region`s, each entry of a region is a `Call`, and a track's
//! `Nesting` finds a call's parent. `state` has what a profiler and a track hold, and `handle` and
//! `track` have their methods for Python.

mod call;
mod callback;
mod frames;
mod handle;
mod nesting;
mod program;
mod region;
mod state;
mod track;

pub(crate) use self::call::Hook;
pub(crate) use self::program::{_found_step, _notify, open_region, step};
pub(crate) use self::region::Region;
pub(crate) use self::state::{Profiler, Track, global_profiler};
