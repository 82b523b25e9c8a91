use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use timemark::{Compare, Verdict};

use crate::format::Format;
use crate::{Outcome, inputs, output};

/// Compare saved runs, and fail if the new ones are slower
#[derive(Debug, clap::Args)]
#[command(
    override_usage = "timemark compare [OPTIONS] <OLD> <NEW>\n       \
                      timemark compare [OPTIONS] --old <FILE>... --new <FILE>...",
    after_help = "\
Exits 0 if nothing is slower, 1 if a case is slower or missing, and 2 if it cannot compare.
A case that is too noisy to judge exits 0, with a warning. The ranks of a job are one run.

Examples:
  timemark compare old.json new.json --fail-above 3%
  timemark compare --old main-*.json --new branch-*.json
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
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true, value_parser = share)]
    fail_above: Option<f64>,

    /// The absolute threshold, in ns, us, ms or s [default: 250ns]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = time)]
    ignore_below: Option<Duration>,

    /// Fail a case that is too noisy to judge
    #[arg(long)]
    strict: bool,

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
    args.old_runs.extend(args.old);
    args.new_runs.extend(args.new);
    inputs::check_stdin(args.old_runs.iter().chain(&args.new_runs))?;
    let (old, new) = (
        inputs::files(&args.old_runs)?,
        inputs::files(&args.new_runs)?,
    );

    let compare = Compare::new()
        .strict(args.strict)
        .allow_missing(args.allow_missing)
        .any_device(args.any_device);
    let compare = args
        .fail_above
        .into_iter()
        .fold(compare, Compare::fail_above_share);
    let compare = args
        .ignore_below
        .into_iter()
        .fold(compare, Compare::ignore_below);
    let comparison = compare.files(&old, &new)?;
    args.format.print(&comparison.table())?;
    let (noisy, all) = (
        comparison.count(Verdict::TooNoisy),
        comparison.changes().len(),
    );
    if noisy > 0 && !args.strict {
        output::note(format_args!(
            "warning: too noisy to judge: {noisy} of {all} cases; give more runs, or use a quieter machine"
        ));
    }
    Ok(ExitCode::from(u8::from(comparison.failed())))
}

/// A number and one of `units`, each with its size. Only zero may go without: `0.5` could mean
/// half a percent or fifty.
fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.trim().to_lowercase();
    let unit = units
        .iter()
        .find_map(|(unit, size)| Some((text.strip_suffix(unit)?, *size)));
    let (number, size) = unit.map_or((&*text, None), |(number, size)| (number, Some(size)));
    let number: f64 = number.trim().parse().ok()?;
    let size = size.or((number == 0.0).then_some(0.0))?;
    Some(number * size).filter(|value| (0.0..f64::INFINITY).contains(value))
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = quantity(text, &[("%", 1.0)])
        .ok_or("give a percentage with its sign, such as 5% or 2.5%")?;
    Ok(percent / 100.0)
}

fn time(text: &str) -> Result<Duration, &'static str> {
    let units = [
        ("ns", 1.0),
        ("us", 1e3),
        ("\u{b5}s", 1e3),
        ("\u{3bc}s", 1e3),
        ("ms", 1e6),
        ("s", 1e9),
    ];
    let ns = quantity(text, &units).ok_or("give a time with its unit, such as 500ns or 1.5us")?;
    Ok(Duration::from_nanos(ns.round() as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_is_read_as_people_type_it_or_refused() {
        assert_eq!(["5%", " 5 % ", "+5.0%"].map(share), [Ok(0.05); 3]);
        assert_eq!(share("0"), Ok(0.0));
        for unclear in ["5", "0.05", "2,5%", "-1%", "nan%", "inf%", "%", ""] {
            assert!(share(unclear).is_err(), "{unclear}");
        }
        assert_eq!(
            ["1.5us", "1500 NS", "1.5µs", "0.0015ms"].map(time),
            [Ok(Duration::from_nanos(1500)); 4]
        );
        assert!(time("2").is_err());
    }
}
