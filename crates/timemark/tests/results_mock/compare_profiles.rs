//! The gate on profiles.

use std::time::Duration;

use serde_json::json;
use timemark::{Change, Compare, ErrorKind, Profile, Verdict};

use crate::{Process, edited, ms, only_change, us};

fn run(times: impl IntoIterator<Item = Duration>) -> Profile {
    Process::new().run(times)
}

fn change(old: &Profile, new: &Profile) -> Change {
    let comparison = Compare::new()
        .profiles([old], [new])
        .expect("they were measured alike");
    only_change(&comparison).clone()
}

#[test]
fn a_region_is_slower_faster_or_the_same() {
    let old = run([us(1000); 50]);
    for (time, verdict) in [
        (1100, Verdict::Slower),
        (900, Verdict::Faster),
        (1020, Verdict::Same),
    ] {
        let change = change(&old, &run([us(time); 50]));
        assert_eq!(
            (change.verdict(), change.new_time()),
            (verdict, Some(us(time)))
        );
        assert_eq!((change.track(), change.name()), (Some("compute"), "work"));
    }
}

#[test]
fn a_slower_tail_fails_although_the_median_is_the_same() {
    let tail = (0..1000).map(|step| ms(if step % 10 == 0 { 5 } else { 1 }));
    assert_eq!(
        change(&run([ms(1); 1000]), &run(tail)).verdict(),
        Verdict::Slower
    );
}

#[test]
fn one_long_first_call_neither_hides_a_change_nor_makes_one() {
    let after_loading = |first, time| run([ms(first)].into_iter().chain([us(time); 100]));
    let old = after_loading(40, 1000);
    assert_eq!(
        change(&old, &after_loading(40, 1200)).verdict(),
        Verdict::Slower
    );
    assert_eq!(
        change(&old, &after_loading(20, 1000)).verdict(),
        Verdict::Same
    );
}

#[test]
fn a_few_long_stalls_are_never_called_the_same() {
    let stalls = (0..1000).map(|step| if step % 400 == 0 { ms(500) } else { us(100) });
    let change = change(&run([us(100); 1000]), &run(stalls));
    assert_eq!(change.verdict(), Verdict::TooNoisy);
    assert!(change.relative() > Some(10.0));
}

#[test]
fn sampling_one_side_changes_nothing() {
    let sampled = Process::new();
    sampled.profiler.sample_every(10);
    assert_eq!(
        change(&run([ms(1); 200]), &sampled.run([ms(1); 200])).relative(),
        Some(0.0)
    );
}

#[test]
fn another_device_or_an_old_run_with_timing_off_cannot_be_compared() {
    let on_host = Process::new();
    let track = on_host.profiler.track("compute", &on_host.mock.host());
    track.time("work", || on_host.mock.advance(ms(1)));
    let off = Process::new();
    off.profiler.set_enabled(false);
    for (old, reason) in [
        (on_host.profiler.finish(), "the device differs"),
        (off.run([ms(1)]), "no time"),
    ] {
        let error = Compare::new()
            .profiles([&old], [&run([ms(1); 9])])
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Mismatch);
        assert!(error.to_string().contains(reason), "{error}");
    }
}

/// A run of so many `steps`, with as many calls of 1 ms in each as `calls` gives.
fn calling(steps: u64, calls: impl Fn(u64) -> u64) -> Profile {
    let process = Process::new();
    let lane = process.lane("compute", 0);
    for step in 0..steps {
        (0..calls(step)).for_each(|_| lane.kernel("work", ms(1)));
        process.profiler.step();
    }
    process.profiler.finish()
}

#[test]
fn a_region_that_recurs_is_judged_by_its_time_a_step_whatever_the_counts_of_steps() {
    let each_tenth = |step| u64::from(step % 10 == 0);
    for (old, new, verdict) in [
        (calling(50, |_| 1), calling(50, |_| 2), Verdict::Slower),
        (calling(50, |_| 1), calling(500, |_| 1), Verdict::Same),
        (calling(100, |_| 1), calling(101, |_| 2), Verdict::Slower),
        (calling(200, |_| 1), calling(100, |_| 2), Verdict::Slower),
        (calling(100, |_| 2), calling(300, |_| 1), Verdict::Faster),
        (
            calling(101, each_tenth),
            calling(500, each_tenth),
            Verdict::Same,
        ),
        (
            calling(100, each_tenth),
            calling(500, |step| u64::from(step % 5 == 0)),
            Verdict::Slower,
        ),
    ] {
        let change = change(&old, &new);
        assert_eq!(change.verdict(), verdict, "{change:?}");
    }
}

