//! The process's memory after 100 million records, in a program that never reads its profile.

use std::env;

use timemark::{Profiler, Queue};
use timemark_tests::cuda::{Gpu, stand_in};
use timemark_tests::{Process, Sim, peak_memory_mib};

use crate::{US, finished};

const RECORDS_PER_KERNEL: u32 = 1000;
const KERNELS: u32 = 100_000;

pub(crate) fn print() {
    if !Sim::is_given() {
        let child = Process::new(env::current_exe().unwrap()).args(["volume"]);
        let child = child.stand_in(&stand_in(&["recent"]));
        let outcome = child
            .setting("RECORDS_PER_KERNEL", RECORDS_PER_KERNEL)
            .run();
        return print!("{}", outcome.assert_success().stdout);
    }
    let (gpu, profiler) = (Gpu::open(0), Profiler::new());
    let (queue, track) = (gpu.queue(), profiler.track("program", &Queue::all()));
    // No region closes, so the profiler never flushes.
    track.time("work", || {
        (0..KERNELS).for_each(|_| gpu.spin(&queue, 10 * US).unwrap())
    });
    gpu.wait(&queue).unwrap();
    let records = finished(&profiler).region("work").unwrap().kernels()[0].calls();
    println!("{records} records: a peak of {:.1} MiB", peak_memory_mib());
}
