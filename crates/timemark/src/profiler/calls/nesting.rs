//! The one nesting: which calls each thread has open on a track.

use std::sync::{Mutex, MutexGuard};

use super::call::Parent;
use crate::lock::lock;
use crate::thread::{self, ByThread};

/// Bounds the memory of a loop that lacks its `end`. Further begins are only counted.
const MOST_BEGUN: usize = 1 << 16;

/// The stacks of one track. An `H` is what closes a call that has no guard.
pub(crate) struct Nesting<H>(ByThread<Box<Padded<H>>>);

// A cache line of its own, so that threads do not slow each other.
#[repr(align(128))]
struct Padded<H>(Mutex<Stack<H>>);

/// Each entry bears its thread, since a later thread takes over the stack of one that has ended.
pub(crate) struct Stack<H> {
    parents: Vec<(u64, Parent)>,
    begun: Vec<Begun<H>>,
    unkept: usize,
}

struct Begun<H> {
    thread: u64,
    key: Option<u64>,
    handle: H,
}

impl<H> Default for Nesting<H> {
    fn default() -> Self {
        Self(ByThread::default())
    }
}

impl<H> Nesting<H> {
    /// The stack of the thread with that slot.
    #[inline(always)]
    pub(crate) fn of(&self, slot: u32) -> MutexGuard<'_, Stack<H>> {
        let empty = || {
            Box::new(Padded(Mutex::new(Stack {
                parents: Vec::new(),
                begun: Vec::new(),
                unkept: 0,
            })))
        };
        lock(&self.0.get_or(slot, empty).0)
    }

    /// Takes the latest call that was begun under `key`: this thread's, or else any.
    #[cfg(feature = "tracing")]
    pub(crate) fn take_keyed(&self, key: u64) -> Option<H> {
        let take = |stack: &mut Stack<H>| {
            let at = stack.begun.iter().rposition(|it| it.key == Some(key))?;
            Some(stack.begun.remove(at).handle)
        };
        let own = take(&mut self.of(thread::slot()));
        own.or_else(|| self.0.iter().find_map(|stack| take(&mut lock(&stack.0))))
    }
}

impl<H> Stack<H> {
    /// The call that this thread's next one opens in.
    #[inline(always)]
    pub(crate) fn innermost(&self) -> Option<&Parent> {
        let thread = thread::id();
        let found = self.parents.iter().rfind(|entry| entry.0 == thread);
        found.map(|(_, parent)| parent)
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.parents.len()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, parent: Parent) {
        self.parents.push((thread::id(), parent));
    }

    /// Calls may close in any order.
    #[inline(always)]
    pub(crate) fn remove(&mut self, id: u64) {
        if self.parents.pop_if(|top| top.1.id == id).is_none()
            && let Some(at) = self.parents.iter().rposition(|entry| entry.1.id == id)
        {
            self.parents.remove(at);
        }
    }

    /// Hands down a call's new name or tag.
    pub(crate) fn update(&mut self, parent: Parent) {
        if let Some(entry) = self.parents.iter_mut().rfind(|it| it.1.id == parent.id) {
            entry.1 = parent;
        }
    }

    /// Whether a call may be begun. If not, the next `end` is for this one.
    #[inline]
    pub(crate) fn admit(&mut self) -> bool {
        self.unkept += usize::from(self.begun.len() >= MOST_BEGUN);
        self.unkept == 0
    }

    /// Whether the next `end` is for a call that was not admitted, which this ends.
    #[inline]
    pub(crate) fn end_unkept(&mut self) -> bool {
        let rest = self.unkept.checked_sub(1);
        rest.map(|rest| self.unkept = rest).is_some()
    }

    #[inline]
    pub(crate) fn keep(&mut self, key: Option<u64>, handle: H) {
        let thread = thread::id();
        self.begun.push(Begun {
            thread,
            key,
            handle,
        });
    }

    /// Takes the latest call that this thread began with no key.
    #[inline]
    pub(crate) fn take(&mut self) -> Option<H> {
        let thread = thread::id();
        let is_it = |it: &Begun<H>| it.thread == thread && it.key.is_none();
        let at = self.begun.iter().rposition(is_it)?;
        (self.unkept == 0).then(|| self.begun.remove(at).handle)
    }
}
