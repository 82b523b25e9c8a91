//! Regions during a graph's capture.

use timemark::mock::MockGraph;
use timemark::{Limits, Loss};

use crate::{Rig, errors, ms, row, us};

fn capture_layers(rig: &Rig) -> MockGraph {
    rig.stream.capture(|| {
        let _decode = rig.track.region("decode");
        rig.kernel("attention", us(30));
        rig.kernel("mlp", us(50));
        rig.kernel("attention", us(30));
    })
}

#[test]
fn by_default_a_capture_holds_only_the_users_nodes() {
    let rig = Rig::new();
    rig.kernel("older", ms(5));
    assert_eq!(capture_layers(&rig).nodes(), 3);
    let profile = rig.profiler.finish();
    let attention = row(&profile, "decode/attention");
    assert_eq!(
        (attention.calls(), attention.skipped(), attention.total()),
        (2, 2, None)
    );
    assert_eq!(row(&profile, "older").total(), Some(ms(5)));
}

#[test]
fn a_region_that_closes_during_a_capture_adds_no_node() {
    let rig = Rig::new();
    let region = rig.track.region("across");
    assert_eq!(rig.stream.capture(|| drop(region)).nodes(), 0);
    assert_eq!(row(&rig.profiler.finish(), "across").skipped(), 1);
}

#[test]
fn each_back_to_back_replay_is_one_call() {
    let rig = Rig::new();
    rig.profiler.time_graphs(true);
    let graph = capture_layers(&rig);
    (0..1000).for_each(|_| rig.stream.replay(&graph));
    let profile = rig.profiler.finish();
    let seen = |path| {
        let region = row(&profile, path);
        (region.calls(), region.total())
    };
    assert_eq!(seen("decode"), (1000, Some(ms(110))));
    assert_eq!(seen("decode/attention"), (2000, Some(ms(60))));
    assert_eq!(seen("decode/mlp"), (1000, Some(ms(50))));
    assert_eq!(profile.devices()[0].covered(), Some(ms(110)));
}

#[test]
fn a_ring_that_overflows_counts_its_losses() {
    let rig = Rig::with_limits(Limits::default().graph_ring(100));
    rig.profiler.time_graphs(true);
    let graph = capture_layers(&rig);
    (0..1000).for_each(|_| rig.stream.replay(&graph));
    rig.stream.synchronize();
    let decode = row(&rig.profiler.finish(), "decode");
    assert_eq!(
        (decode.timed(), decode.lost_to(Loss::RingOverflow)),
        (100, 900)
    );
}

#[test]
fn steps_empty_the_rings() {
    let rig = Rig::with_limits(Limits::default().graph_ring(4));
    rig.profiler.time_graphs(true);
    let graph = capture_layers(&rig);
    for _ in 0..1000 {
        rig.stream.replay(&graph);
        rig.stream.synchronize();
        rig.profiler.step();
    }
    assert_eq!(row(&rig.profiler.finish(), "decode").timed(), 1000);
}

#[test]
fn a_region_left_open_in_its_capture_is_reported() {
    let rig = Rig::new();
    rig.profiler.time_graphs(true);
    let mut region = None;
    _ = rig
        .stream
        .capture(|| region = Some(rig.track.region("open")));
    drop(region);
    assert!(errors(&rig.profiler.finish())[0].contains("close it before the capture ends"));
}

#[test]
fn replays_count_only_while_the_profiler_is_on() {
    let rig = Rig::new();
    rig.profiler.time_graphs(true);
    let graph = rig.stream.capture(|| rig.kernel("decode", us(100)));
    for step in 0..100 {
        rig.profiler.set_enabled(step < 10);
        rig.stream.replay(&graph);
        rig.profiler.step();
    }
    let profile = rig.profiler.finish();
    let total = row(&profile, "decode").total();
    assert_eq!((profile.steps(), total), (10, Some(ms(1))));
}

#[test]
fn the_rings_are_sized_for_a_graph_that_calls_a_region_often() {
    let rig = Rig::new();
    rig.profiler.time_graphs(true);
    let layers = || (0..128).for_each(|_| rig.kernel("layer", us(10)));
    let graph = rig.stream.capture(layers);
    (0..100).for_each(|_| rig.stream.replay(&graph));
    rig.stream.synchronize();
    let layer = row(&rig.profiler.finish(), "layer");
    assert_eq!((layer.timed(), layer.total()), (12_800, Some(ms(128))));
}

#[test]
fn a_track_and_a_graph_for_each_request_lose_nothing() {
    let rig = Rig::with_limits(Limits::default().paths(100));
    rig.profiler.time_graphs(true);
    for _ in 0..1100 {
        let track = rig.profiler.track("compute", rig.track.queue());
        let graph = (rig.stream).capture(|| track.time("decode", || rig.stream.launch(us(10))));
        rig.stream.replay(&graph);
    }
    let profile = rig.profiler.finish();
    assert_eq!(row(&profile, "decode").total(), Some(ms(11)));
    assert_eq!(profile.limits_passed().count(), 0);
}
