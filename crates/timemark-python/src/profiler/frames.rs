//! Python's stack, read to learn which generators and tasks are running.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use pyo3::{ffi, intern};

/// A frame's address, which is its own for as long as its function or generator has not ended.
pub(super) type FrameId = usize;

/// `CO_GENERATOR` and `CO_ASYNC_GENERATOR`, as in the module `inspect`.
const GENERATOR_FLAGS: u32 = 0x20 | 0x200;
/// `CO_COROUTINE`.
const COROUTINE_FLAG: u32 = 0x80;

pub(super) struct Frame<'py>(Bound<'py, PyAny>);

impl<'py> Frame<'py> {
    /// The frame of the Python code that called us.
    pub(super) fn current(py: Python<'py>) -> Option<Self> {
        // SAFETY: the thread is attached, and the call gives null or a borrowed reference.
        unsafe { Bound::from_borrowed_ptr_or_opt(py, ffi::PyEval_GetFrame().cast()) }.map(Self)
    }

    pub(super) fn id(&self) -> FrameId {
        self.0.as_ptr().addr()
    }

    pub(super) fn caller(&self) -> Option<Self> {
        let caller = self.0.getattr(intern!(self.0.py(), "f_back")).ok()?;
        (!caller.is_none()).then_some(Self(caller))
    }

    /// Its code's flags, and whether it is a context manager's way in.
    fn code(&self) -> PyResult<(u32, bool)> {
        let py = self.0.py();
        let code = self.0.getattr(intern!(py, "f_code"))?;
        // Names in code are interned.
        let name = code.getattr(intern!(py, "co_name"))?;
        let enters = name.is(intern!(py, "__enter__"))
            || name.is(intern!(py, "__aenter__"))
            || name.is(intern!(py, "enter_context"));
        Ok((code.getattr(intern!(py, "co_flags"))?.extract()?, enters))
    }
}

/// What opens a region.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Code that keeps its thread.
    Plain,
    Task,
    Generator(FrameId),
}

impl Kind {
    /// A context manager enters things for its caller, even if `contextlib` made it of a generator.
    pub(super) fn of_caller(py: Python<'_>) -> PyResult<Self> {
        let mut next = Frame::current(py);
        while let Some(frame) = next.take() {
            let (flags, enters) = frame.code()?;
            let is_generator = flags & GENERATOR_FLAGS != 0;
            match (is_generator || enters).then(|| frame.caller()).flatten() {
                Some(caller) if enters || caller.code()?.1 => next = Some(caller),
                _ if is_generator => return Ok(Self::Generator(frame.id())),
                _ if flags & COROUTINE_FLAG != 0 => return Ok(Self::Task),
                _ => {}
            }
        }
        Self::of_loop(py)
    }

    /// A plain function is a task's under asyncio's loop, and may be one with greenlets.
    pub(super) fn of_loop(py: Python<'_>) -> PyResult<Self> {
        static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        let modules = MODULES.import(py, "sys", "modules")?;
        let running = |module: Bound<'_, PyAny>| {
            (module.call_method0(intern!(py, "_get_running_loop"))).is_ok_and(|it| !it.is_none())
        };
        let asyncio = modules.get_item(intern!(py, "asyncio"))?;
        let is_task = asyncio.is_some_and(running) || modules.contains(intern!(py, "greenlet"))?;
        Ok(if is_task { Self::Task } else { Self::Plain })
    }
}

/// `threading.get_ident()`.
pub(super) fn thread() -> u64 {
    // SAFETY: any thread may ask.
    unsafe { ffi::PyThread_get_thread_ident() as _ }
}
