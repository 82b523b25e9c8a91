use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{PyTraverseError, PyVisit};

use super::hook::Hook;
use super::region::Region;
use super::state::Track;
use crate::queue::Choice;

#[pymethods]
impl Track {
    /// A region on this track's queue, for a `with` or as a decorator.
    ///
    /// Its parent is the innermost region that the running thread, task or generator has open on
    /// a track of this name.
    fn region(slf: Py<Self>, name: Py<PyString>) -> Region {
        Region::new(Some(slf), name, false)
    }

    /// As `region`, but timed on another queue or stream.
    fn region_on(&self, queue: &Bound<'_, PyAny>, name: Py<PyString>) -> PyResult<Region> {
        let py = queue.py();
        let track = Self {
            nesting: self.nesting.clone(),
            queue: Choice::new(py, Some(queue), &self.profiler.get().streams)?,
            profiler: self.profiler.clone_ref(py),
        };
        Ok(Self::region(Py::new(py, track)?, name))
    }

    /// As `region`, but it has no parent and is no parent.
    fn detached(slf: Py<Self>, name: Py<PyString>) -> Region {
        Region::new(Some(slf), name, true)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.profiler)
    }

    /// Opens a call for a hook, under `parent` or else where a `with` would.
    #[pyo3(signature = (name, parent, is_awaited, /))]
    fn _open(
        &self,
        name: &Bound<'_, PyString>,
        parent: Option<&Hook>,
        is_awaited: bool,
    ) -> PyResult<Hook> {
        let (py, name) = (name.py(), name.to_string_lossy());
        Hook::open(py, self, &name, parent, is_awaited)
    }

    /// Opens a call and hides those in it, if it lies between a budget's bursts.
    #[pyo3(signature = (name, /))]
    fn _open_hidden(&self, py: Python<'_>, name: &str) -> PyResult<Option<Hook>> {
        Hook::open_hidden(py, self, name)
    }

    /// Counts time that hooks spent on its regions.
    fn _add_cost(&self, ns: u64) {
        self.nesting.add_cost(ns);
    }

    /// Whether its profiler records.
    fn _is_on(&self) -> bool {
        self.is_enabled()
    }

    fn __repr__(&self) -> String {
        format!("<Track {:?}>", self.nesting.name)
    }
}
