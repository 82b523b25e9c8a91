//! Which open call is the parent of a new one.
//!
//! The library nests the calls of a thread. Tasks and generators take turns on a thread, so theirs
//! are given a parent: a context variable names the open calls of each task. A generator has no
//! context, so its calls are kept by its frame, and are parents only while that is on the stack.
//!
//! A call that was left is not sought out, but passed over and dropped at the next opening. So calls
//! may end in any order, and in any context.

use std::collections::{BTreeMap, HashMap};
use std::iter::successors;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use timemark::{Parent, Track};

use super::call::Call;
use super::frames::{self, Frame, FrameId, Kind};
use crate::fork::{Unshared, lock};
use crate::queue::Wrapped;

/// The track and the queue on which a call opens.
pub(super) type Target<'a> = (&'a Track, Arc<Wrapped>);

/// What the tracks of one name share.
pub(super) struct Nesting {
    pub(super) name: String,
    /// Made at the first call, when a track that follows the current stream has a queue.
    pub(super) track: Unshared<OnceLock<Track>>,
    generators: Mutex<HashMap<FrameId, Open>>,
    /// Each thread's calls as of its last opening, for autograd's threads.
    threads: Mutex<BTreeMap<u64, Open>>,
    /// Each call of a task or a generator holds a share of it.
    apart: Arc<()>,
}

/// The calls that a context or a generator has open, outermost first.
#[pyclass(frozen)]
#[derive(Clone, Default)]
struct Open(Arc<[Entry]>);

#[derive(Clone)]
struct Entry {
    call: Weak<Call>,
    /// Where it is a parent, if it is one.
    nesting: Option<Weak<Nesting>>,
    /// The number of the innermost call of a generator that was running when it opened.
    within: Option<u64>,
    /// The thread in whose nesting it stands, if it is in one.
    thread: Option<u64>,
}

impl Open {
    fn and(&self, entry: Entry) -> Self {
        let open = self.0.iter().filter(|it| it.call.strong_count() > 0);
        Self(open.cloned().chain([entry]).collect())
    }

    /// Innermost first.
    fn on(&self, nesting: &Nesting) -> impl Iterator<Item = (Arc<Call>, &Entry)> {
        let ours = move |it: &&Entry| it.nesting.as_ref().map(Weak::as_ptr) == Some(nesting);
        let entries = self.0.iter().rev().filter(ours);
        entries.filter_map(|entry| Some((entry.call.upgrade()?, entry)))
    }
}

