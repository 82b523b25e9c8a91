//! How often the gate fails a whole table, in a seeded simulation. docs/figures.md holds the table
//! of `cargo test --release -p timemark-report --test gate_rates -- --nocapture`.

mod turns;

use std::f64::consts::TAU;

use fastrand::Rng;
use timemark_core::{Clock, DeviceInfo, DeviceKind};
use timemark_report::raw::{DeviceData, ProfileData, RowData, Share, TrackData};
use timemark_report::{Compare, Profile};

/// The rows of a table, and how many comparisons are made of it. An unoptimised build makes fewer,
/// and allows for their chance.
const TABLES: [(usize, usize); 2] = match cfg!(debug_assertions) {
    true => [(5, 150), (200, 8)],
    false => [(5, 10_000), (200, 1_000)],
};
const STEPS: u64 = 10;
const CALL_SCATTER: f64 = 0.02;
const DEVICE_SCATTER: f64 = 0.01;
/// The runs a side of each column.
const RUNS: [usize; 3] = [1, 2, 3];

/// How much slower the host is in one run than usual, as a logarithm.
#[derive(Clone, Copy)]
enum Host {
    Steady,
    /// As seen on H200s: one build's launch-bound step took up to 1.76 times as long, and its
    /// rows' logarithms moved from 0.15 to 1.7 times as far as the step's.
    Drifting,
    /// The same, with only its two extremes.
    TwoSpeeds,
}

#[derive(Clone, Copy)]
enum Slower {
    Nothing,
    /// The first row, which is device-bound and a twentieth of the run.
    DeviceRow(f64),
    /// The last row, which is host-bound.
    HostRow(f64),
    Everything(f64),
}

struct Scenario {
    name: &'static str,
    host: Host,
    slower: Slower,
    /// Whether an undecided comparison counts with those that fail.
    or_undecided: bool,
    /// The least and the most percentage of those, for each of [`RUNS`].
    bounds: [(f64, f64); 3],
}

const SELDOM: [(f64, f64); 3] = [(0.0, 5.0), (0.0, 5.0), (0.0, 2.0)];
const ALWAYS: [(f64, f64); 3] = [(100.0, 100.0); 3];

const SCENARIOS: [Scenario; 7] = [
    Scenario {
        name: "No change",
        host: Host::Steady,
        slower: Slower::Nothing,
        or_undecided: true,
        bounds: SELDOM,
    },
    Scenario {
        name: "No change, a drifting host",
        host: Host::Drifting,
        slower: Slower::Nothing,
        or_undecided: false,
        bounds: SELDOM,
    },
    Scenario {
        name: "No change, a host of two speeds",
        host: Host::TwoSpeeds,
        slower: Slower::Nothing,
        or_undecided: false,
        bounds: SELDOM,
    },
    Scenario {
        name: "A device-bound row is 10% slower",
        host: Host::Steady,
        slower: Slower::DeviceRow(1.1),
        or_undecided: false,
        bounds: [(80.0, 100.0), (95.0, 100.0), (95.0, 100.0)],
    },
    Scenario {
        name: "It is twice as slow",
        host: Host::Drifting,
        slower: Slower::DeviceRow(2.0),
        or_undecided: false,
        bounds: ALWAYS,
    },
    Scenario {
        name: "A host-bound row is twice as slow",
        host: Host::Steady,
        slower: Slower::HostRow(2.0),
        or_undecided: true,
        bounds: ALWAYS,
    },
    Scenario {
        name: "All is twice as slow",
        host: Host::Steady,
        slower: Slower::Everything(2.0),
        or_undecided: true,
        bounds: ALWAYS,
    },
];

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}

