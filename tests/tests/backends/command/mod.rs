//! The `timemark` command, where it has no device.

mod demo;
#[cfg(all(
    feature = "cudarc",
    feature = "hip",
    feature = "opencl",
    feature = "mlu"
))]
mod no_driver;
