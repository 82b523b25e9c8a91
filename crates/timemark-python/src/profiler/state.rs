//! What a profiler and a track hold. A region keeps its track alive, and a track its profiler.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::sync::{OnceLockExt, PyOnceLock};
use timemark::Queue;
use timemark::process::{Birth, PerProcess};

use super::callback;
use super::nesting::{Nesting, Target};
use crate::ending;
use crate::fork::{Unshared, lock};
use crate::queue::{Choice, Recent, Wrapped};

/// PyTorch has 32 streams a device for each priority.
const KEPT_STREAMS: usize = 256;

/// The process that first asked for the global profiler.
static FIRST_GLOBAL: OnceLock<Birth> = OnceLock::new();

/// Times named, nested regions on any number of queues and devices.
///
/// It is on unless the variable `TIMEMARK` is `off`. Recording never waits for a device, and what
/// goes wrong on one is counted in the profile. The keyword arguments change the limits on its
/// memory and its waiting: `paths`, `depth`, `name_bytes`, `tracks`, `pending`, `open`, `errors`,
/// `steps`, `graph_ring` and `patience`. In a forked child it is off, and has no profile.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct Profiler {
    pub(super) profiler: Unshared<timemark::Profiler>,
    nestings: Mutex<HashMap<String, Weak<Nesting>>>,
    pub(super) streams: Recent,
    // Last, so that it hears of the spans that dropping the profiler collects.
    pub(super) holder: Py<PyAny>,
}

impl Profiler {
    pub(super) fn owning(py: Python<'_>, profiler: timemark::Profiler) -> PyResult<Self> {
        Ok(Self {
            profiler: Unshared::slow_to_drop(profiler),
            nestings: Mutex::default(),
            streams: Recent::new(KEPT_STREAMS),
            holder: callback::holder(py)?,
        })
    }

    /// The library's profiler, if it is on.
    pub(super) fn recording(&self) -> Option<&timemark::Profiler> {
        self.profiler.get().filter(|it| it.is_enabled())
    }

    pub(super) fn nesting(&self, name: &str) -> Arc<Nesting> {
        let mut nestings = lock(&self.nestings);
        if let Some(nesting) = nestings.get(name).and_then(Weak::upgrade) {
            return nesting;
        }
        if nestings.len() == nestings.capacity() {
            nestings.retain(|_, nesting| nesting.strong_count() > 0);
        }
        let nesting = Arc::new(Nesting::new(name));
        nestings.insert(name.to_owned(), Arc::downgrade(&nesting));
        nesting
    }
}

/// A name under which regions are opened and nest, from `Profiler.track`.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct Track {
    pub(super) nesting: Arc<Nesting>,
    pub(super) queue: Choice,
    pub(super) profiler: Py<Profiler>,
}

impl Track {
    pub(super) fn is_enabled(&self) -> bool {
        self.profiler.get().recording().is_some()
    }

    /// Where a call would open now. `None` if it would not be recorded.
    pub(super) fn target(&self, py: Python<'_>) -> PyResult<Option<Target<'_>>> {
        let find = |profiler: &timemark::Profiler| {
            let queue = self.queue.now(py, &self.profiler.get().streams)?;
            let (track, on) = (self.nesting.track.require("track")?, queue.queue()?);
            let create = || py.detach(|| profiler.track(&self.nesting.name, on));
            PyResult::Ok((track.get_or_init_py_attached(py, create), queue))
        };
        let is_forked = || FIRST_GLOBAL.get().is_some_and(|birth| !birth.is_here());
        match self.profiler.get().recording().map(find).transpose() {
            // A forked worker may run its parent's code, whose device it cannot use.
            Err(error) if is_forked() && error.is_instance_of::<PyException>(py) => Ok(None),
            target => target,
        }
    }

    /// Runs an entry or an exit of a region. On all queues this layer is nearly all of its cost, so
    /// one in a few is timed, and stands for the others.
    pub(super) fn metered<T>(&self, work: impl FnOnce() -> T) -> T {
        /// A prime, so that it does not fall in with a program's own period.
        const PERIOD: u64 = 31;
        /// One that took longer was put aside, or did work that the library has counted.
        const LONGEST: Duration = Duration::from_micros(200);
        static TURNS: AtomicU64 = AtomicU64::new(1);
        let is_all = matches!(&self.queue, Choice::Fixed(it) if matches!(**it, Wrapped::All(_)));
        let is_timed = is_all && TURNS.fetch_add(1, Relaxed).is_multiple_of(PERIOD);
        let (began, result) = (is_timed.then(Instant::now), work());
        if let Some(time) = began.map(|it| it.elapsed()).filter(|&it| it < LONGEST) {
            self.nesting.add_cost(PERIOD * time.as_nanos() as u64);
        }
        result
    }
}

/// The one `Profiler.from_env()` of the whole process. It is finished when the program exits.
///
/// From its first use on, `region` records. A forked child gets one of its own.
#[pyfunction]
pub(crate) fn global_profiler(py: Python<'_>) -> PyResult<&Py<Profiler>> {
    static GLOBAL: PerProcess<PyOnceLock<Py<Profiler>>> = PerProcess::new();
    GLOBAL.get_or_init(PyOnceLock::new).get_or_try_init(py, || {
        let profiler = py.detach(timemark::Profiler::global).clone();
        FIRST_GLOBAL.get_or_init(Birth::now);
        ending::watch(py)?;
        Py::new(py, Profiler::owning(py, profiler)?)
    })
}

/// The global profiler's track `program`, once something has asked for a profile.
#[inline]
pub(super) fn program_track(py: Python<'_>) -> PyResult<Option<&'static Track>> {
    static TRACK: PerProcess<PyOnceLock<Track>> = PerProcess::new();
    let Some(own) = timemark::program_track() else {
        return Ok(None);
    };
    let track = TRACK.get_or_init(PyOnceLock::new).get_or_try_init(py, || {
        let profiler = global_profiler(py)?;
        let nesting = profiler.get().nesting("program");
        (nesting.track.require("track")?).get_or_init_py_attached(py, || own.clone());
        Ok(Track {
            nesting,
            queue: Choice::Fixed(Arc::new(Wrapped::All(Queue::all()))),
            profiler: profiler.clone_ref(py),
        })
    });
    track.map(Some)
}
