//! Turning CUPTI's failures into errors that name a cure.

use std::ffi::CStr;
use std::ptr;

use timemark_core::{Error, ErrorKind, Result};
use timemark_cuda_sys::CallError;
use timemark_cuda_sys::cupti::{self as sys, Cupti, LoadError};

use crate::error::error;

pub(super) fn load_error(failure: LoadError, driver: &str) -> Error {
    let cause = match failure {
        LoadError::Absent(None) => "CUPTI was not found".to_owned(),
        LoadError::Absent(Some(refusal)) => format!("cannot load CUPTI ({refusal})"),
        LoadError::Lacks(path, call) => format!("{} has no {call}", path.display()),
    };
    let message = format!(
        "{cause}; install a toolkit from CUDA 11.8 to {driver} and set CUDA_PATH to its folder, \
         or put the folder of its libcupti on LD_LIBRARY_PATH"
    );
    error(ErrorKind::DriverMissing, message)
}

/// Explains the failure of a call.
pub(super) fn checked(cupti: &Cupti, outcome: Result<(), CallError>) -> Result<()> {
    let Err(CallError { call, status }) = outcome else {
        return Ok(());
    };
    let status = status.unwrap_or_default();
    let (kind, message) = match status {
        sys::CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED => (
            ErrorKind::Unsupported,
            "another tool holds CUPTI, such as Nsight or torch.profiler; run without it".into(),
        ),
        sys::CUPTI_ERROR_INSUFFICIENT_PRIVILEGES => (
            ErrorKind::Unsupported,
            "this user may not use CUPTI; ask the administrator to allow GPU profiling".into(),
        ),
        _ => {
            let cause = describe(cupti, status).unwrap_or_else(|| "CUPTI failed".into());
            let cure = "use a CUPTI that knows this GPU and is no newer than the driver";
            (ErrorKind::Driver, format!("{cause}; {cure}"))
        }
    };
    Err(error(kind, message).with_call(call, status.into()))
}

fn describe(cupti: &Cupti, status: sys::CUptiResult) -> Option<String> {
    let mut text = ptr::null();
    // SAFETY: the pointer is to a local.
    unsafe { cupti.cuptiGetResultString(status, &mut text) }.ok()?;
    // SAFETY: on success CUPTI gives a static, terminated string.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?;
    Some(text.to_string_lossy().into_owned())
}

pub(super) fn dropped(records: usize) -> Error {
    let message = format!(
        "CUPTI dropped {records} kernel records, so the calls around them have no busy time; \
         record fewer steps, or free some memory"
    );
    error(ErrorKind::Driver, message)
}

pub(super) fn unanswered() -> Error {
    let message = "CUPTI gave no record of a launch, so the calls around it have no busy time; \
                   run without other tools that use CUPTI, such as torch.profiler";
    error(ErrorKind::Driver, message)
}

pub(super) fn stood_aside() -> Error {
    let message = "torch.profiler had CUPTI, so the calls meanwhile have no busy time; its own \
                   trace has their kernels";
    error(ErrorKind::Unsupported, message)
}

pub(super) fn clock_jumped() -> Error {
    let message = "CUPTI's clock jumped, so the calls around then have no busy time; \
                   leave the system's time alone, and run without other tools that use CUPTI";
    error(ErrorKind::Driver, message)
}

pub(super) fn unknown_device(number: u32) -> Error {
    let message = format!(
        "CUPTI reported work on device {number}, which the driver does not list; \
         see `timemark devices`"
    );
    error(ErrorKind::NoDevice, message)
}

pub(super) fn panicked() -> Error {
    let message = "timemark panicked while it took CUPTI's records, so the calls around then \
                   have no busy time; please report the panic's message as a bug";
    error(ErrorKind::Driver, message)
}

pub(super) fn forked() -> Error {
    let message = "this process was forked from one that had used CUPTI, which cannot be restarted \
                   once CUDA has run; start it by spawn or exec, or open a region before its first use of CUDA";
    error(ErrorKind::Unsupported, message)
}

pub(super) fn inherited() -> Error {
    let message = "this tracer was started before a fork; start another in this process";
    error(ErrorKind::Misuse, message)
}
