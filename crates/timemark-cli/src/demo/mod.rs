//! `timemark demo`. `simulation.rs` is the part to read: it shows how a program uses the profiler.

#[cfg(feature = "cudarc")]
mod cuda;
mod device;
mod host;
#[cfg(feature = "opencl")]
mod opencl;
mod sea;
mod simulation;
mod solver;
mod verify;
#[cfg(feature = "wgpu")]
mod wgpu;

use std::path::{self, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::value_parser;
use indicatif::{ProgressBar, ProgressFinish};
use timemark::{DeviceKind, Profiler, View};

use self::sea::Grid;
use self::simulation::{Length, Timing, simulate};
use crate::{Outcome, output};

/// The time limit keeps a slow device, or a debug build, from making a first run long.
const DEFAULT_LENGTH: Length = Length {
    steps: 1000,
    time: Duration::from_secs(3),
};
/// Enough for the last 25,000 steps.
const TIMELINE_SPANS: usize = 100_000;

/// Run and profile a simulation of waves in shallow water
#[derive(Debug, clap::Args)]
#[command(after_help = "\
A device's result is first checked against the host's on a small grid. Exits 2 if it cannot run.

Examples:
  timemark demo
  timemark demo opencl:1 --steps 200 --size 1024
  timemark demo --kernels
  timemark demo --trace waves.trace.json
  mpirun -n 4 timemark demo --steps 100 --save 'run-{rank}.json'")]
pub(crate) struct Args {
    /// Where to run: host, cuda, cuda:1, opencl:0, wgpu... auto reads TIMEMARK_DEVICE, else takes the best
    #[arg(default_value = "auto")]
    device: String,

    /// The same as DEVICE
    #[arg(long = "device", value_name = "DEVICE", conflicts_with = "device")]
    named: Option<String>,

    /// How many steps to take [default: 1000, or as many as fit in 3 seconds]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = value_parser!(u32).range(1..))]
    steps: Option<u32>,

    /// The cells along a side, from 16 to 8192 [default: 4096 on a GPU, 2048 through wgpu, 512 on a CPU]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = value_parser!(u32).range(16..=8192))]
    size: Option<u32>,

    /// Show each region's kernels. It needs a CUDA device, and NVIDIA's CUPTI
    #[arg(long)]
    kernels: bool,

    /// Save the profile, for `show`, `trace` and `compare`. {rank}, {host} and {pid} are filled in
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,

    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Outcome {
    let [save, trace] = [&args.save, &args.trace].map(|path| path::absolute(path.as_ref()?).ok());
    if save.is_some() && save == trace {
        return Err("`--save` and `--trace` name the same file; give each its own".into());
    }
    let device = &device::choose(args.named.as_ref().unwrap_or(&args.device))?;
    let grid = args
        .size
        .map_or_else(|| device::default_grid(device), |n| Grid { n: n as usize });
    let length = args.steps.map_or(DEFAULT_LENGTH, |steps| Length {
        steps: steps.into(),
        time: Duration::MAX,
    });
    let on_device = |error| format!("cannot run the demo on {device}: {error}");

    output::note(format_args!(
        "Waves on a grid of {0} x {0}, on {device}",
        grid.n
    ));
    let capacity = Grid {
        n: grid.n.max(verify::GRID.n),
    };
    let mut solver = device::solver(device, capacity).map_err(on_device)?;
    if device.kind() != DeviceKind::Host {
        let difference = verify::against_host(&mut *solver).map_err(on_device)?;
        output::note(format_args!(
            "On a small grid it matches the host, to a relative {difference:.0e}"
        ));
    }

    let traced = device.id().starts_with("cuda").then(Timing::traced);
    let marked = || Timing::marked(Profiler::new(), &mut *solver).map_err(on_device);
    let timing = traced.flatten().map_or_else(marked, Ok)?;
    let profiler = &timing.0;
    if args.save.is_some() || args.trace.is_some() {
        profiler.keep_timeline(TIMELINE_SPANS);
    }
    profiler.time_kernels(args.kernels);
    profiler.label("size", grid.n);
    let progress = ProgressBar::new(length.steps).with_finish(ProgressFinish::AndClear);
    let ending = simulate(&mut *solver, &timing, grid, length, &progress);
    let profile = profiler.finish();
    drop(progress);
    let ending = ending.map_err(on_device)?;

    output::note(format_args!(
        "After step {} the waves hold {:.2} J/m^2\n",
        ending.steps, ending.energy
    ));
    let has_kernels = (profile.regions().iter()).any(|region| !region.kernels().is_empty());
    match args.kernels && has_kernels {
        true => output::print(profile.view(View::Kernels))?,
        false => output::print(&profile)?,
    }
    if args.kernels && !has_kernels && profile.errors().next().is_none() {
        output::note(format_args!(
            "`--kernels` needs a CUDA device, and {device} is none"
        ));
    }

    // Each is tried, so that one bad path does not cost the other file.
    let saved = args.save.map(|path| ("profile", profile.save(path)));
    let traced = args.trace.map(|path| ("trace", profile.save_trace(path)));
    let mut code = ExitCode::SUCCESS;
    for (what, written) in saved.into_iter().chain(traced) {
        match written {
            Ok(path) => output::note(format_args!("Saved the {what} as {}", path.display())),
            Err(error) => {
                output::note(format_args!("error: {error}"));
                code = ExitCode::from(2);
            }
        }
    }
    Ok(code)
}
