//! However a program ends, its file is whole and its exit status is its own.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, process, thread};

use timemark::mock::Mock;
use timemark::{Profile, Profiler, Queue};

use crate::child::child;
use crate::saving::run;

/// Returns when the job has written its first line.
pub(crate) fn started(job: &mut Command) -> Child {
    let mut job = job
        .stderr(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .expect("the test starts");
    let mut line = String::new();
    let mut stderr = BufReader::new(job.stderr.as_mut().expect("it is piped"));
    stderr.read_line(&mut line).expect("it writes text");
    job
}

fn send(signal: i32, job: &Child) {
    // SAFETY: it takes no pointer, and the process is our child.
    assert_eq!(unsafe { libc::kill(job.id() as _, signal) }, 0);
}

pub(crate) fn once_saved(path: &Path, is_enough: impl Fn(&Profile) -> bool) -> Profile {
    let mut tries = (0..6000).map(|_| {
        thread::sleep(Duration::from_millis(10));
        Profile::load(path).ok()
    });
    tries
        .find_map(|saved| saved.filter(&is_enough))
        .expect("a save comes")
}

#[test]
fn a_signal_leaves_every_step_and_still_ends_the_program() {
    for (signal, name) in [
        (15, "SIGTERM"),
        (2, "SIGINT"),
        (1, "SIGHUP"),
        (6, "SIGABRT"),
    ] {
        let mut job = child(|| {
            // SAFETY: it sets no handler. A shell's background job starts with these ignored.
            _ = [1, 2].map(|signal| unsafe { libc::signal(signal, libc::SIG_DFL) });
            run(Profiler::global(), 200);
            eprintln!();
            thread::sleep(Duration::from_secs(60));
        });
        let folder = tempfile::tempdir().unwrap();
        job.current_dir(&folder).env("TIMEMARK_SAVE", "run.json");
        let mut job = started(&mut job);
        send(signal, &job);
        assert_eq!(job.wait().unwrap().signal(), Some(signal));
        let profile = Profile::load(folder.path().join("run.json")).unwrap();
        assert_eq!((profile.steps(), profile.is_interim()), (200, false));
        assert_eq!(profile.failure(), Some(&*format!("{name} ended it")));
    }
}

#[test]
fn a_kill_leaves_a_periodic_save_with_no_step_called() {
    let mut job = child(|| {
        let cpu = Profiler::global().track("cpu", &Queue::host());
        (0..50).for_each(|_| cpu.time("work", || {}));
        thread::sleep(Duration::from_secs(60));
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    let mut job = job
        .env("TIMEMARK_SAVE", &path)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    once_saved(&path, |saved| saved.region("work").unwrap().timed() == 50);
    job.kill().unwrap();
    job.wait().unwrap();
    assert!(Profile::load(&path).unwrap().is_interim());
}

#[test]
fn a_plain_exit_waits_for_an_output_that_is_held_up() {
    let mut job = child(|| {
        run(Profiler::global(), 7);
        let (held, wait) = std::sync::mpsc::channel();
        thread::spawn(move || {
            let _stderr = std::io::stderr().lock();
            held.send(()).unwrap();
            // Longer than a signal handler would wait.
            thread::sleep(Duration::from_secs(3));
        });
        wait.recv().unwrap();
        process::exit(0);
    });
    let output = job.env("TIMEMARK_PRINT", "on").output().unwrap();
    let table = String::from_utf8(output.stderr).unwrap();
    assert!(table.contains("7 steps"), "{table}");
}

#[test]
fn a_save_that_blocks_holds_up_no_step() {
    let mut job = child(|| {
        // The keeper's message about the path waits for this lock, in the middle of a save.
        let _stderr = std::io::stderr().lock();
        let profiler = Profiler::global();
        for _ in 0..30 {
            run(profiler, 1);
            _ = profiler.take();
            thread::sleep(Duration::from_millis(10));
        }
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    job.env("TIMEMARK_SAVE", file.path().join("run.json"));
    assert!(job.output().unwrap().status.success());
}

#[test]
fn a_run_that_fails_is_marked_though_its_profiler_had_ended() {
    for ending in ["thread", "finish", "drop", "hung"] {
        let mut job = child(|| {
            let (profiler, mock) = (Profiler::from_env(), Mock::new());
            run(&profiler, 5);
            match &*env::var("ENDING").unwrap() {
                "finish" => _ = profiler.finish(),
                "drop" => drop(profiler),
                "hung" => {
                    let stream = mock.new_queue();
                    let gpu = profiler.track("gpu", &Queue::wrap(&stream).unwrap());
                    gpu.time("hung", || stream.launch(Duration::from_secs(1 << 20)));
                    process::exit(3);
                }
                _ => {}
            }
            _ = thread::spawn(|| process::exit(3)).join();
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        job.env("ENDING", ending).env("TIMEMARK_SAVE", file.path());
        assert_eq!(job.output().unwrap().status.code(), Some(3));
        let profile = Profile::load(&file).unwrap();
        assert_eq!(
            (profile.steps(), profile.failure()),
            (5, Some("exit status 3"))
        );
    }
}

#[test]
fn a_handler_that_calls_the_one_it_replaced_keeps_the_last_word() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    static REPLACED: AtomicUsize = AtomicUsize::new(0);

    extern "C" fn handler(signal: i32) {
        // SAFETY: it is a plain handler, as the test has checked.
        unsafe { std::mem::transmute::<usize, extern "C" fn(i32)>(REPLACED.load(Relaxed))(signal) };
    }

    let mut job = child(|| {
        run(Profiler::global(), 5);
        // SAFETY: the handler only loads an atomic and calls another.
        unsafe {
            REPLACED.store(
                libc::signal(libc::SIGTERM, handler as *const () as _),
                Relaxed,
            );
            assert_ne!(REPLACED.load(Relaxed), libc::SIG_DFL);
            libc::raise(libc::SIGTERM);
        }
        run(Profiler::global(), 5);
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(
        job.env("TIMEMARK_SAVE", file.path())
            .output()
            .unwrap()
            .status
            .success()
    );
    let profile = Profile::load(&file).unwrap();
    assert_eq!((profile.steps(), profile.failure()), (10, None));
}

#[test]
fn with_nothing_asked_for_there_is_no_thread_and_no_handler() {
    let mut job = child(|| {
        let state = || {
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let is_wanted = |line: &&str| line.starts_with("Threads") || line.starts_with("SigCgt");
            String::from_iter(status.lines().filter(is_wanted))
        };
        let before = state();
        run(Profiler::global(), 5);
        assert_eq!(state(), before);
    });
    assert!(job.output().unwrap().status.success());
}
