//! A profile or a suite, whichever it is.

use std::path::PathBuf;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyList;
use timemark::Saved;
use timemark_report::raw;

use super::{BenchResult, Profile, Suite};
use crate::error::{misuse, waiting};

/// Reads the `Profile` or the `Suite` that `save` wrote, from any language.
#[pyfunction]
pub(crate) fn load(py: Python<'_>, path: PathBuf) -> PyResult<Py<PyAny>> {
    match waiting(py, || Saved::load(path))? {
        Saved::Profile(profile) => Profile(profile).into_py_any(py),
        Saved::Suite(suite) => Suite(suite).into_py_any(py),
        _ => Err(misuse("this kind of result cannot be used from Python")),
    }
}

/// The `runs`, which may be given as just one, with each folder replaced by the results in it.
pub(super) fn listed<'py>(runs: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
    let py = runs.py();
    let given = match runs.try_iter() {
        Ok(each) if runs.extract::<PathBuf>().is_err() => each.collect::<PyResult<_>>()?,
        _ => vec![runs.clone()],
    };
    let listed = PyList::empty(py);
    for run in given {
        let Some(path) = run.extract::<PathBuf>().ok().filter(|path| path.is_dir()) else {
            listed.append(run)?;
            continue;
        };
        let (results, warning) = waiting(py, || raw::results_in(&path))?;
        if let Some(warning) = warning {
            py.import("warnings")?.call_method1("warn", (warning,))?;
        }
        results.iter().try_for_each(|file| listed.append(file))?;
    }
    Ok(listed)
}

/// The run that a result or a path stands for. `None` for any other object.
pub(super) fn from_python(run: &Bound<'_, PyAny>) -> PyResult<Option<Saved>> {
    Ok(Some(if let Ok(profile) = run.cast::<Profile>() {
        Saved::Profile(profile.try_borrow()?.0.clone())
    } else if let Ok(suite) = run.cast::<Suite>() {
        Saved::Suite(suite.try_borrow()?.0.clone())
    } else if let Ok(result) = run.cast::<BenchResult>() {
        Saved::Suite(result.get().alone())
    } else if let Ok(path) = run.extract::<PathBuf>() {
        waiting(run.py(), || Saved::load(path))?
    } else {
        return Ok(None);
    }))
}
