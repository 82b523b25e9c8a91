//! Regions inside graphs: what a mark adds, and how near a replay's time is to CUPTI's.

use std::time::Duration;

use timemark::{Profiler, Queue};
use timemark_tests::cuda::{Gpu, Graph};
use timemark_tests::cupti::{Cupti, KernelRecord};

use crate::rounds::{Rounds, at_most, finish, heading, verdict};

const KERNELS: usize = 50;
const LAUNCHES: u64 = 10;
const REPLAYS: u64 = 1000;
const US: Duration = Duration::from_micros(1);

pub(crate) fn run(gpu: &Gpu) {
    let queue = gpu.queue();
    mark_cost(gpu, &queue);
    accuracy(gpu, &queue);
}

/// A chain of kernels, each in a region if there is a `profiler`.
fn chain<'a>(
    gpu: &'a Gpu,
    queue: &Queue,
    profiler: Option<&Profiler>,
    (kernels, spin): (usize, Duration),
) -> Graph<'a> {
    let track = profiler.map(|profiler| {
        profiler.time_graphs(true);
        profiler.track("decode", queue)
    });
    let launch = |_| {
        let _region = track.as_ref().map(|track| track.region("work"));
        gpu.spin(queue, spin)
    };
    let graph = gpu.capture(queue, || (0..kernels).try_for_each(launch));
    graph.unwrap()
}

fn mark_cost(gpu: &Gpu, queue: &Queue) {
    heading("A mark in a graph", &["kernels", "us added", "target"]);
    for spin in [2 * US, 10 * US, 100 * US] {
        let profiler = Profiler::new();
        let graphs = [None, Some(&profiler)].map(|with| chain(gpu, queue, with, (KERNELS, spin)));
        let rounds = Rounds::take(5, graphs.len(), |rival| {
            // Keeps the device busy while the host enqueues the rest.
            graphs[rival].launch(queue, 1).unwrap();
            let start = queue.mark().unwrap();
            graphs[rival].launch(queue, LAUNCHES).unwrap();
            let time = queue.mark().unwrap().since(&start).unwrap();
            profiler.collect();
            time.as_nanos() as f64 / LAUNCHES as f64
        });
        finish(&profiler);
        let us = rounds.median(|round| round[1] - round[0]) / (2 * KERNELS) as f64 / 1000.0;
        println!("| {spin:?} | {us:.2} | {} |", at_most(us, Some(1.1)));
    }
}

fn accuracy(gpu: &Gpu, queue: &Queue) {
    let readings = [2 * US, 10 * US, 100 * US].map(|spin| {
        let profiler = Profiler::new();
        let graph = chain(gpu, queue, Some(&profiler), (1, spin));
        graph.launch(queue, REPLAYS).unwrap();
        (spin, finish(&profiler).region("work").unwrap())
    });

    let cupti = Cupti::load().unwrap();
    let columns = [
        "kernel",
        "calls",
        "mean, us",
        "CUPTI, us",
        "difference",
        "target",
    ];
    heading("1,000 replays back to back", &columns);
    for (spin, region) in readings {
        let records = cupti.kernels(|| {
            let graph = chain(gpu, queue, None, (1, spin));
            let ran = graph.launch(queue, REPLAYS).and_then(|()| gpu.wait(queue));
            ran.map_err(|failure| format!("{failure:?}").into())
        });
        let records = records.unwrap();
        assert_eq!(records.len() as u64, REPLAYS, "CUPTI missed kernels");
        let total: Duration = records.iter().map(KernelRecord::duration).sum();
        let [ours, theirs] =
            [region.mean().unwrap(), total / REPLAYS as u32].map(|time| time.as_secs_f64() * 1e6);
        let (calls, difference) = (region.calls(), ours - theirs);
        let met = calls == REPLAYS && difference.abs() <= 1.5;
        let verdict = verdict(met, "all, within 1.5");
        println!("| {spin:?} | {calls} | {ours:.2} | {theirs:.2} | {difference:+.2} | {verdict} |");
    }
}
