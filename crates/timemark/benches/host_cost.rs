//! What a region costs the host, beside `Instant::now()` in the same run.
//!
//! The track is on the host backend, or on all the queues of a mock. There a region reads the mock's
//! clock, and the median leaves out the rounds in which the journal is read, as a tracer's thread
//! mostly does that.
//!
//! `cargo bench -p timemark --bench host_cost`

use std::hint::black_box;
use std::time::{Duration, Instant};

use timemark::mock::Mock;
use timemark::{Profiler, Queue, Track};

const ROUNDS: usize = 4001;
const STEPS: u32 = 11;
const REGIONS_A_STEP: u32 = 100;

/// Nanoseconds for each call of `region`, with the steps and the collection counted in.
fn round(profiler: &Profiler, mut region: impl FnMut()) -> f64 {
    let start = Instant::now();
    for _ in 0..STEPS {
        (0..REGIONS_A_STEP).for_each(|_| region());
        profiler.step();
    }
    start.elapsed().as_nanos() as f64 / f64::from(STEPS * REGIONS_A_STEP)
}

fn profiler(set_up: impl FnOnce(&Profiler)) -> (Profiler, Track) {
    let profiler = Profiler::new();
    set_up(&profiler);
    let track = profiler.track("cpu", &Queue::host());
    (profiler, track)
}

fn traced(mock: &Mock) -> (Profiler, Track) {
    let profiler = Profiler::new();
    let track = profiler.track("gpu", &mock.all());
    (profiler, track)
}

/// Its first burst was dear, and then the mock's clock stops, so the budget never earns another.
fn between_bursts() -> (Profiler, Track) {
    let mock = Mock::new();
    let (profiler, track) = traced(&mock);
    profiler.limit_cost(1e-6);
    for ms in [20; 12].into_iter().chain([10; 28]) {
        mock.advance(Duration::from_millis(ms));
        profiler.step();
    }
    (profiler, track)
}

fn main() {
    let (on, chained) = (profiler(|_| {}), profiler(|_| {}));
    let skipping = profiler(|profiler| profiler.sample_every(u64::MAX));
    let off = profiler(|profiler| profiler.set_enabled(false));
    let (all, resting) = (traced(&Mock::new()), between_bursts());
    let regions = |(profiler, track): &(Profiler, Track)| {
        round(profiler, || {
            drop(black_box(track).region(black_box("forces")))
        })
    };
    let scopes = |(profiler, track): &(Profiler, Track)| {
        round(profiler, || {
            black_box(track).time(black_box("forces"), || {})
        })
    };
    let cases: [(&str, &dyn Fn() -> f64); 10] = [
        ("Instant::now()", &|| {
            round(&off.0, || _ = black_box(Instant::now()))
        }),
        ("a region by `time`", &|| scopes(&on)),
        ("a region by `region`", &|| regions(&on)),
        ("a region by `next`", &|| {
            let mut region = chained.1.region("forces");
            round(&chained.0, || region.next(black_box("forces")))
        }),
        ("`time` on all queues", &|| scopes(&all)),
        ("`time` between bursts", &|| scopes(&resting)),
        ("`time` that sampling skips", &|| scopes(&skipping)),
        ("`time` with the profiler off", &|| scopes(&off)),
        ("`region` with the profiler off", &|| regions(&off)),
        ("a free region, never asked for", &|| {
            round(&off.0, || drop(timemark::region(black_box("forces"))))
        }),
    ];

    // Interleaved, so that a busy spell of the machine falls on every case alike.
    let mut rounds = cases.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for ((_, case), times) in cases.iter().zip(&mut rounds) {
            times.push(case());
        }
    }
    let medians =
        rounds.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!("{:<32}{:>8}{:>16}", "", "ns", "Instant::now()");
    for ((name, _), ns) in cases.iter().zip(medians) {
        println!("{name:<32}{ns:>8.1}{:>16.2}", ns / medians[0]);
    }
}
