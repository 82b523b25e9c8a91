//! `compare`, whose result is a plain value.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use timemark::{Change, Compare, Comparison, Saved};

use super::{Table, saved};
use crate::convert::{duration, number, seconds, value};
use crate::error::{misuse, waiting};

/// Compares `new` runs with `old` ones, for a gate in CI.
///
/// Each side is a `Profile`, a `Suite`, a `BenchResult` or a saved file, or a list of them.
/// Give several runs a side where you can: their scatter then tells the noise. The options are:
///
/// - `fail_above_share`: the relative threshold, 0.05, which is 5%.
/// - `ignore_below`: the absolute threshold, 250e-9 seconds.
/// - `strict`: a case that is too noisy to judge fails too.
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
    let compare = options
        .into_iter()
        .flatten()
        .try_fold(Compare::new(), with_option)?;
    let sides = [side(old)?, side(new)?];
    let paths = |side: &Vec<Bound<'_, PyAny>>| {
        side.iter()
            .map(|run| run.extract::<PathBuf>().ok())
            .collect::<Option<Vec<_>>>()
    };
    let comparison = match sides.each_ref().map(paths) {
        // As the command does: folders help to tell jobs apart.
        [Some(old), Some(new)] => waiting(py, || compare.files(&old, &new))?,
        _ => of_results(py, compare, &sides)?,
    };
    to_python(py, &comparison)
}

/// The runs of one side, which may be given as just one.
fn side<'py>(runs: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
    match runs.try_iter() {
        Ok(each) if runs.extract::<PathBuf>().is_err() => each.collect(),
        _ => Ok(vec![runs.clone()]),
    }
}

fn of_results(
    py: Python<'_>,
    compare: Compare,
    sides: &[Vec<Bound<'_, PyAny>>; 2],
) -> PyResult<Comparison> {
    let (mut profiles, mut suites) = ([vec![], vec![]], [vec![], vec![]]);
    for (index, side) in sides.iter().enumerate() {
        for run in side {
            match saved::from_python(run)? {
                Some(Saved::Profile(profile)) => profiles[index].push(profile),
                Some(Saved::Suite(suite)) => suites[index].push(suite),
                _ => {
                    return Err(misuse(
                        "compare takes profiles, suites, results or their files, or lists of them",
                    ));
                }
            }
        }
    }
    match (&profiles, &suites) {
        ([old, new], none) if none.iter().all(Vec::is_empty) => {
            waiting(py, || compare.profiles(old, new))
        }
        (none, [old, new]) if none.iter().all(Vec::is_empty) => {
            waiting(py, || compare.suites(old, new))
        }
        _ => Err(misuse(
            "profiles cannot be compared with benchmarks; give runs of one kind",
        )),
    }
}

fn with_option(
    compare: Compare,
    (name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>),
) -> PyResult<Compare> {
    let name = name.to_string();
    Ok(match name.as_str() {
        "fail_above_share" => compare.fail_above_share(number(&name, &value)?),
        "ignore_below" => compare.ignore_below(duration(&name, &value)?),
        "strict" => compare.strict(value.is_truthy()?),
        "allow_missing" => compare.allow_missing(value.is_truthy()?),
        "any_device" => compare.any_device(value.is_truthy()?),
        _ => {
            return Err(misuse(format!(
                "{name} is no option; give fail_above_share, ignore_below, strict, allow_missing \
                 or any_device"
            )));
        }
    })
}

fn to_python<'py>(py: Python<'py>, comparison: &Comparison) -> PyResult<Bound<'py, PyAny>> {
    let change = |change: &Change| {
        value!(
            py,
            Change {
                name: change.name(),
                track: change.track(),
                rank: change.rank(),
                verdict: change.verdict().to_string(),
                fails: change.fails(),
                old_time: seconds(change.old_time()),
                new_time: seconds(change.new_time()),
                relative: change.relative(),
                noise: change.noise(),
            }
        )
    };
    let table = Table(comparison.table());
    value!(
        py,
        Comparison {
            failed: comparison.failed(),
            notes: comparison.notes(),
            changes: comparison
                .changes()
                .iter()
                .map(change)
                .collect::<PyResult<Vec<_>>>()?,
            _rows: table.rows(py)?,
            _text: comparison.to_string(),
            _markdown: table.0.to_markdown(),
            _html: table.0.to_html(),
        }
    )
}