#[test]
fn a_region_whose_calls_do_not_grow_with_the_steps_is_judged_by_its_total() {
    let set_up = |steps, calls| calling(steps, move |step| if step == 0 { calls } else { 0 });
    let outputs = |steps: u64| calling(steps, move |step| u64::from(step % (steps / 10) == 0));
    for (old, new, verdict) in [
        (set_up(500, 10), set_up(100, 10), Verdict::Same),
        (set_up(100, 10), set_up(500, 20), Verdict::Slower),
        (set_up(50_000, 10), set_up(50_000, 20), Verdict::Slower),
        (outputs(500), outputs(100), Verdict::Same),
    ] {
        let change = change(&old, &new);
        assert_eq!(
            (change.verdict(), change.old_time()),
            (verdict, Some(ms(10)))
        );
        assert_eq!(change.notes()[0], "in total");
    }
}

#[test]
fn a_region_around_the_loop_grows_with_the_steps() {
    let run = |steps| {
        let process = Process::new();
        let lane = process.lane("compute", 0);
        lane.track.time("run", || {
            for _ in 0..steps {
                lane.kernel("work", ms(1));
                process.profiler.step();
            }
        });
        process.profiler.finish()
    };
    let (old, new) = (run(100), run(300));
    let comparison = Compare::new().profiles([&old; 2], [&new; 2]).unwrap();
    assert_eq!(comparison.count(Verdict::Same), 2, "{comparison}");
}

/// A run whose host takes `host_us` over each of so many calls a step, while the queue runs dry.
fn launch_bound(host_us: u64, calls: u64) -> Profile {
    let process = Process::new();
    let lane = process.lane("compute", 0);
    for _ in 0..50 {
        for _ in 0..calls {
            let _region = lane.track.region("work");
            lane.stream.launch(us(10));
            process.mock.advance(us(host_us));
        }
        process.profiler.step();
    }
    process.profiler.finish()
}

fn with_busy(profile: &Profile, busy_us: u64) -> Profile {
    edited(profile, |profile| {
        profile["rows"][0]["busy"] = json!({ "total_ns": busy_us * 50_000, "calls": 50 });
    })
}

#[test]
fn with_one_run_a_side_a_slower_host_is_too_noisy() {
    let (old, new) = (launch_bound(100, 1), launch_bound(180, 1));
    for doubtful in [change(&old, &new), change(&new, &old)] {
        assert_eq!(doubtful.verdict(), Verdict::TooNoisy);
        assert!(doubtful.notes()[0].contains("hosts differ"), "{doubtful:?}");
    }
    for beyond_any_host in [launch_bound(310, 1), launch_bound(100, 2)] {
        assert_eq!(change(&old, &beyond_any_host).verdict(), Verdict::Slower);
    }
    assert!(
        Compare::new()
            .profiles([&old; 2], [&new; 2])
            .unwrap()
            .failed()
    );
}

#[test]
fn busy_time_tells_a_slower_device_from_a_slower_host() {
    let old = with_busy(&launch_bound(100, 1), 10);
    for (host_us, busy_us, verdict, busy) in [
        (180, 10, Verdict::TooNoisy, Verdict::Same),
        (180, 20, Verdict::Slower, Verdict::Slower),
        (100, 20, Verdict::Same, Verdict::Slower),
        (400, 10, Verdict::Slower, Verdict::Same),
    ] {
        let change = change(&old, &with_busy(&launch_bound(host_us, 1), busy_us));
        assert_eq!(
            (change.verdict(), change.busy_verdict()),
            (verdict, Some(busy))
        );
        assert_eq!(change.busy_relative(), Some(busy_us as f64 / 10.0 - 1.0));
    }
    assert_eq!(change(&old, &launch_bound(100, 1)).busy_verdict(), None);
}

#[test]
fn a_median_that_fell_does_not_hide_a_mean_that_rose() {
    let uneven = (0..300).map(|step| us(if step % 15 == 14 { 2860 } else { 10 }));
    assert_eq!(
        change(&run([us(100); 300]), &run(uneven)).verdict(),
        Verdict::Slower
    );
}
