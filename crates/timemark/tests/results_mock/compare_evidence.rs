//! Runs that prove nothing, and so cannot pass the gate whatever their times.

use std::time::Duration;

use serde_json::json;
use timemark::mock::BadStamp;
use timemark::{Compare, Comparison, ErrorKind, Profile, Verdict};

use crate::{Process, edited, edited_suite, ms, only_change, steady_suite, us};

fn sound() -> Profile {
    Process::new().run([ms(1); 100])
}

/// `new` alone, and as one run of three, against sound runs.
fn alone_and_among_sound(new: &Profile) -> [Comparison; 2] {
    let (compare, sound) = (Compare::new().allow_missing(true), sound());
    [
        compare.profiles([&sound], [new]),
        compare.profiles([&sound; 3], [&sound, new, &sound]),
    ]
    .map(|comparison| comparison.expect("they were measured alike"))
}

fn assert_cannot_pass(new: &Profile, reason: &str) {
    for comparison in alone_and_among_sound(new) {
        assert!(comparison.failed(), "{comparison}");
        assert_eq!(only_change(&comparison).verdict(), Verdict::Missing);
        assert!(comparison.to_string().contains(reason), "{comparison}");
    }
}

fn assert_is_no_baseline(old: &Profile, reason: &str) {
    let error = Compare::new().profiles([&sound(), old], [&sound()]);
    let error = error.expect_err("it is no whole run");
    assert_eq!(error.kind(), ErrorKind::Mismatch);
    assert!(error.to_string().contains(reason), "{error}");
}

/// A run whose device hangs in step 10, and whose host goes on for so many steps more.
fn hanging(more_steps: usize) -> Process {
    let process = Process::new();
    process.run([ms(1); 10]);
    let lane = process.lane("compute", 0);
    lane.kernel("work", Duration::MAX);
    for _ in 0..more_steps {
        process.profiler.step();
        lane.kernel("work", ms(1));
    }
    process
}

#[test]
fn a_run_that_hung_cannot_pass() {
    let timed_out = hanging(0).profiler.finish();
    assert_cannot_pass(&timed_out, "hung, and its profile ends at step 10");
    assert_is_no_baseline(&timed_out, "an old run hung");
    assert_cannot_pass(&hanging(0).profiler.snapshot(), "hung");
    assert_cannot_pass(&hanging(100).profiler.snapshot(), "91% unfinished");

    let stuck = Process::new();
    stuck.run([ms(1); 10]);
    let lane = stuck.lane("compute", 0);
    let _never_closed = lane.track.region("work");
    assert_cannot_pass(&stuck.profiler.snapshot(), "hung");
}

#[test]
fn a_run_whose_device_was_lost_cannot_pass() {
    let process = Process::new();
    process.run([ms(1); 99]);
    process.mock.set_failure(Some(ErrorKind::DeviceLost));
    let lost = process.run([ms(1)]);
    assert_cannot_pass(&lost, "lost its device");
    assert_is_no_baseline(&lost, "an old run lost its device");
}

#[test]
fn a_periodic_save_cannot_pass() {
    let interim = edited(&sound(), |profile| profile["interim"] = json!(true));
    assert_cannot_pass(&interim, "had not ended");
    assert_is_no_baseline(&interim, "an old run had not ended");
}

#[test]
fn a_run_that_lost_many_calls_cannot_pass_and_one_that_lost_few_can() {
    let losing = |calls: usize| {
        let process = Process::new();
        let lane = process.lane("compute", 0);
        for _ in 0..calls {
            let region = lane.track.region("work");
            lane.stream.spoil_next_mark(BadStamp::NotANumber);
            drop(region);
            process.profiler.step();
        }
        process.run(vec![ms(1); 100 - calls])
    };
    assert_cannot_pass(&losing(100), "no time");
    assert_cannot_pass(&losing(95), "95% lost");
    for comparison in alone_and_among_sound(&losing(3)) {
        assert_eq!(only_change(&comparison).verdict(), Verdict::Same);
    }
}

