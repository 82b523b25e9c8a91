//! What a forked child may not touch: the drivers do not survive a fork, and another thread may
//! have held a lock at that moment.

use pyo3::prelude::*;
use timemark::process::Birth;

use crate::error::misuse;

/// Taken only with the GIL and around no Python code, so that no fork finds it held.
pub(crate) use timemark::lock::lock;

/// A value for the process that made it alone. A forked child neither sees nor drops it.
pub(crate) struct Unshared<T> {
    value: Option<T>,
    birth: Birth,
    drop: fn(Option<T>),
}

impl<T: Send> Unshared<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            value: Some(value),
            birth: Birth::now(),
            drop,
        }
    }

    /// For a value whose drop may wait for a device, and so lets go of the GIL.
    pub(crate) fn slow_to_drop(value: T) -> Self {
        let mut unshared = Self::new(value);
        unshared.drop = |value| _ = Python::try_attach(|py| py.detach(|| drop(value)));
        unshared
    }

    pub(crate) fn get(&self) -> Option<&T> {
        self.value.as_ref().filter(|_| self.birth.is_here())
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
        match self.birth.is_here() {
            true => (self.drop)(self.value.take()),
            false => std::mem::forget(self.value.take()),
        }
    }
}
