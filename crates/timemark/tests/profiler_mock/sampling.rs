//! `sample_every`.

use std::sync::mpsc;

use crate::{Rig, paths, row, us};

#[test]
fn periodic_regions_have_exact_calls_and_close_totals() {
    const STEPS: u64 = 1_000_000;
    let periods = [(2, "2"), (7, "7"), (10, "10"), (100, "100")];
    let rig = Rig::new();
    rig.profiler.sample_every(10);
    for step in 0..STEPS {
        for (period, name) in periods {
            if step % period == 0 {
                rig.kernel(name, us(1 + step / period % 5));
            }
        }
        rig.mock.advance(us(20));
        rig.profiler.step();
    }
    let profile = rig.profiler.finish();
    for (period, name) in periods {
        let (region, calls) = (row(&profile, name), STEPS.div_ceil(period));
        assert_eq!(
            (region.calls(), region.timed() + region.skipped()),
            (calls, calls)
        );
        assert!(region.is_estimate());
        let ratio = region.total().unwrap().div_duration_f64(us(3 * calls));
        assert!((0.9..1.1).contains(&ratio), "period {period}: {ratio}");
    }
}

#[test]
fn every_rank_times_the_same_one_step_in_each_block() {
    let timed_steps = || {
        let (rig, (sender, steps)) = (Rig::new(), mpsc::channel());
        rig.profiler.sample_every(10);
        rig.profiler
            .on_span(move |span| sender.send(span.step().unwrap()).unwrap());
        for _ in 0..1000 {
            rig.kernel("work", us(1));
            rig.profiler.step();
        }
        _ = rig.profiler.finish();
        Vec::from_iter(steps.try_iter())
    };
    let steps = timed_steps();
    assert_eq!(steps, timed_steps());
    assert_eq!(steps[..4], [0, 6, 16, 22], "the first call, and the sample");
    assert!(steps[1..].iter().map(|step| step / 10).eq(0..100));
    assert!((0..10).all(|phase| steps.iter().any(|step| step % 10 == phase)));
}

#[test]
fn a_skipped_step_makes_no_driver_call_even_inside_a_region_around_the_run() {
    let rig = Rig::new();
    rig.profiler.sample_every(10);
    let _run = rig.track.region("run");
    rig.kernel("work", us(1));
    let mut silent_steps = 0;
    (0..10).for_each(|_| rig.profiler.step());
    for _ in 0..100 {
        let calls = rig.mock.calls();
        rig.kernel("work", us(1));
        rig.profiler.step();
        silent_steps += u32::from(rig.mock.calls() == calls);
    }
    assert_eq!(silent_steps, 90);
}

#[test]
fn skipped_regions_nest_like_timed_ones_however_many_are_open() {
    let rig = Rig::new();
    rig.profiler.sample_every(u64::MAX);
    let mut requests = Vec::new();
    for _ in 0..100 {
        rig.track.time("outer", || rig.kernel("inner", us(1)));
        requests.push(rig.track.detached("request"));
    }
    assert_eq!(row(&rig.profiler.snapshot(), "request").open(), 100);
    drop(requests);
    let profile = rig.profiler.finish();
    assert_eq!(paths(&profile), ["outer", "outer/inner", "request"]);
    assert!(profile.regions().iter().all(|row| row.skipped() == 99));
}

#[test]
fn a_first_call_is_timed_and_biases_no_estimate() {
    let rig = Rig::new();
    rig.profiler.sample_every(10);
    rig.kernel("set-up", us(700));
    let run = rig.track.region("run");
    for step in 0..1000 {
        rig.kernel("work", us(if step == 0 { 5000 } else { 10 }));
        rig.profiler.step();
    }
    drop(run);
    let profile = rig.profiler.finish();
    let totals = ["set-up", "run", "run/work"].map(|path| row(&profile, path).total());
    assert_eq!(totals, [700, 14_990, 14_990].map(|time| Some(us(time))));
}

#[test]
fn a_cancelled_call_is_no_first_call() {
    let rig = Rig::new();
    rig.profiler.sample_every(10);
    rig.track.region("rare").cancel();
    (0..3).for_each(|_| rig.kernel("rare", us(700)));
    let rare = row(&rig.profiler.finish(), "rare");
    assert_eq!((rare.calls(), rare.timed()), (3, 1));
}

#[test]
fn overlap_with_a_skipped_step_is_not_denied() {
    let rig = Rig::new();
    let copy = rig.beside("copy", 0);
    rig.profiler.sample_every(10);
    for _ in 0..1000 {
        rig.kernel("kernel", us(100));
        rig.mock.advance(us(110));
        copy.kernel("copy", us(50));
        rig.mock.advance(us(10));
        rig.profiler.step();
    }
    let overlapped = row(&rig.profiler.finish(), "copy").overlapped();
    assert!(
        overlapped.is_none_or(|share| share == 1.0),
        "{overlapped:?}"
    );
}

#[test]
fn regions_below_the_depth_are_counted_and_place_no_marks() {
    let rig = Rig::new();
    let step = || {
        let calls = rig.mock.calls();
        let _outer = rig.track.region("outer");
        let opened = rig.mock.calls();
        rig.kernel("inner", us(10));
        assert!(opened > calls);
        rig.mock.calls() - opened
    };
    rig.profiler.time_to_depth(1);
    assert_eq!(step(), 0);
    assert_eq!(row(&rig.profiler.finish(), "outer/inner").total(), None);
    rig.profiler.time_to_depth(2);
    assert!(step() > 0);
    let profile = rig.profiler.finish();
    let inner = row(&profile, "outer/inner");
    assert_eq!((inner.timed(), inner.skipped()), (1, 1));
    assert_eq!(row(&profile, "outer").total(), Some(us(20)));
}
