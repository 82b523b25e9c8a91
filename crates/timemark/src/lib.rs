//! How long your work took on a GPU or an accelerator, through one API for CUDA, HIP, OpenCL and
//! Cambricon MLU.
//!
//! [`region`] and [`step`] time the parts of a program, on whatever streams they launch. For one
//! stream, wrap it with [`Queue::wrap`]. From there on no line names a vendor. Four tools take a
//! [`Queue`]:
//!
//! | Tool | For | Waits for the device |
//! |---|---|---|
//! | [`Profiler`] | named, nested regions of a running program | only in `finish` |
//! | [`Bench`] | the device time of one piece of work, without the launch delay | yes |
//! | [`Mark`] | the time between two points in a queue | in `since`, not in `try_since` |
//! | [`RegionTimer`] | one reusable region, with a count and a total | in `wait`, not in `poll` |
//!
//! ```
//! use std::time::Duration;
//! use timemark::{Bench, Profiler, Queue, RegionTimer};
//!
//! # let stream = timemark::mock::Mock::new().new_queue();
//! # let run = |micros| Ok::<_, timemark::Error>(stream.launch(Duration::from_micros(micros)));
//! # let (launch_prune, launch_forces, launch_integrate) = (|| run(50), || run(200), || run(20));
//! # let (launch_saxpy, launch, bonded_forces) = (|| run(3), || _ = run(1000), || {});
//! # let (steps, n, folder) = (100, 1 << 20, tempfile::tempdir()?);
//! # std::env::set_current_dir(&folder)?;
//! let queue = Queue::wrap(&stream)?;
//!
//! // The profiler. Recording never waits, and never fails the program.
//! let profiler = Profiler::new();
//! let gpu = profiler.track("compute", &queue);
//! let cpu = profiler.track("cpu", &Queue::host());
//! for step in 0..steps {
//!     let mut region = gpu.region("forces");
//!     if step % 10 == 0 {
//!         gpu.time("prune", || launch_prune())?;
//!     }
//!     launch_forces()?;
//!     region.next("integrate"); // one mark closes a region and opens the next
//!     launch_integrate()?;
//!     drop(region);
//!     cpu.time("bonded", || bonded_forces());
//!     profiler.step();
//! }
//! let profile = profiler.finish();
//! println!("{profile}");
//! profile.save("run-{rank}.json")?;
//! let prune = profile.region("forces/prune").unwrap();
//! let (calls, timed): (u64, u64) = (prune.calls(), prune.timed());
//! let (total, median): (Option<Duration>, Option<Duration>) = (prune.total(), prune.median());
//! # assert_eq!((calls, timed), (10, 10));
//! # assert_eq!([total, median], [500, 50].map(|us| Some(Duration::from_micros(us))));
//!
//! // The benchmark.
//! let result = Bench::new(&queue).bytes(12 * n).run("saxpy", || launch_saxpy())?;
//! let (time, raw, gated): (Duration, Duration, bool) = (result.time(), result.raw(), result.gated());
//! # assert!(gated && time <= raw && time == Duration::from_micros(3));
//!
//! // Marks.
//! let start = queue.mark()?;
//! launch();
//! let end = queue.mark()?;
//! let now: Option<Duration> = end.try_since(&start)?; // never blocks
//! let elapsed: Duration = end.since(&start)?; // waits
//! # assert_eq!((now, elapsed), (None, Duration::from_millis(1)));
//!
//! // A region timer.
//! let mut timer = RegionTimer::new(&queue);
//! timer.open()?;
//! launch();
//! timer.close()?;
//! let last: Duration = timer.wait()?;
//! let (count, total): (u64, Duration) = (timer.count(), timer.total());
//! # assert_eq!((count, total, last), (1, elapsed, elapsed));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! None is on by default, and any set of them compiles. Drivers are loaded at run time, and on
//! Windows from System32 unless the process has them already. A later version of cudarc or cust will
//! get a feature of its own.
//!
//! | Feature | Adds |
//! |---|---|
//! | `cuda` | CUDA, for queues of timemark's own and raw streams |
//! | `cudarc`, `cudarc-0-19` | `cuda`, and `wrap` for cudarc 0.19's `Arc<CudaStream>` |
//! | `cust`, `cust-0-3` | `cuda`, and `wrap` for cust 0.3's `Arc<Stream>`; cust links to `libcuda` |
//! | `cupti` | `cuda`, and its tracer, for [`region`], [`Queue::all`] and [`Profiler::time_kernels`] |
//! | `nvml` | `cuda`, and a benchmark's [`Conditions`]: the clock, throttling and other processes |
//! | `hip` | AMD HIP, for queues of timemark's own and raw streams; it has not run on hardware |
//! | `opencl` | OpenCL, and `wrap` for opencl3 0.12's `CommandQueue` |
//! | `mlu` | Cambricon MLU, which has not run on hardware |
//! | `tracing` | `TracingLayer`, which turns `tracing` spans into regions |
//! | `mock` | `mock`, a simulated device for tests |
//!
//! # Caveats
//!
//! - A span is the device's clock between two marks. It includes idle gaps and time lost to other
//!   queues; a profile notes where a region was launch-bound or overlapped.
//! - A mark costs a few microseconds of the device's time, so a region around a shorter kernel
//!   mostly measures its marks. [`Bench`] takes that floor off.
//! - A time that is not known is never zero: it is `None`, an [`Error`], or a counted [`Loss`].

