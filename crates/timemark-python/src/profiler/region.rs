use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use pyo3::exceptions::PyException;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::call::Call;
use super::frames::{Frame, FrameId};
use super::nesting::{Entered, cancel_within};
use super::recorder::Recorder;
use crate::convert::count;
use crate::error::misuse;
use crate::fork::is_forked;
use crate::queue::Choice;

/// A named part of a program, from `Track.region`: a context manager, and a decorator.
///
/// It opens behind the work enqueued so far, and never waits for the device. One region may be
/// entered again, by recursion or from several threads, and each entry is a call of its own.
/// Around a generator or a coroutine, a call lasts from its first step to its end.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct Region {
    recorder: Arc<Recorder>,
    queue: Arc<Choice>,
    name: Py<PyString>,
    nests: bool,
    has_opened: AtomicBool,
    visits: Mutex<Vec<Visit>>,
}

/// One entry that has not been left.
struct Visit {
    place: Place,
    /// `None` if the profiler was off.
    entered: Option<Entered>,
}

#[derive(Clone, Copy, PartialEq)]
struct Place {
    frame: Option<FrameId>,
    thread: ThreadId,
}

impl Place {
    fn here(py: Python<'_>) -> Self {
        Self {
            frame: Frame::current(py).map(|frame| frame.id()),
            thread: thread::current().id(),
        }
    }

    /// The index of the visit that code in this place most likely means.
    fn find(self, visits: &[Visit]) -> Option<usize> {
        let places = || visits.iter().map(|visit| visit.place);
        (places().rposition(|place| place.frame == self.frame))
            .or_else(|| places().rposition(|place| place.thread == self.thread))
            .or(visits.len().checked_sub(1))
    }
}

impl Region {
    pub(super) fn new(
        recorder: Arc<Recorder>,
        queue: Arc<Choice>,
        name: Py<PyString>,
        nests: bool,
    ) -> Self {
        Self {
            recorder,
            queue,
            name,
            nests,
            has_opened: AtomicBool::new(false),
            visits: Mutex::default(),
        }
    }

    fn visits(&self) -> MutexGuard<'_, Vec<Visit>> {
        self.visits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn enter(&self, py: Python<'_>, place: Place, name: &Bound<'_, PyString>) -> PyResult<()> {
        let open = || {
            let queue = self.queue.now(py)?;
            self.recorder
                .open(py, queue, &name.to_string_lossy(), self.nests)
        };
        let entered = match self.recorder.is_enabled().then(open).transpose() {
            // A forked worker may run its parent's code, whose device it cannot use.
            Err(error) if is_forked() && error.is_instance_of::<PyException>(py) => None,
            entered => entered?,
        };
        self.has_opened.store(true, Relaxed);
        self.visits().push(Visit { place, entered });
        Ok(())
    }

    fn leave(&self, py: Python<'_>) -> Option<Visit> {
        let place = Place::here(py);
        let mut visits = self.visits();
        place.find(&visits).map(|index| visits.remove(index))
    }

    /// The call that the running code has open. `None` if it is not being recorded.
    fn call(&self, py: Python<'_>) -> PyResult<Option<Arc<Call>>> {
        let place = Place::here(py);
        let call = {
            let visits = self.visits();
            let visit = place.find(&visits).map(|index| &visits[index]);
            visit.map(|visit| Some(visit.entered.as_ref()?.call.clone()))
        };
        call.ok_or_else(|| misuse("this region is not open; use it within its `with`"))
    }

    fn change(&self, py: Python<'_>, change: impl FnOnce(&mut timemark::Region)) -> PyResult<()> {
        if let Some(call) = self.call(py)? {
            call.change(py, change);
        }
        Ok(())
    }
}

#[pymethods]
impl Region {
    /// Opens it, for code that cannot use `with`. Keep the region, and `close` it.
    fn open(slf: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        let (py, region) = (slf.py(), slf.get());
        region.enter(py, Place::here(py), region.name.bind(py))?;
        Ok(slf)
    }

