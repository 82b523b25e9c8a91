//! Contexts, and the two pieces of thread state that a call must put back: the current context
//! and the capture mode.

use std::fmt::Debug;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use timemark_core::{DeviceInfo, Error, ErrorKind, Result};
use timemark_cuda_sys::{
    CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_CONTEXT, CUcontext, CUdevice, Driver,
};

use crate::error::{Outcome, error};
use crate::life::{self, Life};
use crate::{device, driver};

/// A value that keeps a handle alive.
pub(crate) type Owner = Box<dyn Debug + Send + Sync>;

/// A context. The program may reset or destroy it, and then every call through this fails.
#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) driver: &'static Driver,
    pub(crate) device: DeviceInfo,
    pub(crate) raw: CUcontext,
    life: Life,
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

    /// The context of a default stream, as the CUDA runtime finds it: the current one, or else the
    /// primary one of `cuda:{index}`, which is 0 unless given.
    pub(crate) fn of_default_streams(
        driver: &'static Driver,
        index: Option<usize>,
    ) -> Result<Arc<Self>> {
        let raw = current(driver)?;
        let current_device = (!raw.is_null()).then(|| current_device(driver));
        let device = match (index, &current_device) {
            (None, Some(Ok(device))) => *device,
            // After a reset the driver may not tell which device that was.
            (None, Some(Err(error))) if device::by_index(driver, 1).is_ok() => {
                return Err(error.clone());
            }
            _ => device::by_index(driver, index.unwrap_or(0))?,
        };
        if current_device == Some(Ok(device)) && life::active_primary(driver, device)? != Some(raw)
        {
            // SAFETY: the driver has just named it. One that has ended is refused.
            match unsafe { Self::new(driver, raw, device, None) } {
                Err(error) if error.kind() == ErrorKind::DeviceLost => {}
                outcome => return outcome,
            }
        }
        Self::primary(driver, device)
    }

    /// # Safety
    ///
    /// `raw` is a live context on `device`.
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
            // SAFETY: the caller's promise.
            life: unsafe { Life::of(driver, raw, device) }?,
            must_bind: AtomicBool::new(driver::is_sanitized()),
            _owner: owner,
        }))
    }

    /// A number that no other context has, and from CUDA 12 no later one.
    pub(crate) fn id(&self) -> u64 {
        self.life.id.unwrap_or(self.raw.addr() as u64)
    }

    /// Fails once the context has been reset or destroyed, with all that was in it.
    #[inline]
    pub(crate) fn require_alive(&self) -> Result<()> {
        match self.life.goes_on(self.driver, self.raw) {
            true => Ok(()),
            false => Err(self.ended()),
        }
    }

    #[cold]
    fn ended(&self) -> Error {
        let message = format!(
            "the context of {} was reset or destroyed, with the marks that were not yet read; \
             finish timing before that, and wrap a new queue after it",
            self.device.id()
        );
        error(ErrorKind::DeviceLost, message)
    }

    /// Whether this thread's default streams on its device are in this context.
    #[inline]
    pub(crate) fn has_the_default_streams(&self) -> bool {
        current(self.driver).is_ok_and(|current| {
            let is_elsewhere = |own| current.is_null() || current_device(self.driver) != Ok(own);
            current == self.raw || self.life.primary_of.is_some_and(is_elsewhere)
        })
    }

    /// Runs `calls` with this context current.
    #[inline]
    pub(crate) fn bound<T>(&self, calls: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        self.require_alive()?;
        // SAFETY: the context is alive.
        unsafe { with_current(self.driver, self.raw, || calls(self.driver)) }
    }

    /// Runs a `call` on a stream or an event. Recent drivers need no current context for it, which
    /// saves two calls, but the manual lets a driver refuse.
    #[inline]
    pub(crate) fn bound_if_need_be<T>(&self, call: impl Fn(&Driver) -> Result<T>) -> Result<T> {
        if !self.must_bind.load(Relaxed) {
            self.require_alive()?;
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

pub(crate) fn current_device(driver: &Driver) -> Result<CUdevice> {
    let mut device = 0;
    // SAFETY: the pointer is to a local.
    unsafe { driver.cuCtxGetDevice(&mut device) }.checked()?;
    Ok(device)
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