impl Nesting {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            track: Unshared::new(OnceLock::new()),
            generators: Mutex::default(),
            threads: Mutex::default(),
            apart: Arc::default(),
        }
    }

    pub(super) fn add_cost(&self, ns: u64) {
        let track = self.track.get().and_then(OnceLock::get);
        track.inspect(|track| track.add_cost(ns));
    }

    /// While no task or generator has a call open, a thread's innermost call is the right parent.
    pub(super) fn is_by_thread(&self) -> bool {
        Arc::strong_count(&self.apart) == 1
    }

    /// Whether no other thread has opened a call that a context holds.
    pub(super) fn has_one_thread(&self) -> bool {
        lock(&self.threads).keys().all(|&it| it == frames::thread())
    }

    /// Opens a call under `parent`, or else under that of the running code. With no `target` it is
    /// not recorded, and only stands for its entry.
    #[inline(never)]
    pub(super) fn open(
        self: &Arc<Self>,
        py: Python<'_>,
        target: Option<Target<'_>>,
        name: &str,
        kind: Kind,
        parent: Option<Parent>,
        is_detached: bool,
    ) -> PyResult<Arc<Call>> {
        let (context, within) = (context(py)?, self.running_generator(py));
        let is_plain = kind == Kind::Plain && !is_detached;
        let open = |(track, queue): Target<'_>| {
            let parent = match parent {
                None if !is_detached => self.parent_in(py, track, &context, within.as_ref())?,
                given => given,
            };
            let on = queue.queue()?;
            let region = queue.drive(py, || match is_plain {
                true => track.region_under(parent, on, name),
                false => track.detached_under(parent, on, name),
            });
            PyResult::Ok((region, queue))
        };
        let running = target.map(open).transpose()?;
        let nests = running.is_some() && !is_detached;
        let apart = (nests && !is_plain).then(|| self.apart.clone());
        let (call, thread) = (Call::new(running, apart), frames::thread());
        let entry = Entry {
            call: Arc::downgrade(&call),
            nesting: nests.then(|| Arc::downgrade(self)),
            within: within.map(|call| call.number),
            thread: is_plain.then_some(thread),
        };
        let open = context.and(entry.clone());
        if let Kind::Generator(frame) = kind {
            let mut generators = lock(&self.generators);
            let calls = generators.entry(frame).or_default();
            *calls = calls.and(entry);
        } else {
            variable(py)?.call_method1(intern!(py, "set"), (open.clone(),))?;
        }
        lock(&self.threads).insert(thread, open);
        Ok(call)
    }

    /// The parent of a call that opens here and now.
    fn parent_in(
        &self,
        py: Python<'_>,
        track: &Track,
        context: &Open,
        within: Option<&Arc<Call>>,
    ) -> PyResult<Option<Parent>> {
        let of_thread = || track.current();
        // One that opened outside the generator's call is of whoever resumed the generator.
        let is_inside = |it: &Entry| within.is_none_or(|call| it.within == Some(call.number));
        let found = context.on(self).find_map(|(call, entry)| match entry {
            _ if !is_inside(entry) => None,
            // Native code may have opened a region since.
            Entry { thread, .. } if *thread == Some(frames::thread()) => {
                call.as_parent().and(of_thread())
            }
            _ => call.as_parent(),
        });
        match found.or_else(|| within?.as_parent()).or_else(of_thread) {
            None => self.around_backward(py),
            found => Ok(found),
        }
    }

    /// On a thread of autograd's, the call of the thread that waits for it.
    fn around_backward(&self, py: Python<'_>) -> PyResult<Option<Parent>> {
        static CALLERS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if self.has_one_thread() {
            return Ok(None);
        }
        let callers = CALLERS.import(py, "timemark._autograd", "callers")?;
        let innermost = |thread: u64| {
            let open = lock(&self.threads).get(&thread)?.clone();
            open.on(self).find_map(|(call, _)| call.as_parent())
        };
        let threads: Vec<u64> = callers.call0()?.extract()?;
        Ok(threads.into_iter().find_map(innermost))
    }

    /// The innermost call of the generators on the stack.
    fn running_generator(&self, py: Python<'_>) -> Option<Arc<Call>> {
        self.on_stack(py)
            .find_map(|open| Some(open.on(self).find(|it| it.0.as_parent().is_some())?.0))
    }

    fn on_stack(&self, py: Python<'_>) -> impl Iterator<Item = Open> {
        let has_any = self.tidy();
        let frames = successors(has_any.then(|| Frame::current(py)).flatten(), Frame::caller);
        frames.filter_map(|frame| lock(&self.generators).get(&frame.id()).cloned())
    }

    /// The calls that the running code has open, in no order.
    pub(super) fn calls(&self, py: Python<'_>) -> PyResult<Vec<Arc<Call>>> {
        let all = Vec::from_iter(self.on_stack(py).chain([context(py)?]));
        let entries = all.iter().flat_map(|open| open.0.iter());
        Ok(entries.filter_map(|entry| entry.call.upgrade()).collect())
    }

    /// Forgets the generators that have left all their calls, and returns whether any remain.
    fn tidy(&self) -> bool {
        let is_open = |open: &Open| open.0.iter().any(|it| it.call.strong_count() > 0);
        let mut generators = lock(&self.generators);
        // With many, only now and then, so that each costs the same.
        if generators.len() < 16 || generators.len() == generators.capacity() {
            generators.retain(|_, open| is_open(open));
        }
        !generators.is_empty()
    }
}

fn context(py: Python<'_>) -> PyResult<Open> {
    let open = variable(py)?.call_method1(intern!(py, "get"), (py.None(),))?;
    let open = open.cast::<Open>();
    Ok(open.map(|it| it.get().clone()).unwrap_or_default())
}

fn variable(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static VARIABLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let create = || {
        let module = py.import("contextvars")?;
        PyResult::Ok(module.call_method1("ContextVar", ("timemark",))?.unbind())
    };
    Ok(VARIABLE.get_or_try_init(py, create)?.bind(py))
}
