//! A framework's stream, as `_streams.py` describes it, and the queue that is made of it.

use std::ptr;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use timemark::Queue;
use timemark::cuda::CudaQueue;
use timemark::hip::HipQueue;
use timemark::mlu::MluQueue;
use timemark::opencl::OpenClQueue;

use super::wrapped::Wrapped;
use crate::arguments::refuse;
use crate::error::waiting;
use crate::fork::lock;

/// What tells one live stream from another: its vendor, its device and its handle.
type Address = (PyBackedStr, Option<usize>, usize);

/// The streams that were wrapped last, which it keeps alive on the chance that they come again.
pub(crate) struct Recent {
    most: usize,
    /// The oldest first. What leaves it is dropped after the lock is, since that runs Python code.
    queues: Mutex<Vec<(Address, Arc<Wrapped>)>>,
}

impl Recent {
    pub(crate) const fn new(most: usize) -> Self {
        let queues = Mutex::new(Vec::new());
        Self { most, queues }
    }

    /// The queue that a user's object or raw handle stands for.
    pub(super) fn of(
        &self,
        object: &Bound<'_, PyAny>,
        vendor: Option<&str>,
        device: Option<usize>,
    ) -> PyResult<Arc<Wrapped>> {
        let streams = object.py().import("timemark._streams")?;
        self.described(&streams.call_method1("describe", (object, vendor, device))?)
    }

    /// The same queue as last time, and so with its marks and its warm-up.
    pub(crate) fn described(&self, stream: &Bound<'_, PyAny>) -> PyResult<Arc<Wrapped>> {
        let (vendor, device, handle, owner) = stream.extract()?;
        let address = (vendor, device, handle);
        let is_it =
            |(known, queue): &&(_, Arc<Wrapped>)| *known == address && queue.is_up_to_date();
        if let Some((_, known)) = lock(&self.queues).iter().rfind(is_it) {
            return Ok(known.clone());
        }
        let wrapped = Arc::new(Wrapped::device(borrow(&address, owner)?));
        let _oldest = {
            let mut queues = lock(&self.queues);
            queues.push((address, wrapped.clone()));
            (queues.len() > self.most).then(|| queues.remove(0))
        };
        Ok(wrapped)
    }

    /// Lets go of the stream of `queue`, however it was wrapped.
    pub(crate) fn forget(&self, queue: &Queue) {
        let handle = queue.as_raw().map(|raw| raw.addr());
        let is_it = |((.., known), _): &mut (Address, _)| Some(*known) == handle;
        let _forgotten = Vec::from_iter(lock(&self.queues).extract_if(.., is_it));
    }
}

fn borrow(address: &Address, owner: Bound<'_, PyAny>) -> PyResult<Queue> {
    let (vendor, device, handle) = (&*address.0, address.1, address.2);
    if !matches!(vendor, "cuda" | "hip" | "mlu" | "opencl") {
        return Err(refuse("vendor", vendor, "one of cuda, hip, mlu, opencl"));
    }
    let (py, owner) = (owner.py(), owner.unbind());
    let borrow = || {
        let raw = ptr::with_exposed_provenance_mut(handle);
        // SAFETY: a handle comes from its owner, which the queue keeps alive, or from PyTorch,
        // which destroys none. For a raw one the user vouches, as `Queue`'s docstring asks.
        Ok(unsafe {
            match vendor {
                "cuda" => Queue::keeping(CudaQueue::from_raw_on(raw, device)?, owner),
                "hip" => Queue::keeping(HipQueue::from_raw_on(raw, device)?, owner),
                "mlu" => Queue::keeping(MluQueue::from_raw_on(raw, device)?, owner),
                _ => Queue::keeping(OpenClQueue::from_raw(raw)?, owner),
            }
        })
    };
    waiting(py, || Queue::borrowed(borrow))
}
