use std::sync::Arc;

use pyo3::prelude::*;

use super::recent::Recent;
use super::wrapped::Wrapped;
use crate::arguments::size;
use crate::error::{exception, misuse, waiting};
use crate::figures::Figure;
use crate::fork::Unshared;

/// A stream or a queue of any vendor, which it keeps alive.
///
/// `stream` is one of PyTorch or CuPy, a pyopencl queue with profiling on, or any object with
/// `__cuda_stream__`. It may also be a raw handle, with its `vendor`: `cuda`, `hip`, `mlu` or
/// `opencl`. That must be a live handle, and outlive everything that is given this queue.
/// `device` tells whose default stream a raw handle means.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct Queue(pub(super) Arc<Wrapped>);

#[pymethods]
impl Queue {
    #[new]
    #[pyo3(signature = (stream, vendor=None, device=None))]
    fn new(
        stream: &Bound<'_, PyAny>,
        vendor: Option<&str>,
        device: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        if let Ok(queue) = stream.cast::<Self>() {
            if vendor.is_some() || device.is_some() {
                return Err(misuse(
                    "a Queue has its vendor and its device; give neither",
                ));
            }
            return Ok(Self(queue.get().0.clone()));
        }
        let device = device.map(|index| size("device", index)).transpose()?;
        Recent::new(0).of(stream, vendor, device).map(Self)
    }

    /// The host as a queue: its marks read the monotonic clock at once.
    #[staticmethod]
    fn host() -> Self {
        Self(Arc::new(Wrapped::Host(timemark::Queue::host())))
    }

    /// Whatever a region launches, on any stream. A track on it places no marks, and traces.
    #[staticmethod]
    fn all() -> Self {
        Self(Arc::new(Wrapped::All(timemark::Queue::all())))
    }

    /// The device that it feeds.
    #[getter]
    fn device(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.0.queue()?.info().device().convert(py)
    }

    /// Places a mark behind the work enqueued so far. Does not wait for the device.
    fn mark(&self, py: Python<'_>) -> PyResult<Mark> {
        let queue = self.0.queue()?;
        let mark = self.0.drive(py, || queue.mark()).map_err(exception)?;
        Ok(Mark(Unshared::new(mark)))
    }

    fn __repr__(&self) -> String {
        match self.0.queue() {
            Ok(queue) => format!("<Queue on {}>", queue.info().device()),
            Err(_) => "<Queue of the parent process>".to_owned(),
        }
    }
}

/// A point in a queue, from `Queue.mark`.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct Mark(Unshared<timemark::Mark>);

#[pymethods]
impl Mark {
    /// The device's time from `start` to this mark. Waits until both have run.
    fn since(&self, py: Python<'_>, start: &Self) -> PyResult<f64> {
        let (start, end) = (start.0.require("mark")?, self.0.require("mark")?);
        Ok(waiting(py, || end.since(start))?.as_secs_f64())
    }

    /// As `since`, but `None` at once if they have not run yet.
    fn try_since(&self, py: Python<'_>, start: &Self) -> PyResult<Py<PyAny>> {
        let (start, end) = (start.0.require("mark")?, self.0.require("mark")?);
        end.try_since(start).map_err(exception)?.convert(py)
    }
}
