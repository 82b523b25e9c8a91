use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{PyTraverseError, PyVisit};

use super::call::Call;
use super::frames::Kind;
use super::state::{Track, program_track};
use crate::arguments::count;
use crate::error::misuse;
use crate::fork::lock;

/// A named part of a program, from `region` or `Track.region`: a context manager, and a decorator.
///
/// It opens behind the work enqueued so far, and never waits for the device. One region may be
/// entered again, by recursion or from several threads, and each entry is a call of its own.
/// Around a generator or a coroutine, a call lasts from its first step to its end.
///
/// A task starts within the regions of its creator, and a resting generator is nobody's parent. In
/// a forked child, the parent's profilers are off, so a `DataLoader`'s workers may run regions.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct Region {
    /// `None` for the program's, which may not exist yet.
    track: Option<Py<Track>>,
    name: Py<PyString>,
    is_detached: bool,
    /// The entries that have not been left, by their numbers. Nothing else keeps a call for long.
    calls: Mutex<BTreeMap<u64, Arc<Call>>>,
    /// Those that are not recorded, and came while there was no call to mistake for them. The GIL
    /// guards this and the next two, so that they take no lock.
    unrecorded: AtomicUsize,
    /// How many `calls` there are.
    recorded: AtomicUsize,
    has_opened: AtomicBool,
}

impl Region {
    pub(super) fn new(track: Option<Py<Track>>, name: Py<PyString>, is_detached: bool) -> Self {
        Self {
            track,
            name,
            is_detached,
            calls: Mutex::default(),
            unrecorded: 0.into(),
            recorded: 0.into(),
            has_opened: false.into(),
        }
    }

    fn track(&self, py: Python<'_>) -> PyResult<Option<&Track>> {
        match &self.track {
            Some(track) => Ok(Some(track.get())),
            None => program_track(py),
        }
    }

    fn enter(&self, py: Python<'_>, name: Option<&Bound<'_, PyString>>) -> PyResult<()> {
        let track = self.track(py)?;
        let (recorded, unrecorded) = self.entries();
        self.has_opened.store(true, Relaxed);
        let Some(track) = track.filter(|it| it.is_enabled() || recorded > 0) else {
            self.unrecorded.store(unrecorded + 1, Relaxed);
            return Ok(());
        };
        track.metered(|| {
            let name = name.unwrap_or(self.name.bind(py)).to_string_lossy();
            let (target, kind) = (track.target(py)?, Kind::of_caller(py)?);
            let call = (track.nesting).open(py, target, &name, kind, None, self.is_detached)?;
            lock(&self.calls).insert(call.number, call);
            self.recorded.fetch_add(1, Relaxed);
            Ok(())
        })
    }

    /// How many open entries are recorded, and how many are not.
    fn entries(&self) -> (usize, usize) {
        (self.recorded.load(Relaxed), self.unrecorded.load(Relaxed))
    }

    /// The call that the running code means, or `None` if its entry is not recorded.
    fn call(&self, py: Python<'_>) -> PyResult<Option<Arc<Call>>> {
        let (recorded, unrecorded) = self.entries();
        if recorded == 0 {
            return Ok(None);
        }
        let track = self.track(py)?.filter(|_| recorded + unrecorded > 1);
        let running = track.map_or(Ok(Vec::new()), |track| track.nesting.calls(py))?;
        let calls = lock(&self.calls);
        let own = running.iter().filter_map(|call| calls.get(&call.number));
        let last = calls.values().next_back().filter(|_| unrecorded == 0);
        Ok(own.max_by_key(|call| call.number).or(last).cloned())
    }

    fn require_open(&self) -> PyResult<()> {
        match self.entries() {
            (0, 0) => Err(misuse("this region is not open; use it within its `with`")),
            _ => Ok(()),
        }
    }

    fn change(&self, py: Python<'_>, change: impl FnOnce(&mut timemark::Region)) -> PyResult<()> {
        self.require_open()?;
        self.call(py)?.map(|call| call.change(change));
        Ok(())
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        let calls = self.calls.get_mut();
        for call in calls.into_iter().flat_map(|calls| calls.values().rev()) {
            Python::try_attach(|py| call.end(py, timemark::Region::close));
        }
    }
}

#[pymethods]
impl Region {
    /// Opens it, for code that cannot use `with`. Keep the region, and `close` it.
    fn open(slf: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        slf.get().enter(slf.py(), None).map(|()| slf)
    }

    /// Closes it, unless it is closed already.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let Some(call) = self.call(py)? else {
            let (_, unrecorded) = self.entries();
            self.unrecorded.store(unrecorded.saturating_sub(1), Relaxed);
            // In Rust and C++, making a region opens it.
            return self.has_opened.load(Relaxed).then_some(()).ok_or_else(|| {
                misuse("this region never opened; use it in a `with`, or call its `open` first")
            });
        };
        if let Some(track) = self.track(py)? {
            track.metered(|| {
                let mut calls = lock(&self.calls);
                calls.remove(&call.number);
                self.recorded.store(calls.len(), Relaxed);
                drop(calls);
                call.end(py, timemark::Region::close);
            });
        }
        Ok(())
    }

    /// Ends this call without counting it.
    fn cancel(&self, py: Python<'_>) -> PyResult<()> {
        (self.call(py)?).inspect(|call| call.end(py, timemark::Region::cancel));
        Ok(())
    }

    /// Closes this call and opens its sibling `name`, with one mark for both.
    fn next(&self, py: Python<'_>, name: &Bound<'_, PyString>) -> PyResult<()> {
        self.require_open()?;
        if let Some(call) = self.call(py)?
            && let Some(track) = self.track(py)?
            && let Some((_, queue)) = track.target(py)?
            && let Some(()) = call.next(py, &queue, &name.to_string_lossy())
        {
            return Ok(());
        }
        // The stream has changed, or the profiler was turned off or on.
        self.close(py)?;
        self.enter(py, Some(name))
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
        if !exception.is_none()
            && exception.is_instance_of::<PyKeyboardInterrupt>()
            && let (Some(own), Some(track)) = (self.call(py)?, self.track(py)?)
        {
            let calls = track.nesting.calls(py)?;
            let within = calls.iter().rev().filter(|call| call.number > own.number);
            within.for_each(|call| call.end(py, timemark::Region::cancel));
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

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.track)
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        format!("<Region {:?}>", self.name.bind(py))
    }
}
