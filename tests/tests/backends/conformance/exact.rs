//! `Bench` where a spin is exact and the device has no other user.

use std::time::{Duration, Instant};

use timemark::{BenchWarning, CacheMode, Queue};

use super::bench::{shown, survive};
use super::{Machine, US};

/// A machine that gives the same queue each time.
pub(crate) trait Gpu: Machine {
    /// How far a time may lie from its spin's.
    const TOLERANCE: Duration;

    /// Loads a kernel that was never launched, and gives a closure that spins with it.
    fn load(&self) -> impl Fn(Duration);

    /// Gives a closure that reads a buffer of `bytes`. Each load waits for the one before, so a
    /// miss in the cache costs its whole latency.
    fn reader(&self, bytes: u64) -> impl Fn();
}

fn spin(gpu: &impl Gpu, queue: &Queue, time: Duration) {
    gpu.spin(queue, time).unwrap();
}

#[track_caller]
fn assert_near<G: Gpu>(_: &G, time: Duration, truth: Duration) {
    assert!(time.abs_diff(truth) < G::TOLERANCE, "{time:?} {truth:?}");
}

pub(crate) fn a_kernel_loaded_on_the_twentieth_call_has_its_load_in_no_sample(gpu: &impl Gpu) {
    let queue = gpu.queue().unwrap();
    let (first, mut second, mut calls) = (gpu.load(), None, 0);
    let switches = || {
        calls += 1;
        match calls {
            ..20 => first(10 * US),
            _ => second.get_or_insert_with(|| gpu.load())(20 * US),
        }
    };
    let result = survive(gpu, &queue, |bench| {
        shown(bench.samples(60, 60).run("switches", switches))
    });
    assert!(result.gated());
    assert_near(gpu, result.time(), 20 * US);
    assert!(result.quantile(1.0) < result.raw() + 100 * US);
}

pub(crate) fn a_device_that_starts_slow_reads_its_steady_time_or_warns(gpu: &impl Gpu) {
    let queue = gpu.queue().unwrap();
    let slow_for = |slow: Duration| {
        let (queue, began) = (&queue, Instant::now());
        move || {
            spin(
                gpu,
                queue,
                if began.elapsed() < slow { 130 } else { 100 } * US,
            )
        }
    };
    let warmed = survive(gpu, &queue, |bench| {
        shown(bench.run("ramp", slow_for(150_000 * US)))
    });
    assert_near(gpu, warmed.time(), 100 * US);

    let caught = survive(gpu, &queue, |bench| {
        let unwarmed = bench.warm_up(Duration::ZERO).samples(1500, 1500);
        shown(unwarmed.run("ramp", slow_for(150_000 * US)))
    });
    assert!(caught.warnings().contains(&BenchWarning::Drift));
}

pub(crate) fn a_cold_read_is_slower_and_the_flush_is_not_timed(gpu: &impl Gpu) {
    let queue = gpu.queue().unwrap();
    // OpenCL does not tell the size of a GPU's last cache.
    let cache_bytes = queue.info().device().cache_bytes();
    let read = gpu.reader(cache_bytes.unwrap_or(4 << 20) / 4);
    let [warm, cold] = survive(gpu, &queue, |bench| {
        [CacheMode::Warm, CacheMode::Cold].map(|mode| {
            let bench = bench.cache(mode).budget(100_000 * US);
            let empty = shown(bench.run("empty", || spin(gpu, &queue, Duration::ZERO)));
            assert_eq!(empty.cache(), mode);
            assert!(empty.floor().is_some());
            assert_near(gpu, empty.time(), Duration::ZERO);
            shown(bench.run("read", &read)).time()
        })
    });
    assert!(cold > warm.mul_f64(1.2));
}
