//! `limit_cost`.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::*;

const STEP: Duration = Duration::from_millis(2);

/// One step of 2 ms that is waited for, so that it pays for each of its 8 marks.
fn step(rig: &Rig) {
    for _ in 0..4 {
        rig.kernel("work", STEP / 4);
        rig.stream.synchronize();
    }
    rig.profiler.step();
}

fn budgeted(share: f64, mark_cost: Duration) -> Rig {
    let rig = Rig::new();
    rig.mock.set_mark_cost(mark_cost);
    rig.profiler.limit_cost(share);
    rig
}

fn steps(rig: &Rig, count: u32) {
    (0..count).for_each(|_| step(rig));
}

fn timed(rig: &Rig) -> u64 {
    row(&rig.profiler.finish(), "work").timed()
}

#[test]
fn it_keeps_to_the_budget_and_states_what_it_cost() {
    for (share, mark_us) in [(0.01, 100), (0.05, 250), (0.002, 20)] {
        let rig = budgeted(share, us(mark_us));
        steps(&rig, 10_000);
        let profile = rig.profiler.finish();
        let (cost, allowed) = (
            profile.wall() - 10_000 * STEP,
            profile.wall().mul_f64(share),
        );
        let spent = cost.div_duration_f64(allowed);
        assert!((0.2..0.7).contains(&spent), "{spent}\n{profile}");
        let stated = profile.cost().unwrap().div_duration_f64(cost);
        assert!((0.75..=1.0).contains(&stated), "{stated}\n{profile}");
        assert_eq!(row(&profile, "work").calls(), 40_000);
        assert!(profile.to_string().contains("on a budget of"), "{profile}");
    }
}

#[test]
fn bursts_get_what_counting_leaves_and_never_nothing() {
    // The budget is 20 us a step.
    for (told_us, left) in [(0, 0.5), (4, 0.3), (100, 0.1)] {
        let rig = budgeted(0.01, us(100));
        for _ in 0..60_000 {
            rig.track.add_cost(told_us * 1000);
            step(&rig);
        }
        let profile = rig.profiler.finish();
        let allowed = profile.wall().mul_f64(0.01 * left);
        // The counting is stated too, though no time passed for it here.
        let spent = (profile.cost().unwrap() - 60_000 * us(told_us)).div_duration_f64(allowed);
        assert!((0.45..1.15).contains(&spent), "{spent}\n{profile}");
    }
}

#[test]
fn a_short_run_is_timed_whole_and_its_warm_up_stands_for_no_other_step() {
    let rig = budgeted(0.01, us(100));
    rig.kernel("work", ms(900));
    rig.kernel("work", ms(900));
    rig.stream.synchronize();
    steps(&rig, 10);
    assert_eq!(timed(&rig), 42);
    steps(&rig, 990);
    let work = row(&rig.profiler.finish(), "work");
    let total = work.total().unwrap() - ms(1800);
    assert!(work.timed() < 400 && total < ms(2600), "{work:?}");
}

#[test]
fn timing_that_costs_nothing_covers_most_steps() {
    let rig = budgeted(0.01, Duration::ZERO);
    steps(&rig, 3000);
    assert!(timed(&rig) > 4 * 2500);
}

#[test]
fn between_bursts_it_makes_no_driver_call() {
    let rig = budgeted(0.001, us(100));
    steps(&rig, 100);
    rig.profiler.collect();
    let before = rig.mock.calls();
    steps(&rig, 100);
    assert_eq!(rig.mock.calls(), before);
}

#[test]
fn a_rank_whose_bursts_cost_more_times_some_of_the_others_steps() {
    let starts = |mark_us| {
        let (rig, seen) = (
            budgeted(0.01, us(mark_us)),
            Arc::new(Mutex::new(BTreeSet::new())),
        );
        let theirs = seen.clone();
        (rig.profiler).on_span(move |span| theirs.lock().unwrap().extend(span.step()));
        steps(&rig, 20_000);
        _ = rig.profiler.finish();
        let seen = seen.lock().unwrap();
        let is_start = |&step: &u64| step > 0 && !seen.contains(&(step - 1));
        BTreeSet::from_iter(seen.iter().copied().filter(is_start))
    };
    let (cheap, dear) = (starts(40), starts(120));
    let shared = dear.intersection(&cheap).count();
    assert!(
        dear.len() > 5 && 4 * shared >= 3 * dear.len(),
        "{cheap:?}\n{dear:?}"
    );
}

#[test]
fn a_stall_between_bursts_is_told_and_a_lasting_slowdown_brings_a_burst() {
    let rig = budgeted(0.001, us(100));
    steps(&rig, 100);
    rig.mock.advance(ms(498));
    steps(&rig, 100);
    let (before, profile) = (timed(&rig), rig.profiler.finish());
    assert_eq!(profile.stalls(), (1, ms(500)));
    assert!(
        profile.to_string().contains("step 100, with 500"),
        "{profile}"
    );
    for _ in 0..12 {
        rig.mock.advance(ms(1));
        step(&rig);
    }
    assert!(timed(&rig) > before);
}

