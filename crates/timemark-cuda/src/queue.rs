use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use timemark_core::{
    EmptyKernel, ErrorKind, Fence, Gate, QueueBackend, QueueInfo, Result, Scratch, StampRing,
    TraceSink, Tracer,
};
use timemark_cuda_sys::CU_STREAM_PER_THREAD;

use crate::context::Context;
use crate::empty_kernel::CudaEmptyKernel;
use crate::error::error;
use crate::fence::CudaFence;
use crate::gate::CudaGate;
use crate::mark::CudaMark;
use crate::scratch::CudaScratch;
use crate::stamp_ring::CudaStampRing;
use crate::stream::{self, Stream};
use crate::{device, driver};

/// One in this many polls that find a mark pending also asks the driver why.
const POLLS_PER_QUERY: u32 = 32;

/// A CUDA stream, whose marks measure spans on the device's clock.
///
/// [`as_raw`](QueueBackend::as_raw) gives its `CUstream`, which is also a `cudaStream_t`.
#[derive(Debug)]
pub struct CudaQueue {
    stream: Arc<Stream>,
    pending_polls: AtomicU32,
    #[cfg(feature = "cupti")]
    traced: crate::tracer::QueueNumber,
}

impl CudaQueue {
    /// Creates a non-blocking stream in the primary context of `cuda:{index}`: the context that
    /// cudarc, cust and the CUDA runtime use. It blocks while that context starts, and does not
    /// make it current.
    ///
    /// # Errors
    ///
    /// With no usable driver, or no such device.
    pub fn open(index: usize) -> Result<Self> {
        let driver = driver::start()?;
        let context = Context::primary(driver, device::by_index(driver, index)?)?;
        Stream::create(&context).map(Self::new)
    }

    /// Borrows a `CUstream` or a `cudaStream_t`, without waiting for it. The null, legacy and
    /// per-thread handles mean those streams of the context that is current now.
    ///
    /// # Errors
    ///
    /// With no usable driver, or for one of those three handles with no context current.
    ///
    /// # Safety
    ///
    /// `stream` is a live stream or one of those handles. It must stay alive while anything
    /// places marks on it: for a profiler, until `forget`. Its context may be reset or destroyed,
    /// and what was not yet read is then lost.
    pub unsafe fn from_raw(stream: *mut c_void) -> Result<Self> {
        let driver = driver::start()?;
        // SAFETY: the caller vouches for the stream.
        let (context, device) = unsafe { stream::locate(driver, stream) }?;
        // SAFETY: the context of a live stream is alive.
        let context = unsafe { Context::new(driver, context, device, None) }?;
        // SAFETY: the caller keeps the stream alive.
        Ok(Self::new(unsafe { Stream::borrow(context, stream, None) }))
    }

    /// As [`from_raw`](Self::from_raw), but a null, legacy or per-thread handle needs no current
    /// context. Unless one is current on `cuda:{device}`, it means that stream of the device's
    /// primary context, which this keeps open and does not make current. With no `device` it means
    /// that of the current context, or else of `cuda:0`, as it does to the CUDA runtime.
    ///
    /// # Errors
    ///
    /// With no usable driver or no such device, or for a created stream of another device.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn from_raw_on(stream: *mut c_void, device: Option<usize>) -> Result<Self> {
        let driver = driver::start()?;
        if stream::is_default(stream) {
            let context = Context::of_default_streams(driver, device)?;
            // SAFETY: every context has its default streams.
            return Ok(Self::new(unsafe { Stream::borrow(context, stream, None) }));
        }
        // SAFETY: the caller's promise is the same.
        let queue = unsafe { Self::from_raw(stream) }?;
        let actual = queue.stream.context.device.id();
        match device.map(|index| format!("cuda:{index}")) {
            Some(named) if named != actual => {
                let message = format!("this stream is of {actual}, not {named}; name no device");
                Err(error(ErrorKind::Mismatch, message))
            }
            _ => Ok(queue),
        }
    }

    /// Whether its handle still means this stream to the calling thread. It is for the Python
    /// package, and is not public API.
    #[doc(hidden)]
    pub fn is_up_to_date(&self) -> bool {
        let Stream { raw, context, .. } = &*self.stream;
        context.require_alive().is_ok()
            && (!stream::is_default(*raw) || context.has_the_default_streams())
    }

    #[inline]
    fn mark_in<'a>(&self, slot: &'a mut Option<CudaMark>) -> Result<&'a CudaMark> {
        Ok(match slot {
            Some(mark) => mark,
            None => slot.insert(CudaMark::create(&self.stream.context)?),
        })
    }

    pub(crate) fn new(stream: Stream) -> Self {
        Self {
            stream: Arc::new(stream),
            pending_polls: AtomicU32::new(0),
            #[cfg(feature = "cupti")]
            traced: crate::tracer::QueueNumber::default(),
        }
    }
}

