//! What a forked child may not touch: the drivers do not survive a fork, and another thread may
//! have held a lock at that moment.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::error::misuse;

/// How many forks lie between this process and the one that imported timemark.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// A value for the process that made it alone. A forked child neither sees nor drops it.
pub(crate) struct Unshared<T> {
    value: Option<T>,
    generation: u32,
    drop: fn(T),
}

impl<T> Unshared<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            value: Some(value),
            generation: GENERATION.load(Relaxed),
            drop,
        }
    }

    /// For a value whose drop may wait for a device, and so lets go of the GIL.
    pub(crate) fn slow_to_drop(value: T) -> Self
    where
        T: Send,
    {
        let mut unshared = Self::new(value);
        unshared.drop = |value| _ = Python::try_attach(|py| py.detach(|| drop(value)));
        unshared
    }

    pub(crate) fn get(&self) -> Option<&T> {
        let is_ours = self.generation == GENERATION.load(Relaxed);
        self.value.as_ref().filter(|_| is_ours)
    }

    /// The value, or an error that calls it a `what`.
    pub(crate) fn require(&self, what: &str) -> PyResult<&T> {
        self.get().ok_or_else(|| {
            misuse(format!(
                "this {what} belongs to the process that this one was forked from; make a new \
                 one here, and for a GPU start processes by `spawn`"
            ))
        })
    }
}

impl<T> Drop for Unshared<T> {
    fn drop(&mut self) {
        let end = if self.get().is_some() {
            self.drop
        } else {
            std::mem::forget
        };
        if let Some(value) = self.value.take() {
            end(value);
        }
    }
}

#[pyfunction]
fn note_fork() {
    GENERATION.fetch_add(1, Relaxed);
}

pub(crate) fn watch(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    // Windows has no fork.
    if let Some(register) = py.import("os")?.getattr_opt("register_at_fork")? {
        let hooks = [("after_in_child", wrap_pyfunction!(note_fork, module)?)];
        register.call((), Some(&hooks.into_py_dict(py)?))?;
    }
    Ok(())
}
