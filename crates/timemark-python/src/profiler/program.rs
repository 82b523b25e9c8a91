//! The regions that need no profiler, track or queue, and what hooks tell of steps and tools.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};

use super::region::Region;
use super::state::program_track;

/// The names whose regions are kept while nothing records.
const KEPT: usize = 4096;

/// A region around all that this thread launches, on any stream: for a `with`, or as a decorator.
///
/// A library can leave these in. They record only once something asks for a profile: `timemark run`,
/// a variable that prints or saves, `global_profiler()` or `instrument`.
#[pyfunction(name = "region")]
pub(crate) fn open_region<'py>(name: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
    static UNASKED: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = name.py();
    let new = || Bound::new(py, Region::new(None, name.clone().unbind(), false));
    if timemark::program_track().is_some() {
        return new().map(Bound::into_any);
    }
    // Making one would be most of the cost, and one may be entered from many places at once.
    let kept = UNASKED
        .get_or_init(py, || PyDict::new(py).unbind())
        .bind(py);
    kept.get_item(name)?.map(Ok).unwrap_or_else(|| {
        let region = new()?.into_any();
        if kept.len() < KEPT {
            kept.set_item(name, &region)?;
        }
        Ok(region)
    })
}

/// Ends one step of the program's main loop, if `region` records.
#[pyfunction]
pub(crate) fn step(py: Python<'_>) -> PyResult<()> {
    if program_track(py)?.is_some() {
        py.detach(timemark::step);
    }
    Ok(())
}

/// Ends a step that hooks found, unless the program ends its own.
#[pyfunction]
pub(crate) fn _found_step(py: Python<'_>) {
    py.detach(|| timemark::Profiler::global().found_step());
}

/// Tells the tracers of a capture or of PyTorch's profiler.
///
/// It keeps the GIL, so that no thread that we have yet to meet begins a launch meanwhile.
#[pyfunction]
pub(crate) fn _notify(notice: u32) {
    timemark::process::notify(notice);
}
