//! What only a GPU can show.

use std::time::{Duration, Instant};

use timemark::{Profiler, Queue};
use timemark_tests::cuda::Gpu;

use crate::conformance::{MS, US, assert_no_errors};

hardware_cases! {
    the_null_stream_times_ten_milliseconds,
    #[cfg(feature = "cudarc")]
    cudarcs_streams_time_ten_milliseconds,
    #[cfg(feature = "cust")]
    a_cust_stream_times_ten_milliseconds,
    #[cfg(feature = "opencl")]
    an_opencl3_queue_times_ten_milliseconds,
    short_kernels_launched_one_by_one_are_launch_bound,
    long_kernels_on_a_full_queue_are_not_launch_bound,
}

/// The one timing function. It names no vendor.
fn assert_times_ten_milliseconds(what: &str, queue: &Queue, spin: impl Fn(Duration)) {
    let profiler = Profiler::new();
    let track = profiler.track("compute", queue);
    for _ in 0..5 {
        track.time("spin", || spin(10 * MS));
    }
    let start = queue.mark().unwrap();
    spin(10 * MS);
    let between_marks = queue.mark().unwrap().since(&start).unwrap();
    let profile = profiler.finish();
    assert_no_errors(&profile);
    let region = profile.region("spin").unwrap();
    assert_eq!(region.timed(), 5);
    let times = [region.mean().unwrap(), between_marks];
    println!("{what}: {times:?} as a region and between marks");
    assert!(times.iter().all(|time| time.abs_diff(10 * MS) < 100 * US));
}

fn on_cuda(what: &str, gpu: &Gpu, queue: &Queue) {
    assert_times_ten_milliseconds(what, queue, |time| gpu.spin(queue, time).unwrap());
}

fn the_null_stream_times_ten_milliseconds(gpu: &Gpu) {
    on_cuda("null stream", gpu, &gpu.null_queue());
}

#[cfg(feature = "cudarc")]
fn cudarcs_streams_time_ten_milliseconds(gpu: &Gpu) {
    let context = cudarc::driver::CudaContext::new(0).unwrap();
    for (what, stream) in [
        ("cudarc stream", context.new_stream().unwrap()),
        ("cudarc per-thread stream", context.per_thread_stream()),
        ("cudarc default stream", context.default_stream()),
    ] {
        on_cuda(what, gpu, &Queue::wrap(&stream).unwrap());
    }
}

#[cfg(feature = "cust")]
fn a_cust_stream_times_ten_milliseconds(gpu: &Gpu) {
    use cust::stream::{Stream, StreamFlags};
    let _context = cust::quick_init().unwrap();
    let stream = std::sync::Arc::new(Stream::new(StreamFlags::NON_BLOCKING, None).unwrap());
    on_cuda("cust stream", gpu, &Queue::wrap(&stream).unwrap());
}

#[cfg(feature = "opencl")]
fn an_opencl3_queue_times_ten_milliseconds(_: &Gpu) {
    use timemark_tests::opencl::{NVIDIA, Rig};
    let rig = Rig::new(NVIDIA);
    let (spinner, queue) = (rig.spinner(), Queue::wrap(&rig.queue).unwrap());
    let spin = |time| drop(spinner.spin(&rig.queue, time));
    assert_times_ten_milliseconds("opencl3 queue", &queue, spin);
}

/// The share of `calls` kernels that are flagged, each in a region of its own, at most one in 10 us.
fn launch_bound(gpu: &Gpu, spin: Duration, calls: u64) -> f64 {
    let (queue, profiler) = (gpu.queue(), Profiler::new());
    let track = profiler.track("compute", &queue);
    for _ in 0..calls {
        // A fast host can keep up with the marks' own device time, and then the queue is not dry.
        let next = Instant::now() + 10 * US;
        track.time("spin", || gpu.spin(&queue, spin)).unwrap();
        while Instant::now() < next {}
    }
    let profile = profiler.finish();
    println!("{profile}");
    profile.region("spin").unwrap().launch_bound().unwrap()
}

fn short_kernels_launched_one_by_one_are_launch_bound(gpu: &Gpu) {
    assert!(launch_bound(gpu, US, 20_000) > 0.9);
}

fn long_kernels_on_a_full_queue_are_not_launch_bound(gpu: &Gpu) {
    assert!(launch_bound(gpu, 100 * US, 3_000) < 0.05);
}
