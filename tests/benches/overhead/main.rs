//! What the profiler costs on a GPU, beside the other ways to time work, in one run.
//!
//! `cargo bench -p timemark-tests --features cudarc,opencl --bench overhead [-- PART...]`
//!
//! docs/figures.md holds its figures. Rivals take turns in short rounds, and a figure is the median
//! over the rounds of a ratio within one. The output is Markdown.

#![expect(clippy::unwrap_used, reason = "a failure ends the benchmark")]

mod graphs;
mod host_cost;
mod kernels;
mod markers;
mod methods;
mod model;
mod rounds;
mod traced;

use std::process::ExitCode;
use std::sync::LazyLock;

use timemark_tests::cuda::Gpu;
use timemark_tests::opencl::{NVIDIA, POCL};

static GPU: LazyLock<Gpu> = LazyLock::new(|| {
    let gpu = Gpu::open(0);
    let queue = gpu.queue();
    let device = queue.info().device();
    println!("{device}, {}", device.driver().unwrap());
    gpu
});

/// In the order that they run. Graphs come last, since their CUPTI slows whatever follows it.
const PARTS: [(&str, fn()); 8] = [
    ("host", || host_cost::run(&GPU)),
    ("model", || model::run(&GPU)),
    ("kernels", || kernels::run(&GPU)),
    ("opencl", || markers::run(NVIDIA)),
    ("pocl", || markers::run(POCL)),
    ("traced", || model::run_traced(&GPU)),
    ("budget", || model::run_on_a_budget(&GPU)),
    ("graphs", || graphs::run(&GPU)),
];

fn main() -> ExitCode {
    let asked = std::env::args().skip(1).filter(|word| word != "--bench");
    let asked: Vec<_> = asked.collect();
    let names = PARTS.map(|(name, _)| name);
    if let Some(unknown) = asked.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("there is no part {unknown:?}; choose from {names:?}");
        return ExitCode::from(2);
    }
    for (name, part) in PARTS {
        if asked.iter().any(|word| word == name) || (asked.is_empty() && name != "pocl") {
            part();
        }
    }
    ExitCode::SUCCESS
}
