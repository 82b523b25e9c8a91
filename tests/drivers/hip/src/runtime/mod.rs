//! The runtime.

mod device;
mod event;
mod kernel;
mod memory;
mod status;
mod stream;
