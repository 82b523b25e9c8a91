use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit};
use timemark::Limits;

use super::callback;
use super::state::{Profiler, Track};
use crate::arguments::{count, duration, keywords, size, unknown};
use crate::ending::{self, interruptible};
use crate::error::{exception, misuse};
use crate::queue::Choice;
use crate::results::Profile;

impl Profiler {
    /// Runs `call` without the GIL, since it may wait for a lock, a driver or a file.
    fn tell(&self, py: Python<'_>, call: impl FnOnce(&timemark::Profiler) + Send) {
        if let Some(profiler) = self.profiler.get() {
            py.detach(|| call(profiler));
        }
    }

    fn read(
        &self,
        py: Python<'_>,
        read: fn(&timemark::Profiler) -> timemark::Profile,
    ) -> PyResult<Profile> {
        let profiler = self.profiler.require("profiler")?;
        interruptible(py, || Profile(read(profiler)))
    }
}

#[pymethods]
impl Profiler {
    #[new]
    #[pyo3(signature = (**limits))]
    fn new(py: Python<'_>, limits: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let limits = keywords(Limits::default(), limits, with_limit)?;
        Self::owning(py, timemark::Profiler::with_limits(limits))
    }

    /// A profiler that the variables `TIMEMARK_*` set up.
    ///
    /// It prints and saves as they say in `finish`, or else when it is dropped or the program exits.
    #[staticmethod]
    fn from_env(py: Python<'_>) -> PyResult<Self> {
        let profiler = py.detach(timemark::Profiler::from_env);
        ending::watch(py).and_then(|()| Self::owning(py, profiler))
    }