#[test]
fn a_worker_inside_one_long_region_rests_with_the_others() {
    let rig = budgeted(0.001, us(100));
    let worker = rig.beside("worker", 0);
    let _life = worker.track.region("life");
    for _ in 0..200 {
        worker.kernel("request", us(10));
        std::thread::scope(|scope| _ = scope.spawn(|| step(&rig)));
    }
    let request = row(&rig.profiler.finish(), "life/request");
    assert!(
        request.calls() == 200 && request.timed() < 40,
        "{request:?}"
    );
}

#[test]
fn calls_that_nothing_counted_are_estimated_and_survive_a_file() {
    let mut rig = budgeted(0.001, Duration::ZERO);
    rig.track = rig.profiler.track("program", &rig.mock.all());
    let graph = rig.stream.capture(|| rig.kernel("node", us(300)));
    for _ in 0..1000 {
        let mut forward = rig.track.region("forward");
        let layer = (!forward.hide_inside()).then(|| rig.track.region("layer"));
        // As a module's hooks do.
        layer.iter().for_each(|_| rig.mock.advance(us(100)));
        (0..2).for_each(|_| rig.kernel("own", us(200)));
        drop((layer, forward));
        rig.stream.synchronize();
        rig.track.time("decode", || rig.stream.replay(&graph));
        rig.stream.synchronize();
        rig.profiler.step();
    }
    let profile = rig.profiler.finish();
    assert!(profile.region("forward/own").is_none(), "{profile}");
    for (path, calls, busy_ms) in [
        ("forward", 1000, 400),
        ("forward/layer/own", 2000, 400),
        ("decode/node", 1000, 300),
    ] {
        let row = row(&profile, path);
        assert!(row.timed() < calls / 4, "{profile}");
        assert_eq!(
            (row.calls(), row.busy()),
            (calls, Some(ms(busy_ms))),
            "{profile}"
        );
    }
    assert!(profile.to_string().contains("~2,000"), "{profile}");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    profile.save(&path).unwrap();
    assert!(Profile::load(&path).unwrap() == profile);
}

#[test]
fn a_reset_between_bursts_costs_the_hidden_rows_no_call() {
    let mut rig = budgeted(0.001, Duration::ZERO);
    rig.track = rig.profiler.track("program", &rig.mock.all());
    for step in 0..1100 {
        if step == 100 {
            rig.profiler.reset();
        }
        let mut forward = rig.track.region("forward");
        if !forward.hide_inside() {
            rig.track.time("layer", || rig.mock.advance(ms(5)));
        }
        rig.mock.advance(ms(10));
        drop(forward);
        rig.profiler.step();
    }
    let profile = rig.profiler.finish();
    let layer = row(&profile, "forward/layer");
    assert!(layer.calls() == 1000 && layer.timed() < 100, "{profile}");
}

#[test]
fn a_pause_is_no_room_for_estimates() {
    let mut rig = budgeted(0.01, Duration::ZERO);
    rig.track = rig.profiler.track("program", &rig.mock.all());
    for _ in 0..1000 {
        let mut work = rig.track.region("work");
        rig.kernel("kernel", us(100));
        // Being timed makes it half as long again.
        rig.mock.advance(ms(if work.hide_inside() { 2 } else { 3 }));
        drop(work);
        rig.profiler.step();
        rig.profiler.set_enabled(false);
        rig.mock.advance(ms(2));
        rig.profiler.set_enabled(true);
    }
    let profile = rig.profiler.finish();
    let total = row(&profile, "work").total().unwrap();
    assert!(
        total.abs_diff(profile.wall() - ms(2000)) < ms(5),
        "{profile}"
    );
    assert!(profile.to_string().contains("steps of 2.0"), "{profile}");
    assert!(Profile::from_bytes(&profile.to_bytes()).unwrap() == profile);
}

#[test]
fn a_share_that_is_none_is_ignored_and_one_lifts_the_limit() {
    let rig = budgeted(0.001, us(100));
    rig.profiler.limit_cost(5.0);
    steps(&rig, 100);
    let profile = rig.profiler.take();
    assert_eq!(profile.budget(), Some(0.001));
    assert!(errors(&profile)[0].contains("give 0.01 for 1%"));
    rig.profiler.limit_cost(1.0);
    step(&rig);
    let before = timed(&rig);
    steps(&rig, 100);
    assert_eq!(timed(&rig) - before, 400);
}

#[test]
fn a_job_tells_of_the_rank_that_paid_most_and_an_estimate_has_an_interval() {
    let mut ranks = timemark::Ranks::new();
    for (rank, mark_us) in [(0, 20), (1, 60)] {
        let (rig, mut rng) = (budgeted(0.02, us(mark_us)), fastrand::Rng::with_seed(rank));
        let mut truth = Duration::ZERO;
        for _ in 0..3000 {
            let time = us(rng.u64(100..900));
            truth += time;
            rig.mock.advance(us(900) - time);
            let host = rig.profiler.track("host", &rig.mock.host());
            host.time("uneven", || rig.mock.advance(time));
            step(&rig);
        }
        rig.profiler.label("rank", rank);
        let profile = rig.profiler.finish();
        let uneven = row(&profile, "uneven");
        let error = uneven.total().unwrap().div_duration_f64(truth) - 1.0;
        assert!(
            (error.abs()..0.25).contains(&uneven.doubt().unwrap()),
            "{error}\n{profile}"
        );
        ranks.add(&profile);
    }
    assert_eq!(
        ranks.to_string().matches(": The profiler timed").count(),
        1,
        "{ranks}"
    );
}
