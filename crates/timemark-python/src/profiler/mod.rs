//! The profiler. A `Track` makes `Region`s, each entry of a region is a `Call`, and a track's
//! `Nesting` finds a call's parent.

mod call;
mod callback;
mod frames;
mod handle;
mod hook;
mod nesting;
mod program;
mod recorder;
mod region;
mod track;

pub(crate) use self::handle::{Profiler, global_profiler};
pub(crate) use self::hook::Hook;
pub(crate) use self::program::{_found_step, _notify, open_region, step};
pub(crate) use self::region::Region;
pub(crate) use self::track::Track;