/// A run of so many `rows`, of which the later half are host-bound.
fn run(rng: &mut Rng, rows: usize, host: Host, slower: Slower) -> Profile {
    let drift = match host {
        Host::Steady => 0.05 * normal(rng),
        Host::Drifting => 0.25 * normal(rng),
        Host::TwoSpeeds => f64::from(rng.bool()) * 1.76_f64.ln(),
    };
    let first_of_host = rows / 2;
    let mut wall_ns = 0;
    let mut row = |index: usize| {
        let is_hosts = index >= first_of_host;
        let place = index.saturating_sub(first_of_host) as f64 / (rows - 1 - first_of_host) as f64;
        let level = match (is_hosts, host) {
            (false, _) => 0.0,
            (true, Host::Steady) => drift,
            (true, _) => drift * (0.15 + 1.55 * place),
        } + DEVICE_SCATTER * normal(rng);
        let factor = match slower {
            Slower::DeviceRow(factor) if index == 0 => factor,
            Slower::HostRow(factor) if index == rows - 1 => factor,
            Slower::Everything(factor) => factor,
            _ => 1.0,
        };
        let share = if index == 0 {
            0.05
        } else {
            0.95 / (rows - 1) as f64
        };
        let mut row = RowData {
            name: index.to_string(),
            ..RowData::default()
        };
        for _ in 0..STEPS {
            let ns = (2e7 * share * factor * (level + CALL_SCATTER * normal(rng)).exp()) as u64;
            row.tally.times.record(ns);
            wall_ns += ns;
        }
        row.tally.launch_bound = Share {
            yes: u64::from(is_hosts) * STEPS,
            known: STEPS,
        };
        row
    };
    let rows = (0..rows).map(&mut row).collect();
    Profile::from(ProfileData {
        steps: STEPS,
        wall_ns,
        devices: vec![DeviceData {
            info: DeviceInfo::new("simulated:0", "Simulated", DeviceKind::Accelerator),
            clock: Clock::Span,
            covered_ns: None,
            mark_cost_ns: None,
            alignment_error_ns: None,
        }],
        tracks: vec![TrackData::default()],
        rows,
        ..ProfileData::default()
    })
}

impl Scenario {
    /// The percentage of comparisons that fail, for each of [`RUNS`].
    fn percents(&self, rng: &mut Rng, (rows, comparisons): (usize, usize)) -> [f64; 3] {
        let mut counts = [0_u32; 3];
        for _ in 0..comparisons {
            let [old, new] = [Slower::Nothing, self.slower]
                .map(|slower| RUNS.map(|_| run(rng, rows, self.host, slower)));
            for (count, runs) in counts.iter_mut().zip(RUNS) {
                let comparison = Compare::new().profiles(&old[..runs], &new[..runs]);
                let comparison = comparison.expect("they were measured alike");
                let counts = self.or_undecided || comparison.undecided().is_none();
                *count += u32::from(comparison.failed() && counts);
            }
        }
        counts.map(|count| 100.0 * f64::from(count) / comparisons as f64)
    }
}

#[test]
fn the_gate_seldom_fails_an_unchanged_program_and_seldom_passes_a_slower_one() {
    let headings = TABLES.map(|(rows, _)| RUNS.map(|runs| format!("{rows} rows, {runs} : {runs}")));
    println!("| Runs | Exit | {} |", headings.concat().join(" | "));
    println!("|---|---|{}", "--:|".repeat(2 * RUNS.len()));
    let (mut rng, mut missed) = (Rng::with_seed(1), Vec::new());
    for scenario in SCENARIOS {
        let mut cells = Vec::new();
        for table in TABLES {
            let errors = if cfg!(debug_assertions) { 3.0 } else { 0.0 };
            let chance = |bound: f64| errors * (bound * (100.0 - bound) / table.1 as f64).sqrt();
            let percents = scenario.percents(&mut rng, table);
            for ((percent, (least, most)), runs) in percents.iter().zip(scenario.bounds).zip(RUNS) {
                cells.push(format!("{percent:.1}%"));
                let holds = (least - chance(least)..=most + chance(most)).contains(percent);
                missed.extend((!holds).then_some((scenario.name, table.0, runs)));
            }
        }
        let exit = if scenario.or_undecided { "1 or 3" } else { "1" };
        println!("| {} | {exit} | {} |", scenario.name, cells.join(" | "));
    }
    assert_eq!(missed, []);
}
