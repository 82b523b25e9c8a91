//! OpenCL's status codes as errors that name a cause and a cure.

use opencl3::error_codes::{
    CL_COMPILER_NOT_AVAILABLE, CL_DEVICE_NOT_AVAILABLE,
    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_INVALID_BUFFER_SIZE, CL_INVALID_COMMAND_QUEUE,
    CL_INVALID_CONTEXT, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    CL_OUT_OF_RESOURCES, CL_PLATFORM_NOT_FOUND_KHR, CL_PROFILING_INFO_NOT_AVAILABLE,
    DLOPEN_FUNCTION_NOT_AVAILABLE, DLOPEN_RUNTIME_LOAD_FAILED, error_text,
};
use opencl3::types::cl_int;
use timemark_core::{Error, ErrorKind, Result};

/// What NVIDIA's driver returns once a kernel has faulted.
const NVIDIA_FAULT: cl_int = -9999;

pub(crate) const INSTALL_A_DRIVER: &str =
    "install the vendor's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd)";

pub(crate) fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Error::new(kind, message).with_backend("opencl")
}

/// Names the call that a status came from.
pub(crate) trait During<T> {
    fn during(self, call: &'static str) -> Result<T>;
}

impl<T> During<T> for Result<T, cl_int> {
    #[inline]
    fn during(self, call: &'static str) -> Result<T> {
        self.map_err(|code| failure(call, code))
    }
}

#[cold]
fn failure(call: &'static str, code: cl_int) -> Error {
    let (kind, advice) = match code {
        // These two codes are opencl3's own: no call was made.
        DLOPEN_RUNTIME_LOAD_FAILED => return no_loader(),
        DLOPEN_FUNCTION_NOT_AVAILABLE => {
            let message =
                format!("the OpenCL library lacks {call}; install one for OpenCL 1.2 or later");
            return error(ErrorKind::DriverMissing, message);
        }
        CL_PLATFORM_NOT_FOUND_KHR => (ErrorKind::DriverMissing, INSTALL_A_DRIVER),
        CL_COMPILER_NOT_AVAILABLE => (ErrorKind::Unsupported, "use a driver that has a compiler"),
        CL_PROFILING_INFO_NOT_AVAILABLE => (
            ErrorKind::Unsupported,
            "the event has no times; use a command of a queue made with CL_QUEUE_PROFILING_ENABLE",
        ),
        // We hold a reference to both, so they are invalid only if the driver has given them up.
        CL_INVALID_COMMAND_QUEUE | CL_INVALID_CONTEXT | NVIDIA_FAULT => (
            ErrorKind::DeviceLost,
            "the context is gone, as happens after a kernel faults; fix that and make a new one",
        ),
        CL_DEVICE_NOT_AVAILABLE => (
            ErrorKind::Driver,
            "the device is off, or another process holds it; free it or choose another",
        ),
        CL_OUT_OF_HOST_MEMORY | CL_OUT_OF_RESOURCES | CL_MEM_OBJECT_ALLOCATION_FAILURE => (
            ErrorKind::Driver,
            "free some memory, or look for an earlier kernel that faulted",
        ),
        CL_INVALID_BUFFER_SIZE => (
            ErrorKind::Misuse,
            "ask for at least a byte, and at most CL_DEVICE_MAX_MEM_ALLOC_SIZE",
        ),
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => (
            ErrorKind::Driver,
            "an earlier command failed; check the status of its event",
        ),
        _ => (ErrorKind::Driver, "run `timemark check` to test the driver"),
    };
    error(kind, format!("{}; {advice}", error_text(code))).with_call(call, code.into())
}

pub(crate) fn no_loader() -> Error {
    let message = "the OpenCL loader could not be opened; install it (Debian: ocl-icd-libopencl1) \
                   and a driver, or set OPENCL_DYLIB_PATH to it (Android: libOpenCL.so)";
    error(ErrorKind::DriverMissing, message)
}

/// The error for what cannot be made without the queue's context.
pub(crate) fn context_released() -> Error {
    let message = "the queue's context has been released, and this driver does not give it back; \
                   keep the context until the queue is wrapped";
    error(ErrorKind::Unsupported, message)
}

/// The error for a command whose execution ended with the negative `status`.
#[cold]
pub(crate) fn terminated(status: cl_int) -> Error {
    let message = format!(
        "a command was terminated with status {status} ({}), so it has no time; \
         look for a kernel that faulted, or a user event set to an error",
        error_text(status)
    );
    error(ErrorKind::Driver, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_symbol_is_named() {
        let error = failure("clEnqueueFillBuffer", DLOPEN_FUNCTION_NOT_AVAILABLE);
        assert_eq!(error.kind(), ErrorKind::DriverMissing);
        assert!(error.to_string().contains("lacks clEnqueueFillBuffer"));
    }

    #[test]
    fn a_missing_loader_has_a_cure_where_its_name_is_another() {
        let message = failure("clGetPlatformIDs", DLOPEN_RUNTIME_LOAD_FAILED).to_string();
        assert!(message.contains("OPENCL_DYLIB_PATH to it (Android: libOpenCL.so)"));
    }

    #[test]
    fn only_a_dead_context_is_fatal() {
        let kind = |code| failure("clFlush", code).kind();
        assert_eq!(kind(CL_INVALID_COMMAND_QUEUE), ErrorKind::DeviceLost);
        assert_eq!(kind(CL_OUT_OF_HOST_MEMORY), ErrorKind::Driver);
    }
}
