//! Status codes, and what every call does on its way in and out.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::fmt::Display;

use timemark_sim::{count, declare, fails, setting, violation};

use crate::notifier::NOTIFIERS;
use crate::queue::{Handle, MEMORY, QUEUES, is_default};

pub(crate) const MODERN: bool = cfg!(feature = "modern");

/// A status other than success.
#[derive(Clone, Copy)]
pub(crate) struct Fault(pub(crate) c_int);

pub(crate) type Result<T = ()> = std::result::Result<T, Fault>;

impl Fault {
    pub(crate) const NO_DEVICE: Self = Self::of(632_009, 100_004);
    pub(crate) const BAD_ORDINAL: Self = Self::of(632_007, 100_005);
    pub(crate) const INVALID: Self = Self::of(632_007, 100_006);
    pub(crate) const OTHER_DEVICE: Self = Self::of(632_007, 632_006);
    pub(crate) const DRIVER: Self = Self::of(632_046, 632_015);

    const fn of(legacy: c_int, modern: c_int) -> Self {
        Self(if MODERN { modern } else { legacy })
    }

    pub(crate) fn running() -> Self {
        setting("OLD_BUSY_CODE").map_or(Self::of(632_006, 1), |_| Self(632_014))
    }

    /// Counts this fault as the caller's.
    pub(crate) fn blame(self, what: impl Display) -> Self {
        violation(what);
        self
    }
}

thread_local! {
    pub(crate) static LAST_ERROR: Cell<c_int> = const { Cell::new(0) };
}

/// A handle among a call's arguments.
pub(crate) enum Used {
    Queue(Handle),
    Notifier(Handle),
    Memory(Handle),
}

/// Runs the `body` of the export `name`, which takes no handle.
pub(crate) fn call(name: &str, body: impl FnOnce() -> Result) -> c_int {
    call_on(name, &[], body)
}

/// Runs the `body` of the export `name`. A bad handle is a violation even if the call is to fail.
pub(crate) fn call_on(name: &str, handles: &[Used], body: impl FnOnce() -> Result) -> c_int {
    declare(&["created_on.0", "created_on.1", "selections", "waits"]);
    let result = if fails(name) {
        for used in handles {
            match *used {
                Used::Queue(handle) if is_default(handle) => {}
                Used::Queue(handle) => _ = QUEUES.get(handle),
                Used::Notifier(handle) => _ = NOTIFIERS.get(handle),
                Used::Memory(handle) => _ = MEMORY.get(handle),
            }
        }
        Err(setting("FAIL_CODE").map_or(Fault::DRIVER, |code| Fault(code as c_int)))
    } else if !MODERN && count("calls.cnrtInit") == 0 {
        Err(Fault::DRIVER.blame(format_args!("{name} before cnrtInit")))
    } else {
        body()
    };
    result.err().map_or(0, |Fault(code)| {
        LAST_ERROR.set(code);
        code
    })
}

/// Writes a call's result through the caller's pointer.
pub(crate) fn give<T>(out: Option<&mut T>, value: T) -> Result {
    *out.ok_or_else(|| Fault::INVALID.blame("a null pointer for a result"))? = value;
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cnrtGetErrorStr(_status: c_int) -> *const c_char {
    c"the stand-in refused".as_ptr()
}
