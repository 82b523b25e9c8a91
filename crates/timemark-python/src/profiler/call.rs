use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use pyo3::prelude::*;
use timemark::{Parent, Region};

use crate::fork::{Unshared, lock};
use crate::queue::Wrapped;

type Running = Option<(Region, Arc<Wrapped>)>;

/// One entry of a region.
pub(super) struct Call {
    /// Later calls have higher ones.
    pub(super) number: u64,
    /// `None` once it has ended. It is taken out to place a mark, because `on_span` may then run.
    running: Unshared<Mutex<Running>>,
    /// Counts it among the calls that their threads do not nest.
    _apart: Option<Arc<()>>,
}

impl Call {
    pub(super) fn new(running: Running, apart: Option<Arc<()>>) -> Arc<Self> {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            number: CALLS.fetch_add(1, Relaxed),
            running: Unshared::new(Mutex::new(running)),
            _apart: apart,
        })
    }

    pub(super) fn as_parent(&self) -> Option<Parent> {
        self.change(|region| region.as_parent())?
    }

    /// Gives the region to `ending`, unless it has ended already.
    pub(super) fn end(&self, py: Python<'_>, ending: fn(Region)) {
        if let Some((region, queue)) = self.lock().and_then(|mut running| running.take()) {
            queue.drive(py, || ending(region));
        }
    }

    /// Closes it and opens its sibling `name` with one mark. `None` if it is not open on `queue`.
    pub(super) fn next(&self, py: Python<'_>, queue: &Arc<Wrapped>, name: &str) -> Option<()> {
        let mut running = self.lock()?.take_if(|(_, own)| Arc::ptr_eq(own, queue))?;
        queue.drive(py, || running.0.next(name));
        *self.lock()? = Some(running);
        Some(())
    }

    /// Makes a change that neither waits for a device nor runs Python code.
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Region) -> T) -> Option<T> {
        Some(change(&mut self.lock()?.as_mut()?.0))
    }

    fn lock(&self) -> Option<MutexGuard<'_, Running>> {
        self.running.get().map(lock)
    }
}

/// One call, from `Track._open`. Any thread may end it.
#[pyclass(frozen, module = "timemark._native", name = "_Hook")]
pub(crate) struct Hook(pub(super) Arc<Call>);

#[pymethods]
impl Hook {
    fn close(&self, py: Python<'_>) {
        self.0.end(py, Region::close);
    }

    pub(super) fn cancel(&self, py: Python<'_>) {
        self.0.end(py, Region::cancel);
    }

    /// Between a budget's bursts, leaves the calls inside it uncounted. Returns whether it does.
    pub(super) fn hide_inside(&self) -> bool {
        self.0.change(Region::hide_inside) == Some(true)
    }
}
