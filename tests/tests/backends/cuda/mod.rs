//! The CUDA backend, on the stand-in driver and on an NVIDIA GPU.

/// Makes each `fn(&Gpu)` a test on both stand-ins, and one on a GPU. Only handles of the kinds in
/// brackets may be alive at exit.
macro_rules! cases {
    ($([$($kind:literal),*]:)? $($name:ident),* $(,)?) => {
        #[cfg(target_os = "linux")]
        mod stand_in {
            const LEFT: &[&str] = &[$($($kind),*)?];
            $(#[test]
            fn $name() {
                crate::cuda::on_both_drivers(LEFT, super::$name);
            })*
        }
        hardware_cases!($($name),*);
    };
}

/// Makes each `fn(&Gpu)` a test on a GPU.
macro_rules! hardware_cases {
    ($($(#[$meta:meta])* $name:ident),* $(,)?) => {
        mod hardware {$(
            $(#[$meta])*
            #[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn $name() {
                crate::cuda::on_a_gpu(super::$name);
            }
        )*}
    };
}

#[cfg(any(feature = "cudarc", feature = "cust"))]
mod adapters;
mod all_queues;
#[cfg(feature = "cudarc")]
mod bench;
#[cfg(target_os = "linux")]
mod endings;
#[cfg(target_os = "linux")]
mod faults;
mod graphs;
#[cfg(target_os = "linux")]
mod kernel_faults;
mod kernels;
mod marks;
mod other_streams;
mod real_time;
mod regions;
#[cfg(target_os = "linux")]
mod simulated;
mod tracer;

use std::fmt::Debug;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use timemark::cuda::CudaQueue;
use timemark::{Error, ErrorKind, Queue, Result};
use timemark_tests::cuda::Gpu;
#[cfg(target_os = "linux")]
use timemark_tests::{Outcome, Process, cuda::stand_in, is_child};

use crate::conformance::{Machine, US, alone};

#[cfg(target_os = "linux")]
mod conformance {
    use super::*;

    fn run(case: fn(&Gpu)) {
        on_both_drivers(&[], case);
    }

    fn run_with_faults(case: fn(&Gpu)) {
        with_faults(|| case(&Gpu::open(0)));
    }

    conformance!(run: marks, regions, gates, bench, steered);
    conformance!(run_with_faults: faults);
}

mod hardware {
    conformance!(#[ignore = "needs an NVIDIA GPU"] super::on_a_gpu: marks, regions, gates, bench);
}

impl Machine for Gpu {
    type Backend = CudaQueue;

    fn queue(&self) -> Result<Queue> {
        CudaQueue::open(0).map(Queue::from_backend)
    }

    fn spin(&self, queue: &Queue, time: Duration) -> Result<()> {
        self.spin(queue, time).map_err(refused)
    }

    fn synchronize(&self, queue: &Queue) -> Result<()> {
        self.wait(queue).map_err(refused)
    }

    fn slack(&self) -> Option<Duration> {
        Some(10 * US)
    }
}

/// The failure of one of the program's own calls.
fn refused(error: impl Debug) -> Error {
    Error::new(ErrorKind::Driver, format!("{error:?}")).with_call("the program's call", -1)
}

/// Runs `case` with the GPU to itself, on a thread that has no context.
fn on_a_gpu(case: fn(&Gpu)) {
    static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::open(0));
    let _alone = alone();
    thread::scope(|scope| _ = scope.spawn(|| case(&GPU)));
}

/// Runs `case` on CUDA 11.8 and on 13.0. Only handles of the kinds `left` may be alive at exit.
#[cfg(target_os = "linux")]
fn on_both_drivers(left: &[&str], case: fn(&Gpu)) {
    if is_child() {
        return case(&Gpu::open(0));
    }
    for features in [&[][..], &["recent"]] {
        let outcome = Process::this_test().stand_in(&stand_in(features)).run();
        outcome.assert_success().assert_leaves_only(left);
    }
}

/// Runs `body` in a child on the stand-in with `features` and `settings`. The parent gets the
/// outcome of a child that passed and left nothing alive.
#[cfg(target_os = "linux")]
fn in_child(features: &[&str], settings: &[(&str, f64)], body: impl FnOnce()) -> Option<Outcome> {
    if is_child() {
        body();
        return None;
    }
    let process = Process::this_test().stand_in(&stand_in(features));
    let outcome = process.settings(settings).run();
    outcome.assert_success().assert_clean();
    Some(outcome)
}

/// Runs `body` in a child that may leak, since a driver that fails frees nothing: once with an
/// error that ends the context, and once with one that does not.
#[cfg(target_os = "linux")]
fn with_faults(body: impl FnOnce()) {
    const LAUNCH_FAILED: u32 = 719;
    const UNKNOWN: u32 = 999;
    if is_child() {
        return body();
    }
    for code in [LAUNCH_FAILED, UNKNOWN] {
        let child = Process::this_test().stand_in(&stand_in(&["recent"]));
        let outcome = child.setting("FAIL_CODE", code).run();
        outcome.assert_success().assert_no_violation();
    }
}