    /// A track on `queue`, which may also be a framework's stream.
    ///
    /// With none, each region goes to the stream of PyTorch or CuPy that is current when it opens,
    /// and raises an `Error` if there is no telling which. The module `torch` or `cupy` in place
    /// of a queue says which. Tracks of one name and device share their rows.
    #[pyo3(signature = (name, queue=None))]
    fn track(
        slf: Bound<'_, Self>,
        name: &str,
        queue: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Track> {
        Ok(Track {
            queue: Choice::new(slf.py(), queue, &slf.get().streams)?,
            nesting: slf.get().nesting(name),
            profiler: slf.unbind(),
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.holder)
    }

    /// Turns recording on or off. `TIMEMARK=off` overrides it.
    fn set_enabled(&self, py: Python<'_>, enabled: bool) -> PyResult<()> {
        static FOLLOW: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        self.tell(py, |profiler| profiler.set_enabled(enabled));
        // Nothing can be imported while Python shuts down, and no model runs then.
        let follow = FOLLOW.import(py, "timemark._instrument", "follow_switches");
        follow.map_or(Ok(()), |follow| follow.call0().map(drop))
    }

    /// Whether regions are being recorded.
    #[getter]
    fn is_enabled(&self) -> bool {
        self.recording().is_some()
    }

    /// Times one step in each `steps`. Calls stay exact, and totals become estimates.
    fn sample_every(&self, steps: &Bound<'_, PyAny>) -> PyResult<()> {
        let number = count("steps", steps)?;
        self.tell(steps.py(), |profiler| profiler.sample_every(number));
        Ok(())
    }

    /// Keeps what timing costs under `share` of the wall time, such as 0.01, by timing only bursts
    /// of steps. Totals become estimates. 1 lifts the limit.
    fn limit_cost(&self, py: Python<'_>, share: f64) -> PyResult<()> {
        let share = timemark::process::check_budget(share).map_err(exception)?;
        self.tell(py, |profiler| profiler.limit_cost(share));
        Ok(())
    }

    /// Keeps the latest `spans` spans of each device, for `Profile.save_trace`.
    fn keep_timeline(&self, spans: &Bound<'_, PyAny>) -> PyResult<()> {
        let number = size("spans", spans)?;
        self.tell(spans.py(), |profiler| profiler.keep_timeline(number));
        Ok(())
    }

    /// Times `levels` levels of regions. Deeper ones are counted, and place no marks.
    fn time_to_depth(&self, levels: &Bound<'_, PyAny>) -> PyResult<()> {
        let number = size("levels", levels)?;
        self.tell(levels.py(), |profiler| profiler.time_to_depth(number));
        Ok(())
    }

    /// Makes regions that open during a CUDA graph's capture time each of its replays.
    #[pyo3(signature = (on=true))]
    fn time_graphs(&self, py: Python<'_>, on: bool) {
        self.tell(py, |profiler| profiler.time_graphs(on));
    }

    /// Gives regions on CUDA their busy time and their kernels, through CUPTI.
    #[pyo3(signature = (on=true))]
    fn time_kernels(&self, py: Python<'_>, on: bool) {
        self.tell(py, |profiler| profiler.time_kernels(on));
    }

    /// Hands each timed call to `callback`, as a `Span`, on whichever thread finds it finished.
    ///
    /// What the callback raises is printed, and does not stop the program.
    fn on_span(&self, callback: Bound<'_, PyAny>) -> PyResult<()> {
        if !callback.is_callable() {
            return Err(misuse("on_span takes a function of one Span"));
        }
        let deliver = callback::keep(self.holder.bind(callback.py()), &callback)?;
        self.tell(callback.py(), |profiler| profiler.on_span(deliver));
        Ok(())
    }

    /// Labels every profile from now on. The label `rank` names this process in a job.
    fn label(&self, key: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let text = value.str()?.to_string_lossy().into_owned();
        self.tell(value.py(), |profiler| profiler.label(key, text));
        Ok(())
    }

    /// Ends one step of the program's main loop. Does not wait for a device.
    fn step(&self, py: Python<'_>) {
        self.tell(py, timemark::Profiler::step);
    }

    /// Counts the regions that have finished, for a program that goes quiet. Does not wait.
    fn collect(&self, py: Python<'_>) {
        self.tell(py, timemark::Profiler::collect);
    }

    /// Waits for the marks on `queue`, and lets go of it. A raw stream may then be destroyed.
    fn forget(&self, queue: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = queue.py();
        let wrapped = Choice::new(py, Some(queue), &self.streams)?.now(py, &self.streams)?;
        let queue = wrapped.queue()?;
        let profiler = self.profiler.get();
        let waited = interruptible(py, || profiler.map(|profiler| profiler.forget(queue)));
        self.streams.forget(queue);
        waited.map(drop)
    }

    /// Discards every call so far, and restarts the wall time: for the end of a warm-up.
    fn reset(&self, py: Python<'_>) {
        self.tell(py, timemark::Profiler::reset);
    }

    /// The profile so far, with unfinished calls shown as open or pending. Does not wait.
    fn snapshot(&self, py: Python<'_>) -> PyResult<Profile> {
        self.read(py, timemark::Profiler::snapshot)
    }

    /// The calls that finished since the last `take` or `reset`. Does not wait.
    fn take(&self, py: Python<'_>) -> PyResult<Profile> {
        self.read(py, timemark::Profiler::take)
    }

    /// Waits until the regions closed so far have run, and returns the profile.
    ///
    /// After 10 minutes without progress it gives up, and the profile names the region that is stuck.
    fn finish(&self, py: Python<'_>) -> PyResult<Profile> {
        self.read(py, timemark::Profiler::finish)
    }
}

fn with_limit(limits: Limits, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Limits> {
    let set = match name {
        "patience" => return Ok(limits.patience(duration(name, value)?)),
        "paths" => Limits::paths,
        "depth" => Limits::depth,
        "name_bytes" => Limits::name_bytes,
        "tracks" => Limits::tracks,
        "pending" => Limits::pending,
        "open" => Limits::open,
        "errors" => Limits::errors,
        "steps" => Limits::steps,
        "graph_ring" => Limits::graph_ring,
        _ => return Err(unknown(name, "limit", "Profiler")),
    };
    Ok(set(limits, size(name, value)?))
}
