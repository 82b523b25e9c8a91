use pyo3::prelude::*;
use timemark::cuda::CudaQueue;
use timemark::{Bench, Queue};

use crate::fork::Unshared;

/// A queue of timemark's, and what goes with it.
pub(crate) enum Wrapped {
    Host(Queue),
    All(Queue),
    /// With the one `Bench` whose warm-up all its benchmarks share.
    Device(Unshared<(Bench, Queue)>),
}

impl Wrapped {
    pub(super) fn device(queue: Queue) -> Self {
        Self::Device(Unshared::slow_to_drop((Bench::new(&queue), queue)))
    }

    pub(crate) fn queue(&self) -> PyResult<&Queue> {
        match self {
            Self::Host(queue) | Self::All(queue) => Ok(queue),
            Self::Device(device) => Ok(&device.require("queue")?.1),
        }
    }

    /// Whether its handle still means it. After a reset, or in another context, stream 0 is another.
    pub(super) fn is_up_to_date(&self) -> bool {
        let backend = self.queue().ok().and_then(Queue::backend::<CudaQueue>);
        backend.is_none_or(CudaQueue::is_up_to_date)
    }

    pub(crate) fn bench(&self) -> PyResult<Bench> {
        // One for each thread, so that threads can benchmark at once.
        thread_local!(static HOST: Bench = Bench::new(&Queue::host()));
        match self {
            Self::Host(_) => Ok(HOST.with(Bench::clone)),
            Self::All(queue) => Ok(Bench::new(queue)),
            Self::Device(device) => Ok(device.require("queue")?.0.clone()),
        }
    }

    /// Runs a call that uses this queue. A driver may block, so a device's is run without the GIL.
    /// The others keep it, because the wait to get it back would be in the time.
    pub(crate) fn drive<T: Send>(&self, py: Python<'_>, call: impl FnOnce() -> T + Send) -> T {
        match self {
            Self::Host(_) | Self::All(_) => call(),
            Self::Device(_) => py.detach(call),
        }
    }
}
