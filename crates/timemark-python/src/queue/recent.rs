use std::sync::{Arc, Mutex, MutexGuard};

use pyo3::prelude::*;

use timemark::lock::lock;

use super::stream::{Address, Stream};
use super::wrapped::Wrapped;

/// The streams that were wrapped last, which it keeps alive on the chance that they come again.
pub(crate) struct Recent {
    most: usize,
    /// The oldest first. What leaves it is dropped after the lock is, since that runs Python code.
    queues: Mutex<Vec<(Address, Arc<Wrapped>)>>,
}

impl Recent {
    pub(crate) fn new(most: usize) -> Arc<Self> {
        Arc::new(Self {
            most,
            queues: Mutex::default(),
        })
    }

    /// The same queue as last time, and so with its marks and its warm-up.
    pub(super) fn wrap(&self, stream: Stream<'_>) -> PyResult<Arc<Wrapped>> {
        let address = stream.address;
        let is_it =
            |(known, queue): &&(Address, Arc<Wrapped>)| *known == address && queue.is_up_to_date();
        if let Some((_, known)) = self.queues().iter().rfind(is_it) {
            return Ok(known.clone());
        }
        let wrapped = stream.wrap()?;
        let _oldest = {
            let mut queues = self.queues();
            queues.push((address, wrapped.clone()));
            (queues.len() > self.most).then(|| queues.remove(0))
        };
        Ok(wrapped)
    }

    /// The queue of a stream as `_streams.py` describes one.
    pub(crate) fn described(&self, stream: &Bound<'_, PyAny>) -> PyResult<Arc<Wrapped>> {
        self.wrap(Stream::read(stream)?)
    }

    /// Lets go of the stream of `queue`, however it was wrapped.
    pub(crate) fn forget(&self, queue: &timemark::Queue) {
        let handle = queue.as_raw().map(|raw| raw.addr());
        let is_it = |(address, _): &mut (Address, _)| Some(address.handle) == handle;
        let _forgotten = Vec::from_iter(self.queues().extract_if(.., is_it));
    }

    fn queues(&self) -> MutexGuard<'_, Vec<(Address, Arc<Wrapped>)>> {
        lock(&self.queues)
    }
}
