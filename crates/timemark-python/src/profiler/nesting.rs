//! Which open call is the parent of a new one.
//!
//! Open calls stand in a context variable, so each thread and each asyncio task has its own.
//! A generator has no context: it runs in that of whoever resumes it. So the calls that its body
//! opens are kept by its frame, and are parents only while that frame is on the stack.
//!
//! A call that has ended is not sought out, but passed over and left behind at the next opening.
//! So calls may end in any order, and in any context.

use std::collections::HashMap;
use std::iter::successors;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use timemark::Region;

use super::call::Call;
use super::frames::{Frame, FrameId};

/// The nesting of the tracks of one name.
#[derive(Default)]
pub(super) struct Nesting {
    /// The open calls of each generator, outermost first.
    generators: Mutex<HashMap<FrameId, Vec<Arc<Call>>>>,
}

/// The value of the context variable: the calls of every track, outermost first.
#[pyclass(frozen)]
struct Stack(Vec<Entry>);

#[derive(Clone)]
struct Entry {
    call: Arc<Call>,
    nesting: Arc<Nesting>,
    /// The innermost call of a generator that was running when it opened.
    within: Option<Arc<Call>>,
}

/// A call, for whoever ends it. Dropping this closes it.
pub(super) struct Entered {
    pub(super) call: Arc<Call>,
    generator: Option<(Arc<Nesting>, FrameId)>,
}

impl Entered {
    pub(super) fn detached(call: Call) -> Self {
        Self {
            call: Arc::new(call),
            generator: None,
        }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        if self.call.is_open() {
            Python::try_attach(|py| self.call.end(py, Region::close));
        }
        if let Some((nesting, generator)) = &self.generator {
            let mut generators = nesting.generators();
            let calls = generators.entry(*generator).or_default();
            calls.retain(|call| !Arc::ptr_eq(call, &self.call));
            if calls.is_empty() {
                generators.remove(generator);
            }
        }
    }
}

impl Nesting {
    /// Has `open` open a call under its parent, and makes that the parent of later ones.
    pub(super) fn enter(
        self: &Arc<Self>,
        py: Python<'_>,
        open: impl FnOnce(Option<&Call>) -> PyResult<Call>,
    ) -> PyResult<Entered> {
        let mut stack = open_calls(py)?;
        let within = self.of_a_running_generator(py);
        let innermost = stack
            .iter()
            .rfind(|entry| Arc::ptr_eq(&entry.nesting, self));
        // One that opened outside the generator's call is of whoever resumed the generator.
        let innermost = innermost.filter(|entry| match (&within, &entry.within) {
            (Some(ours), Some(theirs)) => Arc::ptr_eq(ours, theirs),
            (ours, _) => ours.is_none(),
        });
        let parent = innermost.map(|entry| &entry.call).or(within.as_ref());
        let generator = Frame::current(py).map_or(Ok(None), Frame::generator)?;

        let call = Arc::new(open(parent.map(Arc::as_ref))?);
        if let Some(generator) = generator {
            self.generators()
                .entry(generator)
                .or_default()
                .push(call.clone());
        } else {
            let (call, nesting) = (call.clone(), self.clone());
            stack.push(Entry {
                call,
                nesting,
                within,
            });
            variable(py)?.call_method1(intern!(py, "set"), (Stack(stack),))?;
        }
        let generator = generator.map(|frame| (self.clone(), frame));
        Ok(Entered { call, generator })
    }

    fn of_a_running_generator(&self, py: Python<'_>) -> Option<Arc<Call>> {
        if self.generators().is_empty() {
            return None;
        }
        successors(Frame::current(py), Frame::caller).find_map(|frame| {
            let generators = self.generators();
            generators
                .get(&frame.id())?
                .iter()
                .rfind(|call| call.is_open())
                .cloned()
        })
    }

    fn generators(&self) -> MutexGuard<'_, HashMap<FrameId, Vec<Arc<Call>>>> {
        self.generators
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// Cancels the calls that this context opened within `outer` and has not closed.
pub(super) fn cancel_within(py: Python<'_>, outer: &Arc<Call>) -> PyResult<()> {
    let stack = open_calls(py)?.into_iter().map(|entry| entry.call);
    let inner = stack.skip_while(|call| !Arc::ptr_eq(call, outer)).skip(1);
    inner.for_each(|call| call.end(py, Region::cancel));
    Ok(())
}

fn open_calls(py: Python<'_>) -> PyResult<Vec<Entry>> {
    let stack = variable(py)?.call_method1(intern!(py, "get"), (py.None(),))?;
    let entries = stack
        .cast::<Stack>()
        .map_or(&[][..], |stack| &stack.get().0);
    Ok(entries
        .iter()
        .filter(|entry| entry.call.is_open())
        .cloned()
        .collect())
}

fn variable(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static VARIABLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let create = || {
        let variable = py
            .import("contextvars")?
            .call_method1("ContextVar", ("timemark",));
        variable.map(Bound::unbind)
    };
    Ok(VARIABLE.get_or_try_init(py, create)?.bind(py))
}
