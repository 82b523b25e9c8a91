//! The one subscriber, and the numbers of the driver's calls.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use timemark_sim::{Handles, lock, setting};

use super::exports;
use crate::context;
use crate::status::{Fault, Handle, Result, give};

const DRIVER_API: u32 = 1;
const RESOURCE: u32 = 3;
/// The calls that can be heard, by their callbacks' ids.
const CALLS: [(u32, &CStr); 11] = [
    (307, c"cuLaunchKernel"),
    (308, c"cuProfilerStart"),
    (309, c"cuProfilerStop"),
    (216, c"cuMemsetD8Async"),
    (281, c"cuMemcpyDtoDAsync_v2"),
    (497, c"cuStreamEndCapture"),
    (514, c"cuGraphLaunch"),
    (516, c"cuGraphExecDestroy"),
    (539, c"cuStreamBeginCapture_v2"),
    (561, c"cuGraphExecUpdate"),
    (643, c"cuGraphInstantiateWithFlags"),
];

/// The last argument is a `CUpti_CallbackData` or a `CUpti_ResourceData`, as words.
type Callback = unsafe extern "C" fn(Handle, u32, u32, *const usize);

/// What happens to a resource, as its callback's id.
#[derive(Clone, Copy)]
pub(crate) enum Change {
    ContextCreated = 1,
    ContextDestroyed = 2,
    StreamDestroyed = 4,
    DriverStarted = 5,
    GraphCreated = 9,
    GraphDestroyed = 10,
    NodeBegun = 12,
    NodeCreated = 13,
    NodeDestroyed = 14,
}

struct Subscriber {
    callback: Callback,
    /// Each with its domain.
    enabled: Mutex<BTreeSet<(u32, u32)>>,
}

static SUBSCRIBERS: Handles<Subscriber> = Handles::new("subscriber");
static HANDLE: Mutex<Option<usize>> = Mutex::new(None);

thread_local! {
    static NUMBER: Cell<u32> = const { Cell::new(0) };
    /// Whether this thread is in the exit callback of a call.
    static IS_AT_EXIT: Cell<bool> = const { Cell::new(false) };
}

/// Gives the next number to the driver call that begins on this thread.
pub(crate) fn number_call() {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NUMBER.set(NEXT.fetch_add(1, SeqCst));
}

pub(super) fn correlation() -> u32 {
    let first = setting("FIRST_CORRELATION").unwrap_or(0.0) as u32;
    NUMBER.get().wrapping_add(first)
}

pub(super) fn is_subscribed() -> bool {
    !SUBSCRIBERS.all().is_empty()
}

/// Ends the subscription, and returns whether this was a place to do so.
pub(super) fn finalize() -> bool {
    let was_subscribed = is_subscribed();
    lock(&HANDLE)
        .take()
        .map(|at| SUBSCRIBERS.remove(ptr::without_provenance_mut(at)));
    IS_AT_EXIT.get() || !was_subscribed
}

fn tell(domain: u32, id: u32, data: &[usize]) {
    // The subscriber may make calls of its own.
    let number = NUMBER.get();
    for subscriber in SUBSCRIBERS.all() {
        if lock(&subscriber.enabled).contains(&(domain, id)) {
            // SAFETY: the subscriber gave the callback, and the data outlive the call.
            unsafe { (subscriber.callback)(ptr::null_mut(), domain, id, data.as_ptr()) };
        }
    }
    NUMBER.set(number);
}

/// Runs the `body` of the driver call `name`, and tells the subscriber of its entry and its exit.
pub(crate) fn heard(name: &CStr, parameters: &[Handle], body: impl FnOnce() -> Result) -> Result {
    if !is_subscribed() {
        return body();
    }
    let (id, _) = CALLS
        .into_iter()
        .find(|call| call.1 == name)
        .expect("a call with no id");
    let (status, note) = (Cell::new(-1), Cell::new(u64::MAX));
    let mut data = [
        0,
        name.as_ptr().expose_provenance(),
        parameters.as_ptr().expose_provenance(),
        status.as_ptr().expose_provenance(),
        0,
        context::top().map_or(0, |context| context.handle().addr()),
        0,
        note.as_ptr().expose_provenance(),
        correlation() as usize,
    ];
    tell(DRIVER_API, id, &data);
    let outcome = body();
    status.set(outcome.err().map_or(0, Fault::code));
    data[0] = 1;
    IS_AT_EXIT.set(true);
    tell(DRIVER_API, id, &data);
    IS_AT_EXIT.set(false);
    outcome
}

/// Tells the subscriber of a context or, if it is not null, of a stream.
pub(crate) fn changed(change: Change, context: Handle, stream: Handle) {
    tell(RESOURCE, change as u32, &[context.addr(), stream.addr(), 0]);
}

/// Tells the subscriber of a graph or, if it is not null, of its node of the type `kind`.
pub(crate) fn graph_changed(change: Change, graph: Handle, node: Handle, kind: usize) {
    let data = [graph.addr(), 0, node.addr(), 0, kind, 0, 0];
    tell(
        RESOURCE,
        change as u32,
        &[0, 0, data.as_ptr().expose_provenance()],
    );
}

exports! {
    fn cuptiSubscribe(out: Option<&mut Handle>, callback: Callback, _user: Handle) {
        if is_subscribed() || super::leaving::has_other_tool() {
            return Err(Fault::MULTIPLE_SUBSCRIBERS);
        }
        let handle = SUBSCRIBERS.insert(Subscriber { callback, enabled: Mutex::default() });
        *lock(&HANDLE) = Some(handle.addr());
        give(out, handle)
    }

    fn cuptiUnsubscribe(subscriber: Handle) {
        *lock(&HANDLE) = None;
        SUBSCRIBERS.remove(subscriber).map(drop).ok_or(Fault::INVALID_VALUE)
    }

    fn cuptiEnableCallback(enable: u32, subscriber: Handle, domain: u32, id: u32) {
        if enable != 1 || ![DRIVER_API, RESOURCE].contains(&domain) {
            return Err(Fault::INVALID_VALUE.blame("the stand-in only enables calls and resources"));
        }
        let subscriber = SUBSCRIBERS.get(subscriber).ok_or(Fault::INVALID_VALUE)?;
        lock(&subscriber.enabled).insert((domain, id));
        Ok(())
    }
}

/// Not through `exports`, since a client asks for every id.
#[unsafe(no_mangle)]
extern "C" fn cuptiGetCallbackName(domain: u32, id: u32, name: Option<&mut *const c_char>) -> i32 {
    let call = CALLS
        .into_iter()
        .find(|call| (DRIVER_API, call.0) == (domain, id));
    let given = call
        .ok_or(Fault::INVALID_VALUE)
        .and_then(|call| give(name, call.1.as_ptr()));
    given.err().map_or(0, Fault::code)
}
