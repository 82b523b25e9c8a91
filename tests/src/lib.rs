//! The harness for tests of the real backends.
//!
//! A process loads a driver once, so a test of a stand-in runs in a process of its own:
//!
//! ```no_run
//! use timemark_tests::{Process, Sim, StandIn, is_child};
//!
//! if is_child() {
//!     Sim::attach().set("CLOCK_RATE", 2.0);
//!     // Use the backend here.
//!     return;
//! }
//! let driver = StandIn::build("cnrt-stand-in", &["modern"], &["libcnrt.so"]);
//! Process::this_test().stand_in(&driver).run().assert_success().assert_clean();
//! ```

mod build;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod cupti;
mod hold;
#[cfg(feature = "opencl")]
pub mod opencl;
mod process;
mod sim;

pub use build::{StandIn, cargo, target_dir};
pub use hold::Hold;
pub use process::{ATTEMPTS, Outcome, Process, is_child, is_instrumented, peak_memory_mib};
pub use sim::Sim;

/// Runs the code in the manual.
#[cfg(doctest)]
mod manual {
    #[cfg(feature = "cudarc")]
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/benchmarks.md")]
    struct Benchmarks;
    #[doc = include_str!("../../docs/regions.md")]
    struct Regions;
    #[doc = include_str!("../../docs/writing-a-backend.md")]
    struct WritingABackend;
}
