//! The gate on a run as a whole.

use std::time::Duration;

use serde_json::json;
use timemark::{Compare, Comparison, ErrorKind, Profile, Verdict};

use crate::{Lane, Process, edited, ms, only_change, us};

/// A program that sets up, and then makes so many steps.
fn program(set_up: impl Fn(&Program), steps: u64, step: impl Fn(&Program)) -> Profile {
    let process = Process::new();
    let program = Program {
        lane: process.lane("compute", 0),
        process,
    };
    set_up(&program);
    for _ in 0..steps {
        step(&program);
        program.process.profiler.step();
    }
    program.process.profiler.finish()
}

fn stepping(step: impl Fn(&Program)) -> Profile {
    program(|_| {}, 50, step)
}

struct Program {
    process: Process,
    lane: Lane,
}

impl Program {
    fn pause(&self, time: Duration) {
        self.process.mock.advance(time);
    }

    /// A device-bound region, which the host waits for after it.
    fn device(&self, name: &str, time: Duration) {
        self.lane.kernel(name, time);
        self.pause(time);
    }

    /// A launch-bound region.
    fn host(&self, name: &str, time: Duration) {
        self.lane.track.time(name, || self.pause(time));
    }
}

type Region = fn(&Program, &str, Duration);
const KINDS: [Region; 2] = [Program::device, Program::host];

fn compare(old: &Profile, new: &Profile) -> Comparison {
    let comparison = Compare::new().profiles([old], [new]);
    comparison.expect("they were measured alike")
}

/// The exit status of the command.
fn exit(comparison: &Comparison) -> u8 {
    match comparison.undecided() {
        Some(_) => 3,
        None => comparison.failed().into(),
    }
}

#[track_caller]
fn assert_exits(old: &Profile, new: &Profile, status: u8) -> Comparison {
    let comparison = compare(old, new);
    assert_eq!(exit(&comparison), status, "{comparison}");
    comparison
}

#[test]
fn a_long_start_in_no_region_neither_hides_a_change_nor_is_one() {
    let run = |start: u64, between: u64| {
        let step = |program: &Program| {
            program.device("work", ms(1));
            program.pause(ms(between));
        };
        program(|program| program.pause(ms(start)), 50, step)
    };
    assert_exits(&run(10_000, 0), &run(10_000, 2), 1);
    assert_exits(&run(10_000, 1), &run(20_000, 1), 0);
}

#[test]
fn time_between_regions_or_in_a_new_one_is_slower() {
    for (region, gain) in KINDS
        .into_iter()
        .flat_map(|kind| [(kind, 2000), (kind, 500)])
    {
        let old = stepping(|p| region(p, "work", ms(1)));
        let between = stepping(|p| {
            region(p, "work", ms(1));
            p.pause(us(gain));
        });
        let in_new = stepping(|p| {
            region(p, "work", ms(1));
            region(p, "extra", us(gain));
        });
        for new in [&between, &in_new] {
            let comparison = assert_exits(&old, new, 1);
            let whole = comparison.whole().unwrap();
            assert_eq!(whole.verdict(), Verdict::Slower);
            assert_eq!(whole.new_time(), Some(us(1000 + gain)));
            assert_eq!(comparison.changes()[0].verdict(), Verdict::Same);
            assert!(comparison.to_string().contains("the whole step is slower"));
        }
        assert!(compare(&old, &in_new).changes()[1].fails());
    }
}

#[test]
fn a_new_region_around_old_time_passes() {
    let old = stepping(|p| {
        p.device("work", ms(1));
        p.pause(ms(2));
    });
    let new = stepping(|p| {
        p.device("work", ms(1));
        p.host("named", ms(2));
    });
    assert_eq!(assert_exits(&old, &new, 0).count(Verdict::Added), 1);
}

#[test]
fn with_no_steps_more_calls_make_the_run_slower() {
    for region in KINDS {
        let run = |calls| {
            program(
                |p| (0..calls).for_each(|_| region(p, "work", ms(1))),
                0,
                |_| {},
            )
        };
        let comparison = assert_exits(&run(20), &run(40), 1);
        assert_eq!(only_change(&comparison).verdict(), Verdict::Same);
        assert_eq!(comparison.whole().unwrap().name(), "(whole run)");
    }
}

