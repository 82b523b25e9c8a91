//! Handles and numbers, which are the same in every release.

#![expect(missing_docs, reason = "HIP's manual describes them")]

use std::ffi::{c_int, c_uint, c_void};
use std::ptr;

pub type Status = c_int;
pub type Stream = *mut c_void;
pub type Event = *mut c_void;
pub type Module = *mut c_void;
pub type Function = *mut c_void;
pub type Program = *mut c_void;
pub type HostFunction = unsafe extern "C" fn(*mut c_void);

pub const SUCCESS: Status = 0;
pub const INVALID_VALUE: Status = 1;
pub const OUT_OF_MEMORY: Status = 2;
pub const INSUFFICIENT_DRIVER: Status = 35;
pub const NO_DEVICE: Status = 100;
pub const INVALID_DEVICE: Status = 101;
pub const NO_BINARY_FOR_GPU: Status = 209;
pub const INVALID_HANDLE: Status = 400;
pub const NOT_READY: Status = 600;
pub const ILLEGAL_ADDRESS: Status = 700;
pub const CONTEXT_IS_DESTROYED: Status = 709;
pub const ASSERT: Status = 710;
pub const LAUNCH_FAILURE: Status = 719;
pub const NOT_SUPPORTED: Status = 801;
pub const FIRST_CAPTURE_ERROR: Status = 900;
pub const CAPTURE_IMPLICIT: Status = 906;
pub const LAST_CAPTURE_ERROR: Status = 908;

pub const STREAM_LEGACY: Stream = ptr::without_provenance_mut(1);
pub const STREAM_PER_THREAD: Stream = ptr::without_provenance_mut(2);
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const CAPTURE_MODE_RELAXED: c_int = 2;
pub const EVENT_DISABLE_SYSTEM_FENCE: c_uint = 0x2000_0000;
pub const MALLOC_SIGNAL_MEMORY: c_uint = 2;
pub const WAIT_VALUE_AT_LEAST: c_uint = 0;
pub const ATTRIBUTE_L2_BYTES: c_int = 19;
/// The 9 of gfx942.
pub const ATTRIBUTE_MAJOR: c_int = 23;
/// The 4 of gfx942.
pub const ATTRIBUTE_MINOR: c_int = 61;
pub const ATTRIBUTE_CAN_WAIT_ON_VALUE: c_int = 10_013;
