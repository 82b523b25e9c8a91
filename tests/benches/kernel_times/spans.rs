//! The spans of traced regions, against marks in the same run, the wall time and a planted stall.

use std::thread;
use std::time::{Duration, Instant};

use timemark::{Profiler, Queue, Role};
use timemark_tests::cuda::Gpu;

use crate::{MS, US, error, finished, ms};

pub(crate) fn print(gpu: &Gpu) {
    let queues = [(); 3].map(|()| gpu.queue());
    println!("\n| Bound by | Region | Traced, ms | Two marks | Error |\n|---|---|--:|--:|--:|");
    against_marks(gpu, &queues[0], "the host", (2 * US, 20 * US));
    against_marks(gpu, &queues[0], "the device", (20 * US, Duration::ZERO));
    println!(
        "\n| Streams | Top rows, ms | Of which `(overlap)` | Wall time | Error |\n|---|--:|--:|--:|--:|"
    );
    against_the_wall(gpu, &queues[..1]);
    against_the_wall(gpu, &queues);
    println!("\n| A stall, behind work of | Slept, ms | Charged | Error |\n|---|--:|--:|--:|");
    stall(gpu, &queues[0], Duration::ZERO);
    stall(gpu, &queues[0], 30 * MS);
}

/// Each kernel takes `kernel` on the device, and the host launches one in each `pace`.
fn against_marks(gpu: &Gpu, queue: &Queue, bound: &str, (kernel, pace): (Duration, Duration)) {
    const STEPS: u32 = 50;
    const REGIONS: [(&str, u32); 2] = [("short", 50), ("long", 250)];
    let profilers = [Profiler::new(), Profiler::new()];
    let traced = profilers[0].track("program", &Queue::all());
    let marked = profilers[1].track("compute", queue);
    let launch = |_| {
        let began = Instant::now();
        gpu.spin(queue, kernel).unwrap();
        while began.elapsed() < pace {}
    };
    marked.time("warm-up", || launch(0));
    for _ in 0..STEPS {
        for (name, kernels) in REGIONS {
            traced.time(name, || marked.time(name, || (0..kernels).for_each(launch)));
        }
        profilers.iter().for_each(Profiler::step);
    }
    gpu.wait(queue).unwrap();
    let profiles = profilers.each_ref().map(finished);
    for (name, _) in REGIONS {
        let [traced, marked] =
            (profiles.each_ref()).map(|all| ms(all.region(name).unwrap().mean()));
        println!(
            "| {bound} | {name} | {traced:.3} | {marked:.3} | {} |",
            error(traced, marked)
        );
    }
}

fn against_the_wall(gpu: &Gpu, queues: &[Queue]) {
    let profiler = Profiler::new();
    let track = profiler.track("program", &Queue::all());
    for _ in 0..200 {
        track.time("data", || thread::sleep(200 * US));
        for (name, queue) in ["a", "b", "c"].into_iter().zip(queues.iter().cycle()) {
            let _region = track.region(name);
            (0..10).for_each(|_| gpu.spin(queue, 50 * US).unwrap());
        }
        gpu.spin(&queues[0], 100 * US).unwrap();
        queues.iter().for_each(|queue| gpu.wait(queue).unwrap());
        profiler.step();
    }
    let profile = finished(&profiler);
    let wall_ms = ms(Some(profile.wall()));
    let (mut sum_ms, mut overlap_ms) = (0.0, 0.0);
    for row in profile.regions().into_iter().chain(profile.remainders()) {
        match row.role() {
            Role::Overlap => overlap_ms += ms(row.total()),
            _ => sum_ms += ms(row.total()),
        }
    }
    let (streams, sum_ms) = (queues.len(), sum_ms - overlap_ms);
    let error = error(sum_ms, wall_ms);
    println!("| {streams} | {sum_ms:.1} | -{overlap_ms:.1} | {wall_ms:.1} | {error} |");
}

fn stall(gpu: &Gpu, queue: &Queue, ahead: Duration) {
    const STEPS: u32 = 10;
    let (profiler, mut slept) = (Profiler::new(), Duration::ZERO);
    let track = profiler.track("program", &Queue::all());
    for _ in 0..STEPS {
        track.time("before", || gpu.spin(queue, ahead)).unwrap();
        track.time("stall", || {
            let began = Instant::now();
            thread::sleep(20 * MS);
            slept += began.elapsed();
        });
        track.time("after", || gpu.spin(queue, MS)).unwrap();
        gpu.wait(queue).unwrap();
        profiler.step();
    }
    let charged_ms = ms(finished(&profiler).region("stall").unwrap().mean());
    let slept_ms = ms(Some(slept / STEPS));
    let error = if ahead.is_zero() {
        error(charged_ms, slept_ms)
    } else {
        String::new()
    };
    println!("| {ahead:?} | {slept_ms:.3} | {charged_ms:.3} | {error} |");
}
