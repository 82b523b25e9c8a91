//! The HIP backend on stand-ins for ROCm 5.2 and 7.1, and on a real runtime with no GPU.

#![cfg(target_os = "linux")]

mod bench;
mod capture;
mod command;
mod marks;
mod rocm;

use std::ffi::{c_int, c_void};
use std::ptr;

use timemark::hip::HipQueue;
use timemark::{Queue, Result};
use timemark_tests::{Process, Sim, StandIn, is_child};

use crate::conformance::simulated::Simulated;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Release {
    V5,
    V7,
}
use Release::{V5, V7};

const BOTH: &[Release] = &[V5, V7];

type Hip = Simulated<HipQueue>;

mod conformance {
    use super::*;

    fn on_both(case: fn(&Hip)) {
        on(BOTH, |_| case(&Hip::named("hip")));
    }

    /// A driver that fails cannot take its handles back.
    fn with_faults(case: fn(&Hip)) {
        if is_child() {
            return case(&Hip::named("hip"));
        }
        for release in BOTH {
            let child = with(*release, Process::this_test()).run();
            child.assert_success().assert_no_violation();
        }
    }

    conformance!(on_both: marks, regions, gates, bench, steered);
    conformance!(with_faults: faults);

    mod by_host_function {
        use super::*;

        fn run(case: fn(&Hip)) {
            on(&[V7], |sim| {
                sim.set("NO_WAIT_ON_VALUE", 1.0);
                case(&Hip::named("hip"));
                assert!(sim.count("calls.hipLaunchHostFunc") > 0);
            });
        }

        conformance!(run: gates);
    }
}

fn runtime(release: Release) -> StandIn {
    match release {
        V5 => StandIn::build(
            "hip-stand-in",
            &["runtime", "compiler"],
            &["libamdhip64.so.5"],
        ),
        V7 => StandIn::build("hip-stand-in", &["recent"], &["libamdhip64.so.7"]),
    }
}

fn compiler() -> StandIn {
    StandIn::build("hip-stand-in", &["compiler"], &["libhiprtc.so.7"])
}

/// Gives `process` a runtime that `ROCM_PATH` leads to, and hiprtc on the system's path.
fn with(release: Release, process: Process) -> Process {
    let runtime = runtime(release);
    process
        .stand_in(&runtime)
        .env("ROCM_PATH", runtime.home())
        .env("LD_LIBRARY_PATH", compiler().lib_dir())
}

/// Runs `test` in a child for each release. The driver must not be misused, or left a handle.
fn on(releases: &[Release], test: impl FnOnce(Sim)) {
    if is_child() {
        return test(Sim::attach());
    }
    for release in releases {
        println!("on {release:?}");
        let child = with(*release, Process::this_test()).run();
        child.assert_success().assert_clean();
    }
}

/// Calls a function of the stand-in as a program would, and gives its status.
fn status<A>(name: &str, argument: A) -> c_int {
    // SAFETY: each caller gives the one argument of the function that it names.
    (unsafe { Sim::attach().symbol::<extern "C" fn(A) -> c_int>(name) })(argument)
}

/// The same with two arguments, and it must succeed.
#[track_caller]
fn call<A, B>(name: &str, first: A, second: B) {
    // SAFETY: each caller gives the arguments of the function that it names.
    let function = unsafe { Sim::attach().symbol::<extern "C" fn(A, B) -> c_int>(name) };
    assert_eq!(function(first, second), 0, "{name}");
}

/// A stream or an event that the program makes with `create`.
fn make(create: &str, flags: u32) -> usize {
    let mut handle = 0_usize;
    call(create, &raw mut handle, flags);
    handle
}

fn destroy(stream: usize) {
    assert_eq!(status("hipStreamDestroy", stream), 0);
}

fn borrow_on(stream: usize, device: Option<usize>) -> Result<Queue> {
    let stream = ptr::without_provenance_mut::<c_void>(stream);
    // SAFETY: the stand-in follows no handle.
    unsafe { HipQueue::from_raw_on(stream, device) }.map(Queue::from_backend)
}

fn borrow(stream: usize) -> Queue {
    borrow_on(stream, None).unwrap()
}
