use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use timemark_core::{Result, duration_from_reading};
use timemark_cuda_sys::{CU_EVENT_DEFAULT, CUDA_ERROR_NOT_READY, CUevent, CallError, Driver};

use crate::context::{Context, relaxed};
use crate::error::Outcome;
use crate::stream::Stream;

/// A mark of a [`CudaQueue`](crate::CudaQueue): one CUDA event, which keeps its context alive.
#[derive(Debug)]
pub struct CudaMark {
    raw: CUevent,
    context: Arc<Context>,
    #[cfg(feature = "cupti")]
    pub(crate) position: Option<timemark_core::Position>,
}

// SAFETY: the driver lets any number of threads use an event at once.
unsafe impl Send for CudaMark {}
// SAFETY: as for `Send`.
unsafe impl Sync for CudaMark {}

impl CudaMark {
    #[cold]
    pub(crate) fn create(context: &Arc<Context>) -> Result<Self> {
        context.bound(|driver| {
            let mut raw = ptr::null_mut();
            // SAFETY: the pointer is to a local.
            unsafe { driver.cuEventCreate(&mut raw, CU_EVENT_DEFAULT) }.checked()?;
            Ok(Self {
                raw,
                context: Arc::clone(context),
                #[cfg(feature = "cupti")]
                position: None,
            })
        })
    }

    #[inline]
    pub(crate) fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive, and the driver refuses a pair of different contexts.
        stream.call(|driver| unsafe { driver.cuEventRecord(self.raw, stream.raw) }.checked())
    }

    /// The time since `start`, or `None` while either is pending.
    #[inline]
    pub(crate) fn since(&self, start: &Self) -> Result<Option<Duration>> {
        (self.context).bound_if_need_be(|driver| self.read_since(driver, start))
    }

    #[inline]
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

    /// Reports a fault in the work ahead of this mark, and submits that work if the driver holds
    /// it in a batch. [`since`](Self::since) promises neither.
    #[cold]
    pub(crate) fn query(&self) -> Result<()> {
        self.context.beside_capture(|driver| {
            // SAFETY: the event is alive.
            unsafe { driver.cuEventQuery(self.raw) }.succeeded_unless(CUDA_ERROR_NOT_READY)?;
            Ok(())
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