#[test]
fn a_run_with_timing_off_cannot_pass() {
    let off = Process::new();
    off.profiler.set_enabled(false);
    assert_cannot_pass(&off.run([ms(1); 100]), "no time at all");
}

#[test]
fn a_case_that_some_new_runs_lack_fails_unless_that_is_allowed() {
    let suite = |time| steady_suite(&[("a", us(50)), ("b", us(time))]);
    let (whole, lacking) = (suite(70), steady_suite(&[("a", us(50))]));
    let compare = |allow, first| {
        let compare = Compare::new().allow_missing(allow);
        (compare.suites([&whole; 3], [first, &lacking, &lacking])).unwrap()
    };
    let failed = compare(false, &whole);
    let change = &failed.changes()[1];
    assert_eq!((change.verdict(), change.fails()), (Verdict::Missing, true));
    assert_eq!(change.notes(), ["not in 2 of 3 new runs"]);
    assert_eq!((change.old_runs(), change.new_runs()), (3, 1));
    assert!(!compare(true, &whole).failed() && !compare(true, &lacking).failed());
    let slower = suite(140);
    assert!(compare(true, &slower).failed());
}

#[test]
fn a_rare_region_that_sampling_skipped_is_not_missing() {
    let run = |first: usize| {
        let process = Process::new();
        process.profiler.sample_every(10);
        let lane = process.lane("compute", 0);
        for step in 0..1000 {
            lane.kernel("work", us(100));
            if step % 200 == first {
                lane.kernel("output", ms(1));
            }
            process.profiler.step();
        }
        process.profiler.finish()
    };
    let runs = Vec::from_iter((0..12).map(run));
    let has_time = |run: &Profile| run.region("output").unwrap().total().is_some();
    assert!(runs.iter().any(has_time) && !runs.iter().all(has_time));
    for (old, new) in runs
        .iter()
        .flat_map(|old| runs.iter().map(move |new| (old, new)))
    {
        let comparison = Compare::new().profiles([old], [new]).unwrap();
        assert!(!comparison.failed(), "{comparison}");
        assert_eq!(comparison.count(Verdict::Added), 0);
    }
}

#[test]
fn a_benchmark_whose_work_left_its_queue_is_never_faster() {
    let old = steady_suite(&[("kernel", us(200))]);
    let idle = edited_suite(&steady_suite(&[("kernel", us(1))]), |result| {
        result["warnings"] = json!(["no_work"]);
    });
    let comparison = Compare::new().suites([&old], [&idle]).unwrap();
    assert!(comparison.failed(), "{comparison}");
    assert!(comparison.to_string().contains("its work is gone"));
    assert!(!Compare::new().suites([&idle], [&idle]).unwrap().failed());

    let partly = edited_suite(&steady_suite(&[("kernel", us(50))]), |result| {
        result["warnings"] = json!(["other_queue"]);
    });
    let comparison = Compare::new().suites([&old], [&partly]).unwrap();
    assert_eq!(only_change(&comparison).verdict(), Verdict::TooNoisy);
    assert!(comparison.to_string().contains("on another queue"));
}

#[test]
fn a_region_whose_work_left_its_queue_is_never_faster() {
    let run = |here_us: u64, elsewhere_us: u64| {
        edited(&Process::new().run([us(here_us + 2); 100]), |profile| {
            let row = &mut profile["rows"][0];
            row["busy"] = json!({ "total_ns": here_us * 100_000, "calls": 100 });
            row["watched"] = json!([row["times"]["total_ns"], 100]);
            row["watched_busy_ns"] = json!(here_us * 100_000);
            row["elsewhere"] = json!([elsewhere_us * 100_000, 100]);
        })
    };
    for (new, verdict) in [
        (run(0, 300), Verdict::Missing),
        (run(100, 200), Verdict::TooNoisy),
        (run(100, 50), Verdict::Faster),
    ] {
        let comparison = Compare::new().profiles([&run(200, 100)], [&new]).unwrap();
        assert_eq!(only_change(&comparison).verdict(), verdict, "{comparison}");
    }
}
