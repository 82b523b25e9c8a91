#[cfg(all(feature = "run", target_os = "linux"))]
mod turns;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use timemark::{Compare, Comparison, Verdict};

use crate::format::Format;
use crate::run::{Recording, time};
use crate::{Outcome, inputs, output};

/// Compare saved runs or two commands, and fail if the new ones are slower
#[derive(Debug, clap::Args)]
#[command(
    override_usage = "timemark compare [OPTIONS] <OLD> <NEW>\n       \
                      timemark compare [OPTIONS] --old <FILE>... --new <FILE>...\n       \
                      timemark compare [OPTIONS] --run <OLD> <NEW>",
    after_help = "\
Exits 0 if it passes, 1 if a case or the whole step is slower or a case is missing, 2 if it
cannot compare, and 3 if it is undecided: something looks over 25% slower, and may be noise.
Any other case that is too noisy to judge exits 0, with a warning. The ranks of a job are one run.

Examples:
  timemark compare --run './old input' './new input'
  timemark compare old.json new.json --fail-above 3%
  timemark compare --old main-*.json --new branch-*.json
  timemark compare old.json new.json --only decode --only 'gemm*'
  timemark compare main/ branch/ --format markdown > comment.md"
)]
pub(crate) struct Args {
    /// The old run, a folder of runs, - for stdin, or with --run a command
    #[arg(required_unless_present = "old_runs", conflicts_with_all = ["old_runs", "new_runs"])]
    old: Option<PathBuf>,

    /// The new run, a folder of runs, - for stdin, or with --run a command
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

    /// Run OLD and NEW as shell commands, in turns, until the verdict is sure
    #[arg(long, conflicts_with_all = ["old_runs", "new_runs"], help_heading = "Commands")]
    run: bool,

    #[command(flatten, next_help_heading = "Commands")]
    running: Running,
}

/// The options of `--run`.
#[derive(Debug, Default, PartialEq, clap::Args)]
struct Running {
    /// Stop after so many rounds, each with a traced and an untraced run a side [default: 50]
    #[arg(long, value_name = "N")]
    max_rounds: Option<NonZeroUsize>,

    /// Begin no round that would end later than this [default: 10min]
    #[arg(long, value_name = "TIME", value_parser = time)]
    max_time: Option<Duration>,

    /// Keep the traced runs, in old/ and new/ of this folder
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,

    #[command(flatten)]
    recording: Recording,
}

pub(crate) fn run(mut args: Args) -> Outcome {
    let compare = options(&args)?;
    if let (true, Some(old), Some(new)) = (args.run, &args.old, &args.new) {
        cfg_select! {
            all(feature = "run", target_os = "linux") => {
                let commands = [old, new].map(|command| command.as_os_str());
                return turns::run(commands, compare, &args.running, |it| report(it, &args));
            }
            _ => {
                _ = (old, new);
                return Err("--run needs `timemark run`, which this build lacks; compare saved runs".into());
            }
        }
    }
    if args.running != Running::default() {
        return Err(
            "the options under Commands in --help are only for --run; add it, or leave them out"
                .into(),
        );
    }
    let is_command = |path: &PathBuf| !path.exists() && path.to_string_lossy().contains(' ');
    if let Some(old) = args.old.as_ref().filter(|path| is_command(path)) {
        return Err(format!("there is no file {old:?}; to run it as a command, add --run").into());
    }
    args.old_runs.extend(args.old.take());
    args.new_runs.extend(args.new.take());
    inputs::check_stdin(args.old_runs.iter().chain(&args.new_runs))?;
    let (old, new) = (
        inputs::files(&args.old_runs)?,
        inputs::files(&args.new_runs)?,
    );
    report(&compare.files(&old, &new)?, &args)
}

fn report(comparison: &Comparison, args: &Args) -> Outcome {
    args.format.print(&comparison.table())?;

    if let Some(cure) = comparison.undecided() {
        output::note(format_args!("undecided: {cure}"));
        return Ok(ExitCode::from(3));
    }
    let wholes = comparison.whole().into_iter().chain(comparison.untraced());
    let rows = Vec::from_iter(comparison.changes().iter().chain(wholes));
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
