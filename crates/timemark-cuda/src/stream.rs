use std::ptr;
use std::sync::Arc;

use timemark_core::{ErrorKind, Result};
use timemark_cuda_sys::{self as sys, CUcontext, CUdevice, CUstream, Driver};

use crate::borrowed::Loan;
use crate::captures::{self, Watch};
use crate::context::{Context, Owner, current_device, with_current};
use crate::error::{Outcome, error};

// The driver counts its own ids up from 0, and before CUDA 12 has none.
const NULL_ID: u64 = u64::MAX;
const PER_THREAD_ID: u64 = u64::MAX - 1;

/// A stream that is alive, with its context, for as long as this is.
#[derive(Debug)]
pub(crate) struct Stream {
    pub(crate) raw: CUstream,
    created_by_us: bool,
    /// For one that the program may destroy.
    loan: Option<Arc<Loan>>,
    // Dropped in this order.
    watch: Watch,
    _owner: Option<Owner>,
    pub(crate) context: Arc<Context>,
}

// SAFETY: the driver lets any number of threads enqueue on a stream at once.
unsafe impl Send for Stream {}
// SAFETY: as for `Send`.
unsafe impl Sync for Stream {}

impl Stream {
    /// Creates a stream that neither waits for the null stream nor holds it up.
    pub(crate) fn create(context: &Arc<Context>) -> Result<Self> {
        context.beside_capture(|driver| {
            let mut raw = ptr::null_mut();
            // SAFETY: the pointer is to a local.
            unsafe { driver.cuStreamCreate(&mut raw, sys::CU_STREAM_NON_BLOCKING) }.checked()?;
            Ok(Self {
                raw,
                created_by_us: true,
                loan: None,
                // SAFETY: `drop` ends the watch before the stream.
                watch: unsafe { Watch::new(context, Some(raw)) },
                _owner: None,
                context: Arc::clone(context),
            })
        })
    }

    /// # Safety
    ///
    /// `raw` is a stream of `context`. `owner` keeps it alive, or else it outlives the result.
    pub(crate) unsafe fn borrow(
        context: Arc<Context>,
        raw: CUstream,
        owner: Option<Owner>,
    ) -> Self {
        Self {
            raw,
            created_by_us: false,
            loan: (owner.is_none() && !is_default(raw)).then(|| Loan::of(raw)),
            // SAFETY: the owner outlives the watch.
            watch: unsafe { Watch::new(&context, owner.as_ref().map(|_| raw)) },
            _owner: owner,
            context,
        }
    }

    /// Whether it is the null stream, under either of its handles.
    pub(crate) fn is_null(&self) -> bool {
        self.raw < sys::CU_STREAM_PER_THREAD
    }

    /// A number that the context gives to no other stream, where the driver tells.
    pub(crate) fn id(&self) -> Option<u64> {
        if self.is_null() {
            return Some(NULL_ID);
        }
        if self.raw == sys::CU_STREAM_PER_THREAD {
            return Some(PER_THREAD_ID);
        }
        // Some drivers refuse the question on a capturing stream, and end its capture.
        self.refuse_capture().ok()?;
        let mut id = 0;
        // SAFETY: the stream is alive, and the pointer is to a local.
        let ask = |driver: &Driver| unsafe { driver.cuStreamGetId(self.raw, &mut id) }.checked();
        self.context.beside_capture(ask).ok()?;
        Some(id)
    }

    /// Runs a call that takes this stream. A default stream is that of the current context.
    #[inline]
    pub(crate) fn call<T>(&self, call: impl Fn(&Driver) -> Result<T>) -> Result<T> {
        if is_default(self.raw) {
            self.context.bound(call)
        } else if self.loan.as_ref().is_some_and(|loan| loan.has_ended()) {
            self.context.require_alive()?;
            let message = "the stream was destroyed; close its regions and `forget` it first";
            Err(error(ErrorKind::Misuse, message))
        } else {
            self.context.bound_if_need_be(call)
        }
    }

    #[inline]
    pub(crate) fn is_capturing(&self) -> Result<bool> {
        self.call(|driver| self.ask_capturing(driver))
    }

    /// Only inside [`call`](Self::call).
    #[inline]
    pub(crate) fn ask_capturing(&self, driver: &Driver) -> Result<bool> {
        // SAFETY: the stream is alive.
        let is_capturing = unsafe { captures::is_on(driver, self.raw) }?;
        self.watch.saw(is_capturing);
        Ok(is_capturing)
    }

    /// Guards work that must stay out of graphs, since they could outlive what it touches.
    pub(crate) fn refuse_capture(&self) -> Result<()> {
        if self.is_capturing()? {
            let message = "the stream is capturing a graph; end the capture first";
            return Err(error(ErrorKind::Capturing, message));
        }
        Ok(())
    }

    /// Blocks until the stream's work has run. A capturing stream is an error, and is left intact.
    pub(crate) fn drain(&self) -> Result<()> {
        if self.raw == sys::CU_STREAM_PER_THREAD {
            // Another thread may have enqueued the work. The null stream waits for every thread's.
            // SAFETY: every context has a null stream.
            return unsafe { Self::borrow(Arc::clone(&self.context), ptr::null_mut(), None) }
                .drain();
        }
        self.refuse_capture()?;
        self.context.beside_capture(|driver| {
            // SAFETY: the stream is alive.
            unsafe { driver.cuStreamSynchronize(self.raw) }.checked()
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.created_by_us {
            self.watch.end();
            let _ = self.context.beside_capture(|driver| {
                // SAFETY: the stream is ours. The driver keeps it until its work has run.
                unsafe { driver.cuStreamDestroy_v2(self.raw) }.checked()
            });
        }
    }
}

/// Whether `raw` is the null, legacy or per-thread stream, of whichever context is current.
#[inline]
pub(crate) fn is_default(raw: CUstream) -> bool {
    raw <= sys::CU_STREAM_PER_THREAD
}

/// The context and the device of a stream.
///
/// # Safety
///
/// `raw` is a live stream or a default one.
pub(crate) unsafe fn locate(driver: &Driver, raw: CUstream) -> Result<(CUcontext, CUdevice)> {
    let mut context = ptr::null_mut();
    // SAFETY: the caller vouches for the stream, and the pointer is to a local.
    let found = match unsafe { driver.cuStreamGetCtx(raw, &mut context) } {
        // From CUDA 12.4 to 12.9, for a stream of a green context.
        Err(refusal) if refusal.status == Some(sys::CUDA_ERROR_NOT_SUPPORTED) => {
            let mut green = ptr::null_mut();
            // SAFETY: as above.
            unsafe { driver.cuStreamGetGreenCtx(raw, &mut green) }.checked()?;
            // SAFETY: the driver has just named it, and the pointer is to a local.
            unsafe { driver.cuCtxFromGreenCtx(&mut context, green) }
        }
        outcome => outcome,
    };
    let found = found.succeeded_unless(sys::CUDA_ERROR_INVALID_CONTEXT)?;
    if !found {
        let message = "this stream has no context; make its context current before wrapping it";
        return Err(error(ErrorKind::Misuse, message));
    }
    // SAFETY: the context of a live stream is alive.
    let device = unsafe { with_current(driver, context, || current_device(driver)) }?;
    Ok((context, device))
}
