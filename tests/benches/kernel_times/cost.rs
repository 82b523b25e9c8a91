//! The host's time for a launch. The rivals take turns, each with one region around a step.

use std::time::{Duration, Instant};

use timemark::{Profiler, Queue};
use timemark_tests::cuda::Gpu;

use crate::bare_records;

const ROUNDS: usize = 7;
/// Enough for several flushes, which are part of the cost.
const TURN: Duration = Duration::from_millis(250);
const LAUNCHES: u32 = 320;
const NODES: u32 = 200;

pub(crate) fn print(gpu: &Gpu) {
    let queue = gpu.queue();
    let launch = |kernels| (0..kernels).try_for_each(|_| gpu.spin(&queue, Duration::ZERO));
    let graph = gpu.capture(&queue, || launch(NODES)).unwrap();
    let steps: [(&str, u32, &dyn Fn()); 2] = [
        ("a kernel", LAUNCHES, &|| launch(LAUNCHES).unwrap()),
        ("a graph of 200", 1, &|| graph.launch(&queue, 1).unwrap()),
    ];
    let turn = |kernels, every, step| step_us(gpu, &queue, kernels, every, step);
    let untouched = steps.map(|(.., step)| median([(); 3].map(|()| turn(false, 1, step))));

    println!("\n| Launch of | Kernel times | us | Ratio to bare records |\n|---|---|---|---|");
    for ((name, launches, step), untouched_us) in steps.into_iter().zip(untouched) {
        let rounds = [(); ROUNDS].map(|()| {
            let mut bare_us = f64::NAN;
            let records = bare_records(|| bare_us = turn(false, 1, step));
            assert!(!records.is_empty());
            [
                bare_us,
                turn(true, 1, step),
                turn(true, 10, step),
                turn(false, 1, step),
            ]
        });
        let launches = f64::from(launches);
        println!("| {name} | never on | {:.2} | |", untouched_us / launches);
        let rivals = ["bare records", "on", "on, `sample_every(10)`", "off again"];
        for (index, rival) in rivals.into_iter().enumerate() {
            let us = median(rounds.map(|round| round[index])) / launches;
            let ratio = median(rounds.map(|round| round[index] / round[0]));
            println!("| {name} | {rival} | {us:.2} | {ratio:.3} |");
        }
    }
}

/// The mean of the host's time in a step, less its wait for the device.
fn step_us(gpu: &Gpu, queue: &Queue, kernels: bool, every: u64, step: &dyn Fn()) -> f64 {
    let profiler = Profiler::new();
    profiler.time_kernels(kernels);
    let track = profiler.track("compute", queue);
    track.time("warm-up", step);
    gpu.wait(queue).unwrap();
    profiler.sample_every(every);
    let (began, mut spent, mut steps) = (Instant::now(), Duration::ZERO, 0);
    while began.elapsed() < TURN || steps % 10 != 0 {
        let started = Instant::now();
        track.time("step", step);
        profiler.step();
        spent += started.elapsed();
        gpu.wait(queue).unwrap();
        steps += 1;
    }
    let profile = profiler.finish();
    let busy_calls = profile.region("step").unwrap().busy_calls();
    assert_eq!(busy_calls, u64::from(kernels) * steps / every, "{profile}");
    spent.as_secs_f64() * 1e6 / steps as f64
}

fn median<const N: usize>(mut figures: [f64; N]) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[N / 2]
}
