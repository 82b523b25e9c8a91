//! What a profiler from the environment prints and saves by itself.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use timemark::mock::Mock;
use timemark::{ErrorKind, Profile, Profiler};

use crate::child::{child, stderr_of};

/// Steps of one simulated second each.
fn run(profiler: &Profiler, steps: u64, after_step: impl Fn()) {
    let mock = Mock::new();
    let cpu = profiler.track("cpu", &mock.host());
    for _ in 0..steps {
        cpu.time("work", || mock.advance(Duration::from_secs(1)));
        profiler.step();
        after_step();
    }
}

#[test]
fn a_killed_job_leaves_a_whole_and_recent_profile() {
    for steps_before_the_kill in [1, 25, 140, 333] {
        let mut job = child(|| run(&Profiler::from_env(), 100_000, || eprintln!()));
        let folder = tempfile::tempdir().unwrap();
        job.env("TIMEMARK_SAVE", folder.path().join("out/run-{rank}.json"))
            .env("TIMEMARK_SAVE_EVERY", " 10 S ")
            .env("OMPI_COMM_WORLD_RANK", "3");
        let mut job = job.stderr(Stdio::piped()).spawn().unwrap();
        let mut steps = BufReader::new(job.stderr.take().unwrap()).lines();
        let seen = steps.by_ref().take(steps_before_the_kill).count();
        job.kill().unwrap();
        assert!(!job.wait().unwrap().success());

        let ran = (seen + steps.count()) as u64;
        let profile = Profile::load(folder.path().join("out/run-3.json")).unwrap();
        assert!(profile.is_interim());
        assert!((ran.saturating_sub(10)..=ran + 1).contains(&profile.steps()));
        assert_eq!(profile.region("work").unwrap().calls(), profile.steps());
    }
}

#[test]
fn the_end_is_finish_or_the_drop_and_goes_out_once() {
    for ending in ["drop", "finish", "global", "panic"] {
        let mut job = child(|| {
            let ending = std::env::var("ENDING").unwrap();
            _ = std::panic::catch_unwind(|| {
                let profiler = match &*ending {
                    "global" => Profiler::global().clone(),
                    _ => Profiler::from_env(),
                };
                run(&profiler, 5, || {});
                match &*ending {
                    "drop" => {}
                    "panic" => std::panic::resume_unwind(Box::new(())),
                    _ => _ = profiler.finish(),
                }
            });
        });
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.json");
        job.env("ENDING", ending).env("TIMEMARK_SAVE", &path);
        let printed = stderr_of(job.env("TIMEMARK_PRINT", "Yes"));
        assert_eq!(printed.matches("5 steps").count(), 1, "{printed}");
        let profile = Profile::load(&path).unwrap();
        let seen = (profile.steps(), profile.is_interim());
        assert_eq!(seen, (5, ending == "panic"));
    }
}

#[test]
fn a_failed_save_is_reported_once_and_the_run_goes_on() {
    let mut job = child(|| {
        let profiler = Profiler::from_env();
        run(&profiler, 200, || {});
        let profile = profiler.finish();
        assert_eq!(profile.region("work").unwrap().timed(), 200);
        assert!(profile.error_kinds().eq([Some(ErrorKind::Io)]), "{profile}");
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    let printed = stderr_of(job.env("TIMEMARK_SAVE", file.path().join("run.json")));
    assert_eq!(printed.matches("TIMEMARK_SAVE").count(), 1, "{printed}");
}

#[test]
fn new_reads_none_of_it_and_off_overrides_it() {
    for off in ["", "off"] {
        let mut job = child(|| {
            let is_off = std::env::var("TIMEMARK").unwrap() == "off";
            let make = if is_off {
                Profiler::from_env
            } else {
                Profiler::new
            };
            run(&make(), 5, || {});
        });
        let folder = tempfile::tempdir().unwrap();
        job.env("TIMEMARK_SAVE", folder.path().join("run.json"));
        let printed = stderr_of(job.env("TIMEMARK_PRINT", "on").env("TIMEMARK", off));
        assert_eq!(
            (&*printed, folder.path().read_dir().unwrap().count()),
            ("", 0)
        );
    }
}
