//! `compare`, whose result is a plain value.

use std::path::PathBuf;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use timemark::{Compare, Comparison, Saved};

use super::{Table, saved};
use crate::arguments::{duration, keywords, refuse, unknown};
use crate::error::{exception, misuse, waiting};
use crate::figures::{Figure, value};

/// Compares `new` runs with `old` ones, for a gate in CI.
///
/// Each side is a `Profile`, a `Suite`, a `BenchResult`, a saved file or a folder, or a list of them.
/// Give three or more runs a side where you can: their scatter then tells the noise. The options:
///
/// - `fail_above`: the relative threshold, `"5%"`. `fail_above_share=0.05` is the same.
/// - `ignore_below`: the absolute threshold, `"250ns"` or 250e-9 seconds.
/// - `only`: the name of a case to judge, or a list of them, with `*` for any text.
/// - `strict`: every case that is too noisy to judge fails.
/// - `allow_noisy`: what would be undecided passes.
/// - `allow_missing`: a case that the new runs lack does not fail.
/// - `any_device`: runs on different models of device are compared.
#[pyfunction]
#[pyo3(signature = (old, new, **options))]
pub(crate) fn compare<'py>(
    old: &Bound<'py, PyAny>,
    new: &Bound<'py, PyAny>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = old.py();
    let compare = keywords(Compare::new(), options, with_option)?;
    let sides = [saved::listed(old)?, saved::listed(new)?];
    let paths = |side: &Bound<'_, PyList>| side.extract::<Vec<PathBuf>>();
    let comparison = match sides.each_ref().map(paths) {
        // As the command does: folders help to tell jobs apart.
        [Ok(old), Ok(new)] => waiting(py, || compare.files(&old, &new))?,
        _ => of_results(py, &compare, &sides)?,
    };
    let table = Table(comparison.table());
    value!(py, comparison => Comparison {
        failed, undecided, whole, notes, changes;
        _rows: table.rows(py)?,
        _text: comparison.to_string(),
        _markdown: table.0.to_markdown(),
        _csv: table.0.to_csv(),
        _json: table.0.to_json(),
        _html: table.0.to_html(),
    })
}

fn of_results(
    py: Python<'_>,
    compare: &Compare,
    sides: &[Bound<'_, PyList>; 2],
) -> PyResult<Comparison> {
    let (mut profiles, mut suites) = ([vec![], vec![]], [vec![], vec![]]);
    let wanted = "compare takes profiles, suites, results or their files, or lists of them";
    for (index, side) in sides.iter().enumerate() {
        for run in side {
            match saved::from_python(&run)? {
                Some(Saved::Profile(profile)) => profiles[index].push(profile),
                Some(Saved::Suite(suite)) => suites[index].push(suite),
                _ => return Err(misuse(wanted)),
            }
        }
    }
    if suites.iter().all(Vec::is_empty) {
        waiting(py, || compare.profiles(&profiles[0], &profiles[1]))
    } else if profiles.iter().all(Vec::is_empty) {
        waiting(py, || compare.suites(&suites[0], &suites[1]))
    } else {
        Err(misuse(
            "profiles cannot be compared with benchmarks; give runs of one kind",
        ))
    }
}

fn with_option(compare: Compare, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Compare> {
    let (is_text, text) = (value.is_instance_of::<PyString>(), &value.to_string());
    let no_number = |_| refuse(name, value, "a number");
    Ok(match name {
        "fail_above" => compare.fail_above_text(text).map_err(exception)?,
        "fail_above_share" => compare.fail_above_share(value.extract().map_err(no_number)?),
        "ignore_below" if is_text => compare.ignore_below_text(text).map_err(exception)?,
        "ignore_below" => compare.ignore_below(under_a_second(name, value)?),
        "only" if is_text => compare.only(text),
        "only" => (patterns(value)?.iter()).fold(compare, |it, name| it.only(name)),
        "strict" => compare.strict(value.is_truthy()?),
        "allow_noisy" => compare.allow_noisy(value.is_truthy()?),
        "allow_missing" => compare.allow_missing(value.is_truthy()?),
        "any_device" => compare.any_device(value.is_truthy()?),
        _ => return Err(unknown(name, "option", "compare")),
    })
}

/// A larger number is more likely in another unit, and would pass everything.
fn under_a_second(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Duration> {
    match duration(name, value)? {
        time if time < Duration::from_secs(1) => Ok(time),
        _ => Err(misuse(format!(
            "{name} is {value} seconds, which passes nearly anything; give it as text with its \
             unit, such as \"{value}ns\" or \"{value}s\""
        ))),
    }
}

fn patterns(value: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    let each = (value.try_iter()).and_then(|each| each.map(|one| one?.extract()).collect());
    (each.ok().filter(|all: &Vec<String>| !all.is_empty()))
        .ok_or_else(|| refuse("only", value, "a name, or a list of names"))
}
