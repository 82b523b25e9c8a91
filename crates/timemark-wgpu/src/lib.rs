//! timemark's profiler and benchmark for [wgpu] 31: Vulkan, Metal and DirectX 12.
//!
//! A [`Timer`] times the passes of a running program, and [`Bench`] one pass by itself. Both go by
//! a pass's `timestamp_writes`, the only stamps that every GPU has. Their results are timemark's
//! own, so tables, files, traces and comparisons work as for any device.
//!
//! ```
//! # let (device, queue) = timemark_wgpu::open("wgpu")?;
//! let profiler = timemark::Profiler::new();
//! let timer = timemark_wgpu::Timer::new(&profiler, "gpu", &device, &queue)?;
//! for _ in 0..100 {
//!     let mut encoder = device.create_command_encoder(&Default::default());
//!     let pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
//!         label: None,
//!         timestamp_writes: timer.pass("blur").compute(),
//!     });
//!     // Dispatch here.
//!     drop(pass);
//!     timer.resolve(&mut encoder);
//!     queue.submit([encoder.finish()]);
//!     profiler.step();
//! }
//! let profile = profiler.finish();
//! println!("{profile}");
//! # assert_eq!(profile.region("blur").unwrap().calls(), 100);
//! # Ok::<(), timemark::Error>(())
//! ```
//!
//! # Caveats
//!
//! - The device must be requested with [`features`].
//! - This crate turns on none of wgpu's graphics APIs. Your own dependency on wgpu does.
//! - Copies and clears between passes cannot be timed by themselves.
//! - It does not run in a browser, where timemark has no host clock.

#![forbid(unsafe_code)]

mod bench;
mod device;
mod error;
mod kernels;
mod ledger;
mod pages;
mod queue;
mod readback;
mod timer;
mod work;

pub use self::bench::Bench;
pub use self::device::{devices, features, find, open};
pub use self::queue::{WgpuMark, WgpuQueue};
pub use self::timer::{Pass, Timer};

/// Runs the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/wgpu.md")]
struct Manual;
