//! What a call came to, and each thread's last failure.

use std::cell::{Cell, RefCell};
use std::ffi::CString;

use timemark::{Error, ErrorKind};

use crate::text::{Text, c_string};

/// What a call came to. Later releases may add failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub(crate) enum timemark_status {
    /// It worked.
    TIMEMARK_OK = 0,
    /// The vendor's library is absent, too old, or lacks a call.
    TIMEMARK_DRIVER_MISSING = 1,
    /// The vendor was left out of this build.
    TIMEMARK_NOT_COMPILED = 2,
    /// No device has that name or index.
    TIMEMARK_NO_DEVICE = 3,
    /// The queue or the driver cannot do what was asked.
    TIMEMARK_UNSUPPORTED = 4,
    /// A call in the wrong state, or with a bad argument such as a null handle.
    TIMEMARK_MISUSE = 5,
    /// Two marks that share no clock.
    TIMEMARK_MISMATCH = 6,
    /// The end mark ran before the start mark.
    TIMEMARK_REVERSED = 7,
    /// The driver gave a time that cannot be true.
    TIMEMARK_INVALID_TIME = 8,
    /// The device's clock disagrees with the host's.
    TIMEMARK_BAD_CLOCK = 9,
    /// The queue is capturing a graph, so nothing on it runs now.
    TIMEMARK_CAPTURING = 10,
    /// A driver call failed, and later ones may work.
    TIMEMARK_DRIVER = 11,
    /// A driver call failed, and the context will not work again.
    TIMEMARK_DEVICE_LOST = 12,
    /// The device made no progress in the time allowed.
    TIMEMARK_TIMEOUT = 13,
    /// A file could not be read or written.
    TIMEMARK_IO = 14,
    /// The bytes are not a timemark result that this release can read.
    TIMEMARK_FORMAT = 15,
    /// A benchmark's work or setup returned other than 0.
    TIMEMARK_WORK_FAILED = 16,
    /// A bug in timemark.
    TIMEMARK_INTERNAL = 17,
}

impl From<ErrorKind> for timemark_status {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::DriverMissing => Self::TIMEMARK_DRIVER_MISSING,
            ErrorKind::NotCompiled => Self::TIMEMARK_NOT_COMPILED,
            ErrorKind::NoDevice => Self::TIMEMARK_NO_DEVICE,
            ErrorKind::Unsupported => Self::TIMEMARK_UNSUPPORTED,
            ErrorKind::Misuse => Self::TIMEMARK_MISUSE,
            ErrorKind::Mismatch => Self::TIMEMARK_MISMATCH,
            ErrorKind::Reversed => Self::TIMEMARK_REVERSED,
            ErrorKind::InvalidTime => Self::TIMEMARK_INVALID_TIME,
            ErrorKind::BadClock => Self::TIMEMARK_BAD_CLOCK,
            ErrorKind::Capturing => Self::TIMEMARK_CAPTURING,
            ErrorKind::Driver => Self::TIMEMARK_DRIVER,
            ErrorKind::DeviceLost => Self::TIMEMARK_DEVICE_LOST,
            ErrorKind::Timeout => Self::TIMEMARK_TIMEOUT,
            ErrorKind::Io => Self::TIMEMARK_IO,
            ErrorKind::Format => Self::TIMEMARK_FORMAT,
            _ => Self::TIMEMARK_INTERNAL,
        }
    }
}

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

pub(crate) enum Failure {
    /// The name of a handle's type. It allocates nothing, since a loop may pass null on purpose.
    NullHandle(&'static str),
    Other(timemark_status, String),
}

impl Failure {
    pub(crate) fn misuse(message: impl Into<String>) -> Self {
        Self::Other(timemark_status::TIMEMARK_MISUSE, message.into())
    }

    pub(crate) fn not_compiled(backend: &str) -> Self {
        let option = backend.to_ascii_uppercase();
        let message =
            format!("{backend}: not compiled in; build timemark with -DTIMEMARK_{option}=ON");
        Self::Other(timemark_status::TIMEMARK_NOT_COMPILED, message)
    }

    /// Makes it the thread's last failure.
    #[cold]
    pub(crate) fn record(self) -> timemark_status {
        let (status, null_handle, cause) = match self {
            Self::NullHandle(name) => (timemark_status::TIMEMARK_MISUSE, Some(name), None),
            Self::Other(status, message) => (status, None, Some(message)),
        };
        STATUS.set(status);
        _ = LAST.try_with(|last| {
            let mut last = last.borrow_mut();
            (last.null_handle, last.message) = (null_handle, None);
            if cause.is_some() {
                last.cause = cause;
            }
        });
        status
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match (error.kind(), error.backend()) {
            // Rust's message names a Cargo feature.
            (ErrorKind::NotCompiled, Some(backend)) => Self::not_compiled(backend),
            (kind, _) => Self::Other(kind.into(), error.to_string()),
        }
    }
}

#[derive(Default)]
struct Last {
    null_handle: Option<&'static str>,
    /// The latest failure that was not a null handle, and so most likely made that handle null.
    cause: Option<String>,
    /// Written when it is first asked for.
    message: Option<CString>,
}

thread_local! {
    // Apart from the rest, since it needs no destructor and so still works during exit.
    static STATUS: Cell<timemark_status> = const { Cell::new(timemark_status::TIMEMARK_OK) };
    static LAST: RefCell<Last> = RefCell::default();
}

/// The cause and the cure of this thread's last failure, or "" if it has had none. The text is
/// valid until the thread's next failure. A call that works leaves it as it is.
#[unsafe(no_mangle)]
extern "C" fn timemark_last_error() -> Text<'static> {
    let text = LAST.try_with(|last| {
        let last = &mut *last.borrow_mut();
        let describe = || match (last.null_handle, &last.cause) {
            (None, cause) => cause.clone().unwrap_or_default(),
            (Some(name), None) => format!("the {name} is null"),
            (Some(name), Some(cause)) => format!("the {name} is null, after this failure: {cause}"),
        };
        Text::unbounded(last.message.get_or_insert_with(|| c_string(describe())))
    });
    let gone = c"the cause is not kept while a thread exits; see timemark_last_status";
    text.unwrap_or(Text::unbounded(gone))
}

/// The status of this thread's last failure, for a call that returned null.
#[unsafe(no_mangle)]
extern "C" fn timemark_last_status() -> timemark_status {
    STATUS.get()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guard::{act, make, read};

    #[test]
    fn a_panic_becomes_a_failure() {
        assert_eq!(
            act(|| panic!("row {}", 7)),
            timemark_status::TIMEMARK_INTERNAL
        );
        assert!(timemark_last_error().lossy().contains("row 7"));
        assert_eq!(make::<u8>(|| panic!("no row")), None);
        assert!(timemark_last_error().lossy().contains("no row"));
        assert_eq!(read::<_, i64>(Some(&()), |()| panic!()), -1);
        assert_eq!(timemark_last_status(), timemark_status::TIMEMARK_INTERNAL);
    }
}
