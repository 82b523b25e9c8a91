//! The calls that PyTorch's hooks open. A step has hundreds, and the model's work between two of
//! them evicts our code from the caches. So what a call costs is how much code it runs.

use std::sync::Arc;

use pyo3::prelude::*;
use timemark::Region;

use super::call::Call;
use super::nesting::Place;
use super::recorder::Recorder;

/// One call, from `Track._open`. Any thread may end it.
#[pyclass(frozen, module = "timemark._native", name = "_Hook")]
pub(crate) struct Hook(Arc<Call>);

impl Hook {
    /// Opens it under `parent`, or else where a `with` would.
    pub(super) fn open(
        py: Python<'_>,
        track: &Recorder,
        name: &str,
        parent: Option<&Self>,
        is_awaited: bool,
    ) -> PyResult<Self> {
        let parent = parent.and_then(|parent| parent.0.as_parent());
        let call = track.open(py, name, Place::Hook { parent, is_awaited })?;
        Ok(Self(call))
    }
}

#[pymethods]
impl Hook {
    fn close(&self, py: Python<'_>) {
        self.0.end(py, Region::close);
    }

    fn cancel(&self, py: Python<'_>) {
        self.0.end(py, Region::cancel);
    }

    /// Between a budget's bursts, leaves the calls inside it uncounted. Returns whether it does.
    fn hide_inside(&self) -> bool {
        self.0.change(Region::hide_inside) == Some(true)
    }
}
