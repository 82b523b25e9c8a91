//! The one subscriber, and the numbers of the driver's calls.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use timemark_sim::{Handles, lock, setting};

use super::exports;
use crate::context;
use crate::status::{Fault, Handle, give};

const DRIVER_API: u32 = 1;

/// The last argument is a `CUpti_CallbackData`, as words.
type Callback = unsafe extern "C" fn(Handle, u32, u32, *const [usize; 9]);

struct Subscriber {
    callback: Callback,
    calls: Mutex<BTreeSet<u32>>,
}

static SUBSCRIBERS: Handles<Subscriber> = Handles::new("subscriber");

thread_local! {
    static NUMBER: Cell<u32> = const { Cell::new(0) };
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

/// Tells the subscriber of the entry and the exit of the driver call whose id is `call`.
pub(crate) fn enter(call: u32, parameters: [Handle; 2]) {
    for subscriber in SUBSCRIBERS.all() {
        if !lock(&subscriber.calls).contains(&call) {
            continue;
        }
        let context = context::top().map_or(0, |context| context.handle().addr());
        let parameters = (&raw const parameters).expose_provenance();
        for site in [0, 1] {
            let data = [
                site,
                0,
                parameters,
                0,
                0,
                context,
                0,
                0,
                correlation() as usize,
            ];
            // SAFETY: the subscriber gave the callback, and the data outlive the call.
            unsafe { (subscriber.callback)(ptr::null_mut(), DRIVER_API, call, &data) };
        }
    }
}

exports! {
    fn cuptiSubscribe(out: Option<&mut Handle>, callback: Callback, _user: Handle) {
        if is_subscribed() || setting("OTHER_TOOL") > Some(0.0) {
            return Err(Fault::MULTIPLE_SUBSCRIBERS);
        }
        give(out, SUBSCRIBERS.insert(Subscriber { callback, calls: Mutex::default() }))
    }

    fn cuptiUnsubscribe(subscriber: Handle) {
        SUBSCRIBERS.remove(subscriber).map(drop).ok_or(Fault::INVALID_VALUE)
    }

    fn cuptiEnableCallback(enable: u32, subscriber: Handle, domain: u32, call: u32) {
        if (enable, domain) != (1, DRIVER_API) {
            return Err(Fault::INVALID_VALUE.blame("the stand-in only enables the driver's calls"));
        }
        lock(&SUBSCRIBERS.get(subscriber).ok_or(Fault::INVALID_VALUE)?.calls).insert(call);
        Ok(())
    }
}
