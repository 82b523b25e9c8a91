//! What a profiler from the environment prints and saves by itself.

use std::time::Duration;

use timemark::mock::Mock;
use timemark::{ErrorKind, Profile, Profiler, Queue};

use crate::child::{child, stderr_of};

/// Steps of one simulated second each.
pub(crate) fn run(profiler: &Profiler, steps: u64) {
    let mock = Mock::new();
    let cpu = profiler.track("cpu", &mock.host());
    for _ in 0..steps {
        cpu.time("work", || mock.advance(Duration::from_secs(1)));
        profiler.step();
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
                run(&profiler, 5);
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
        let seen = (profile.steps(), profile.is_interim(), profile.failure());
        assert_eq!(seen, (5, false, (ending == "panic").then_some("a panic")));
    }
}

#[test]
fn a_failed_save_is_reported_once_and_the_run_goes_on() {
    let mut job = child(|| {
        let profiler = Profiler::from_env();
        run(&profiler, 200);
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
            run(&make(), 5);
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

#[test]
fn the_file_holds_all_since_the_last_reset_whatever_was_taken() {
    let mut job = child(|| {
        let (mock, mut rng) = (Mock::new(), fastrand::Rng::with_seed(7));
        let profilers = [Profiler::from_env(), Profiler::new()];
        let tracks = (profilers.each_ref()).map(|profiler| {
            profiler.keep_timeline(50);
            profiler.track("cpu", &mock.host())
        });
        for step in 0..300 {
            for name in ["often", "rare"]
                .into_iter()
                .take(1 + usize::from(step % 7 == 0))
            {
                let outer = tracks.each_ref().map(|track| track.region(name));
                let inner = tracks.each_ref().map(|track| track.region("inner"));
                mock.advance(Duration::from_micros(rng.u64(1..1000)));
                drop((inner, outer));
            }
            profilers.iter().for_each(Profiler::step);
            if step == 199 {
                profilers.iter().for_each(Profiler::reset);
            } else if rng.u8(..4) == 0 {
                _ = profilers[0].take();
            }
        }
        profilers[1].finish().save("untaken.json").unwrap();
    });
    let folder = tempfile::tempdir().unwrap();
    stderr_of(job.current_dir(&folder).env("TIMEMARK_SAVE", "run.json"));
    let [whole, untaken] = ["run.json", "untaken.json"].map(|name| {
        let text = std::fs::read(folder.path().join(name)).unwrap();
        let profile = Profile::from_bytes(&text).unwrap();
        let spans = profile.timeline().unwrap();
        let spans = Vec::from_iter(spans.iter().map(|span| span.start_ns()));
        let text: serde_json::Value = serde_json::from_slice(&text).unwrap();
        let rows = text["profile"]["rows"].to_string();
        (profile.steps(), profile.wall(), rows, spans)
    });
    assert_eq!(whole.0, 100);
    assert_eq!(whole, untaken);
}

#[test]
fn a_process_that_recorded_nothing_writes_nothing() {
    let mut job = child(|| _ = Profiler::global().track("cpu", &Mock::new().host()));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "the run's").unwrap();
    job.env("TIMEMARK_SAVE", file.path());
    assert_eq!(stderr_of(job.env("TIMEMARK_PRINT", "on")), "");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "the run's");
}

#[test]
fn a_path_is_taken_as_it_was_meant_or_the_cause_is_named() {
    for (value, file, said) in [
        ("~/x.json", "home/x.json", ""),
        ("run-{RANK}.json", "run-0.json", ""),
        ("\"a b.json\"\r", "a b.json", ""),
        ("out/", "out/run.json", ""),
        ("home", "home/run.json", ""),
        ("{job}.json", "{job}.json", "holds {job}"),
        ("Off", "", ""),
        ("1", "", "set it to the path"),
    ] {
        let mut job = child(|| run(Profiler::global(), 1));
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().join("home");
        std::fs::create_dir(&home).unwrap();
        job.current_dir(&folder).env("HOME", home);
        let printed = stderr_of(job.env("TIMEMARK_SAVE", value));
        assert!(
            printed.contains(said) && printed.is_empty() == said.is_empty(),
            "{printed}"
        );
        match file {
            "" => assert_eq!(folder.path().read_dir().unwrap().count(), 1),
            _ => assert_eq!(Profile::load(folder.path().join(file)).unwrap().steps(), 1),
        }
    }
}

#[test]
fn a_long_kernel_gets_its_time_in_finish_and_at_exit() {
    let mut job = child(|| {
        let (stream, profiler) = (Mock::new().new_queue(), Profiler::global());
        let gpu = profiler.track("gpu", &Queue::wrap(&stream).unwrap());
        gpu.time("first", || stream.launch(Duration::from_secs(300)));
        _ = profiler.finish();
        gpu.time("last", || stream.launch(Duration::from_secs(12)));
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    stderr_of(job.env("TIMEMARK_SAVE", file.path()));
    let profile = Profile::load(&file).unwrap();
    let seconds =
        ["first", "last"].map(|name| profile.region(name)?.total().map(|time| time.as_secs()));
    assert_eq!(seconds, [Some(300), Some(12)], "{profile}");
}
