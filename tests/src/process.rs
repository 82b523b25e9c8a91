//! Child processes with a deadline.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::thread;
use std::time::Duration;

use assert_cmd::Command;

use crate::{StandIn, build, sim};

/// How often a test tries what a loaded machine can leave without an answer.
pub const ATTEMPTS: usize = 10;

const CHILD: &str = "TIMEMARK_TEST_CHILD";
/// A command, such as valgrind with its options, to run every child under.
const RUNNER: &str = "TIMEMARK_TEST_RUNNER";

/// Whether [`Process::this_test`] started this process.
pub fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

/// Whether children run under a tool such as valgrind, which makes each slow to start.
pub fn is_instrumented() -> bool {
    env::var_os(RUNNER).is_some()
}

/// A child process to be run.
#[derive(Debug)]
#[must_use]
pub struct Process {
    command: Command,
    is_test: bool,
}

impl Process {
    /// Any program.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let runner = env::var(RUNNER).unwrap_or_default();
        let mut words: Vec<&OsStr> = runner.split_whitespace().map(OsStr::new).collect();
        words.push(program.as_ref());
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        command.env_remove("TIMEMARK").env_remove("TIMEMARK_DEVICE");
        command.timeout(Duration::from_secs(600));
        Self {
            command,
            is_test: false,
        }
    }

    /// The calling test, alone. Call it on the test's own thread, which bears its name.
    pub fn this_test() -> Self {
        Self::this_test_under(&[])
    }

    /// The same, run by `tool`: a program and its options.
    pub fn this_test_under(tool: &[&str]) -> Self {
        let this = env::current_exe().expect("the test has no path");
        let words = Vec::from_iter(tool.iter().map(OsStr::new).chain([this.as_os_str()]));
        let thread = thread::current();
        let name = thread.name().expect("not on a test's thread");
        let process = Self::new(words[0])
            .args(&words[1..])
            .args([name, "--exact", "--include-ignored", "--nocapture"])
            .env(CHILD, "1");
        Self {
            is_test: true,
            ..process
        }
    }

    /// The `timemark` command, which is built first.
    pub fn timemark(arguments: &[&str]) -> Self {
        Self::new(build::timemark()).args(arguments)
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Gives the simulated device a setting, such as `FAIL_FROM`.
    pub fn setting(self, name: &str, value: impl Into<f64>) -> Self {
        self.env(&format!("SIM_{name}"), value.into().to_string())
    }

    /// Gives it several settings.
    pub fn settings(self, settings: &[(&str, f64)]) -> Self {
        (settings.iter()).fold(self, |process, &(name, value)| process.setting(name, value))
    }

    /// Makes `driver` the child's `LD_LIBRARY_PATH`, and has it report its counts.
    pub fn stand_in(self, driver: &StandIn) -> Self {
        self.env("LD_LIBRARY_PATH", driver.lib_dir())
            .env(sim::LIBRARY, driver.library())
            .setting("REPORT", 1)
    }

    /// Sets the time after which the child counts as hung. It is ten minutes by default.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.command.timeout(deadline);
        self
    }

    /// Runs the child to its end, or kills it at its deadline.
    #[track_caller]
    pub fn run(mut self) -> Outcome {
        self.run_once()
    }

    /// Runs `timemark check` again while it cannot tell, as happens on a loaded machine.
    #[track_caller]
    pub fn run_until_it_can_tell(mut self) -> Outcome {
        let mut outcomes = (1..ATTEMPTS).map(|_| self.run_once());
        let told = outcomes.find(|outcome| outcome.code != Some(2));
        told.unwrap_or_else(|| self.run_once())
    }

    #[track_caller]
    fn run_once(&mut self) -> Outcome {
        let output = self.command.output().expect("cannot run the child");
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).expect("not text"));
        assert!(
            !self.is_test || stdout.contains("running 1 test"),
            "the child ran no test:\n{stdout}\n{stderr}"
        );
        Outcome::new(output.status.code(), stdout, &stderr)
    }
}

/// What a child did.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit code, or `None` if a signal or its deadline ended it.
    pub code: Option<i32>,
    /// What it wrote to stdout.
    pub stdout: String,
    /// What it wrote to stderr, less the stand-in's report.
    pub stderr: String,
    counts: BTreeMap<String, i64>,
}

impl Outcome {
    fn new(code: Option<i32>, stdout: String, all_stderr: &str) -> Self {
        let (mut stderr, mut counts) = (String::new(), BTreeMap::new());
        for line in all_stderr.lines() {
            match line.strip_prefix("sim: ").and_then(|s| s.split_once('=')) {
                Some((name, n)) => _ = counts.insert(name.into(), n.parse().expect("no count")),
                None => stderr.extend([line, "\n"]),
            }
        }
        Self {
            code,
            stdout,
            stderr,
            counts,
        }
    }

    /// One of the stand-in's counts at exit, such as `live` or `calls.cuEventRecord`. Panics if
    /// it reported none of that name, as for a call that was never made.
    #[track_caller]
    pub fn count(&self, name: &str) -> i64 {
        let complaint = format!("the stand-in reported no count {name:?}");
        self.require(self.counts.contains_key(name), &complaint);
        self.counts[name]
    }

    /// Panics unless the exit code is `code`.
    #[track_caller]
    pub fn assert_code(&self, code: i32) -> &Self {
        let complaint = format!("the exit code is {:?}, not {code}", self.code);
        self.require(self.code == Some(code), &complaint)
    }

    /// Panics unless the exit code is 0.
    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        self.assert_code(0)
    }

    /// Panics unless it wrote `words`, however they were spaced.
    #[track_caller]
    pub fn assert_says(&self, words: &str) -> &Self {
        let text = format!("{}{}", self.stdout, self.stderr);
        let spaced = text.split_whitespace().collect::<Vec<_>>().join(" ");
        self.require(spaced.contains(words), &format!("it did not say {words:?}"))
    }

    /// Panics if the stand-in saw a bad handle or another broken rule.
    #[track_caller]
    pub fn assert_no_violation(&self) -> &Self {
        self.require(self.count("violations") == 0, "the driver was misused")
    }

    /// Panics if the stand-in saw a violation, or had anything alive at exit.
    #[track_caller]
    pub fn assert_clean(&self) -> &Self {
        self.assert_leaves_only(&[])
    }

    /// Panics if the stand-in saw a violation, or had anything alive but handles of these `kinds`.
    #[track_caller]
    pub fn assert_leaves_only(&self, kinds: &[&str]) -> &Self {
        let live = |kind| self.counts.get(&format!("live.{kind}"));
        let allowed: i64 = kinds.iter().filter_map(live).sum();
        self.assert_no_violation()
            .require(self.count("live") == allowed, "handles leaked")
    }

    #[track_caller]
    fn require(&self, holds: bool, complaint: &str) -> &Self {
        let (stdout, stderr, counts) = (&self.stdout, &self.stderr, &self.counts);
        assert!(holds, "{complaint}\n{stdout}\n{stderr}\n{counts:?}");
        self
    }
}

/// The most memory that this process has had resident. Only Linux tells.
pub fn peak_memory_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this is not Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib = line.and_then(|line| line.trim_end_matches("kB").trim().parse::<f64>().ok());
    kib.expect("the status has no peak") / 1024.0
}
