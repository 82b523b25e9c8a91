use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyModule;

use super::classes::Queue;
use super::recent::Recent;
use super::wrapped::Wrapped;

/// What a `queue` argument says: one queue, or how to find the current one.
pub(crate) enum Choice {
    Fixed(Arc<Wrapped>),
    Current(Py<PyAny>),
}

impl Choice {
    pub(crate) fn new(
        py: Python<'_>,
        queue: Option<&Bound<'_, PyAny>>,
        recent: &Recent,
    ) -> PyResult<Self> {
        match queue {
            Some(queue) if !queue.is_instance_of::<PyModule>() => match queue.cast::<Queue>() {
                Ok(queue) => Ok(Self::Fixed(queue.get().0.clone())),
                Err(_) => recent.of(queue, None, None).map(Self::Fixed),
            },
            framework => {
                let streams = py.import("timemark._streams")?;
                let follower = streams.call_method1("follower", (framework,))?;
                Ok(Self::Current(follower.unbind()))
            }
        }
    }

    pub(crate) fn now(&self, py: Python<'_>, recent: &Recent) -> PyResult<Arc<Wrapped>> {
        match self {
            Self::Fixed(queue) => Ok(queue.clone()),
            Self::Current(follower) => recent.described(&follower.bind(py).call0()?),
        }
    }
}
