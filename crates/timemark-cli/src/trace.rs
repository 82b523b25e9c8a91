use std::path::PathBuf;
use std::process::ExitCode;

use timemark::{Profile, Trace};

use crate::{Outcome, inputs, output};

/// Write the timeline of saved profiles, for Perfetto
#[derive(Debug, clap::Args)]
#[command(after_help = "\
A profile has a timeline if its program called profiler.keep_timeline.

Examples:
  timemark trace run.json -o trace.json
  timemark trace run-*.json -o trace.json   a process for each rank")]
pub(crate) struct Args {
    /// Profiles that `save` wrote, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The trace to write, as Trace Event JSON, or - for stdout
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub(crate) fn run(args: Args) -> Outcome {
    let files = inputs::files(&args.files)?;
    let profiles: Vec<_> = files.iter().map(Profile::load).collect::<Result<_, _>>()?;
    let mut trace = Trace::new();
    for (file, profile) in files.iter().zip(&profiles) {
        trace
            .add(profile)
            .map_err(|error| format!("cannot trace {file:?}: {error}"))?;
        for device in profile
            .devices()
            .iter()
            .filter(|device| device.clock() == timemark::Clock::Busy)
        {
            let id = device.info().id();
            output::note(format_args!(
                "warning: in {file:?}, {id:?} has only a busy clock, and so no timeline"
            ));
        }
    }
    let path = trace.save(&args.output)?;
    output::note(format_args!(
        "Wrote {} spans to {path:?}; open it in Perfetto",
        trace.spans()
    ));
    Ok(ExitCode::SUCCESS)
}
