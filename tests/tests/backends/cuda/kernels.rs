//! Kernel times through CUPTI.

use timemark::backend::QueueBackend;
use timemark::{Bench, BenchWarning, Profile, Profiler};

use super::*;

use crate::conformance::{MS, assert_no_errors};

cases!(
    a_benchmark_names_its_kernels_and_sees_other_streams,
    nested_regions_count_the_kernels_of_every_thread,
    every_kind_of_stream_has_its_own_kernels_and_fills,
    sampling_records_whole_steps_while_the_host_runs_ahead,
    unsampled_replays_leave_the_records_of_sampled_ones_alone,
    switching_and_reading_during_a_capture_leave_it_intact,
    two_profilers_share_the_subscription,
);

pub(super) fn watching() -> Profiler {
    let profiler = Profiler::new();
    profiler.time_kernels(true);
    profiler
}

/// Panics unless the region ran just `calls` spins of `time`, and was busy for as long.
#[track_caller]
pub(super) fn assert_ran(profile: &Profile, path: &str, calls: u32, time: Duration) {
    let region = profile.region(path).unwrap();
    let kernels = region.kernels();
    let kernels = Vec::from_iter(kernels.iter().map(|kernel| (kernel.name(), kernel.calls())));
    assert_eq!(kernels, [("spin", calls.into())], "{path} in\n{profile}");
    let bounds = calls * time.mul_f64(0.99)..calls * (time + 2 * US);
    // Under sampling the row's own time is an estimate for all steps.
    let busy = match region.is_estimate() {
        true => region.kernels()[0].total(),
        false => region.busy().unwrap(),
    };
    assert!(bounds.contains(&busy), "{path} in\n{profile}");
}

fn nested_regions_count_the_kernels_of_every_thread(gpu: &Gpu) {
    let (queue, profiler) = (gpu.queue(), watching());
    let track = profiler.track("compute", &queue);
    let launch = |kernels| (0..kernels).for_each(|_| gpu.spin(&queue, 5 * US).unwrap());
    for _ in 0..10 {
        let _step = track.region("step");
        for _ in 0..8 {
            let _layer = track.region("layer");
            let mut phase = track.region("forward");
            launch(25);
            phase.next("backward");
            thread::scope(|scope| _ = scope.spawn(|| launch(15)));
        }
        launch(1);
    }
    let profile = profiler.finish();
    assert_no_errors(&profile);
    assert_ran(&profile, "step", 3210, 5 * US);
    assert_ran(&profile, "step/layer", 3200, 5 * US);
    assert_ran(&profile, "step/layer/forward", 2000, 5 * US);
    assert_ran(&profile, "step/layer/backward", 1200, 5 * US);
}

fn every_kind_of_stream_has_its_own_kernels_and_fills(gpu: &Gpu) {
    let queues = [gpu.queue(), gpu.null_queue(), gpu.per_thread_queue()];
    let (side, profiler) = (gpu.queue(), watching());
    let graph = gpu.capture(&side, || (0..2).try_for_each(|_| gpu.spin(&side, 20 * US)));
    let graph = graph.unwrap();
    for (name, queue) in ["own", "null", "per-thread"].into_iter().zip(&queues) {
        let track = profiler.track(name, queue);
        let work = || {
            let _region = track.region(name);
            gpu.spin(&side, 20 * US).unwrap();
            gpu.spin(queue, 20 * US).unwrap();
            graph.launch(queue, 1).unwrap();
        };
        work();
        thread::scope(|scope| _ = scope.spawn(|| (work(), gpu.wait(queue))));
    }
    let scratch = side.backend::<CudaQueue>().unwrap().scratch(1 << 20);
    let mut scratch = scratch.unwrap().unwrap();
    let track = profiler.track("side", &side);
    track.time("fill", || scratch.fill()).unwrap();
    let profile = profiler.finish();
    assert_no_errors(&profile);
    for name in ["own", "null", "per-thread"] {
        assert_ran(&profile, name, 6, 20 * US);
    }
    assert_eq!(
        profile.region("fill").unwrap().kernels()[0].name(),
        "memset"
    );
}

