use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use timemark_core::{EmptyKernel, Gate, QueueBackend, QueueInfo, Result, Scratch};
use timemark_hip_sys::STREAM_PER_THREAD;

use crate::device::Device;
use crate::empty_kernel::HipEmptyKernel;
use crate::gate::HipGate;
use crate::mark::HipMark;
use crate::scratch::HipScratch;
use crate::stream::Stream;

/// A `hipStream_t`, ours or borrowed. [`QueueBackend::as_raw`] gives the handle.
#[derive(Debug)]
pub struct HipQueue {
    stream: Arc<Stream>,
    info: QueueInfo,
}

impl HipQueue {
    /// Creates a non-blocking stream on the device `hip:<index>`. It may block while HIP starts.
    ///
    /// # Errors
    ///
    /// If HIP cannot be loaded, has no such device, or cannot create the stream.
    pub fn open(index: usize) -> Result<Self> {
        Self::new(Stream::create(Device::at(index)?)?)
    }

    /// Borrows a `hipStream_t`, which may be capturing. Null, `hipStreamLegacy` and
    /// `hipStreamPerThread` mean those of the thread's current device.
    ///
    /// # Errors
    ///
    /// If HIP cannot be loaded, or knows no such stream.
    ///
    /// # Safety
    ///
    /// `stream` is one of those three, or stays alive while the result can enqueue on it: while a
    /// `Bench` runs on it, and until a `Profiler` has been told to `forget` it or is
    /// dropped. Marks and the result itself may be read and dropped later.
    pub unsafe fn from_raw(stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_raw_on(stream, None) }
    }

    /// Like [`from_raw`](Self::from_raw), but with `Some(index)` a default stream is that of
    /// `hip:<index>`, whichever device is current.
    ///
    /// # Errors
    ///
    /// Also if there is no such device, or `stream` was created on another.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn from_raw_on(stream: *mut c_void, device: Option<usize>) -> Result<Self> {
        // SAFETY: the caller's promise.
        Self::new(unsafe { Stream::borrow(stream, device) }?)
    }

    fn new(stream: Stream) -> Result<Self> {
        let info = QueueInfo::new(stream.device.describe()?)
            .with_id(stream.id())
            .with_ordered_by_marks(stream.raw.is_null())
            .with_per_thread(stream.raw == STREAM_PER_THREAD);
        let stream = Arc::new(stream);
        Ok(Self { stream, info })
    }
}

impl QueueBackend for HipQueue {
    type Mark = HipMark;

    fn info(&self) -> QueueInfo {
        self.info.clone()
    }

    /// After an error `slot` is empty, so that an old stamp cannot be read as the new one.
    fn place(&self, slot: &mut Option<HipMark>) -> Result<()> {
        *slot = Some(HipMark::place(&self.stream, slot.take())?);
        Ok(())
    }

    fn elapsed(&self, start: &HipMark, end: &HipMark) -> Result<Option<Duration>> {
        start.span_to(end)
    }

    fn wait(&self, mark: &HipMark) -> Result<()> {
        mark.wait()
    }

    fn as_raw(&self) -> Option<*mut c_void> {
        Some(self.stream.raw)
    }

    fn sibling(&self) -> Result<Option<Self>> {
        Self::new(Stream::create(self.stream.device)?).map(Some)
    }

    fn is_capturing(&self) -> Result<bool> {
        self.stream.is_capturing()
    }

    fn gate(&self) -> Result<Option<Box<dyn Gate>>> {
        Ok(HipGate::new(&self.stream)?.map(|gate| Box::new(gate) as _))
    }

    fn scratch(&self, bytes: usize) -> Result<Option<Box<dyn Scratch>>> {
        Ok(Some(Box::new(HipScratch::new(&self.stream, bytes)?)))
    }

    fn empty_kernel(&self) -> Result<Option<Box<dyn EmptyKernel>>> {
        Ok(HipEmptyKernel::new(&self.stream)?.map(|kernel| Box::new(kernel) as _))
    }
}
