//! Tables, files, ranks, traces and comparisons of what was measured on the mock's clock.

mod compare_evidence;
mod compare_jobs;
mod compare_profiles;
mod compare_runs;
mod compare_suites;
mod files;
mod long_runs;
mod ranks;
mod sampled;
mod tables;
mod trace;
mod traced;

use std::time::Duration;

use fastrand::Rng;
use timemark::mock::{BadStamp, Mock, MockQueue};
use timemark::{Bench, Change, Comparison, Limits, Profile, Profiler, Queue, Suite, Track};

/// Names that mean something to JSON, CSV, Markdown, a spreadsheet or a terminal.
const AWKWARD_NAMES: [&str; 9] = [
    "say \"hi\", twice",
    r"back\slash/",
    "two\nlines\r",
    "\u{1b}[31mred\u{9b}",
    "=1+1",
    " @SUM(A1)",
    "a|b *c* <i>",
    "\u{6ce8}\u{610f}\u{529b}",
    "",
];

fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// One process on a machine of its own.
struct Process {
    mock: Mock,
    profiler: Profiler,
}

/// A track, with the queue under it.
struct Lane {
    stream: MockQueue,
    track: Track,
}

impl Process {
    fn new() -> Self {
        Self::with_limits(Limits::default())
    }

    fn with_limits(limits: Limits) -> Self {
        let profiler = Profiler::with_limits(limits);
        Self {
            mock: Mock::new(),
            profiler,
        }
    }

    fn lane(&self, name: &str, device: usize) -> Lane {
        let stream = self.mock.new_queue_on(device);
        let track = self
            .profiler
            .track(name, &Queue::from_backend(stream.clone()));
        Lane { stream, track }
    }

    /// One kernel a step in the region `work`, with the given times.
    fn run(&self, times: impl IntoIterator<Item = Duration>) -> Profile {
        let lane = self.lane("compute", 0);
        for time in times {
            lane.kernel("work", time);
            self.profiler.step();
        }
        self.profiler.finish()
    }
}

impl Lane {
    fn kernel(&self, name: &str, time: Duration) {
        self.track.time(name, || self.stream.launch(time));
    }
}

/// A program that nests, overlaps, loses calls and leaves some unfinished, all at random.
fn random_profile(seed: u64, actions: u32) -> Profile {
    let mut rng = Rng::with_seed(seed);
    let process = Process::with_limits(Limits::default().steps(rng.usize(1..40)).depth(4));
    process.profiler.keep_timeline(1000);
    process.profiler.sample_every(rng.u64(0..3).max(1));
    process.profiler.label("rank", rng.u32(0..12));
    process.mock.set_f32_readings(true);
    let lanes = [("compute", 0), ("compute", 0), ("copy", 0), ("compute", 1)];
    let lanes = lanes.map(|(name, device)| process.lane(name, device));
    let mut open = Vec::new();
    for _ in 0..actions {
        let lane = &lanes[rng.usize(..lanes.len())];
        let name = AWKWARD_NAMES[rng.usize(..AWKWARD_NAMES.len())];
        match rng.u32(0..20) {
            0..3 => open.push(lane.track.region(name)),
            3 => open.push(lane.track.detached(name)),
            4..7 => drop(open.pop()),
            7 if !open.is_empty() => drop(open.remove(0)),
            8 => lane.stream.spoil_next_mark(BadStamp::Reversed),
            9..12 => process.profiler.step(),
            12..14 => process.mock.advance(us(rng.u64(0..400_000))),
            _ => lane.kernel(name, Duration::from_nanos(rng.u64(1..3_000_000))),
        }
    }
    process.profiler.snapshot()
}

/// `profile` as it reads after `edit` has changed its saved form.
fn edited(profile: &Profile, edit: impl FnOnce(&mut serde_json::Value)) -> Profile {
    let mut file: serde_json::Value =
        serde_json::from_slice(&profile.to_bytes()).expect("it is JSON");
    edit(&mut file["profile"]);
    Profile::from_bytes(file.to_string().as_bytes()).expect("the edit is sound")
}

/// `suite` as it reads after `edit` has changed the saved form of its first result.
fn edited_suite(suite: &Suite, edit: impl FnOnce(&mut serde_json::Value)) -> Suite {
    let mut file: serde_json::Value =
        serde_json::from_slice(&suite.to_bytes()).expect("it is JSON");
    edit(&mut file["suite"]["results"][0]);
    Suite::from_bytes(file.to_string().as_bytes()).expect("the edit is sound")
}

fn only_change(comparison: &Comparison) -> &Change {
    assert_eq!(comparison.changes().len(), 1, "{comparison}");
    &comparison.changes()[0]
}

/// A benchmark on a machine of its own, with the queue under it.
fn bench_on(device: usize) -> (Bench, MockQueue) {
    let mock = Mock::new();
    mock.set_mark_cost(us(2));
    let stream = mock.new_queue_on(device);
    let bench = Bench::new(&Queue::from_backend(stream.clone()));
    (bench.warm_up(Duration::ZERO), stream)
}

/// A suite with one case of each name, whose samples are all the same.
fn steady_suite(cases: &[(&str, Duration)]) -> Suite {
    let (bench, stream) = bench_on(0);
    let run = |&(name, time): &(&str, Duration)| bench.run(name, || stream.launch(time));
    cases
        .iter()
        .map(run)
        .collect::<Result<_, _>>()
        .expect("the mock does not fail")
}
