//! The user's `on_span` callback.

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;
use timemark::Span;

use crate::figures::Figure;

/// What holds a profiler's callback where the garbage collector sees it. The Rust profiler has only
/// a weak reference, which is cleared before any object of a dead cycle is.
pub(super) fn holder(py: Python<'_>) -> PyResult<Py<PyAny>> {
    // Of Python's containers, one that takes weak references and any item.
    let holder = py.import("collections")?.call_method1("deque", ((), 1))?;
    Ok(holder.unbind())
}

/// Keeps `callback` in place of the last, and gives what calls it.
pub(super) fn keep(
    holder: &Bound<'_, PyAny>,
    callback: &Bound<'_, PyAny>,
) -> PyResult<impl Fn(&Span) + use<>> {
    holder.call_method1("append", (callback,))?;
    let weak = PyWeakrefReference::new(holder)?.unbind();
    Ok(move |span: &Span| {
        Python::try_attach(|py| {
            let callback = weak.bind(py).upgrade()?.get_item(0).ok()?;
            deliver(&callback, span);
            Some(())
        });
    })
}

fn deliver(callback: &Bound<'_, PyAny>, span: &Span) {
    let py = callback.py();
    // A region that is dropped closes, and an exception may be on its way then.
    let passing = PyErr::take(py);
    match span.convert(py).and_then(|span| callback.call1((span,))) {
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
