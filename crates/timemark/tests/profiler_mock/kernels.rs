//! Kernel times.

use std::sync::{Arc, Mutex};

use timemark::ErrorKind;

use super::*;

fn watching() -> Rig {
    let rig = Rig::new();
    rig.profiler.time_kernels(true);
    rig
}

fn kernels(region: &RegionStats) -> Vec<(String, u64, Duration)> {
    let kernels = region.kernels().into_iter();
    Vec::from_iter(kernels.map(|kernel| (kernel.name().into(), kernel.calls(), kernel.total())))
}

/// One region of 100 us, in which the queue works for 30.
fn starved(rig: &Rig) {
    let mut region = rig.track.region("norm");
    region.add_bytes(3000);
    rig.stream.launch_named("mean", us(30));
    rig.mock.advance(us(100));
}

#[test]
fn a_region_holds_its_own_kernels_and_its_childrens() {
    let rig = watching();
    for _ in 0..3 {
        let _layer = rig.track.region("layer");
        starved(&rig);
        let mut phase = rig.track.region("attn");
        rig.stream.launch_named("gemm", us(50));
        phase.next("mlp");
        rig.stream.launch_named("gemm", us(150));
        drop(phase);
        rig.stream.synchronize();
    }
    let profile = rig.profiler.finish();
    let [layer, norm, attn, mlp] =
        ["layer", "layer/norm", "layer/attn", "layer/mlp"].map(|path| row(&profile, path));
    let both = [("gemm".into(), 6, us(600)), ("mean".into(), 3, us(90))];
    assert_eq!(kernels(&layer), both);
    assert_eq!([attn.busy(), mlp.busy()], [Some(us(150)), Some(us(450))]);
    assert_eq!((norm.busy(), norm.idle()), (Some(us(90)), Some(0.7)));
    assert_eq!(norm.bytes_per_second(), Some(1e8));
}

#[test]
fn records_longer_than_their_span_give_no_busy_time() {
    let rig = watching();
    rig.mock.set_clock_rate(0.5);
    rig.track.time("gemm", || rig.stream.launch(ms(1)));
    let profile = rig.profiler.finish();
    let gemm = row(&profile, "gemm");
    assert_eq!((gemm.total(), gemm.busy()), (Some(us(500)), None));
    assert!(profile.to_string().contains("longer than the span"));
}

#[test]
fn work_on_another_queue_is_noted_and_not_counted() {
    let rig = watching();
    let (other, far) = (rig.mock.new_queue(), rig.mock.new_queue_on(1));
    rig.track.time("misplaced", || other.launch(ms(1)));
    rig.track.time("innocent", || far.launch(ms(2)));
    rig.mock.advance(ms(2));
    let profile = rig.profiler.finish();
    assert_eq!(row(&profile, "misplaced").busy(), Some(Duration::ZERO));
    let table = profile.to_string();
    assert!(table.contains("launched during misplaced, 100%"), "{table}");
}

#[test]
fn sampling_records_only_the_sampled_steps() {
    let rig = watching();
    rig.profiler.sample_every(10);
    for _ in 0..100 {
        starved(&rig);
        rig.profiler.step();
    }
    let norm = row(&rig.profiler.finish(), "norm");
    assert_eq!(kernels(&norm), [("mean".into(), 10, us(300))]);
    assert_eq!(norm.idle(), Some(0.7));
}

#[test]
fn a_call_is_whole_in_one_window_and_a_reset_forgets_records_that_are_still_to_come() {
    let rig = watching();
    let other = rig.mock.new_queue();
    let behind_other_work = |name| {
        other.launch(ms(1));
        rig.kernel(name, us(10));
        rig.mock.advance(us(10));
        rig.profiler.collect();
    };
    behind_other_work("warm-up");
    rig.profiler.reset();
    behind_other_work("work");
    assert_eq!(paths(&rig.profiler.take()), [""; 0]);
    rig.mock.advance(ms(2));
    let second = rig.profiler.take();
    let work = row(&second, "work");
    assert_eq!((work.total(), work.busy()), (Some(us(10)), Some(us(10))));
    assert_eq!(paths(&second), ["work"]);
}

#[test]
fn a_kernel_that_never_ends_on_another_queue_holds_nothing_back_for_good() {
    let rig = watching();
    rig.mock.new_queue().launch(Duration::MAX);
    for _ in 0..36_000 {
        starved(&rig);
    }
    assert!(row(&rig.profiler.snapshot(), "norm").busy_calls() > 32_000);
    assert_eq!(row(&rig.profiler.finish(), "norm").busy_calls(), 36_000);
}

#[test]
fn dropped_records_leave_spans_whole_and_say_why() {
    let rig = watching();
    let region = rig.track.region("spoiled");
    rig.stream.launch(us(10));
    rig.mock.drop_kernel_records();
    drop(region);
    rig.kernel("sound", us(20));
    let profile = rig.profiler.finish();
    let spoiled = row(&profile, "spoiled");
    assert_eq!((spoiled.total(), spoiled.busy()), (Some(us(10)), None));
    assert_eq!(row(&profile, "sound").busy(), Some(us(20)));
    assert!(errors(&profile)[0].contains("dropped"));
}

#[test]
fn turning_them_off_keeps_what_has_run_and_a_failed_start_is_tried_again() {
    let rig = watching();
    rig.mock.set_failure(Some(ErrorKind::Driver));
    starved(&rig);
    rig.mock.set_failure(None);
    rig.kernel("refused", us(10));
    rig.profiler.time_kernels(true);
    rig.kernel("on", us(10));
    rig.stream.synchronize();
    rig.profiler.time_kernels(false);
    rig.kernel("off", us(10));
    let profile = rig.profiler.finish();
    let busy = ["refused", "on", "off"].map(|path| row(&profile, path).busy());
    assert_eq!(busy, [None, Some(us(10)), None]);
    assert!(errors(&profile)[0].contains("no kernel times"));
}

#[test]
fn the_trace_has_the_latest_kernels_at_their_times() {
    let rig = watching();
    rig.profiler.keep_timeline(2);
    for name in ["old", "second", "third"] {
        let _region = rig.track.region("step");
        rig.mock.advance(us(100));
        rig.stream.launch_named(name, us(30));
        rig.mock.advance(us(100));
    }
    let folder = tempfile::tempdir().expect("no folder");
    let saved = rig
        .profiler
        .finish()
        .save_trace(folder.path().join("t.json"));
    let trace = std::fs::read(saved.expect("not saved")).expect("no trace");
    let trace: serde_json::Value = serde_json::from_slice(&trace).expect("not JSON");
    let events = trace["traceEvents"].as_array().expect("no events");
    let start_us = |name: &str| {
        let slice = events.iter().find(|event| event["name"] == name)?;
        slice["ts"].as_f64()
    };
    assert_eq!(start_us("old"), None);
    let [step, second, third] = ["step", "second", "third"].map(start_us);
    let since_step = [second, third].map(|us| Some((us? - step?).round()));
    assert_eq!(since_step, [Some(100.0), Some(300.0)]);
}

#[test]
fn the_callback_gets_each_span_with_its_busy_time() {
    let (rig, seen) = (watching(), Arc::new(Mutex::new(Vec::new())));
    let kept = seen.clone();
    (rig.profiler).on_span(move |span| kept.lock().unwrap().push((span.time(), span.busy())));
    starved(&rig);
    _ = rig.profiler.finish();
    assert_eq!(*seen.lock().unwrap(), [(us(100), Some(us(30)))]);
}
