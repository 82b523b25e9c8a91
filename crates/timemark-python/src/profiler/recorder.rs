use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use timemark::process::{Birth, PerProcess};
use timemark::{Profiler, Queue};

use super::call::Call;
use super::nesting::{Nesting, Place};
use crate::ending;
use crate::fork::{FIRST_GLOBAL, Unshared, is_forked};
use crate::queue::{Choice, Wrapped};

/// What a `Track` and its regions open calls through.
pub(super) struct Recorder {
    pub(super) nesting: Arc<Nesting>,
    pub(super) queue: Choice,
}

impl Recorder {
    pub(super) fn is_enabled(&self) -> bool {
        (self.nesting.profiler.get()).is_some_and(Profiler::is_enabled)
    }

    pub(super) fn add_cost(&self, ns: u64) {
        let track = self.nesting.track.get().and_then(OnceLock::get);
        track.inspect(|track| track.add_cost(ns));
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
            self.add_cost(PERIOD * time.as_nanos() as u64);
        }
        result
    }

    /// Opens a call on the queue that it now means.
    pub(super) fn open(&self, py: Python<'_>, name: &str, place: Place) -> PyResult<Arc<Call>> {
        let open = |queue| self.nesting.open(py, queue, name, place);
        let queue = self.is_enabled().then(|| self.queue.now(py)).transpose();
        match queue.and_then(open) {
            // A forked worker may run its parent's code, whose device it cannot use.
            Err(error) if is_forked() && error.is_instance_of::<PyException>(py) => open(None),
            call => call,
        }
    }

    /// That of the global profiler's track `program`. It asks for a profile.
    pub(super) fn global(py: Python<'_>) -> PyResult<&'static Arc<Self>> {
        static GLOBAL: PerProcess<PyOnceLock<Arc<Recorder>>> = PerProcess::new();
        GLOBAL.get_or_init(PyOnceLock::new).get_or_try_init(py, || {
            let profiler = Unshared::new(py.detach(Profiler::global).clone());
            FIRST_GLOBAL.get_or_init(Birth::now);
            ending::watch(py)?;
            Ok(Arc::new(Self {
                nesting: Arc::new(Nesting::new("program", Arc::new(profiler))),
                queue: Choice::Fixed(Arc::new(Wrapped::All(Queue::all()))),
            }))
        })
    }

    /// As `global`, once something else has asked for a profile.
    #[inline]
    pub(super) fn of_program(py: Python<'_>) -> PyResult<Option<&'static Arc<Self>>> {
        let Some(track) = timemark::program_track() else {
            return Ok(None);
        };
        let recorder = Self::global(py)?;
        if let Some(own) = recorder.nesting.track.get().filter(|it| it.get().is_none()) {
            _ = own.set(track.clone());
        }
        Ok(Some(recorder))
    }
}
