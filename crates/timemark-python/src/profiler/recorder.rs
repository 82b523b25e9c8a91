use std::sync::{Arc, OnceLock};

use pyo3::prelude::*;
use pyo3::sync::OnceLockExt;
use timemark::{Profiler, Track};

use super::call::Call;
use super::nesting::{Entered, Nesting};
use crate::fork::Unshared;
use crate::queue::Wrapped;

/// What a `Track` and its regions open calls through.
pub(super) struct Recorder {
    pub(super) name: String,
    profiler: Arc<Unshared<Profiler>>,
    /// Made at the first call, when a track that follows the current stream has a queue.
    track: Unshared<OnceLock<Track>>,
    nesting: Arc<Nesting>,
}

impl Recorder {
    pub(super) fn new(
        name: &str,
        profiler: Arc<Unshared<Profiler>>,
        nesting: Arc<Nesting>,
    ) -> Self {
        Self {
            name: name.to_owned(),
            profiler,
            track: Unshared::new(OnceLock::new()),
            nesting,
        }
    }

    pub(super) fn is_enabled(&self) -> bool {
        self.profiler.get().is_some_and(Profiler::is_enabled)
    }

    /// Opens a call on `queue`. Unless it `nests`, it has no parent and is none.
    pub(super) fn open(
        &self,
        py: Python<'_>,
        queue: Arc<Wrapped>,
        name: &str,
        nests: bool,
    ) -> PyResult<Entered> {
        let (profiler, home) = (self.profiler.require("track")?, queue.queue()?);
        let create = || py.detach(|| profiler.track(&self.name, home));
        let track = self
            .track
            .require("track")?
            .get_or_init_py_attached(py, create);
        let open = |parent: Option<&Call>| Call::open(py, track, parent, queue, name);
        if nests {
            self.nesting.enter(py, open)
        } else {
            open(None).map(Entered::detached)
        }
    }
}
