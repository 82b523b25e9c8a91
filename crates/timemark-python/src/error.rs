//! timemark's errors as the exceptions of `_errors.py`.

use pyo3::prelude::*;
use timemark::{Error, ErrorKind};
use timemark_report::raw::Named;

pub(crate) fn exception(error: Error) -> PyErr {
    use ErrorKind::{Capturing, Format, Io, Mismatch, Misuse, Reversed};
    let class = match error.kind() {
        Misuse | Mismatch | Reversed | Capturing => "MisuseError",
        Io | Format => "FileError",
        _ => "DeviceError",
    };
    Python::attach(|py| {
        let class = py.import("timemark._errors")?.getattr(class)?;
        let value = class.call1((error.to_string(),))?;
        value.setattr("kind", error.kind().name())?;
        value.setattr("code", error.code())?;
        Ok(PyErr::from_value(value))
    })
    .unwrap_or_else(|failure| failure)
}

pub(crate) fn misuse(message: impl Into<String>) -> PyErr {
    exception(Error::new(ErrorKind::Misuse, message))
}

/// Runs a call that may block, without the GIL.
pub(crate) fn waiting<T: Send>(
    py: Python<'_>,
    call: impl FnOnce() -> timemark::Result<T> + Send,
) -> PyResult<T> {
    py.detach(call).map_err(exception)
}
