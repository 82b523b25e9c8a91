//! How often the gate fails a row, in a seeded simulation. docs/comparing.md holds the table of
//! `cargo test --release -p timemark-report --test gate_rates -- --nocapture`.

use std::f64::consts::TAU;

use fastrand::Rng;
use timemark_core::{Clock, DeviceInfo, DeviceKind};
use timemark_report::raw::{BenchData, DeviceData, ProfileData, RowData, TrackData};
use timemark_report::{BenchMethod, BenchResult, BenchStop, CacheMode, Compare, Profile, Suite};

/// An unoptimised build takes fewer rows, and allows for their chance.
const ROWS: usize = if cfg!(debug_assertions) { 400 } else { 20_000 };
const SAMPLES: usize = 50;
const SAMPLE_SCATTER: f64 = 0.02;

/// The old and the new runs of each column.
const RUNS: [(usize, usize); 6] = [(1, 1), (2, 1), (1, 2), (2, 2), (3, 3), (5, 5)];

#[derive(Clone, Copy)]
enum Bound {
    Any,
    AtMost(f64),
    AtLeast(f64),
}
use Bound::{Any, AtLeast, AtMost};

struct Scenario {
    name: &'static str,
    factor: f64,
    /// The standard deviation of the logarithm of a run's level.
    scatter: f64,
    /// Each sample is so many times longer, or else not, by the toss of a coin.
    second_peak: f64,
    /// On the percentage that fails, for each of [`RUNS`].
    bounds: [Bound; 6],
}

const SCENARIOS: [Scenario; 5] = [
    Scenario {
        name: "No change, 5% scatter",
        factor: 1.0,
        scatter: 0.05,
        second_peak: 1.0,
        bounds: [
            Any,
            AtMost(12.0),
            AtMost(12.0),
            AtMost(5.0),
            AtMost(2.5),
            AtMost(2.5),
        ],
    },
    Scenario {
        name: "No change, 2% scatter",
        factor: 1.0,
        scatter: 0.02,
        second_peak: 1.0,
        bounds: [AtMost(5.0); 6],
    },
    Scenario {
        name: "10% slower, 2% scatter",
        factor: 1.1,
        scatter: 0.02,
        second_peak: 1.0,
        bounds: [AtLeast(85.0); 6],
    },
    Scenario {
        name: "Twice as slow, 10% scatter",
        factor: 2.0,
        scatter: 0.1,
        second_peak: 1.0,
        bounds: [AtLeast(99.0); 6],
    },
    Scenario {
        name: "The same, two-peaked",
        factor: 2.0,
        scatter: 0.1,
        second_peak: 3.0,
        bounds: [Any, Any, Any, Any, AtLeast(99.0), AtLeast(99.0)],
    },
];

/// A factor about 1, whose logarithm is normal.
fn scattered(rng: &mut Rng, deviation: f64) -> f64 {
    let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
    (deviation * normal).exp()
}

impl Scenario {
    /// The samples of each row of one run.
    fn run(&self, rng: &mut Rng, factor: f64) -> Vec<Vec<u64>> {
        let row = |_| {
            let level_ns = 100_000.0 * factor * scattered(rng, self.scatter);
            let sample = |_| {
                let peak = if rng.bool() { self.second_peak } else { 1.0 };
                (level_ns * peak * scattered(rng, SAMPLE_SCATTER)) as u64
            };
            (0..SAMPLES).map(sample).collect()
        };
        (0..ROWS).map(row).collect()
    }
}

fn device() -> DeviceInfo {
    DeviceInfo::new("simulated:0", "Simulated", DeviceKind::Accelerator)
}

fn profile(rows: Vec<Vec<u64>>) -> Profile {
    let row = |(index, samples_ns): (usize, Vec<u64>)| {
        let mut row = RowData {
            name: index.to_string(),
            ..RowData::default()
        };
        samples_ns.iter().for_each(|&ns| row.tally.times.record(ns));
        row
    };
    Profile::from(ProfileData {
        steps: SAMPLES as u64,
        devices: vec![DeviceData {
            info: device(),
            clock: Clock::Span,
            covered_ns: None,
            mark_cost_ns: None,
            alignment_error_ns: None,
        }],
        tracks: vec![TrackData::default()],
        rows: rows.into_iter().enumerate().map(row).collect(),
        ..ProfileData::default()
    })
}

fn suite(rows: Vec<Vec<u64>>) -> Suite {
    let result = |(index, samples_ns): (usize, Vec<u64>)| {
        BenchResult::from(BenchData {
            name: index.to_string(),
            params: Vec::new(),
            device: device(),
            clock: Clock::Span,
            samples_ns,
            invalid_samples: 0,
            busy_ns: None,
            kernels: Default::default(),
            kernel_problem: None,
            floor: Some(Default::default()),
            tick_ns: None,
            bytes: None,
            flops: None,
            method: BenchMethod::Gated,
            cache: CacheMode::Warm,
            sustained: false,
            conditions: None,
            stop: BenchStop::SampleLimit,
            unknown_stop: None,
            warnings: Vec::new(),
            unknown_warnings: Vec::new(),
        })
    };
    rows.into_iter().enumerate().map(result).collect()
}

impl Bound {
    fn holds(self, percent: f64) -> bool {
        let errors = if cfg!(debug_assertions) { 3.0 } else { 0.0 };
        let chance = |bound: f64| errors * (bound * (100.0 - bound) / ROWS as f64).sqrt();
        match self {
            Any => true,
            AtMost(bound) => percent <= bound + chance(bound),
            AtLeast(bound) => percent >= bound - chance(bound),
        }
    }
}

#[test]
fn the_gate_seldom_fails_an_equal_row_and_seldom_passes_a_slower_one() {
    let headings = RUNS.map(|(old, new)| format!("{old} : {new}"));
    println!("| Rows | Of | {} |", headings.join(" | "));
    println!("|---|---|{}", "--:|".repeat(RUNS.len()));
    let (mut rng, mut missed) = (Rng::with_seed(1), Vec::new());
    for scenario in SCENARIOS {
        let mut side = |factor| [factor; 5].map(|factor| scenario.run(&mut rng, factor));
        let sides = [1.0, scenario.factor].map(&mut side);
        let profiles = sides.clone().map(|side| side.map(profile));
        let suites = sides.map(|side| side.map(suite));
        for kind in ["profiles", "suites"] {
            let percents = RUNS.map(|(old, new)| {
                let comparison = match kind {
                    "profiles" => Compare::new().profiles(&profiles[0][..old], &profiles[1][..new]),
                    _ => Compare::new().suites(&suites[0][..old], &suites[1][..new]),
                };
                let comparison = comparison.unwrap();
                let failed = comparison.changes().iter().filter(|change| change.fails());
                100.0 * failed.count() as f64 / ROWS as f64
            });
            let cells = percents.map(|percent| format!("{percent:.1}%"));
            println!("| {} | {kind} | {} |", scenario.name, cells.join(" | "));
            let cells = scenario.bounds.iter().zip(percents).zip(RUNS);
            let cells = cells.filter(|((bound, percent), _)| !bound.holds(*percent));
            missed.extend(cells.map(|(_, runs)| (scenario.name, kind, runs)));
        }
    }
    assert_eq!(missed, []);
}
