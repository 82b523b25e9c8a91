//! Contexts, and the two pieces of thread state that a call must put back: the current context
//! and the capture mode.

use std::fmt::Debug;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use timemark_core::{DeviceInfo, Result};
use timemark_cuda_sys::{
    CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_CONTEXT, CUcontext, CUdevice, Driver,
};

use crate::device;
use crate::error::Outcome;

/// A value that keeps a handle alive.
pub(crate) type Owner = Box<dyn Debug + Send + Sync>;

/// A context that is alive for as long as this is.
#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) driver: &'static Driver,
    pub(crate) device: DeviceInfo,
    pub(crate) raw: CUcontext,
    /// The driver has refused a call for want of a current context.
    must_bind: AtomicBool,
    _owner: Option<Owner>,
}

// SAFETY: the driver lets any number of threads use a context at once.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    /// Retains the primary context of `device`, which opens it if nobody has.
    pub(crate) fn primary(driver: &'static Driver, device: CUdevice) -> Result<Arc<Self>> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { driver.cuDevicePrimaryCtxRetain(&mut raw, device) }.checked()?;
        let owner = Box::new(PrimaryRetain { driver, device });
        // SAFETY: `owner` holds the context.
        unsafe { Self::new(driver, raw, device, Some(owner)) }
    }

    /// # Safety
    ///
    /// `raw` is a context on `device`. `owner` keeps it alive, or else it outlives the result.
    pub(crate) unsafe fn new(
        driver: &'static Driver,
        raw: CUcontext,
        device: CUdevice,
        owner: Option<Owner>,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            driver,
            device: device::info(driver, device)?,
            raw,
            must_bind: AtomicBool::new(false),
            _owner: owner,
        }))
    }

    /// Runs `calls` with this context current.
    #[inline]
    pub(crate) fn bound<T>(&self, calls: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        // SAFETY: `self` keeps the context alive.
        unsafe { with_current(self.driver, self.raw, || calls(self.driver)) }
    }

    /// Runs a `call` on a stream or an event. Recent drivers need no current context for it, which
    /// saves two calls, but the manual lets a driver refuse.
    #[inline]
    pub(crate) fn bound_if_need_be<T>(&self, call: impl Fn(&Driver) -> Result<T>) -> Result<T> {
        if !self.must_bind.load(Relaxed) {
            match call(self.driver) {
                Err(error) if error.code() == Some(CUDA_ERROR_INVALID_CONTEXT.into()) => {
                    self.must_bind.store(true, Relaxed);
                }
                outcome => return outcome,
            }
        }
        self.bound(call)
    }

    /// Runs `calls` with this context current, and without harm to any capture in progress.
    pub(crate) fn beside_capture<T>(&self, calls: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        self.bound(|driver| relaxed(driver, || calls(driver)))
    }
}

/// Runs `calls` with `context` current.
///
/// # Safety
///
/// `context` is alive.
#[inline]
pub(crate) unsafe fn with_current<T>(
    driver: &Driver,
    context: CUcontext,
    calls: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if current(driver)? == context {
        return calls();
    }
    // SAFETY: the caller vouches for the context.
    unsafe { driver.cuCtxPushCurrent_v2(context) }.checked()?;
    let result = calls();
    // SAFETY: the pointer is to a temporary, and the top of the stack is what we pushed.
    let popped = unsafe { driver.cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
    result.and_then(|value| popped.checked().map(|()| value))
}

/// Runs `calls` in relaxed capture mode. In the default mode a wait, a query or an allocation on
/// any thread destroys a capture in progress, however unrelated.
pub(crate) fn relaxed<T>(driver: &Driver, calls: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the pointer is to a local that holds a mode.
    unsafe { driver.cuThreadExchangeStreamCaptureMode(&mut mode) }.checked()?;
    let result = calls();
    // SAFETY: as above; the local now holds the thread's own mode.
    let restored = unsafe { driver.cuThreadExchangeStreamCaptureMode(&mut mode) };
    result.and_then(|value| restored.checked().map(|()| value))
}

#[inline]
pub(crate) fn current(driver: &Driver) -> Result<CUcontext> {
    let mut context = ptr::null_mut();
    // SAFETY: the pointer is to a local.
    unsafe { driver.cuCtxGetCurrent(&mut context) }.checked()?;
    Ok(context)
}

#[derive(Debug)]
struct PrimaryRetain {
    driver: &'static Driver,
    device: CUdevice,
}

impl Drop for PrimaryRetain {
    fn drop(&mut self) {
        // SAFETY: this matches the one retain that made `self`.
        let _ = unsafe { self.driver.cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}
