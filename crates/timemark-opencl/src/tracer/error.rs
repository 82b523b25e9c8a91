//! Why work was not traced, and the cure.

use std::fmt::Display;

use timemark_core::{Error, ErrorKind};

use crate::error::error;

const CURE: &str = "start the program with `timemark run`";

pub(super) fn unused() -> Error {
    let message = format!(
        "no OpenCL driver was loaded when tracing began; begin after the first OpenCL call and \
         before the first queue, or {CURE}"
    );
    error(ErrorKind::DriverMissing, message)
}

pub(super) fn not_yet_loaded() -> Error {
    let message = "OpenCL was not loaded when the first region opened; if the program uses it, \
                   import or call it before that";
    error(ErrorKind::DriverMissing, message)
}

pub(super) fn loaded_late() -> Error {
    let message = format!(
        "an OpenCL driver was loaded after tracing began, so its first work may be unseen; \
         make an OpenCL call before tracing begins, or {CURE}"
    );
    error(ErrorKind::Unsupported, message)
}

pub(super) fn unprofiled() -> Error {
    let message = format!(
        "work ran on a queue that has no profiling, so the calls around it have no time; \
         make the queue after tracing begins, give it CL_QUEUE_PROFILING_ENABLE, or {CURE}"
    );
    error(ErrorKind::Unsupported, message)
}

pub(super) fn closed_table(cause: impl Display) -> Error {
    let message = format!(
        "cannot get between the program and its driver ({cause}); {CURE}, and with one \
         libOpenCL that takes layers first on LD_LIBRARY_PATH (Debian: ocl-icd-libopencl1)"
    );
    error(ErrorKind::Unsupported, message)
}

pub(super) fn false_stamps(device: &str) -> Error {
    let message = format!(
        "the driver of {device} gave a command no times or false ones, so the calls around it \
         have none; run `timemark check` to test the driver"
    );
    error(ErrorKind::BadClock, message)
}

pub(super) fn command_buffer() -> Error {
    let message = "the commands of a command buffer have no times, so the calls around it have \
                   none; enqueue them one by one while you profile";
    error(ErrorKind::Unsupported, message)
}

pub(super) fn panicked() -> Error {
    let message = "timemark panicked while it traced, so the calls around then have no time; \
                   please report the panic's message as a bug";
    error(ErrorKind::Driver, message)
}

pub(super) fn inherited() -> Error {
    let message = "this tracer was started before a fork; start another in this process";
    error(ErrorKind::Misuse, message)
}
