use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{PyTraverseError, PyVisit};

use super::callback::Listener;
use super::hook::Hook;
use super::nesting::Place;
use super::recorder::Recorder;
use super::region::Region;
use crate::queue::{Choice, Recent};

/// A name under which regions are opened and nest, from `Profiler.track`.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct Track {
    pub(super) recorder: Arc<Recorder>,
    pub(super) streams: Arc<Recent>,
    pub(super) listener: Listener,
}

impl Track {
    fn new_region(
        &self,
        recorder: Arc<Recorder>,
        name: Bound<'_, PyString>,
        place: Place,
    ) -> Region {
        let listener = self.listener.share(name.py());
        Region::new(Some(recorder), name.unbind(), place).keeping(listener)
    }
}

#[pymethods]
impl Track {
    /// A region on this track's queue, for a `with` or as a decorator.
    ///
    /// Its parent is the innermost region that the running thread, task or generator has open on
    /// a track of this name.
    fn region(&self, name: Bound<'_, PyString>) -> Region {
        self.new_region(self.recorder.clone(), name, Place::Nested)
    }

    /// As `region`, but timed on another queue or stream.
    fn region_on(&self, queue: &Bound<'_, PyAny>, name: Bound<'_, PyString>) -> PyResult<Region> {
        let recorder = Arc::new(Recorder {
            nesting: self.recorder.nesting.clone(),
            queue: Choice::new(queue.py(), Some(queue), &self.streams)?,
        });
        Ok(self.new_region(recorder, name, Place::Nested))
    }

    /// As `region`, but it has no parent and is no parent.
    fn detached(&self, name: Bound<'_, PyString>) -> Region {
        self.new_region(self.recorder.clone(), name, Place::Detached)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.listener.traverse(&visit)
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
        Hook::open(py, &self.recorder, &name, parent, is_awaited)
    }

    /// Counts time that hooks spent on its regions.
    fn _add_cost(&self, ns: u64) {
        self.recorder.add_cost(ns);
    }

    /// Whether its profiler records.
    fn _is_on(&self) -> bool {
        self.recorder.is_enabled()
    }

    fn __repr__(&self) -> String {
        format!("<Track {:?}>", self.recorder.nesting.name)
    }
}
