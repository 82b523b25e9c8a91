use std::path::PathBuf;
use std::process::ExitCode;

use timemark::{Compare, Verdict};

use crate::format::Format;
use crate::{Outcome, inputs, output};

/// Compare saved runs, and fail if the new ones are slower
#[derive(Debug, clap::Args)]
#[command(
    override_usage = "timemark compare [OPTIONS] <OLD> <NEW>\n       \
                      timemark compare [OPTIONS] --old <FILE>... --new <FILE>...",
    after_help = "\
Exits 0 if it passes, 1 if a case or the whole step is slower or a case is missing, 2 if it
cannot compare, and 3 if it is undecided: something looks over 25% slower, and may be noise.
Any other case that is too noisy to judge exits 0, with a warning. The ranks of a job are one run.

Examples:
  timemark compare old.json new.json --fail-above 3%
  timemark compare --old main-*.json --new branch-*.json
  timemark compare old.json new.json --only decode --only 'gemm*'
  timemark compare main/ branch/ --format markdown > comment.md"
)]
pub(crate) struct Args {
    /// The old run, a folder of runs, or - for stdin
    #[arg(required_unless_present = "old_runs", conflicts_with_all = ["old_runs", "new_runs"])]
    old: Option<PathBuf>,

    /// The new run, a folder of runs, or - for stdin
    #[arg(required_unless_present = "new_runs")]
    new: Option<PathBuf>,

    /// Several old runs, whose scatter then tells the noise
    #[arg(long = "old", value_name = "FILE", num_args = 1.., requires = "new_runs")]
    old_runs: Vec<PathBuf>,

    /// Several new runs
    #[arg(long = "new", value_name = "FILE", num_args = 1.., requires = "old_runs")]
    new_runs: Vec<PathBuf>,

    /// The relative threshold [default: 5%]
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    fail_above: Option<String>,

    /// The absolute threshold, in ns, us, ms or s [default: 250ns]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    ignore_below: Option<String>,

    /// Judge only this benchmark, region or track, and not the whole; * is any text. May be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,

    /// Fail every case that is too noisy to judge
    #[arg(long, conflicts_with = "allow_noisy")]
    strict: bool,

    /// Pass what would be undecided
    #[arg(long)]
    allow_noisy: bool,

    /// Pass a case that the new runs no longer have
    #[arg(long)]
    allow_missing: bool,

    /// Compare runs from different models of device
    #[arg(long)]
    any_device: bool,

    /// Markdown suits a pull request
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
}

pub(crate) fn run(mut args: Args) -> Outcome {
    let compare = options(&args)?;
    args.old_runs.extend(args.old);
    args.new_runs.extend(args.new);
    inputs::check_stdin(args.old_runs.iter().chain(&args.new_runs))?;
    let (old, new) = (
        inputs::files(&args.old_runs)?,
        inputs::files(&args.new_runs)?,
    );

    let comparison = compare.files(&old, &new)?;
    args.format.print(&comparison.table())?;

    if let Some(cure) = comparison.undecided() {
        output::note(format_args!("undecided: {cure}"));
        return Ok(ExitCode::from(3));
    }
    let rows = Vec::from_iter(comparison.changes().iter().chain(comparison.whole()));
    let noisy = rows.iter().filter(|row| row.verdict() == Verdict::TooNoisy);
    let (noisy, all) = (noisy.count(), rows.len());
    if noisy > 0 && !args.strict {
        output::note(format_args!(
            "warning: too noisy to judge: {noisy} of {all} rows; give more runs, or use a quieter machine"
        ));
    }
    Ok(ExitCode::from(u8::from(comparison.failed())))
}

fn options(args: &Args) -> timemark::Result<Compare> {
    let mut compare = Compare::new()
        .strict(args.strict)
        .allow_noisy(args.allow_noisy)
        .allow_missing(args.allow_missing)
        .any_device(args.any_device);
    if let Some(text) = &args.fail_above {
        compare = compare.fail_above_text(text)?;
    }
    if let Some(text) = &args.ignore_below {
        compare = compare.ignore_below_text(text)?;
    }
    Ok((args.only.iter().map(String::as_str)).fold(compare, Compare::only))
}