fn sampling_records_whole_steps_while_the_host_runs_ahead(gpu: &Gpu) {
    let (queue, profiler) = (gpu.queue(), watching());
    let graph = gpu.capture(&queue, || {
        (0..3).try_for_each(|_| gpu.spin(&queue, 200 * US))
    });
    let graph = graph.unwrap();
    profiler.sample_every(10);
    let track = profiler.track("compute", &queue);
    for _ in 0..50 {
        track.time("eager", || gpu.spin(&queue, MS)).unwrap();
        track.time("graph", || graph.launch(&queue, 1)).unwrap();
        profiler.step();
    }
    gpu.wait(&queue).unwrap();
    let profile = profiler.finish();
    assert_no_errors(&profile);
    assert_ran(&profile, "eager", 5, MS);
    assert_ran(&profile, "graph", 15, 200 * US);
}

fn unsampled_replays_leave_the_records_of_sampled_ones_alone(gpu: &Gpu) {
    let (queue, profiler) = (gpu.queue(), watching());
    let graph = gpu.capture(&queue, || gpu.spin(&queue, 500 * US)).unwrap();
    profiler.sample_every(100);
    let track = profiler.track("compute", &queue);
    for step in 0..400 {
        track.time("graph", || graph.launch(&queue, 1)).unwrap();
        gpu.wait(&queue).unwrap();
        // Hands records back, after which recording may stop.
        if step % 25 == 0 {
            _ = profiler.snapshot();
        }
        profiler.step();
    }
    let profile = profiler.finish();
    assert_no_errors(&profile);
    assert_ran(&profile, "graph", 4, 500 * US);
}

fn switching_and_reading_during_a_capture_leave_it_intact(gpu: &Gpu) {
    let (queue, profiler) = (gpu.queue(), Profiler::new());
    let track = profiler.track("compute", &queue);
    let graph = gpu.capture(&queue, || {
        for on in [true, false, true] {
            profiler.time_kernels(on);
            track.time("captured", || gpu.spin(&queue, 20 * US))?;
            _ = profiler.snapshot();
        }
        Ok(())
    });
    let graph = graph.unwrap();
    track.time("replay", || graph.launch(&queue, 2)).unwrap();
    assert_ran(&profiler.finish(), "replay", 6, 20 * US);
}

fn two_profilers_share_the_subscription(gpu: &Gpu) {
    let (queue, first, second) = (gpu.queue(), watching(), watching());
    let tracks = [&first, &second].map(|profiler| profiler.track("compute", &queue));
    let launch = || gpu.spin(&queue, 20 * US).unwrap();
    tracks[0].time("both", || tracks[1].time("both", launch));
    assert_ran(&first.finish(), "both", 1, 20 * US);
    first.time_kernels(false);
    tracks[1].time("both", launch);
    assert_ran(&second.finish(), "both", 2, 20 * US);
}

fn a_benchmark_names_its_kernels_and_sees_other_streams(gpu: &Gpu) {
    let (queue, side) = (gpu.queue(), gpu.queue());
    let graph = gpu.capture(&queue, || {
        (0..3).try_for_each(|_| gpu.spin(&queue, 50 * US))
    });
    let graph = graph.unwrap();
    let work = || {
        gpu.spin(&side, 10 * US).map_err(refused)?;
        graph.launch(&queue, 2).map_err(refused)
    };
    let result = Bench::new(&queue).time_kernels().run("six", work).unwrap();
    gpu.wait(&side).unwrap();
    let kernels = result.kernels();
    assert_eq!(kernels.len(), 1, "{result}");
    assert_eq!((kernels[0].name(), kernels[0].calls()), ("spin", 6));
    assert!(
        (300 * US..312 * US).contains(&result.busy().unwrap()),
        "{result}"
    );
    assert!(result.warnings().contains(&BenchWarning::OtherQueue));
}
