//! The user's functions, as the benchmark calls them.
//!
//! Freeing device memory blocks behind a closed gate. So what the work returns is dropped, and the
//! collector runs, only between samples. Both still happen there, so garbage does not pile up.

use pyo3::exceptions::PyException;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PySet, PyTuple};

use crate::error::misuse;

pub(super) struct Trial {
    work: Py<PyAny>,
    setup: Option<Py<PyAny>>,
    /// What the setup and the work of this sample returned.
    returned: Vec<Py<PyAny>>,
    holds_collector: bool,
    /// Ctrl-C or an exit, which ends a race where any other exception ends one variant.
    interruption: Option<PyErr>,
}

impl Trial {
    pub(super) fn new(work: Bound<'_, PyAny>, setup: Option<Bound<'_, PyAny>>) -> PyResult<Self> {
        if let Some(value) = [&work].into_iter().chain(&setup).find(|f| !f.is_callable()) {
            let kind = value.get_type().name()?;
            return Err(misuse(format!(
                "a benchmark takes functions, not a {kind}; write `lambda: ...`"
            )));
        }
        Ok(Self {
            work: work.unbind(),
            setup: setup.map(Bound::unbind),
            returned: Vec::with_capacity(2),
            holds_collector: false,
            interruption: None,
        })
    }

    /// All that comes before a sample, with the gate open.
    pub(super) fn prepare(&mut self, variant: Option<&Py<PyAny>>) -> PyResult<()> {
        self.attached(|trial, py| {
            trial.release(py);
            // The collector runs only when a container is made, or at the next check after that.
            PySet::empty(py)?;
            py.check_signals()?;
            if let Some(setup) = &trial.setup {
                trial.returned.push(call(setup.bind(py), variant)?);
            }
            // SAFETY: the thread is attached.
            trial.holds_collector = unsafe { ffi::PyGC_Disable() } != 0;
            Ok(())
        })
    }

    pub(super) fn work(&mut self, variant: Option<&Py<PyAny>>) -> PyResult<()> {
        self.attached(|trial, py| {
            trial.returned.push(call(trial.work.bind(py), variant)?);
            Ok(())
        })
    }

    /// Fails with what interrupted the run, if anything did.
    pub(super) fn finish(mut self) -> PyResult<()> {
        self.interruption.take().map_or(Ok(()), Err)
    }

    fn attached(
        &mut self,
        job: impl FnOnce(&mut Self, Python<'_>) -> PyResult<()>,
    ) -> PyResult<()> {
        Python::attach(|py| {
            if let Some(interruption) = &self.interruption {
                return Err(interruption.clone_ref(py));
            }
            job(self, py).inspect_err(|error| {
                if !error.is_instance_of::<PyException>(py) {
                    self.interruption = Some(error.clone_ref(py));
                }
            })
        })
    }

    fn release(&mut self, _attached: Python<'_>) {
        self.returned.clear();
        if std::mem::take(&mut self.holds_collector) {
            // SAFETY: the thread is attached.
            unsafe { ffi::PyGC_Enable() };
        }
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        Python::attach(|py| self.release(py));
    }
}

fn call(function: &Bound<'_, PyAny>, variant: Option<&Py<PyAny>>) -> PyResult<Py<PyAny>> {
    let arguments = PyTuple::new(function.py(), variant)?;
    function.call1(arguments).map(Bound::unbind)
}
