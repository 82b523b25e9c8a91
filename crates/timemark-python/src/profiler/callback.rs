//! The user's `on_span` callback.

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use timemark::Span;

use crate::convert::{self, seconds, value};

pub(super) fn deliver(callback: &Bound<'_, PyAny>, span: &Span) {
    let py = callback.py();
    let call = || {
        let span = value!(
            py,
            Span {
                path: span.path(),
                track: span.track(),
                device: convert::device(py, span.device())?,
                time: span.time().as_secs_f64(),
                busy: seconds(span.busy()),
                host: seconds(span.host()),
                launch_bound: span.launch_bound(),
                step: span.step(),
                tag: span.tag(),
                id: span.id(),
                parent: span.parent(),
                thread: span.thread(),
                start_ns: span.start_ns(),
            }
        )?;
        callback.call1((span,))
    };
    // A region that is dropped closes, and an exception may be on its way then.
    let passing = PyErr::take(py);
    match call() {
        // SAFETY: it may be called at any time. The program gets its Ctrl-C at its next step.
        Err(error) if error.is_instance_of::<PyKeyboardInterrupt>(py) => unsafe {
            pyo3::ffi::PyErr_SetInterrupt();
        },
        Err(error) => error.write_unraisable(py, Some(callback)),
        Ok(_) => {}
    }
    if let Some(exception) = passing {
        exception.restore(py);
    }
}
