//! Each row's kernels and busy time, against a pass in which its work runs alone under CUPTI.

use std::thread;
use std::time::Duration;

use timemark::Profiler;
use timemark_tests::cuda::Gpu;
use timemark_tests::cupti::KernelRecord;

use crate::bare_records;

const STEPS: usize = 50;
const LAYERS: usize = 8;

pub(crate) fn print(gpu: &Gpu) {
    let (queue, side) = (gpu.queue(), gpu.queue());
    let launch = |queue, kernels, ns| {
        (0..kernels).for_each(|_| gpu.spin(queue, Duration::from_nanos(ns)).unwrap());
    };
    let graph = gpu.capture(&queue, || {
        gpu.follow(&side, &queue)?;
        launch(&queue, 4, 20_000);
        launch(&side, 3, 40_000);
        gpu.follow(&queue, &side)
    });
    let graph = graph.unwrap();
    let norm = || launch(&queue, 10, 0);
    let attn = || launch(&queue, 20, 1000);
    let backward = || thread::scope(|scope| _ = scope.spawn(|| launch(&queue, 12, 2000)));
    let replay = || graph.launch(&queue, 1).unwrap();
    let layer = || _ = (norm(), attn(), backward());

    let profiler = Profiler::new();
    profiler.time_kernels(true);
    let track = profiler.track("compute", &queue);
    for _ in 0..STEPS {
        let mut step = track.region("step");
        for _ in 0..LAYERS {
            let _layer = track.region("layer");
            track.time("norm", norm);
            track.time("attn", attn);
            track.time("backward", backward);
        }
        step.next("two branches");
        replay();
        drop(step);
        profiler.step();
    }
    let profile = profiler.finish();
    profiler.time_kernels(false);

    let rows: [(&str, &dyn Fn()); 6] = [
        ("step", &|| (0..LAYERS).for_each(|_| layer())),
        ("step/layer", &layer),
        ("step/layer/norm", &norm),
        ("step/layer/attn", &attn),
        ("step/layer/backward", &backward),
        ("two branches", &replay),
    ];
    println!("\n| Region | Kernels | Reference | Busy, ms | Reference | Error | Idle |");
    println!("|---|---|---|---|---|---|---|");
    for (path, work) in rows {
        let region = profile.region(path).unwrap();
        let records = bare_records(|| {
            for _ in 0..region.calls() {
                work();
                // A graph's branches overlap less on a dry queue, which is how the loop finds it.
                gpu.wait(&queue).unwrap();
            }
        });
        let kernels: u64 = region.kernels().iter().map(|kernel| kernel.calls()).sum();
        let (ms, true_ms) = (
            region.busy().unwrap().as_secs_f64() * 1e3,
            union_ms(&records),
        );
        println!(
            "| {path} | {kernels} | {} | {ms:.3} | {true_ms:.3} | {:+.2}% | {:.0}% |",
            records.len(),
            (ms / true_ms - 1.0) * 100.0,
            region.idle().unwrap() * 100.0,
        );
    }
}

/// `records` are in the order that they began.
fn union_ms(records: &[KernelRecord]) -> f64 {
    let (mut ns, mut reached_ns) = (0, 0);
    for record in records {
        ns += record
            .end_ns
            .saturating_sub(record.start_ns.max(reached_ns));
        reached_ns = reached_ns.max(record.end_ns);
    }
    ns as f64 / 1e6
}
