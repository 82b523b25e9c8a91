//! Starting the driver.

use std::env;
use std::ffi::c_int;
use std::sync::LazyLock;

use timemark_core::{ErrorKind, Result};
use timemark_cuda_sys::{self as sys, Driver};

use crate::error::{INSTALL, Outcome, error, load_error};

const OLDEST_VERSION: c_int = 11_080;

/// Loads and initializes the driver, which opens no context.
pub(crate) fn start() -> Result<&'static Driver> {
    let driver = sys::driver().map_err(load_error)?;
    let version = version(driver)?;
    if version < OLDEST_VERSION {
        let message = format!("the driver is for {}; {INSTALL}", version_name(version));
        return Err(error(ErrorKind::DriverMissing, message));
    }
    // SAFETY: the flags must be 0.
    unsafe { driver.cuInit(0) }.checked()?;
    Ok(driver)
}

/// Whether anything in the process has initialized the driver. `None` if there is none.
#[doc(hidden)]
pub fn has_started() -> Option<bool> {
    let driver = sys::driver().ok()?;
    // SAFETY: the pointer is to a temporary. Before `cuInit` it fails, and starts nothing.
    Some(unsafe { driver.cuCtxGetCurrent(&mut std::ptr::null_mut()) }.is_ok())
}

/// Whether compute-sanitizer runs this process. It fails the run for any call that does not
/// succeed, except a query of pending work.
#[inline]
pub(crate) fn is_sanitized() -> bool {
    static SANITIZED: LazyLock<bool> =
        LazyLock::new(|| env::var_os("NV_SANITIZER_INJECTION_PORT_BASE").is_some());
    *SANITIZED
}

pub(crate) fn version(driver: &Driver) -> Result<c_int> {
    let mut version = 0;
    // SAFETY: the pointer is to a local.
    unsafe { driver.cuDriverGetVersion(&mut version) }.checked()?;
    Ok(version)
}

pub(crate) fn version_name(version: c_int) -> String {
    format!("CUDA {}.{}", version / 1000, version % 1000 / 10)
}