#![deny(unsafe_code)]

mod absent;
mod backends;
mod bench;
mod changes;
pub mod check;
mod device;
mod host;
mod host_time;
mod kernels;
mod mark;
#[cfg(feature = "mock")]
pub mod mock;
#[doc(hidden)]
pub mod process;
mod profiler;
mod queue;
mod region_timer;
mod thread;
#[cfg(feature = "tracing")]
mod tracing_layer;
mod watchdog;

pub use bench::{Bench, BenchError, Race, WorkResult};
pub use device::{Device, DeviceList};
pub use mark::Mark;
pub use profiler::{
    Limits, Parent, Profiler, Region, Span, Track, demand, program_track, region, step,
};
pub use queue::Queue;
pub use region_timer::RegionTimer;
#[doc(hidden)]
pub use timemark_core::lock;
pub use timemark_core::{
    Clock, Conditions, DeviceInfo, DeviceKind, Error, ErrorKind, QueueInfo, Result, Throttle,
};
#[doc(hidden)]
pub use timemark_report::Progress;
pub use timemark_report::{
    BenchMethod, BenchResult, BenchStop, BenchWarning, ByRank, CacheMode, Change, Compare,
    Comparison, DeviceStats, Folder, Job, Jobs, KernelStats, LastingChange, Loss, Profile, Ranks,
    RegionMethod, RegionStats, Role, Saved, Sort, Spread, StepBlock, Suite, Table, TimelineSpan,
    Trace, TrackStats, Verdict, View,
};
#[cfg(feature = "tracing")]
pub use tracing_layer::{SpanRoute, TracingLayer};

/// What a backend implements. [`Queue::from_backend`] takes one.
pub mod backend {
    pub use timemark_core::{
        Activity, AsCommand, AsQueue, Capture, Command, EmptyKernel, Fence, Gate, HostClock,
        Launch, Moment, PassStamps, QueueBackend, Replay, Rest, Scratch, StampRing, Stamped,
        TraceSink, Tracer, Unstamped, duration_from_reading, host_ns, thread_number,
    };
}

#[cfg(feature = "cuda")]
pub use timemark_cuda as cuda;
#[cfg(feature = "hip")]
pub use timemark_hip as hip;
#[cfg(feature = "mlu")]
pub use timemark_mlu as mlu;
#[cfg(feature = "opencl")]
pub use timemark_opencl as opencl;
