//! What the API promises on any machine.

mod allocation;
mod child;
mod device_names;
#[cfg(target_os = "linux")]
mod endings;
mod environment;
mod saving;
#[cfg(target_os = "linux")]
mod sharing;
#[cfg(feature = "tracing")]
mod tracing_layer;

use std::panic::{RefUnwindSafe, UnwindSafe};

use timemark::{
    BenchResult, Device, Error, Mark, Profile, Profiler, Queue, Region, RegionTimer, Span, Suite,
    Track,
};

// Checked by the compiler: losing one of these would break users.
const _: () = {
    const fn owned<T: Send + Sync + 'static>() {}
    const fn handle<T: Clone + Send + Sync + 'static>() {}
    const fn plain<T: Eq + UnwindSafe + RefUnwindSafe>() {}

    handle::<(Device, Queue, Profiler, Track)>();
    handle::<(Error, Span, Profile, BenchResult, Suite)>();
    owned::<(Mark, RegionTimer, Region)>();
    plain::<Error>();
};
