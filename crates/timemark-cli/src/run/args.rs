//! The arguments of `timemark run`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crate::format::Format;

/// Profile any program, with no edit and no rebuild, and print the table when it ends
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  timemark run ./simulate input.nml
  timemark run --save out python train.py
  timemark run --step timestep ./simulate     each call of that region is a step
  timemark run --budget 1% --save out python train.py
  timemark run --delay 30s --duration 10s ./server
  timemark run torchrun --nproc-per-node 4 train.py
  mpirun -n 64 timemark run --save out ./simulate

The table goes to stderr. The exit status is the command's, or 127 if that is not found, 126 if it
cannot be run, and 125 if timemark fails first.")]
pub(crate) struct Args {
    /// Keep the profiles, in this folder or under this .json name
    #[arg(long, value_name = "PATH")]
    pub(super) save: Option<PathBuf>,

    /// The form of the table; all but the default have every row
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    pub(super) format: Format,

    /// List every kernel of each region
    #[arg(long)]
    pub(super) kernels: bool,

    #[command(flatten)]
    pub(super) recording: Recording,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    pub(super) command: Vec<OsString>,
}

/// What is recorded of a traced command.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub(crate) struct Recording {
    /// Count each call of this region as a step, and leave out what comes before the first
    #[arg(long, value_name = "REGION")]
    pub(crate) step: Option<String>,

    /// Begin to record this long after the start, as in 30s or 5min
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub(crate) delay: Option<Duration>,

    /// Record for this long; the command goes on to its end
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub(crate) duration: Option<Duration>,

    /// Record from the program's first cudaProfilerStart to its cudaProfilerStop
    #[arg(long, conflicts_with_all = ["delay", "duration"])]
    pub(crate) on_request: bool,

    /// Time only bursts of steps, as many as this share of the run pays for, as in 1%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub(crate) budget: Option<f64>,

    /// Time this many levels of regions
    #[arg(long, value_name = "N")]
    pub(crate) depth: Option<NonZeroUsize>,

    /// Give PyTorch's operators rows under their modules, with their shapes
    #[arg(long)]
    pub(crate) operators: bool,

    /// Keep a timeline in the saved profiles, for `timemark trace`
    #[arg(long)]
    pub(crate) timeline: bool,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let plain = String::from_iter(text.split_whitespace());
    timemark::process::share(&plain).ok_or("give a share such as 1% or 0.01")
}

pub(crate) fn time(text: &str) -> Result<Duration, &'static str> {
    let plain = String::from_iter(text.split_whitespace()).to_lowercase();
    timemark::process::duration(&plain).ok_or("give a time such as 500ms, 30s, 5min or 2h")
}