impl QueueBackend for CudaQueue {
    type Mark = CudaMark;

    fn info(&self) -> QueueInfo {
        let context = &self.stream.context;
        QueueInfo::new(context.device.clone())
            .with_context(context.id())
            .with_ordered_by_marks(self.stream.is_null())
            .with_id(self.stream.id())
            .with_per_thread(self.stream.raw == CU_STREAM_PER_THREAD)
    }

    #[inline]
    fn place(&self, slot: &mut Option<CudaMark>) -> Result<()> {
        self.mark_in(slot)?.record(&self.stream)
    }

    /// It checks the context once for both calls.
    #[inline]
    fn place_unless_capturing(&self, slot: &mut Option<CudaMark>) -> Result<bool> {
        self.mark_in(slot)?.record_unless_capturing(&self.stream)
    }

    #[inline]
    fn elapsed(&self, start: &CudaMark, end: &CudaMark) -> Result<Option<Duration>> {
        let time = end.since(start)?;
        let polls = || self.pending_polls.fetch_add(1, Relaxed);
        if time.is_none() && polls().is_multiple_of(POLLS_PER_QUERY) {
            start.query()?;
            end.query()?;
        }
        Ok(time)
    }

    fn wait(&self, mark: &CudaMark) -> Result<()> {
        mark.wait()
    }

    fn as_raw(&self) -> Option<*mut c_void> {
        Some(self.stream.raw)
    }

    fn sibling(&self) -> Result<Option<Self>> {
        Ok(Some(Self::new(Stream::create(&self.stream.context)?)))
    }

    #[inline]
    fn is_capturing(&self) -> Result<bool> {
        self.stream.is_capturing()
    }

    fn stamp_ring(&self, capacity: usize) -> Result<Option<Box<dyn StampRing>>> {
        // It cannot be captured, and a stamp on it would spoil the capture of another stream.
        if self.stream.is_null() {
            return Ok(None);
        }
        Ok(Some(Box::new(CudaStampRing::new(&self.stream, capacity)?)))
    }

    #[cfg(feature = "cupti")]
    fn trace(&self, sink: Arc<dyn TraceSink>) -> Result<Option<Box<dyn Tracer>>> {
        crate::tracer::trace(sink).map(Some)
    }

    #[cfg(not(feature = "cupti"))]
    fn trace(&self, _: Arc<dyn TraceSink>) -> Result<Option<Box<dyn Tracer>>> {
        let message = "this build has no kernel times; turn on timemark's feature `cupti`";
        Err(error(ErrorKind::NotCompiled, message))
    }

    #[cfg(feature = "cupti")]
    #[inline]
    fn traced_queue(&self) -> Result<Option<u64>> {
        self.traced.of(&self.stream)
    }

    fn gate(&self) -> Result<Option<Box<dyn Gate>>> {
        Ok(Some(Box::new(CudaGate::new(&self.stream)?)))
    }

    fn fence(&self) -> Result<Option<Box<dyn Fence>>> {
        Ok(CudaFence::new(&self.stream)?.map(|fence| Box::new(fence) as _))
    }

    fn scratch(&self, bytes: usize) -> Result<Option<Box<dyn Scratch>>> {
        Ok(Some(Box::new(CudaScratch::new(&self.stream, bytes)?)))
    }

    fn empty_kernel(&self) -> Result<Option<Box<dyn EmptyKernel>>> {
        Ok(Some(Box::new(CudaEmptyKernel::new(&self.stream)?)))
    }

    #[cfg(feature = "nvml")]
    fn conditions(&self) -> Option<timemark_core::Conditions> {
        crate::conditions::read(self.stream.context.device.stable_id()?)
    }
}
