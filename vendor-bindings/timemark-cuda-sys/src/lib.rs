//! Run-time bindings to the few calls of the CUDA driver and of CUPTI that timemark uses.
//!
//! Building needs no toolkit, and a missing library or symbol is an error, never a panic. Every
//! required call exists in drivers from CUDA 11.8 on.
//!
//! This crate serves `timemark-cuda` alone, and may change with any release.

mod calls;
#[cfg(feature = "cupti")]
pub mod cupti;
mod loader;
mod table;
mod types;

pub use calls::Driver;
pub use loader::{LIBRARY_NAME, LoadError, driver};
pub use table::CallError;
pub use types::*;
