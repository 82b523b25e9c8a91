//! Each row's kernels and busy time, against a run of the same program under CUPTI alone.

use std::thread;

use timemark::{Profile, Profiler, Queue, Track};
use timemark_tests::cuda::Gpu;
use timemark_tests::cupti::{KernelRecord, bare_records};

use crate::{US, error, finished, ms};

const STEPS: usize = 100;
const LAYERS: usize = 8;
/// The innermost rows of a layer and of the graph, each with its kernels and their microseconds.
const LAYER: [(&str, usize, u32); 3] = [("norm", 10, 0), ("attn", 20, 1), ("backward", 12, 2)];
const GRAPH: [(&str, usize, u32); 2] = [("left", 4, 20), ("right", 3, 40)];
const ROWS: [&str; 7] = [
    "layer",
    "layer/norm",
    "layer/attn",
    "layer/backward",
    "graph",
    "graph/left",
    "graph/right",
];

pub(crate) fn print(gpu: &Gpu) {
    let queues = [gpu.queue(), gpu.queue()];
    let profile = |queue: &Queue, has_marks| -> Profile {
        let profiler = Profiler::new();
        profiler.time_kernels(has_marks);
        let track = profiler.track("program", queue);
        run(gpu, &queues, Some(&track), (!has_marks).then_some(&track));
        let profile = finished(&profiler);
        profiler.time_kernels(false);
        profile
    };
    let profiles = [
        ("traced", profile(&Queue::all(), false)),
        ("marks", profile(&queues[0], true)),
    ];

    let mut records = bare_records(|| run(gpu, &queues, None, None)).unwrap();
    records.sort_by_key(|record| record.launch);
    let paths = |parent: &'static str, rows: &'static [(&str, usize, u32)]| {
        (rows.iter()).flat_map(move |(name, kernels, _)| vec![format!("{parent}/{name}"); *kernels])
    };
    let step = (0..LAYERS).flat_map(|_| paths("layer", &LAYER));
    let step = Vec::from_iter(step.chain(["ahead".into()]).chain(paths("graph", &GRAPH)));
    assert_eq!(records.len(), STEPS * step.len());

    println!("\n| Track | Region | Kernels | Reference | Busy, ms | Reference | Error |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    for (kind, profile) in profiles {
        // Marks find no regions inside a graph.
        for path in ROWS
            .into_iter()
            .filter(|path| kind == "traced" || !path.starts_with("graph/"))
        {
            let own = records
                .iter()
                .zip(step.iter().cycle())
                .filter(|(_, own)| own.starts_with(path));
            let own = Vec::from_iter(own.map(|(record, _)| *record));
            let region = profile.region(path).unwrap();
            let kernels: u64 = region.kernels().iter().map(|kernel| kernel.calls()).sum();
            let (count, busy_ms, true_ms) = (own.len(), ms(region.busy()), union_ms(own));
            let error = error(busy_ms, true_ms);
            println!(
                "| {kind} | {path} | {kernels} | {count} | {busy_ms:.3} | {true_ms:.3} | {error} |"
            );
        }
    }
}

/// A launch-bound loop, in which another thread launches `backward`, and a graph has two branches.
fn run(gpu: &Gpu, queues: &[Queue; 2], track: Option<&Track>, in_graph: Option<&Track>) {
    let [queue, side] = queues;
    let launch =
        |queue, kernels, us: u32| (0..kernels).for_each(|_| gpu.spin(queue, us * US).unwrap());
    let graph = gpu.capture(queue, || {
        gpu.follow(side, queue)?;
        for ((name, kernels, us), branch) in GRAPH.into_iter().zip(queues) {
            let _region = in_graph.map(|track| track.region(name));
            launch(branch, kernels, us);
        }
        gpu.follow(queue, side)
    });
    let graph = graph.unwrap();
    for _ in 0..STEPS {
        for _ in 0..LAYERS {
            let _layer = track.map(|track| track.region("layer"));
            for (name, kernels, us) in LAYER {
                let _region = track.map(|track| track.region(name));
                match name {
                    "backward" => {
                        thread::scope(|scope| _ = scope.spawn(|| launch(queue, kernels, us)))
                    }
                    _ => launch(queue, kernels, us),
                }
            }
        }
        // The branches then start together. Otherwise their overlap follows the host's pace.
        launch(queue, 1, 1000);
        let _region = track.map(|track| track.region("graph"));
        graph.launch(queue, 1).unwrap();
    }
    gpu.wait(queue).unwrap();
}

fn union_ms(mut records: Vec<KernelRecord>) -> f64 {
    records.sort_unstable();
    let (mut ns, mut reached_ns) = (0, 0);
    for record in records {
        ns += (record.end_ns).saturating_sub(record.start_ns.max(reached_ns));
        reached_ns = reached_ns.max(record.end_ns);
    }
    ns as f64 / 1e6
}
