//! The OpenCL backend on an NVIDIA GPU that nothing else is using.

use std::sync::MutexGuard;
use std::time::Duration;

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE};
use timemark::{Bench, Profiler, Queue};
use timemark_tests::opencl::{NVIDIA, Rig, own_time};

use super::machine::OpenCl;
use crate::conformance::{MS, alone};

fn rig() -> (Rig, MutexGuard<'static, ()>) {
    let alone = alone();
    (Rig::new(NVIDIA), alone)
}

fn run(case: fn(&OpenCl)) {
    let (rig, _alone) = rig();
    case(&OpenCl::new(rig));
}

conformance!(#[ignore = "needs an NVIDIA GPU"] run: marks, regions, gates, bench, exact);

#[track_caller]
fn assert_near(what: &str, time: Duration, truth: Duration, tolerance: f64) {
    println!("{what}: {time:?} against {truth:?}");
    assert!(time.abs_diff(truth) <= truth.mul_f64(tolerance));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_span_agrees_with_the_kernel_and_its_event_on_either_kind_of_queue() {
    let (rig, _alone) = rig();
    let spinner = rig.spinner();
    for order in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
        let theirs = rig.queue_with(CL_QUEUE_PROFILING_ENABLE | order);
        let queue = Queue::wrap(&theirs).unwrap();
        spinner.spin(&theirs, 50 * MS);
        let start = queue.mark().unwrap();
        let kernel = spinner.spin(&theirs, 10 * MS);
        let span = queue.mark().unwrap().since(&start).unwrap();
        assert_near("span and spin", span, 10 * MS, 0.01);
        assert_near("span and event", span, own_time(&kernel), 0.01);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_region_agrees_with_its_attached_kernel_on_either_kind_of_queue() {
    let (rig, _alone) = rig();
    let spinner = rig.spinner();
    for order in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
        let theirs = rig.queue_with(CL_QUEUE_PROFILING_ENABLE | order);
        let profiler = Profiler::new();
        let track = profiler.track("compute", &Queue::wrap(&theirs).unwrap());
        for _ in 0..5 {
            track.region("spin").attach(&spinner.spin(&theirs, 10 * MS));
        }
        let spin = profiler.finish().region("spin").unwrap();
        let busy = spin.busy().unwrap();
        assert_near("busy and spin", busy, 50 * MS, 0.01);
        assert_near("span and busy", spin.total().unwrap(), busy, 0.05);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_benchmark_agrees_with_the_time_that_the_kernel_counts() {
    let (rig, _alone) = rig();
    let spinner = rig.spinner();
    let bench = Bench::new(&Queue::wrap(&rig.queue).unwrap());
    for spin in [MS, MS / 10] {
        let launch = || drop(spinner.spin(&rig.queue, spin));
        let result = bench.run("spin", launch).unwrap();
        let (raw, floor, error) = (result.raw(), result.floor(), result.error());
        println!("raw {raw:?}, floor {floor:?}, error {error:?}");
        // Not the kernel's event, which on an idle queue counts some 7 us of the launch too.
        assert_near("time and spin", result.time(), spin, 0.1);
    }
}
