//! Turning the driver's failures into errors that name a cure.

use std::error::Error as _;
use std::ffi::CStr;
use std::ptr;

use timemark_core::{Error, ErrorKind, Result};
use timemark_cuda_sys::{self as sys, CUresult, CallError, LIBRARY_NAME, LoadError};

pub(crate) const INSTALL: &str = "install NVIDIA's driver for CUDA 11.8 or later";

pub(crate) fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Error::new(kind, message).with_backend("cuda")
}

/// The outcome of a driver call.
pub(crate) trait Outcome {
    /// Explains a failure.
    fn checked(self) -> Result<()>;

    /// Whether the call succeeded, where `status` is an answer and not a failure.
    fn succeeded_unless(self, status: CUresult) -> Result<bool>;
}

impl Outcome for Result<(), CallError> {
    #[inline]
    fn checked(self) -> Result<()> {
        self.map_err(call_error)
    }

    #[inline]
    fn succeeded_unless(self, status: CUresult) -> Result<bool> {
        match self {
            Ok(()) => Ok(true),
            Err(failure) if failure.status == Some(status) => Ok(false),
            Err(failure) => Err(call_error(failure)),
        }
    }
}

pub(crate) fn load_error(failure: &LoadError) -> Error {
    match failure {
        LoadError::Library(failure) => {
            let cause = failure.source().unwrap_or(failure);
            let message = format!("cannot load {LIBRARY_NAME} ({cause}); {INSTALL}");
            error(ErrorKind::DriverMissing, message)
        }
        LoadError::Symbol(call) => missing_call(call),
    }
}

fn missing_call(call: &str) -> Error {
    let message = format!("{LIBRARY_NAME} has no {call}; {INSTALL}");
    error(ErrorKind::DriverMissing, message)
}

#[cold]
fn call_error(CallError { call, status }: CallError) -> Error {
    let Some(status) = status else {
        return missing_call(call);
    };
    let (kind, cure) = diagnose(status);
    let cause = describe(status).unwrap_or_else(|| "the driver failed".into());
    error(kind, format!("{cause}; {cure}")).with_call(call, status.into())
}

fn describe(status: CUresult) -> Option<String> {
    let driver = sys::driver().ok()?;
    let mut text = ptr::null();
    // SAFETY: the pointer is to a local.
    unsafe { driver.cuGetErrorString(status, &mut text) }.ok()?;
    // SAFETY: on success the driver gives a static, terminated string.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?;
    Some(text.to_string_lossy().into_owned())
}

fn diagnose(status: CUresult) -> (ErrorKind, &'static str) {
    match status {
        sys::CUDA_ERROR_STUB_LIBRARY => (
            ErrorKind::DriverMissing,
            "take the toolkit's stubs folder off the library path, and install NVIDIA's driver",
        ),
        sys::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => (
            ErrorKind::DriverMissing,
            "the library does not match the kernel's driver: reboot, or reinstall the driver",
        ),
        sys::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => (
            ErrorKind::DriverMissing,
            "take CUDA's compat folder off the library path, since this GPU cannot use it",
        ),
        sys::CUDA_ERROR_DEVICE_UNAVAILABLE => (
            ErrorKind::Driver,
            "another process may hold it in exclusive mode: see `nvidia-smi -q -d COMPUTE`",
        ),
        sys::CUDA_ERROR_SYSTEM_NOT_READY => (
            ErrorKind::Driver,
            "start the driver's daemons, such as nvidia-fabricmanager",
        ),
        sys::CUDA_ERROR_MPS_CONNECTION_FAILED..=sys::CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED => (
            ErrorKind::Driver,
            "check that the MPS daemon is running and has room for another client",
        ),
        sys::CUDA_ERROR_NO_DEVICE | sys::CUDA_ERROR_INVALID_DEVICE => (
            ErrorKind::NoDevice,
            "check `nvidia-smi` and CUDA_VISIBLE_DEVICES",
        ),
        sys::CUDA_ERROR_OUT_OF_MEMORY => (ErrorKind::Driver, "free some of the device's memory"),
        sys::CUDA_ERROR_INVALID_CONTEXT | sys::CUDA_ERROR_INVALID_HANDLE => (
            ErrorKind::Driver,
            "check that the stream and its context are alive",
        ),
        sys::CUDA_ERROR_NOT_SUPPORTED => (ErrorKind::Unsupported, "use another device or driver"),
        sys::CUDA_ERROR_JIT_COMPILER_NOT_FOUND | sys::CUDA_ERROR_JIT_COMPILATION_DISABLED => (
            ErrorKind::Unsupported,
            "timemark's kernels are PTX: install the driver's compiler and unset CUDA_DISABLE_PTX_JIT",
        ),
        sys::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED..=sys::CUDA_ERROR_CAPTURED_EVENT => {
            (ErrorKind::Capturing, "end the graph capture first")
        }
        sys::CUDA_ERROR_DEINITIALIZED | sys::CUDA_ERROR_CONTEXT_IS_DESTROYED => (
            ErrorKind::DeviceLost,
            "finish timing before the context is destroyed",
        ),
        sys::CUDA_ERROR_ILLEGAL_ADDRESS
        | sys::CUDA_ERROR_LAUNCH_TIMEOUT
        | sys::CUDA_ERROR_ASSERT
        | sys::CUDA_ERROR_HARDWARE_STACK_ERROR..=sys::CUDA_ERROR_LAUNCH_FAILED
        | sys::CUDA_ERROR_TENSOR_MEMORY_LEAK => (
            ErrorKind::DeviceLost,
            "a kernel faulted and the context is lost: find it with compute-sanitizer",
        ),
        sys::CUDA_ERROR_ECC_UNCORRECTABLE
        | sys::CUDA_ERROR_NVLINK_UNCORRECTABLE
        | sys::CUDA_ERROR_CONTAINED
        | sys::CUDA_ERROR_MPS_CLIENT_TERMINATED
        | sys::CUDA_ERROR_EXTERNAL_DEVICE => (
            ErrorKind::DeviceLost,
            "the context is lost: check `nvidia-smi`, and restart the program",
        ),
        _ => (ErrorKind::Driver, "run `timemark check cuda`"),
    }
}
