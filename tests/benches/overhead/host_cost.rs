//! The host's time for a region with no work in it, collection and notes included.

use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use timemark::Profiler;
use timemark_tests::cuda::Gpu;

use crate::methods::{self, Choose, Lane, Method};
use crate::rounds::{BATCH, Rounds, finish, heading, host_ns};

const ROUNDS: usize = 61;
/// Enough for a sample to hold the work that the profiler does only once in 1,024 regions.
const BATCHES: usize = 8;

const RIVALS: [(&str, Option<f64>); 7] = [
    ("bare driver calls", None),
    ("timemark, `time`", Some(1.15)),
    ("timemark, `next`", Some(0.65)),
    ("timemark's driver calls alone", None),
    ("cudarc's events, read later", None),
    ("cudarc's events, read at once", None),
    ("synchronize and `Instant`", None),
];
/// The rest have no periodic work, and are slow.
const CLOSE_RIVALS: usize = 4;

pub(crate) fn run(_: &Gpu) {
    let created: Choose = |context| context.new_stream().unwrap();
    let cases: [(_, _, Choose); 4] = [
        ("1 thread", 1, created),
        ("the null stream", 1, |context| context.default_stream()),
        ("the per-thread stream", 1, |context| {
            context.per_thread_stream()
        }),
        ("8 threads, a stream each", 8, created),
    ];
    for (title, threads, choose) in cases {
        let (profilers, together) = ([Profiler::new(), Profiler::new()], Barrier::new(threads));
        let rounds: Vec<_> = thread::scope(|scope| {
            let spawn = |_| scope.spawn(|| take_turns(&Lane::on(choose), &profilers, &together));
            let running: Vec<_> = (0..threads).map(spawn).collect();
            running.into_iter().map(|one| one.join().unwrap()).collect()
        });
        for profiler in &profilers {
            finish(profiler);
        }
        Rounds::mean(&rounds).print_costs(&format!("Host cost, {title}"), &RIVALS);
    }
    slowest_regions();
}

fn rivals<'a>(lane: &'a Lane, [plain, chained]: &[Profiler; 2]) -> [Method<'a>; 7] {
    [
        lane.bare(),
        methods::region(plain, &lane.queue),
        methods::next(chained, &lane.queue),
        lane.own_calls(),
        lane.cudarc_later(),
        lane.cudarc_at_once(),
        lane.synchronize_and_instant(),
    ]
}

fn take_turns(lane: &Lane, profilers: &[Profiler; 2], together: &Barrier) -> Rounds {
    let mut methods = rivals(lane, profilers);
    Rounds::take(ROUNDS, methods.len(), |rival| {
        let batches = if rival < CLOSE_RIVALS { BATCHES } else { 1 };
        together.wait();
        host_ns(batches, || methods[rival](&|| {}), || lane.drain())
    })
}

/// Collection comes in bursts, which a mean hides.
fn slowest_regions() {
    let (lane, profilers) = (Lane::new(), [Profiler::new(), Profiler::new()]);
    let mut methods = rivals(&lane, &profilers);
    let mut times = [(); CLOSE_RIVALS].map(|()| Vec::new());
    for _ in 0..ROUNDS * BATCHES {
        for (method, times) in methods.iter_mut().zip(&mut times) {
            times.extend((0..BATCH).map(|_| {
                let started = Instant::now();
                method(&|| {});
                started.elapsed()
            }));
            lane.drain();
        }
    }
    heading("Single regions", &["method", "median", "99%", "99.9%"]);
    for ((name, _), mut times) in RIVALS.iter().zip(times) {
        times.sort_unstable();
        let [median, high, highest] = [500, 990, 999].map(|at| times[times.len() * at / 1000]);
        println!("| {name} | {median:.1?} | {high:.1?} | {highest:.1?} |");
    }
}
