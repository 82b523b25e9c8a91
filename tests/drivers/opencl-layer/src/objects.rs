//! The references that the caller holds.

use std::collections::BTreeMap;
use std::sync::Mutex;

use timemark_sim::{add, fails, lock, violation};

use crate::stamps::Command;
use crate::{COMPILER_NOT_AVAILABLE, Handle, INVALID_VALUE, OUT_OF_HOST_MEMORY, Status, is_on};

static OBJECTS: Mutex<BTreeMap<usize, Object>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub(crate) struct Object {
    references: u32,
    /// Of an event.
    pub(crate) command: Option<Command>,
    /// Of a user event that the caller has not tried to set.
    pub(crate) is_unset: bool,
    /// Of a queue.
    pub(crate) flushes: u64,
    /// Of a queue: its count of flushes when it was last given work, and that work's event.
    pub(crate) last_work: Option<(u64, usize)>,
}

pub(crate) fn with<T>(handle: Handle, read: impl FnOnce(&mut Object) -> T) -> Option<T> {
    lock(&OBJECTS).get_mut(&handle.addr()).map(read)
}

/// Counts a call, and says why it must fail. `handle` is the object that it acts on, if that is
/// of a kind which has references.
pub(crate) fn refusal(call: &str, handle: Option<Handle>) -> Option<Status> {
    if handle.is_some_and(|handle| with(handle, |_| ()).is_none()) {
        violation(format_args!("{call} on a handle that is not held"));
        return Some(INVALID_VALUE);
    }
    if fails(call) {
        return Some(OUT_OF_HOST_MEMORY);
    }
    (call == "clBuildProgram" && is_on("NO_COMPILER")).then_some(COMPILER_NOT_AVAILABLE)
}

pub(crate) fn a_user_event_is_unset() -> bool {
    lock(&OBJECTS).values().any(|object| object.is_unset)
}

pub(crate) fn gain(kind: &str, handle: Handle) {
    lock(&OBJECTS).entry(handle.addr()).or_default().references += 1;
    count(kind, 1);
}

pub(crate) fn lose(kind: &str, handle: Handle) {
    if kind != "event" && is_on("STRICT_GATES") && a_user_event_is_unset() {
        violation(format_args!("a {kind} was released behind a user event"));
    }
    let mut objects = lock(&OBJECTS);
    match objects.get_mut(&handle.addr()) {
        Some(object) if object.references > 1 => object.references -= 1,
        _ => _ = objects.remove(&handle.addr()),
    }
    count(kind, -1);
}

fn count(kind: &str, change: i64) {
    add("live", change);
    add(&format!("live.{kind}"), change);
}
