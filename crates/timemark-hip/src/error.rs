//! What HIP's statuses mean, and what to do about each.

use timemark_core::{Error, ErrorKind};
use timemark_hip_sys::{self as sys, Status};

pub(crate) const NO_DEVICE_CURE: &str = if cfg!(windows) {
    "check AMD's display driver, and HIP_VISIBLE_DEVICES"
} else {
    "check that `rocminfo` lists a GPU, that you may open /dev/kfd, and HIP_VISIBLE_DEVICES"
};

pub(crate) fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Error::new(kind, message).with_backend("hip")
}

/// The error of `call`, which returned `status`. `words` are HIP's own for it.
pub(crate) fn refused(call: &'static str, status: Status, words: &str) -> Error {
    let (kind, cure) = match status {
        // A runtime that cannot start gives the second.
        sys::NO_DEVICE | sys::INVALID_DEVICE => {
            let message = format!("HIP found no device; {NO_DEVICE_CURE}");
            return error(ErrorKind::NoDevice, message).with_call(call, status.into());
        }
        sys::INSUFFICIENT_DRIVER => (
            ErrorKind::DriverMissing,
            "install an amdgpu driver as new as this ROCm",
        ),
        sys::OUT_OF_MEMORY => (ErrorKind::Driver, "free some of the device's memory"),
        sys::NO_BINARY_FOR_GPU | sys::NOT_SUPPORTED => (
            ErrorKind::Unsupported,
            "it needs a ROCm release that supports this GPU",
        ),
        sys::ILLEGAL_ADDRESS | sys::ASSERT | sys::LAUNCH_FAILURE => (
            ErrorKind::DeviceLost,
            "a kernel faulted; find it with AMD_SERIALIZE_KERNEL=3 or rocgdb",
        ),
        sys::INVALID_HANDLE | sys::CONTEXT_IS_DESTROYED => (
            ErrorKind::Driver,
            "keep the stream alive, and do not reset its device, while it is timed",
        ),
        sys::FIRST_CAPTURE_ERROR..=sys::LAST_CAPTURE_ERROR => {
            (ErrorKind::Capturing, "end the graph's capture first")
        }
        _ => (
            ErrorKind::Driver,
            "set AMD_LOG_LEVEL=1 for HIP's log, and run `timemark check hip`",
        ),
    };
    error(kind, format!("{words}; {cure}")).with_call(call, status.into())
}

pub(crate) fn absent(call: &str) -> Error {
    let message = format!("this HIP has no {call}; install a newer ROCm");
    error(ErrorKind::Unsupported, message)
}