    /// Closes it, unless it is closed already.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        // In Rust and C++, making a region opens it.
        if !self.has_opened.load(Relaxed) {
            return Err(misuse(
                "this region never opened; use it in a `with`, or call its `open` first",
            ));
        }
        if let Some(entered) = self.leave(py).and_then(|visit| visit.entered) {
            entered.call.end(py, timemark::Region::close);
        }
        Ok(())
    }

    /// Ends this call without counting it.
    fn cancel(&self, py: Python<'_>) {
        if let Ok(Some(call)) = self.call(py) {
            call.end(py, timemark::Region::cancel);
        }
    }

    /// Closes this call and opens its sibling `name`, with one mark for both.
    fn next(&self, py: Python<'_>, name: &Bound<'_, PyString>) -> PyResult<()> {
        if let Some(call) = self.call(py)?
            && self.recorder.is_enabled()
            && call.next(py, &self.queue.now(py)?, &name.to_string_lossy())
        {
            return Ok(());
        }
        // The stream has changed, or the profiler was turned off or on.
        let place = self.leave(py).map(|visit| visit.place);
        place.map_or(Ok(()), |place| self.enter(py, place, name))
    }

    /// Counts this call under `name`, for work whose kind is known only after it starts.
    fn rename(&self, py: Python<'_>, name: &Bound<'_, PyString>) -> PyResult<()> {
        let name = name.to_string_lossy();
        self.change(py, |region| region.rename(&name))
    }

    /// Gives this call a number, such as a request's id, for its `Span` and the timeline.
    fn tag(&self, tag: &Bound<'_, PyAny>) -> PyResult<()> {
        let number = count("tag", tag)?;
        self.change(tag.py(), |region| region.tag(number))
    }

    /// Adds to the bytes that this call moves, so that its row has a bandwidth.
    fn add_bytes(&self, bytes: &Bound<'_, PyAny>) -> PyResult<()> {
        let number = count("bytes", bytes)?;
        self.change(bytes.py(), |region| region.add_bytes(number))
    }

    /// Adds to this call's floating-point operations, so that its row has a rate.
    fn add_flops(&self, flops: &Bound<'_, PyAny>) -> PyResult<()> {
        let number = count("flops", flops)?;
        self.change(flops.py(), |region| region.add_flops(number))
    }

    /// Adds to this call's items, such as tokens, so that its row has a rate.
    fn add_items(&self, items: &Bound<'_, PyAny>) -> PyResult<()> {
        let number = count("items", items)?;
        self.change(items.py(), |region| region.add_items(number))
    }

    /// Adds the execution time of a pyopencl `Event` to this call's busy time.
    fn attach(&self, event: &Bound<'_, PyAny>) -> PyResult<()> {
        let streams = event.py().import("timemark._streams")?;
        let handle = streams
            .call_method1("handle_of_event", (event,))?
            .extract()?;
        // Borrowed: `event` holds the reference, and `attach` takes one of its own.
        let raw = opencl3::event::Event::new(ptr::with_exposed_provenance_mut(handle));
        let raw = ManuallyDrop::new(raw);
        self.change(event.py(), |region| region.attach(&*raw))
    }

    fn __enter__(slf: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        Self::open(slf)
    }

    #[pyo3(signature = (_kind, exception, _traceback, /))]
    fn __exit__(
        &self,
        _kind: &Bound<'_, PyAny>,
        exception: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let py = exception.py();
        // Ctrl-C passes by the hooks and callbacks that would have closed the regions within.
        if exception.is_instance_of::<PyKeyboardInterrupt>()
            && let Ok(Some(call)) = self.call(py)
        {
            cancel_within(py, &call)?;
        }
        self.close(py)
    }

    fn __call__<'py>(
        slf: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let decorator = slf.py().import("timemark._decorator")?;
        decorator.call_method1("decorate", (function, slf))
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        format!(
            "<Region {:?} of {:?}>",
            self.name.bind(py),
            self.recorder.name
        )
    }
}
