//! Run-time bindings to the calls of AMD's HIP that timemark makes, for ROCm 5.2 to 7.
//!
//! Building needs no ROCm. This crate serves `timemark-hip` alone, and any release may change it.

mod calls;
mod loader;
mod types;

pub use calls::{CallError, Hip, Hiprtc};
pub use loader::{LoadError, load, load_compiler};
pub use types::*;
