use std::ptr;

use cnrt_sys::Generation::{Legacy, Modern};
use cnrt_sys::{CNRT_QUEUE_PER_THREAD, cnrtQueue_t};
use timemark_core::{ErrorKind, Result};

use crate::device::Device;
use crate::error::error;
use crate::runtime::call;

/// A `cnrtQueue_t` that stays valid while this lives. Marks, gates and scratch share it.
#[derive(Debug)]
pub(crate) struct QueueHandle {
    pub(crate) device: Device,
    pub(crate) raw: cnrtQueue_t,
    owned: bool,
}

// SAFETY: a queue belongs to a device, not to a thread, and each use makes that device current.
// Cambricon's own torch_mlu shares one pool of queues among all threads.
unsafe impl Send for QueueHandle {}
// SAFETY: as above, and the fields never change.
unsafe impl Sync for QueueHandle {}

impl QueueHandle {
    pub(crate) fn create(device: Device) -> Result<Self> {
        let runtime = device.runtime;
        device.bound(|| {
            let mut raw = ptr::null_mut();
            match runtime.generation {
                // SAFETY: the pointer is valid for a write.
                Legacy => unsafe { call!(runtime, cnrtCreateQueue(&mut raw)) },
                // SAFETY: as above.
                Modern => unsafe { call!(runtime, cnrtQueueCreate(&mut raw)) },
            }?;
            let owned = true;
            Ok(Self { device, raw, owned })
        })
    }

    /// # Safety
    ///
    /// `raw` is a default queue, or one of `device` that outlives the result.
    pub(crate) unsafe fn borrow(device: Device, raw: cnrtQueue_t) -> Self {
        let owned = false;
        Self { device, raw, owned }
    }

    /// Whether the handle means another queue on each thread.
    pub(crate) fn is_per_thread(&self) -> bool {
        self.raw.is_null() || self.raw.addr() == CNRT_QUEUE_PER_THREAD as usize
    }

    pub(crate) fn is_capturing(&self) -> Result<bool> {
        let Self { device, raw, .. } = *self;
        if device.runtime.cnrt.cnrtQueueIsCapturing.is_err() {
            return Ok(false);
        }
        let mut status = 0;
        device.bound(|| {
            // SAFETY: the queue is valid, and the pointer is valid for a write.
            unsafe { call!(device.runtime, cnrtQueueIsCapturing(raw, &mut status)) }
        })?;
        Ok(status != 0)
    }

    /// Guards work that must stay out of graphs, which repeat it and outlive what it touches.
    pub(crate) fn refuse_capture(&self) -> Result<()> {
        if self.is_capturing()? {
            let message = "the queue is capturing a graph; end the capture first";
            return Err(error(ErrorKind::Capturing, message));
        }
        Ok(())
    }

    /// Blocks until the queue is empty.
    pub(crate) fn wait(&self) -> Result<()> {
        let runtime = self.device.runtime;
        self.device
            .bound_beside_capture(|| match runtime.generation {
                // SAFETY: the queue is valid.
                Legacy => unsafe { call!(runtime, cnrtSyncQueue(self.raw)) },
                // SAFETY: as above.
                Modern => unsafe { call!(runtime, cnrtQueueSync(self.raw)) },
            })
    }
}

impl Drop for QueueHandle {
    fn drop(&mut self) {
        if !self.owned {
            return;
        }
        // Destroying a busy queue can lose its work. An error here is that of work which has ended.
        let _ = self.wait();
        let runtime = self.device.runtime;
        let _ = self.device.bound(|| match runtime.generation {
            // SAFETY: the queue is ours, and this was the last handle.
            Legacy => unsafe { call!(runtime, cnrtDestroyQueue(self.raw)) },
            // SAFETY: as above.
            Modern => unsafe { call!(runtime, cnrtQueueDestroy(self.raw)) },
        });
    }
}
