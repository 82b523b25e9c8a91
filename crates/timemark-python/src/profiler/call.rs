use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use pyo3::prelude::*;
use pyo3::sync::RwLockExt;
use timemark::{Region, Track};

use crate::fork::Unshared;
use crate::queue::Wrapped;

/// One call of a region. Contexts and threads share it, since it may be a parent in any of them.
pub(super) struct Call {
    /// `None` once it has ended. It is taken out to place a mark, because `on_span` may then run.
    running: Unshared<RwLock<Option<Running>>>,
    is_open: AtomicBool,
}

struct Running {
    region: Region,
    queue: Arc<Wrapped>,
}

impl Call {
    pub(super) fn open(
        py: Python<'_>,
        track: &Track,
        parent: Option<&Self>,
        queue: Arc<Wrapped>,
        name: &str,
    ) -> PyResult<Self> {
        // A parent that cannot be read is being closed.
        let parent = parent.and_then(|parent| parent.running.get()?.try_read().ok());
        let parent = parent
            .as_ref()
            .and_then(|parent| Some(&parent.as_ref()?.region));
        let on = queue.queue()?;
        let region = queue.drive(py, || track.detached_in(parent, on, name));
        Ok(Self {
            running: Unshared::new(RwLock::new(Some(Running { region, queue }))),
            is_open: AtomicBool::new(true),
        })
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    /// Gives the region to `ending`, unless it has ended already.
    pub(super) fn end(&self, py: Python<'_>, ending: fn(Region)) {
        self.is_open.store(false, Relaxed);
        if let Some(Running { region, queue }) = self.take(py) {
            queue.drive(py, || ending(region));
        }
    }

    /// Closes it and opens its sibling `name` with one mark. `false` if it is not open on `queue`.
    pub(super) fn next(&self, py: Python<'_>, queue: &Arc<Wrapped>, name: &str) -> bool {
        let is_on_it = |running: &mut Running| Arc::ptr_eq(&running.queue, queue);
        let Some(mut running) = self.lock(py).and_then(|mut slot| slot.take_if(is_on_it)) else {
            return false;
        };
        queue.drive(py, || running.region.next(name));
        self.lock(py)
            .map(|mut slot| *slot = Some(running))
            .is_some()
    }

    /// Makes a change that neither waits for a device nor runs Python code.
    pub(super) fn change(&self, py: Python<'_>, change: impl FnOnce(&mut Region)) {
        if let Some(Some(running)) = self.lock(py).as_deref_mut() {
            change(&mut running.region);
        }
    }

    fn take(&self, py: Python<'_>) -> Option<Running> {
        self.lock(py)?.take()
    }

    fn lock(&self, py: Python<'_>) -> Option<RwLockWriteGuard<'_, Option<Running>>> {
        let slot = self.running.get()?.write_py_attached(py);
        Some(slot.unwrap_or_else(PoisonError::into_inner))
    }
}
