//! Python's side of the library's guard: its own ways to exit, and Ctrl-C during a wait.

use std::cell::RefCell;

use pyo3::prelude::*;
use timemark::process;

thread_local! {
    /// Whether a wait on this thread may be interrupted, and then by what.
    static INTERRUPTION: RefCell<Option<PyResult<()>>> = const { RefCell::new(None) };
}

/// Runs `call` without the GIL. Its waits for a device end if a signal's handler raises.
pub(crate) fn interruptible<T: Send>(
    py: Python<'_>,
    call: impl FnOnce() -> T + Send,
) -> PyResult<T> {
    process::set_interrupt(is_interrupted);
    let outer = INTERRUPTION.replace(Some(Ok(())));
    let result = py.detach(call);
    INTERRUPTION.replace(outer).transpose().map(|_| result)
}

fn is_interrupted() -> bool {
    let is = |test: fn(&PyResult<()>) -> bool| {
        INTERRUPTION.try_with(|state| state.borrow().as_ref().is_some_and(test)) == Ok(true)
    };
    if is(Result::is_ok) {
        let checked = Python::try_attach(|py| py.check_signals());
        INTERRUPTION.set(checked);
    }
    is(Result::is_err)
}

/// Call it once a profiler may have been asked to print or save.
pub(crate) fn watch(py: Python<'_>) -> PyResult<()> {
    if process::is_guarded() {
        py.import("timemark._ending")?
            .call_method0("guard_hard_exit")?;
    }
    Ok(())
}

#[pyfunction]
pub(crate) fn _end(py: Python<'_>, failure: Option<String>) -> PyResult<()> {
    interruptible(py, || process::end(failure))
}

#[pyfunction]
pub(crate) fn _before_hard_exit(py: Python<'_>, status: i32) {
    py.detach(|| process::before_hard_exit(status));
}
