use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use cnrt_sys::Generation::{Legacy, Modern};
use timemark_core::{Clock, Gate, QueueBackend, QueueInfo, Result, Scratch};

use crate::device::Device;
use crate::gate::HostFunctionGate;
use crate::handle::QueueHandle;
use crate::mark::MluMark;
use crate::scratch::Buffer;

/// A `cnrtQueue_t`, ours or borrowed. [`QueueBackend::as_raw`] gives the handle.
#[derive(Debug)]
pub struct MluQueue {
    handle: Arc<QueueHandle>,
    info: QueueInfo,
}

impl MluQueue {
    /// Creates a queue on the device `mlu:<index>`. It may block while CNRT opens the device.
    ///
    /// # Errors
    ///
    /// If CNRT cannot be loaded, has no such device, or cannot create the queue.
    pub fn open(index: usize) -> Result<Self> {
        Self::new(QueueHandle::create(Device::at(index)?)?)
    }

    /// Borrows a `cnrtQueue_t` of the thread's current device. Null and `cnrtQueuePerThread` are
    /// another queue on each thread, and `cnrtQueueLegacy` is not. It does not wait for the queue.
    ///
    /// # Errors
    ///
    /// If CNRT cannot be loaded, or the thread has no current device.
    ///
    /// # Safety
    ///
    /// `queue` is one of those three or a queue of the current device. It outlives the result, its
    /// marks, and every `Bench` or `RegionTimer` that was given it. A `Profiler` keeps it after its
    /// `Track` is dropped, until it is told to `forget` it or is dropped itself.
    pub unsafe fn from_raw(queue: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_raw_on(queue, None) }
    }

    /// Like [`from_raw`](Self::from_raw), but with `Some(index)` the queue is one of `mlu:<index>`,
    /// whichever device is current.
    ///
    /// # Errors
    ///
    /// Also if there is no such device.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw), with that device in place of the current one.
    pub unsafe fn from_raw_on(queue: *mut c_void, device: Option<usize>) -> Result<Self> {
        let device = device.map_or_else(Device::current, Device::at)?;
        // SAFETY: the caller's promise.
        Self::new(unsafe { QueueHandle::borrow(device, queue) })
    }

    fn new(handle: QueueHandle) -> Result<Self> {
        let runtime = handle.device.runtime;
        let info =
            QueueInfo::new(handle.device.describe()?).with_per_thread(handle.is_per_thread());
        let info = match runtime.generation {
            Legacy => info.with_clock(Clock::Busy),
            Modern => info.with_busy(runtime.cnrt.cnrtNotifierDuration.is_ok()),
        };
        let handle = Arc::new(handle);
        Ok(Self { handle, info })
    }
}

impl QueueBackend for MluQueue {
    type Mark = MluMark;

    fn info(&self) -> QueueInfo {
        self.info.clone()
    }

    fn place(&self, slot: &mut Option<MluMark>) -> Result<()> {
        MluMark::place(&self.handle, slot)
    }

    fn elapsed(&self, start: &MluMark, end: &MluMark) -> Result<Option<Duration>> {
        match self.info.clock() {
            Clock::Span => start.span_to(end),
            _ => start.busy_to(end),
        }
    }

    fn wait(&self, mark: &MluMark) -> Result<()> {
        mark.wait()
    }

    fn as_raw(&self) -> Option<*mut c_void> {
        Some(self.handle.raw)
    }

    fn busy(&self, start: &MluMark, end: &MluMark) -> Result<Option<Duration>> {
        start.busy_to(end)
    }

    fn sibling(&self) -> Result<Option<Self>> {
        // A busy clock cannot relate two queues.
        if self.info.clock() != Clock::Span {
            return Ok(None);
        }
        Self::new(QueueHandle::create(self.handle.device)?).map(Some)
    }

    fn is_capturing(&self) -> Result<bool> {
        self.handle.is_capturing()
    }

    fn gate(&self) -> Result<Option<Box<dyn Gate>>> {
        Ok(HostFunctionGate::new(&self.handle)?.map(|gate| Box::new(gate) as _))
    }

    fn scratch(&self, bytes: usize) -> Result<Option<Box<dyn Scratch>>> {
        Ok(Buffer::new(&self.handle, bytes)?.map(|buffer| Box::new(buffer) as _))
    }
}
