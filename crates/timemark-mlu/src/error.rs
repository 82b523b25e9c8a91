//! What CNRT's statuses mean, and what to do about each.

use cnrt_sys::Generation::{Legacy, Modern};
use cnrt_sys::{self as sys, Generation, cnrtRet_t};
use timemark_core::{Error, ErrorKind};

pub(crate) const NO_DEVICE_CURE: &str = "check that `cnmon` lists a card, and MLU_VISIBLE_DEVICES";

pub(crate) fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Error::new(kind, message).with_backend("mlu")
}

pub(crate) fn missing(symbol: &str) -> Error {
    let message = format!("libcnrt.so has no `{symbol}`; install a newer CNToolkit");
    error(ErrorKind::DriverMissing, message)
}

/// The kind of `status`, and its cure. One number means different things in the two generations.
pub(crate) fn diagnose(generation: Generation, status: cnrtRet_t) -> (ErrorKind, &'static str) {
    match (generation, status) {
        (Legacy, sys::CNRT_LEGACY_NO_DEVICE) | (Modern, sys::CNRT_MODERN_NO_DEVICE) => {
            (ErrorKind::NoDevice, NO_DEVICE_CURE)
        }
        (Legacy, sys::CNRT_LEGACY_NO_MEMORY) | (Modern, sys::CNRT_MODERN_NO_MEMORY) => {
            (ErrorKind::Driver, "free some of the device's memory")
        }
        (Legacy, sys::CNRT_LEGACY_NOT_SUPPORTED) | (Modern, sys::CNRT_MODERN_NOT_SUPPORTED) => {
            (ErrorKind::Unsupported, "it needs a newer device or driver")
        }
        (Modern, sys::CNRT_MODERN_DRIVER_LACKS_CALL) => (
            ErrorKind::DriverMissing,
            "install a driver as new as this CNToolkit",
        ),
        (
            Modern,
            sys::CNRT_MODERN_ASSERT | sys::CNRT_MODERN_KERNEL_TRAP | sys::CNRT_MODERN_USER_TRAP,
        ) => (
            ErrorKind::DeviceLost,
            "a kernel trapped or failed an assertion; fix that, and start the program again",
        ),
        (Modern, sys::CNRT_MODERN_CAPTURE_UNSUPPORTED..=sys::CNRT_MODERN_CAPTURE_UNMATCHED) => {
            (ErrorKind::Capturing, "end the queue's capture first")
        }
        (Modern, sys::CNRT_MODERN_OTHER_DEVICE) => (
            ErrorKind::Mismatch,
            "make the queue's device current before `MluQueue::from_raw`",
        ),
        _ => (
            ErrorKind::Driver,
            "see CNRT's log, and run `timemark check mlu`",
        ),
    }
}
