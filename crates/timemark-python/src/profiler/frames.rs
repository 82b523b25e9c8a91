//! Python's stack, read to learn which generators are running.

use pyo3::prelude::*;
use pyo3::{ffi, intern};

/// A frame's address, which is its own for as long as its function or generator has not ended.
pub(super) type FrameId = usize;

/// `CO_GENERATOR` and `CO_ASYNC_GENERATOR`, as in the module `inspect`.
const GENERATOR_FLAGS: u32 = 0x20 | 0x200;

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

    /// The generator whose body holds the `with` that this frame is entering, if one does.
    ///
    /// A context manager enters things for its caller, even if `contextlib` made it of a generator.
    pub(super) fn generator(self) -> PyResult<Option<FrameId>> {
        let mut frame = self;
        loop {
            let (is_generator, enters) = frame.kind()?;
            if !is_generator && !enters {
                return Ok(None);
            }
            match frame.caller() {
                Some(caller) if enters || caller.kind()?.1 => frame = caller,
                _ => return Ok(is_generator.then(|| frame.id())),
            }
        }
    }

    /// Whether it is a generator's, and whether it is a context manager's way in.
    fn kind(&self) -> PyResult<(bool, bool)> {
        let py = self.0.py();
        let code = self.0.getattr(intern!(py, "f_code"))?;
        let flags: u32 = code.getattr(intern!(py, "co_flags"))?.extract()?;
        // Names in code are interned.
        let name = code.getattr(intern!(py, "co_name"))?;
        let enters = name.is(intern!(py, "__enter__"))
            || name.is(intern!(py, "__aenter__"))
            || name.is(intern!(py, "enter_context"));
        Ok((flags & GENERATOR_FLAGS != 0, enters))
    }
}
