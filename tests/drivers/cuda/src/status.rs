//! Status codes, and what every call does on its way in and out.

use std::ffi::{c_char, c_int, c_void};
use std::fmt::Display;

use timemark_sim::{count, declare, fails, setting, violation};

use crate::context;

/// Calls that a recent driver serves with no context current.
const NEED_A_CONTEXT: [&str; 5] = [
    "cuEventRecord",
    "cuEventQuery",
    "cuEventSynchronize",
    "cuEventElapsedTime",
    "cuStreamIsCapturing",
];

pub(crate) type Handle = *mut c_void;

/// A status other than success.
#[derive(Clone, Copy)]
pub(crate) struct Fault(c_int);

pub(crate) type Result<T = ()> = std::result::Result<T, Fault>;

impl Fault {
    pub(crate) const INVALID_VALUE: Self = Self(1);
    pub(crate) const OUT_OF_MEMORY: Self = Self(2);
    pub(crate) const NOT_INITIALIZED: Self = Self(3);
    pub(crate) const NO_DEVICE: Self = Self(100);
    pub(crate) const INVALID_DEVICE: Self = Self(101);
    pub(crate) const INVALID_CONTEXT: Self = Self(201);
    pub(crate) const INVALID_HANDLE: Self = Self(400);
    pub(crate) const ILLEGAL_STATE: Self = Self(401);
    pub(crate) const NOT_FOUND: Self = Self(500);
    pub(crate) const NOT_READY: Self = Self(600);
    pub(crate) const ILLEGAL_ADDRESS: Self = Self(700);
    pub(crate) const CONTEXT_IS_DESTROYED: Self = Self(709);
    pub(crate) const NOT_SUPPORTED: Self = Self(801);
    pub(crate) const CAPTURE_UNSUPPORTED: Self = Self(900);
    pub(crate) const CAPTURE_INVALIDATED: Self = Self(901);
    pub(crate) const CAPTURE_IMPLICIT: Self = Self(906);
    pub(crate) const UNKNOWN: Self = Self(999);
    // CUPTI's own.
    pub(crate) const NO_MORE_RECORDS: Self = Self(12);
    pub(crate) const MULTIPLE_SUBSCRIBERS: Self = Self(39);

    pub(crate) fn code(self) -> c_int {
        self.0
    }

    /// Counts this fault as the caller's.
    pub(crate) fn blame(self, what: impl Display) -> Self {
        violation(what);
        self
    }
}

/// Runs the `body` of the export `name`.
pub(crate) fn call(name: &str, body: impl FnOnce() -> Result) -> c_int {
    declare(&["opened.0", "opened.1", "waits"]);
    crate::cupti::number_call();
    let result = if fails(name) {
        Err(Fault(setting("FAIL_CODE").unwrap_or(999.0) as c_int))
    } else if name == "cuCtxGetCurrent" && count("calls.cuInit") == 0 {
        // The way to ask whether the driver has started.
        Err(Fault::NOT_INITIALIZED)
    } else if name != "cuDriverGetVersion" && count("calls.cuInit") == 0 {
        Err(Fault::NOT_INITIALIZED.blame(format_args!("{name} before cuInit")))
    } else if !cfg!(feature = "recent")
        && NEED_A_CONTEXT.contains(&name)
        && context::top().is_none()
    {
        Err(Fault::INVALID_CONTEXT)
    } else {
        body()
    };
    let status = result.err().map_or(0, Fault::code);
    let is_forgiven = status == 0 || name == "cuEventQuery" && status == Fault::NOT_READY.0;
    if !is_forgiven && setting("SANITIZER").is_some() {
        violation(format_args!("the sanitizer reports {status} from {name}"));
    }
    status
}

/// Exports each function under its own name, through [`call`].
macro_rules! exports {
    ($($function:tt)*) => { timemark_sim::exports!($crate::status::call; $($function)*); };
}
pub(crate) use exports;

/// Writes a call's result through the caller's pointer.
pub(crate) fn give<T>(out: Option<&mut T>, value: T) -> Result {
    *out.ok_or_else(|| Fault::INVALID_VALUE.blame("a null pointer for a result"))? = value;
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(_status: c_int, text: Option<&mut *const c_char>) -> c_int {
    give(text, c"the stand-in refused".as_ptr()).map_or(1, |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(status: c_int, text: Option<&mut *const c_char>) -> c_int {
    cuGetErrorString(status, text)
}
