//! The real backends, on stand-in drivers, on OpenCL runtimes for CPUs, and on hardware.
//!
//! Every backend runs [`conformance`]. A vendor's folder holds its `Machine` and the tests of its
//! own quirks. A module's name says what an ignored test needs, and the scripts choose by it:
//!
//! | In the test's path | Needs |
//! |---|---|
//! | `hardware::` | that vendor's GPU, with no other user. For OpenCL it is NVIDIA's. |
//! | `cpu::` | an OpenCL runtime for the CPU |
//! | `pocl::`, `layer::` | PoCL |
//! | `rocm::` | a real `libamdhip64`, but no GPU |

#![cfg_attr(
    any(feature = "cuda", feature = "hip", feature = "mlu", feature = "opencl"),
    expect(clippy::unwrap_used, reason = "a failure here fails a test")
)]

#[cfg(target_os = "linux")]
mod command;
#[cfg(any(feature = "cuda", feature = "hip", feature = "mlu", feature = "opencl"))]
#[macro_use]
#[allow(dead_code, reason = "a build of one vendor may not run every group")]
mod conformance;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "hip")]
mod hip;
#[cfg(feature = "mlu")]
mod mlu;
#[cfg(feature = "opencl")]
mod opencl;
