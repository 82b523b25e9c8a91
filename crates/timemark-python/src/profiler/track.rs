use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{PyTraverseError, PyVisit};

use super::call::{Call, Hook};
use super::frames::Kind;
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
    ///
    /// A step has hundreds, and the model's work between two of them evicts our code from the
    /// caches. So what a call costs is how much code it runs.
    #[pyo3(signature = (name, parent, is_awaited, /))]
    fn _open(
        &self,
        name: &Bound<'_, PyString>,
        parent: Option<&Hook>,
        is_awaited: bool,
    ) -> PyResult<Hook> {
        let (py, name) = (name.py(), name.to_string_lossy());
        let parent = parent.and_then(|parent| parent.0.as_parent());
        let (nesting, target) = (&self.nesting, self.target(py)?);
        // Autograd's threads look for one that `is_awaited`. A thread with no call open may have
        // been given a context by another.
        if !is_awaited
            && nesting.is_by_thread()
            && let Some((track, queue)) = &target
            && let parent @ Some(_) = parent.or_else(|| track.current())
        {
            let on = queue.queue()?;
            let region = queue.drive(py, || track.region_under(parent, on, &name));
            return Ok(Hook(Call::new(target.map(|it| (region, it.1)), None)));
        }
        // A hook's frame says nothing of the code around it.
        (nesting.open(py, target, &name, Kind::of_loop(py)?, parent, false)).map(Hook)
    }

    /// Opens a call and hides those in it, if it lies between a budget's bursts.
    #[pyo3(signature = (name, /))]
    fn _open_hidden(&self, name: &Bound<'_, PyString>) -> PyResult<Option<Hook>> {
        let is_alone = self.nesting.is_by_thread() && self.nesting.has_one_thread();
        let hook = match self.target(name.py())?.filter(|_| is_alone) {
            // No context is needed to find its parent, or to be one.
            Some((on, queue)) => Hook(Call::new(Some((on.region(name.to_str()?), queue)), None)),
            None => self._open(name, None, true)?,
        };
        let is_hidden = hook.hide_inside();
        if !is_hidden {
            hook.cancel(name.py());
        }
        Ok(is_hidden.then_some(hook))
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
