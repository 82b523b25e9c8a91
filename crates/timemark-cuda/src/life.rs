//! Whether a context is still the one that we met.
//!
//! A reset or a destruction frees the context's events, streams and pinned memory, and the driver
//! then crashes on their handles. The context's own handle can still be asked about.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use timemark_core::Result;
use timemark_cuda_sys::{self as sys, CUcontext, CUdevice, Driver};

use crate::driver;
use crate::error::Outcome;

const ENDED: [sys::CUresult; 3] = [
    sys::CUDA_ERROR_CONTEXT_IS_DESTROYED,
    sys::CUDA_ERROR_INVALID_CONTEXT,
    sys::CUDA_ERROR_DEINITIALIZED,
];

#[derive(Debug)]
pub(crate) struct Life {
    /// From CUDA 12. A primary context that starts again has the same handle and another id.
    pub(crate) id: Option<u64>,
    /// The device whose primary context it is.
    pub(crate) primary_of: Option<CUdevice>,
    /// That is all an old driver can tell, and a sanitizer would report the failing call for an id.
    asks_if_active: bool,
    has_ended: AtomicBool,
}

impl Life {
    /// # Safety
    ///
    /// `context` is a live context on `device`.
    pub(crate) unsafe fn of(driver: &Driver, context: CUcontext, device: CUdevice) -> Result<Self> {
        let mut id = 0;
        // SAFETY: the caller vouches for the context, and the pointer is to a local.
        let id = match unsafe { driver.cuCtxGetId(context, &mut id) } {
            Err(failure) if failure.status.is_none() => None,
            outcome => outcome.checked().map(|()| Some(id))?,
        };
        Ok(Self {
            id,
            primary_of: (active_primary(driver, device)? == Some(context)).then_some(device),
            asks_if_active: id.is_none() || driver::is_sanitized(),
            has_ended: AtomicBool::new(false),
        })
    }

    /// Any other failure of the driver is left for the next call to report.
    #[inline]
    pub(crate) fn goes_on(&self, driver: &Driver, context: CUcontext) -> bool {
        let is_inactive = |device| is_active(driver, device) == Ok(false);
        let is_another = |known| {
            let mut id = 0;
            // SAFETY: the driver keeps the handle of an ended context, to say that it has ended.
            match unsafe { driver.cuCtxGetId(context, &mut id) } {
                Ok(()) => id != known,
                Err(failure) => failure.status.is_some_and(|status| ENDED.contains(&status)),
            }
        };
        let has_ended = self.has_ended.load(Relaxed)
            || self.asks_if_active && self.primary_of.is_some_and(is_inactive)
            || self.id.is_some_and(is_another);
        if has_ended {
            self.has_ended.store(true, Relaxed);
        }
        !has_ended
    }
}

/// The primary context of `device`, if it is open. Asking does not open it.
pub(crate) fn active_primary(driver: &Driver, device: CUdevice) -> Result<Option<CUcontext>> {
    if !is_active(driver, device)? {
        return Ok(None);
    }
    let mut context = ptr::null_mut();
    // SAFETY: the pointer is to a local.
    unsafe { driver.cuDevicePrimaryCtxRetain(&mut context, device) }.checked()?;
    // SAFETY: this matches the retain.
    unsafe { driver.cuDevicePrimaryCtxRelease_v2(device) }.checked()?;
    Ok(Some(context))
}

fn is_active(driver: &Driver, device: CUdevice) -> Result<bool> {
    let mut active = 0;
    // SAFETY: the pointers are to a temporary and a local.
    unsafe { driver.cuDevicePrimaryCtxGetState(device, &mut 0, &mut active) }.checked()?;
    Ok(active != 0)
}
