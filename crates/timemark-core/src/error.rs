use std::convert::Infallible;
use std::sync::Arc;
use std::{fmt, io};

/// The result of a timemark call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in a form that a program can match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The vendor's library is absent, too old, or lacks a call.
    DriverMissing,
    /// The backend's Cargo feature is off.
    NotCompiled,
    /// No device has that name or index.
    NoDevice,
    /// The queue or the driver cannot do what was asked.
    Unsupported,
    /// A call in the wrong state, or with a bad argument.
    Misuse,
    /// Two marks that share no clock, or two runs that cannot be compared.
    Mismatch,
    /// The end mark ran before the start mark.
    Reversed,
    /// The driver gave a time that cannot be true.
    InvalidTime,
    /// The device's clock disagrees with the host's.
    BadClock,
    /// The queue is capturing a graph, so nothing on it runs now.
    Capturing,
    /// A driver call failed, and later ones may work.
    Driver,
    /// A driver call failed, and the context will not work again.
    DeviceLost,
    /// The device made no progress in the time allowed.
    Timeout,
    /// A file could not be read or written.
    Io,
    /// The bytes are not a timemark result that this release can read.
    Format,
}

/// A failure, with a message that names its cause and its cure.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Arc<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    backend: Option<&'static str>,
    call: Option<(&'static str, i64)>,
    io_kind: Option<io::ErrorKind>,
}

impl Error {
    /// An error whose `message` says what was tried and what to do.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Details {
            kind,
            message: message.into(),
            backend: None,
            call: None,
            io_kind: None,
        }))
    }

    /// Names the backend that failed, such as `cuda`.
    #[must_use]
    pub fn with_backend(mut self, backend: &'static str) -> Self {
        Arc::make_mut(&mut self.0).backend = Some(backend);
        self
    }

    /// Names the vendor's call that failed, and the status that it returned.
    #[must_use]
    pub fn with_call(mut self, call: &'static str, code: i64) -> Self {
        Arc::make_mut(&mut self.0).call = Some((call, code));
        self
    }

    /// Sets [`io_kind`](Self::io_kind).
    #[must_use]
    pub fn with_io_kind(mut self, kind: io::ErrorKind) -> Self {
        Arc::make_mut(&mut self.0).io_kind = Some(kind);
        self
    }

    /// Adds, after the message, the circumstance that led to it.
    #[must_use]
    pub fn with_context(mut self, context: impl fmt::Display) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.message = format!("{} ({context})", details.message);
        self
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What the system said of a file that could not be read or written.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.io_kind
    }

    /// The backend that failed, if one did.
    pub fn backend(&self) -> Option<&str> {
        self.0.backend
    }

    /// The vendor's call that failed, if one did.
    pub fn call(&self) -> Option<&str> {
        self.0.call.map(|(call, _)| call)
    }

    /// The status that the vendor's call returned.
    pub fn code(&self) -> Option<i64> {
        self.0.call.map(|(_, code)| code)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(backend) = self.0.backend {
            write!(f, "{backend}: ")?;
        }
        if let Some((call, code)) = self.0.call {
            write!(f, "{call} returned {code}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

/// It reads as a sentence, since this is what `?` in `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.0.kind)
    }
}

impl std::error::Error for Error {}

impl From<Infallible> for Error {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_leads_with_the_backend_and_the_call() {
        let error = Error::new(ErrorKind::Driver, "out of memory; free some")
            .with_backend("cuda")
            .with_call("cuEventCreate", 2);
        assert_eq!(
            error.to_string(),
            "cuda: cuEventCreate returned 2: out of memory; free some"
        );
        assert_eq!(format!("{error:?}"), format!("{error} (Driver)"));
        assert_eq!(
            (error.call(), error.code()),
            (Some("cuEventCreate"), Some(2))
        );
    }
}