#[test]
fn a_set_up_neither_hides_a_slower_step_nor_slows_a_shorter_run() {
    let run = |steps, pause_ms| {
        let step = move |p: &Program| {
            p.device("work", ms(1));
            p.pause(ms(pause_ms));
        };
        program(|p| p.host("load", ms(5000)), steps, step)
    };
    assert_exits(&run(50, 0), &run(50, 2), 1);
    for (old, new) in [(200, 50), (50, 200)] {
        let comparison = assert_exits(&run(old, 0), &run(new, 0), 0);
        assert_eq!(comparison.whole().unwrap().relative(), Some(0.0));
    }
}

#[test]
fn a_shorter_run_with_a_set_up_in_no_region_is_not_slower() {
    let run = |steps| program(|p| p.pause(ms(500)), steps, |p| p.device("work", ms(1)));
    assert_exits(&run(500), &run(50), 0);

    // After the first step it cannot be told from the steps' own time.
    let late = |program: &Program| {
        program.process.profiler.step();
        program.pause(ms(500));
    };
    let run = |steps| program(late, steps, |p| p.device("work", ms(1)));
    let cure = compare(&run(500), &run(50)).undecided().unwrap();
    assert!(cure.contains("as many steps"), "{cure}");
}

#[test]
fn a_change_far_beyond_any_noise_fails_however_few_the_calls() {
    for region in KINDS {
        let four = |time| program(|_| {}, 4, |p| region(p, "work", ms(time)));
        let comparison = assert_exits(&four(13), &four(500), 1);
        assert_eq!(only_change(&comparison).verdict(), Verdict::Slower);

        let set_up = |time| {
            program(
                |p| region(p, "load", ms(time)),
                200,
                |p| p.device("work", ms(100)),
            )
        };
        let comparison = assert_exits(&set_up(10), &set_up(500), 1);
        assert_eq!(comparison.changes()[0].verdict(), Verdict::Slower);
        assert_exits(&set_up(10), &set_up(14), 0);
    }
}

#[test]
fn what_looks_much_slower_and_may_be_noise_is_undecided() {
    let stalls = (0..100).map(|step| us(if step % 40 == 0 { 56_000 } else { 1000 }));
    let stalled = [Process::new().run([ms(1); 100]), Process::new().run(stalls)];
    let launch_bound = [10, 25].map(|time| {
        stepping(|p| {
            p.device("work", ms(50));
            p.host("launches", us(10 * time));
        })
    });
    for [old, new] in [stalled, launch_bound] {
        let comparison = assert_exits(&old, &new, 3);
        assert!(comparison.failed());
        let table = comparison.to_string();
        assert!(
            table.starts_with("Undecided") && table.contains("three or more runs"),
            "{table}"
        );
        let with = |compare: Compare| exit(&compare.profiles([&old], [&new]).unwrap());
        assert_eq!(with(Compare::new().allow_noisy(true)), 0);
        assert_eq!(with(Compare::new().strict(true)), 1);
        assert_eq!(with(Compare::new().fail_above_text("200%").unwrap()), 0);
    }
}

#[test]
fn a_run_that_failed_cannot_pass() {
    let run = |steps| program(|_| {}, steps, |p| p.device("work", ms(1)));
    let died = edited(&run(50), |profile| {
        profile["failure"] = json!("ValueError: bad shape")
    });
    let lenient = Compare::new()
        .allow_missing(true)
        .allow_noisy(true)
        .only("work");
    let comparison = lenient.profiles([&run(200)], [&died]).unwrap();
    assert_eq!(exit(&comparison), 1);
    assert!(
        comparison.notes()[0].contains("failed (ValueError: bad shape)"),
        "{comparison}"
    );
    let error = lenient.profiles([&died], [&run(200)]).unwrap_err();
    assert!(error.to_string().contains("an old run failed"), "{error}");
}

#[test]
fn a_slower_host_does_not_fail_the_rows_inside_a_launch_bound_one() {
    // The kernel is still running when its region closes, but began late.
    let run = |host_us: u64| {
        stepping(|p| {
            let _decode = p.lane.track.region("decode");
            p.lane.track.time("linear", || {
                p.pause(us(host_us));
                p.lane.stream.launch(us(100));
            });
            p.pause(us(20 * host_us));
        })
    };
    let (old, new) = (run(30), run(53));
    assert_eq!(
        new.region("decode/linear").unwrap().launch_bound(),
        Some(0.0)
    );
    assert_eq!(assert_exits(&old, &new, 3).count(Verdict::Slower), 0);
    assert_eq!(
        exit(&Compare::new().profiles([&old; 2], [&new; 2]).unwrap()),
        3
    );
}

