//! How true kernel times are and what they cost, against CUPTI's bare records. It needs an NVIDIA
//! GPU, and prints the tables of docs/kernels.md.

#![expect(clippy::unwrap_used, reason = "a failure here ends the benchmark")]

mod cost;
mod truth;

use timemark_tests::cuda::Gpu;
use timemark_tests::cupti::{Cupti, KernelRecord};

fn main() {
    let gpu = Gpu::open(0);
    println!("{}", gpu.queue().info().device());
    // First, since it also times a process that CUPTI has never touched.
    cost::print(&gpu);
    truth::print(&gpu);
}

/// The records of `work`, which waits for its kernels, with timemark's kernel times off.
fn bare_records(work: impl FnOnce()) -> Vec<KernelRecord> {
    let work = || {
        work();
        Ok(())
    };
    // Loaded each time, since kernel times register callbacks of their own.
    Cupti::load().unwrap().kernels(work).unwrap()
}
