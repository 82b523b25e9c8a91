use timemark::{Limits, Loss, Profiler, Queue};
use timemark_tests::cuda::{Gpu, Graph};

use crate::conformance::{Machine, US, assert_no_errors};

cases! {
    // A graph may outlive its profiler, so these leave their rings to the context.
    ["memory", "module"]:
    a_thousand_replays_back_to_back_are_a_thousand_calls,
    nested_regions_of_two_graphs_share_their_rows,
    a_graph_that_outlives_its_profiler_is_safe_to_launch,
    a_ring_that_overflows_counts_its_losses,
    a_region_once_left_open_is_timed_when_captured_again,
    dropping_a_profiler_does_not_wait_for_a_stuck_graph,
    a_capture_with_work_pending_does_not_lose_it,
}

/// A graph of one region, `layer`, around a kernel of 20 us.
fn one_layer<'a>(gpu: &'a Gpu, profiler: &Profiler, queue: &Queue) -> Graph<'a> {
    profiler.time_graphs(true);
    let track = profiler.track("decode", queue);
    let layer = || track.time("layer", || gpu.spin(queue, 20 * US));
    gpu.capture(queue, layer).unwrap()
}

fn a_thousand_replays_back_to_back_are_a_thousand_calls(gpu: &Gpu) {
    for queue in [gpu.queue(), gpu.per_thread_queue()] {
        let profiler = Profiler::new();
        let graph = one_layer(gpu, &profiler, &queue);
        assert_eq!(graph.nodes(), 3);
        graph.launch(&queue, 1000).unwrap();
        let profile = profiler.finish();
        assert_no_errors(&profile);
        let layer = profile.region("layer").unwrap();
        assert_eq!((layer.calls(), layer.timed()), (1000, 1000));
        gpu.assert_spun(layer.min(), 20 * US);
        gpu.assert_spun(layer.median(), 20 * US);
    }
}

fn nested_regions_of_two_graphs_share_their_rows(gpu: &Gpu) {
    let queue = gpu.queue();
    let profiler = Profiler::new();
    profiler.time_graphs(true);
    let track = profiler.track("decode", &queue);
    let capture = |layers| {
        let work = || {
            let _step = track.region("step");
            (0..layers).try_for_each(|_| {
                let mut region = track.region("attention");
                gpu.spin(&queue, 30 * US)?;
                region.next("mlp");
                gpu.spin(&queue, 70 * US)
            })
        };
        gpu.capture(&queue, work).unwrap()
    };
    let graphs = [capture(2), capture(3)];
    for graph in graphs.iter().cycle().take(20) {
        graph.launch(&queue, 1).unwrap();
        profiler.step();
    }

    let profile = profiler.finish();
    assert_no_errors(&profile);
    let [step, attention, mlp] =
        ["step", "step/attention", "step/mlp"].map(|path| profile.region(path).unwrap());
    assert_eq!([step.timed(), attention.timed(), mlp.timed()], [20, 50, 50]);
    gpu.assert_spun(attention.min(), 30 * US);
    gpu.assert_spun(mlp.min(), 70 * US);
    assert!(step.total().unwrap() >= attention.total().unwrap() + mlp.total().unwrap());
}

fn a_graph_that_outlives_its_profiler_is_safe_to_launch(gpu: &Gpu) {
    let queue = gpu.queue();
    let orphan = one_layer(gpu, &Profiler::new(), &queue);
    // If the first ring had been freed, the second would now be at its address.
    let profiler = Profiler::new();
    let graph = one_layer(gpu, &profiler, &queue);
    orphan.launch(&queue, 100).unwrap();
    graph.launch(&queue, 7).unwrap();
    gpu.wait(&queue).unwrap();
    assert_eq!(profiler.finish().region("layer").unwrap().calls(), 7);
}

fn dropping_a_profiler_does_not_wait_for_a_stuck_graph(gpu: &Gpu) {
    let queue = gpu.queue();
    let profiler = Profiler::new();
    let graph = one_layer(gpu, &profiler, &queue);
    graph.launch(&queue, 1).unwrap();
    let hold = gpu.hold(&queue);
    graph.launch(&queue, 1).unwrap();
    drop(profiler);
    // This fails if anything waited for the queue.
    hold.run();
}

fn a_region_once_left_open_is_timed_when_captured_again(gpu: &Gpu) {
    let (queue, profiler) = (gpu.queue(), Profiler::new());
    profiler.time_graphs(true);
    let (track, mut open) = (profiler.track("decode", &queue), None);
    let spin = || gpu.spin(&queue, 20 * US);
    let spoiled = gpu.capture(&queue, || {
        open = Some(track.region("layer"));
        spin()
    });
    drop(open);
    let sound = gpu.capture(&queue, || track.time("layer", spin));
    let graphs = [spoiled.unwrap(), sound.unwrap()];
    for graph in &graphs {
        graph.launch(&queue, 5).unwrap();
    }
    assert_eq!(profiler.finish().region("layer").unwrap().timed(), 5);
}

fn a_ring_that_overflows_counts_its_losses(gpu: &Gpu) {
    let queue = gpu.queue();
    let profiler = Profiler::with_limits(Limits::default().graph_ring(64));
    let graph = one_layer(gpu, &profiler, &queue);
    graph.launch(&queue, 1000).unwrap();
    gpu.wait(&queue).unwrap();
    let profile = profiler.finish();
    let layer = profile.region("layer").unwrap();
    assert_eq!((layer.calls(), layer.timed()), (1000, 64));
    assert_eq!(layer.lost_to(Loss::RingOverflow), 936);
    assert!(profile.limits_passed().eq([("graph_ring", 936)]));
}

fn a_capture_with_work_pending_does_not_lose_it(gpu: &Gpu) {
    let queue = gpu.queue();
    let profiler = Profiler::new();
    let track = profiler.track("decode", &queue);
    let prefill = || gpu.spin(&queue, 50_000 * US);
    track.time("prefill", prefill).unwrap();
    let graph = one_layer(gpu, &profiler, &queue);
    track.time("launch", || graph.launch(&queue, 5)).unwrap();
    let profile = profiler.finish();
    assert_no_errors(&profile);
    let timed = ["prefill", "launch", "layer"].map(|path| profile.region(path).unwrap().timed());
    assert_eq!(timed, [1, 1, 5]);
}
