use std::ffi::c_uint;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use timemark_core::{Result, duration_from_reading};
use timemark_cuda_sys::{
    CU_EVENT_DEFAULT, CU_EVENT_DISABLE_TIMING, CUDA_ERROR_NOT_READY, CUevent, CallError, Driver,
};

use crate::context::{Context, relaxed};
use crate::driver;
use crate::error::Outcome;
use crate::stream::Stream;

/// A mark of a [`CudaQueue`](crate::CudaQueue): one CUDA event, which keeps its context alive.
#[derive(Debug)]
pub struct CudaMark {
    pub(crate) raw: CUevent,
    context: Arc<Context>,
}

// SAFETY: the driver lets any number of threads use an event at once.
unsafe impl Send for CudaMark {}
// SAFETY: as for `Send`.
unsafe impl Sync for CudaMark {}

impl CudaMark {
    #[cold]
    pub(crate) fn create(context: &Arc<Context>) -> Result<Self> {
        Self::with_flags(context, CU_EVENT_DEFAULT)
    }

    /// One that only orders work, and costs the device less.
    pub(crate) fn untimed(context: &Arc<Context>) -> Result<Self> {
        Self::with_flags(context, CU_EVENT_DISABLE_TIMING)
    }

    fn with_flags(context: &Arc<Context>, flags: c_uint) -> Result<Self> {
        context.bound(|driver| {
            let mut raw = ptr::null_mut();
            // SAFETY: the pointer is to a local.
            unsafe { driver.cuEventCreate(&mut raw, flags) }.checked()?;
            Ok(Self {
                raw,
                context: Arc::clone(context),
            })
        })
    }

    #[inline]
    pub(crate) fn record(&self, stream: &Stream) -> Result<()> {
        stream.call(|driver| self.record_with(driver, stream))
    }

    #[inline]
    pub(crate) fn record_unless_capturing(&self, stream: &Stream) -> Result<bool> {
        stream.call(|driver| match stream.ask_capturing(driver)? {
            true => Ok(false),
            false => self.record_with(driver, stream).map(|()| true),
        })
    }

    /// Only inside [`Stream::call`].
    #[inline]
    fn record_with(&self, driver: &Driver, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive, and the driver refuses a pair of different contexts.
        unsafe { driver.cuEventRecord(self.raw, stream.raw) }.checked()
    }

    /// The time since `start`, or `None` while either is pending.
    #[inline]
    pub(crate) fn since(&self, start: &Self) -> Result<Option<Duration>> {
        // A query costs ten times as much, but a sanitizer forgives it a pending event.
        if driver::is_sanitized() && !(start.query()? && self.query()?) {
            return Ok(None);
        }
        (self.context).bound_if_need_be(
            #[inline(always)]
            |driver| self.read_since(driver, start),
        )
    }

    /// Inlined, since a result that passes through memory stalls the processor.
    #[inline(always)]
    fn read_since(&self, driver: &Driver, start: &Self) -> Result<Option<Duration>> {
        let mut ms = f32::NAN;
        // SAFETY: both events are alive, and the pointer is to a local.
        let ready = match unsafe { driver.cuEventElapsedTime_v2(&mut ms, start.raw, self.raw) } {
            // Before CUDA 12.8. The older call also queries the events, so guard captures.
            Err(CallError { status: None, .. }) => relaxed(driver, || {
                // SAFETY: as above.
                unsafe { driver.cuEventElapsedTime(&mut ms, start.raw, self.raw) }
                    .succeeded_unless(CUDA_ERROR_NOT_READY)
            }),
            outcome => outcome.succeeded_unless(CUDA_ERROR_NOT_READY),
        }?;
        let time = || duration_from_reading(ms, Duration::from_millis(1));
        let time = ready.then(time).transpose();
        time.map_err(|error| error.with_backend("cuda"))
    }

    /// Whether the device has got there. It reports a fault in the work ahead, and submits that
    /// work if the driver holds it in a batch. [`since`](Self::since) promises neither.
    #[cold]
    pub(crate) fn query(&self) -> Result<bool> {
        self.context.beside_capture(|driver| {
            // SAFETY: the event is alive.
            unsafe { driver.cuEventQuery(self.raw) }.succeeded_unless(CUDA_ERROR_NOT_READY)
        })
    }

    pub(crate) fn wait(&self) -> Result<()> {
        self.context.beside_capture(|driver| {
            // SAFETY: the event is alive.
            unsafe { driver.cuEventSynchronize(self.raw) }.checked()
        })
    }
}

impl Drop for CudaMark {
    fn drop(&mut self) {
        let _ = self.context.bound(|driver| {
            // SAFETY: the event is ours. The driver keeps a pending one until it has run.
            unsafe { driver.cuEventDestroy_v2(self.raw) }.checked()
        });
    }
}
