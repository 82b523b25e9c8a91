//! What tracing adds to a step. The rivals take turns.

use std::time::{Duration, Instant};

use timemark::{Profiler, Queue, Role, Track};
use timemark_tests::cuda::{Gpu, Graph};
use timemark_tests::cupti::{bare_records, unload};

use crate::{US, error, finished, median, ms};

const ROUNDS: usize = 31;
/// Short, since a host's speed drifts. It holds a flush and several buffers, which are part of the cost.
const TURN: Duration = Duration::from_millis(110);
/// As a step of a small Llama's decoding: each layer has a region, with 8 in it and 7 kernels.
const LAYERS: usize = 50;
const PARTS: [&str; 8] = ["norm", "q", "k", "v", "attend", "out", "mlp", "view"];
const GRAPH_TURNS: usize = 5;
const NODES: usize = 360;
const NODE_US: [u32; 2] = [2, 10];

pub(crate) fn print(gpu: &Gpu) {
    let queue = gpu.queue();
    let wait = || gpu.wait(&queue).unwrap();
    let eager = |track: Option<&Track>| {
        for _ in 0..LAYERS {
            let _layer = track.map(|track| track.region("layer"));
            for name in PARTS {
                let _part = track.map(|track| track.region(name));
                if name != "view" {
                    gpu.spin(&queue, Duration::ZERO).unwrap();
                }
            }
        }
    };
    let plain = || mean(steps_us(|| (eager(None), wait()).1));
    let untraced = || {
        unload(|| (eager(None), wait()).1).unwrap();
        plain()
    };
    let traced = |every, has_parts: bool| {
        let profiler = Profiler::new();
        profiler.sample_every(every);
        let track = profiler.track("program", &Queue::all());
        let us = mean(steps_us(|| {
            match has_parts {
                true => eager(Some(&track)),
                false => track.time("layer", || eager(None)),
            }
            wait();
            profiler.step();
        }));
        assert!(
            finished(&profiler)
                .region("layer")
                .unwrap()
                .busy()
                .is_some()
        );
        us
    };
    let marked = || {
        let profiler = Profiler::new();
        profiler.time_kernels(true);
        let track = profiler.track("compute", &queue);
        let us = mean(steps_us(|| {
            (eager(Some(&track)), wait(), profiler.step()).1
        }));
        assert!(
            finished(&profiler)
                .region("layer")
                .unwrap()
                .busy()
                .is_some()
        );
        profiler.time_kernels(false);
        us
    };
    let bare = || {
        let mut us = f64::NAN;
        assert!(!bare_records(|| us = plain()).unwrap().is_empty());
        us
    };
    let rivals: [(&str, &dyn Fn() -> f64); 6] = [
        ("Untraced", &untraced),
        ("Bare records with launch callbacks", &bare),
        ("`Queue::all()`, 450 regions", &|| traced(1, true)),
        ("`Queue::all()`, 1 region", &|| traced(1, false)),
        ("`Queue::all()`, 450 regions, `sample_every(10)`", &|| {
            traced(10, true)
        }),
        ("Marks and kernel times, 450 regions", &marked),
    ];
    let rounds = [(); ROUNDS].map(|()| rivals.map(|(_, turn)| turn()));
    println!("\n| A step of 350 kernels | us | Added | Ratio to bare records | Its quartiles |");
    println!("|---|--:|--:|--:|--:|");
    for (index, (name, _)) in rivals.into_iter().enumerate() {
        let us = median(rounds.map(|round| round[index]));
        let added_us = median(rounds.map(|round| round[index] - round[0]));
        let mut ratios = rounds.map(|round| (round[index] - round[0]) / (round[1] - round[0]));
        ratios.sort_by(f64::total_cmp);
        let [low, ratio, high] = [1, 2, 3].map(|quarter| ratios[ROUNDS * quarter / 4]);
        println!("| {name} | {us:.0} | {added_us:.0} | {ratio:.2} | {low:.2} to {high:.2} |");
    }

    untraced();
    let replays_us = NODE_US.map(|us| {
        let graph = chain(gpu, &queue, us);
        let turn = |_| mean(steps_us(|| (graph.launch(&queue, 1).unwrap(), wait()).1));
        median((0..GRAPH_TURNS).map(turn))
    });
    println!(
        "\n| A graph of {NODES}, each of | Untraced, us | Traced | Busy | `(timemark)` | Traced less that | Error |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (node_us, untraced_us) in NODE_US.into_iter().zip(replays_us) {
        let mut turns = [(); GRAPH_TURNS].map(|()| traced_replay_us(gpu, &queue, node_us));
        turns.sort_by(|a, b| (a[0] - a[2]).total_cmp(&(b[0] - b[2])));
        let [us, busy_us, ours_us] = turns[GRAPH_TURNS / 2];
        let (rest_us, error) = (us - ours_us, error(us - ours_us, untraced_us));
        println!(
            "| {node_us} us | {untraced_us:.0} | {us:.0} | {busy_us:.0} | {ours_us:.0} | {rest_us:.0} | {error} |"
        );
    }
}

fn chain<'a>(gpu: &'a Gpu, queue: &Queue, node_us: u32) -> Graph<'a> {
    let launch = || (0..NODES).try_for_each(|_| gpu.spin(queue, node_us * US));
    gpu.capture(queue, launch).unwrap()
}

/// A step that waits for one replay, its busy time, and its time in `(timemark)`.
fn traced_replay_us(gpu: &Gpu, queue: &Queue, node_us: u32) -> [f64; 3] {
    let profiler = Profiler::new();
    let track = profiler.track("program", &Queue::all());
    let graph = chain(gpu, queue, node_us);
    let step = || {
        track.time("replay", || graph.launch(queue, 1)).unwrap();
        gpu.wait(queue).unwrap();
        profiler.step();
    };
    let totals = || {
        let profile = finished(&profiler);
        let replay = profile.region("replay").unwrap();
        let ours = (profile.remainders().into_iter()).find(|row| row.role() == Role::Tracing);
        [
            replay.calls() as f64,
            ms(replay.busy()),
            ms(ours.unwrap().total()),
        ]
    };
    // The tracer's start and the graph's upload are no part of a step.
    step();
    let (before, step_us, after) = (totals(), mean(steps_us(step)), totals());
    let [steps, busy_ms, ours_ms] = [0, 1, 2].map(|at| after[at] - before[at]);
    [step_us, busy_ms * 1e3 / steps, ours_ms * 1e3 / steps]
}

/// The wall time of each step in a turn, after a few to warm up.
fn steps_us(step: impl Fn()) -> Vec<f64> {
    (0..10).for_each(|_| step());
    let (began, mut times) = (Instant::now(), Vec::new());
    while began.elapsed() < TURN || times.len() % 10 != 0 {
        let started = Instant::now();
        step();
        times.push(started.elapsed().as_secs_f64() * 1e6);
    }
    times
}

fn mean(figures: Vec<f64>) -> f64 {
    figures.iter().sum::<f64>() / figures.len() as f64
}
