//! Run-time bindings to the few CUDA driver calls that timemark uses.
//!
//! Building needs no toolkit, and a missing library or symbol is an error, never a panic. Every
//! required call exists in drivers from CUDA 11.8 on.
//!
//! This crate serves `timemark-cuda` alone, and may change with any release.

mod calls;
mod loader;
mod types;

pub use calls::{CallError, Driver};
pub use loader::{LIBRARY_NAME, LoadError, driver};
pub use types::*;
