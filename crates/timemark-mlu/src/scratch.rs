use std::collections::HashSet;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use cnrt_sys::Generation::{Legacy, Modern};
use timemark_core::{Result, Scratch};

use crate::handle::QueueHandle;
use crate::runtime::call;

/// Device memory to fill.
pub(crate) struct Buffer {
    queue: Arc<QueueHandle>,
    memory: *mut c_void,
    bytes: usize,
    /// The threads that filled it. A per-thread queue is another queue on each.
    fillers: HashSet<ThreadId>,
}

// SAFETY: `memory` is an address on the device, which each use makes current.
unsafe impl Send for Buffer {}

impl Buffer {
    /// `None` where the library cannot fill through a queue.
    pub(crate) fn new(queue: &Arc<QueueHandle>, bytes: usize) -> Result<Option<Self>> {
        let runtime = queue.device.runtime;
        let can_fill = match runtime.generation {
            Legacy => runtime.cnrt.cnrtMemsetD8Async.is_ok(),
            Modern => runtime.cnrt.cnrtMemsetAsync.is_ok(),
        };
        if !can_fill {
            return Ok(None);
        }
        queue.device.bound_beside_capture(|| {
            let mut memory = ptr::null_mut();
            // SAFETY: the pointer is valid for a write.
            unsafe { call!(runtime, cnrtMalloc(&mut memory, bytes)) }?;
            Ok(Some(Self {
                queue: Arc::clone(queue),
                memory,
                bytes,
                fillers: HashSet::new(),
            }))
        })
    }
}

impl Scratch for Buffer {
    fn fill(&mut self) -> Result<()> {
        self.queue.refuse_capture()?;
        self.fillers.insert(thread::current().id());
        let QueueHandle { device, raw, .. } = *self.queue;
        let (runtime, memory, bytes) = (device.runtime, self.memory, self.bytes);
        device.bound(|| match runtime.generation {
            // SAFETY: the queue is valid, and `memory` has `bytes` bytes until the queue is empty.
            Legacy => unsafe { call!(runtime, cnrtMemsetD8Async(memory, 1, bytes, raw)) },
            // SAFETY: as above.
            Modern => unsafe { call!(runtime, cnrtMemsetAsync(memory, 1, bytes, raw)) },
        })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let device = self.queue.device;
        let is_this_thread = |id: &ThreadId| *id == thread::current().id();
        // No header says that cnrtFree waits. If we cannot, leaking is the safe choice.
        let could_wait = !self.queue.is_per_thread() || self.fillers.iter().all(is_this_thread);
        if could_wait && self.queue.refuse_capture().is_ok() && self.queue.wait().is_ok() {
            // SAFETY: the memory is ours, and its fills have run.
            let free = || unsafe { call!(device.runtime, cnrtFree(self.memory)) };
            let _ = device.bound_beside_capture(free);
        }
    }
}