#[test]
fn a_parent_that_only_waits_at_its_end_excuses_no_slower_kernel() {
    let run = |time| {
        stepping(|p| {
            let _step = p.lane.track.region("step");
            p.device("gemm", us(time));
        })
    };
    assert_exits(&run(1000), &run(1100), 1);
}

#[test]
fn only_judges_the_chosen_rows_and_not_the_whole() {
    let run = |load_ms| {
        stepping(|p| {
            p.device("data loading", ms(load_ms));
            let _forward = p.lane.track.region("forward");
            p.device("gemm.0", ms(1));
            p.device("norm", ms(1));
        })
    };
    let (old, new) = (run(1), run(9));
    for (pattern, rows, status) in [
        ("forward", 3, 0),
        ("forward/norm", 1, 0),
        ("gemm*", 1, 0),
        (" Data Loading ", 1, 1),
        ("compute", 4, 1),
    ] {
        let comparison = Compare::new()
            .only(pattern)
            .profiles([&old], [&new])
            .unwrap();
        assert_eq!(
            (comparison.changes().len(), exit(&comparison)),
            (rows, status),
            "{pattern}"
        );
        assert!(comparison.whole().is_none());
    }
    let misspelt = Compare::new()
        .only("norm")
        .only("forw")
        .profiles([&old], [&new]);
    assert_eq!(misspelt.unwrap_err().kind(), ErrorKind::Misuse);
}

#[test]
fn a_helper_with_no_steps_leaves_its_job_judged_by_the_step() {
    let job = |id: u32, steps, pause_ms| {
        let main = program(
            |_| {},
            steps,
            |p| {
                p.device("work", ms(1));
                p.pause(ms(pause_ms));
            },
        );
        let helper = program(
            |p| (0..steps).for_each(|_| p.host("read", ms(9))),
            0,
            |_| {},
        );
        let mut job = [main, helper];
        for (rank, profile) in job.iter_mut().enumerate() {
            profile.set_label("rank", rank);
            profile.set_label("job_id", id);
        }
        job
    };
    for (new, status) in [(job(2, 200, 0), 0), (job(2, 50, 2), 1)] {
        let comparison = Compare::new().profiles(&job(1, 50, 0), &new).unwrap();
        assert_eq!(exit(&comparison), status, "{comparison}");
    }
}

#[test]
fn a_traced_program_is_judged_by_what_its_device_felt() {
    // The device works for `kernel_us` a step, and hides so much of the host's time.
    let run = |start_ms, data_us, kernel_us, between_us| {
        let Process { mock, profiler } = Process::new();
        let (stream, track) = (mock.new_queue(), profiler.track("gpu", &mock.all()));
        mock.advance(ms(start_ms));
        for _ in 0..50 {
            track.time("forward", || stream.launch(us(kernel_us)));
            track.time("data", || mock.advance(us(data_us)));
            stream.synchronize();
            mock.advance(us(between_us));
            profiler.step();
        }
        profiler.finish()
    };
    let old = run(2000, 900, 1000, 0);
    assert_exits(&old, &run(5000, 900, 1000, 0), 0);
    assert_exits(&old, &run(2000, 1005, 1000, 0), 0);
    assert_exits(&old, &run(2000, 900, 1000, 2000), 1);
    assert_exits(&old, &run(2000, 5000, 1000, 0), 1);
    let slower = assert_exits(&old, &run(2000, 900, 1100, 0), 1);
    assert!(slower.changes()[0].kernel().is_some(), "{slower}");
}

#[test]
fn stalls_on_both_sides_do_not_hide_calls_that_are_far_longer() {
    let run = |time, stalls| {
        let calls = (0..20).map(|step| if step < stalls { ms(20) } else { us(time) });
        Process::new().run(calls)
    };
    assert_exits(&run(20, 2), &run(1800, 7), 1);
}

#[test]
fn one_slower_call_of_a_short_set_up_leaves_no_run_undecided() {
    let run = |time| {
        program(
            |p| p.host("load", ms(time)),
            100,
            |p| p.device("work", ms(2)),
        )
    };
    assert_exits(&run(10), &run(17), 0);
    assert_exits(&run(10), &run(20), 3);
}
