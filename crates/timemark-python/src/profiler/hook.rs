//! The calls that PyTorch's hooks open. A step has hundreds, and the model's work between two of
//! them evicts our code from the caches. So what a call costs is how much code it runs.

use std::sync::Arc;

use pyo3::prelude::*;
use timemark::Region;

use super::call::Call;
use super::frames::Kind;
use super::state::Track;

/// One call, from `Track._open`. Any thread may end it.
#[pyclass(frozen, module = "timemark._native", name = "_Hook")]
pub(crate) struct Hook(Arc<Call>);

impl Hook {
    /// Opens it under `parent`, or else where a `with` would.
    pub(super) fn open(
        py: Python<'_>,
        track: &Track,
        name: &str,
        parent: Option<&Self>,
        is_awaited: bool,
    ) -> PyResult<Self> {
        let parent = parent.and_then(|parent| parent.0.as_parent());
        let (nesting, target) = (&track.nesting, track.target(py)?);
        // Autograd's threads look for one that `is_awaited`. A thread with no call open may have
        // been given a context by another.
        if !is_awaited
            && nesting.is_by_thread()
            && let Some((track, queue)) = &target
            && let parent @ Some(_) = parent.or_else(|| track.current())
        {
            let on = queue.queue()?;
            let region = queue.drive(py, || track.region_under(parent, on, name));
            return Ok(Self(Call::new(target.map(|it| (region, it.1)), None)));
        }
        // A hook's frame says nothing of the code around it.
        (nesting.open(py, target, name, Kind::of_loop(py)?, parent, false)).map(Self)
    }

    pub(super) fn open_hidden(py: Python<'_>, track: &Track, name: &str) -> PyResult<Option<Self>> {
        let is_alone = track.nesting.is_by_thread() && track.nesting.has_one_thread();
        let hook = match track.target(py)?.filter(|_| is_alone) {
            // No context is needed to find its parent, or to be one.
            Some((on, queue)) => Self(Call::new(Some((on.region(name), queue)), None)),
            None => Self::open(py, track, name, None, true)?,
        };
        let is_hidden = hook.hide_inside();
        if !is_hidden {
            hook.cancel(py);
        }
        Ok(is_hidden.then_some(hook))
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
