//! `show`, `trace`, `compare` and `completions`, run as a user runs them.

mod bad_input;
mod commands;
mod views;
mod watching;

use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use timemark::mock::Mock;
use timemark::{Bench, Profile, Profiler, Queue, Suite};

/// Ten steps, in each of which `forces` and its child `bonded` take `micros`.
fn profile(rank: u32, micros: u64) -> Profile {
    let (stream, profiler) = (Mock::new().new_queue(), Profiler::new());
    profiler.label("rank", rank);
    profiler.keep_timeline(100);
    let track = profiler.track("compute", &Queue::from_backend(stream.clone()));
    for _ in 0..10 {
        track.time("d\u{e9}but", || stream.launch(Duration::from_micros(10)));
        track.time("forces", || {
            track.time("bonded", || stream.launch(Duration::from_micros(micros)));
        });
        profiler.step();
    }
    profiler.finish()
}

fn suite(micros: u64) -> Suite {
    let stream = Mock::new().new_queue();
    let bench = Bench::new(&Queue::from_backend(stream.clone())).warm_up(Duration::ZERO);
    let result = bench.run("saxpy", || stream.launch(Duration::from_micros(micros)));
    Suite::from_iter([result.expect("the mock does not fail")])
}

/// A folder in which the command runs.
struct Folder(TempDir);

#[derive(Debug, PartialEq)]
struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with<const N: usize>(files: [(&str, Vec<u8>); N]) -> Self {
        let folder = Self(tempfile::tempdir().expect("a folder is made"));
        for (name, bytes) in files {
            folder.write(name, bytes);
        }
        folder
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        made.and_then(|()| std::fs::write(path, bytes))
            .expect("the file is written");
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).expect("the file is there")
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_timemark"));
        command.args(line.split(' ')).current_dir(&self.0);
        command
    }

    fn run(&self, line: &str) -> Ran {
        let output = self.command(line).output().expect("the command starts");
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8(bytes).expect("it prints text"));
        Ran {
            code: output.status.code(),
            stdout,
            stderr,
        }
    }

    /// What a command prints that must succeed.
    fn stdout(&self, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!(ran.code, Some(0), "{line}: {ran:?}");
        ran.stdout
    }

    /// Asserts that a command exits 2, prints no result, and says each of `parts`.
    fn refuses(&self, line: &str, parts: &[&str]) {
        let ran = self.run(line);
        assert_eq!((ran.code, &*ran.stdout), (Some(2), ""), "{line}: {ran:?}");
        assert!(
            parts.iter().all(|part| ran.stderr.contains(part)),
            "{line}: {ran:?}"
        );
    }
}
