//! The one nesting: which calls each thread has open on a track.

use super::call::Parent;
use crate::lock::{HotGuard, HotLock};
use crate::thread::{self, ByThread};

/// Bounds the memory of a loop that lacks its `end`. Further begins are only counted.
const MOST_BEGUN: usize = 1 << 16;

/// The stacks of one track. An `H` is what closes a call that has no guard.
pub(crate) struct Nesting<H>(ByThread<Box<HotLock<Stack<H>>>>);

/// Each entry bears its thread, since a later thread takes over the stack of one that has ended.
// A cache line of its own, so that threads do not slow each other.
#[repr(align(128))]
#[derive(Default)]
pub(crate) struct Stack<H> {
    pub(crate) parents: Parents,
    /// Handles are large, so each is opened and closed where it lies.
    begun: Vec<Begun<H>>,
    unkept: usize,
}

/// The open calls, outermost first.
#[derive(Default)]
pub(crate) struct Parents(Vec<(u64, Parent)>);

#[derive(Default)]
struct Begun<H> {
    thread: u64,
    key: Option<u64>,
    handle: H,
}

impl<H: Default> Nesting<H> {
    pub(crate) fn new() -> Self {
        Self(ByThread::default())
    }

    /// The stack of the thread with that slot.
    #[inline(always)]
    pub(crate) fn of(&self, slot: u32) -> HotGuard<'_, Stack<H>> {
        self.0.get_or(slot, Box::default).lock()
    }

    #[cfg(feature = "tracing")]
    pub(crate) fn of_all(&self) -> impl Iterator<Item = HotGuard<'_, Stack<H>>> {
        self.0.iter().map(|stack| stack.lock())
    }
}

impl Parents {
    /// The call that this thread's next one opens in.
    #[inline(always)]
    pub(crate) fn innermost(&self) -> Option<&Parent> {
        let thread = thread::id();
        let found = self.0.iter().rfind(|entry| entry.0 == thread);
        found.map(|(_, parent)| parent)
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, parent: Parent) {
        self.0.push((thread::id(), parent));
    }

    /// Calls may close in any order.
    #[inline(always)]
    pub(crate) fn remove(&mut self, id: u64) {
        if self.0.pop_if(|top| top.1.id == id).is_none()
            && let Some(at) = self.0.iter().rposition(|entry| entry.1.id == id)
        {
            self.0.remove(at);
        }
    }

    /// Hands down a call's new name or tag.
    pub(crate) fn update(&mut self, parent: Parent) {
        if let Some(entry) = self.0.iter_mut().rfind(|it| it.1.id == parent.id) {
            entry.1 = parent;
        }
    }
}

impl<H: Default> Stack<H> {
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

    /// Adds a handle for a call that is begun.
    #[inline(always)]
    pub(crate) fn begin(&mut self, key: Option<u64>) -> (&mut H, &mut Parents) {
        let at = self.begun.len();
        self.begun.resize_with(at + 1, Begun::default);
        (self.begun[at].thread, self.begun[at].key) = (thread::id(), key);
        (&mut self.begun[at].handle, &mut self.parents)
    }

    /// Has `close` end the latest call under `key`, or with none the latest that this thread began.
    #[inline(always)]
    pub(crate) fn end<T>(
        &mut self,
        key: Option<u64>,
        close: impl FnOnce(&mut H, &mut Parents) -> T,
    ) -> Option<T> {
        let is_next = |it: &Begun<H>| it.thread == thread::id() && self.unkept == 0;
        let is_it = |it: &Begun<H>| it.key == key && (key.is_some() || is_next(it));
        let at = self.begun.iter().rposition(is_it)?;
        let result = close(&mut self.begun[at].handle, &mut self.parents);
        match at + 1 == self.begun.len() {
            true => self.begun.truncate(at),
            false => _ = self.begun.remove(at),
        }
        Some(result)
    }
}
