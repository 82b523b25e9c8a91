//! Status codes, and what every call does on its way in and out.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::fmt::Display;

use timemark_sim::{declare, fails, setting, violation};

pub(crate) const RECENT: bool = cfg!(feature = "recent");

pub(crate) type Handle = *mut c_void;
pub(crate) type Out<'a, T> = Option<&'a mut T>;
pub(crate) type Result<T = ()> = std::result::Result<T, c_int>;

pub(crate) const INVALID_VALUE: c_int = 1;
pub(crate) const NO_DEVICE: c_int = 100;
pub(crate) const INVALID_DEVICE: c_int = 101;
pub(crate) const INVALID_HANDLE: c_int = 400;
pub(crate) const ILLEGAL_STATE: c_int = 401;
pub(crate) const NOT_FOUND: c_int = 500;
pub(crate) const NOT_READY: c_int = 600;
pub(crate) const BAD_STREAM: c_int = 709;
pub(crate) const NOT_SUPPORTED: c_int = 801;
pub(crate) const CAPTURE_UNSUPPORTED: c_int = 900;
pub(crate) const CAPTURE_INVALIDATED: c_int = 901;
pub(crate) const CAPTURE_IMPLICIT: c_int = 906;
pub(crate) const CAPTURED_EVENT: c_int = 907;

thread_local! {
    static LAST_ERROR: Cell<c_int> = const { Cell::new(0) };
}

/// Fails with `status`, and counts that as the caller's fault.
pub(crate) fn blame<T>(status: c_int, what: impl Display) -> Result<T> {
    violation(what);
    Err(status)
}

/// Runs the `body` of the export `name`.
pub(crate) fn call(name: &str, body: impl FnOnce() -> Result) -> c_int {
    declare(&["created_on.0", "created_on.1", "selections", "fenced"]);
    let status = match fails(name) {
        true => setting("FAIL_CODE").unwrap_or(999.0) as c_int,
        false => body().err().unwrap_or(0),
    };
    if !RECENT || ![0, NOT_READY].contains(&status) {
        LAST_ERROR.set(status);
    }
    status
}

/// Writes a call's result through the caller's pointer.
pub(crate) fn give<T>(out: Out<T>, value: T) -> Result {
    out.map(|out| *out = value)
        .map_or_else(|| blame(INVALID_VALUE, "a null pointer for a result"), Ok)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetLastError() -> c_int {
    LAST_ERROR.take()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(_status: c_int) -> *const c_char {
    c"the stand-in refused".as_ptr()
}
