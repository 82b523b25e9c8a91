//! The process's one subscription, which lasts while any tracer needs it.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering::SeqCst};
use std::{process, ptr};

use timemark_core::Result;
use timemark_core::lock::lock;
use timemark_cuda_sys::cupti::{self as sys, Cupti};

use super::error::{checked, forked};
use super::graphs::Graphs;
use super::hazards::OLD_CUPTI;
use super::hub::{Hub, Library, Users};
use crate::driver::has_started;

/// That of CUDA 13.0. Before 12.6, CUPTI is known to crash if it comes back to a program with graphs.
const FIRST_TO_LEAVE: u32 = 130_000;

/// Null while there is none. Apart from the hub, since a forked child inherits it.
static SUBSCRIBER: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

/// The process that has CUPTI's thread, which comes with the first subscription. 0 before that.
static HOME: AtomicU32 = AtomicU32::new(0);
/// Whether a subscriber has known the driver to run, here or before a fork.
pub(super) static HAS_DRIVER: AtomicBool = AtomicBool::new(false);

/// Set while the driver is sure to tell us of its start, so that CUPTI can stay out until then.
pub(super) static AWAITS_INJECTION: AtomicBool = AtomicBool::new(false);

/// Subscribes, unless we have. The caller holds the lock on the users.
pub(super) fn attach(hub: &Hub, library: &Library) -> Result<()> {
    if hub.is_attached.load(SeqCst) || AWAITS_INJECTION.load(SeqCst) && has_started() == Some(false)
    {
        return Ok(());
    }
    take_over(library.cupti)?;
    hub.log.lock().is_open = true;
    subscribe(hub, library).inspect_err(|_| {
        unsubscribe(library.cupti);
        lock(&hub.hazards).set_unwatched(true);
    })?;
    hub.is_attached.store(true, SeqCst);
    let mut version = 0;
    // SAFETY: the pointer is to a local.
    _ = unsafe { library.cupti.cuptiGetVersion(&mut version) };
    if version < FIRST_TO_LEAVE {
        lock(&hub.hazards).stay(OLD_CUPTI);
    }
    Ok(())
}

/// A forked child lacks CUPTI's thread, and a flush would wait for it for ever. Finalizing makes
/// the next subscription start another, and is known to be safe only before the driver starts.
fn take_over(cupti: &Cupti) -> Result<()> {
    if ![0, process::id()].contains(&HOME.load(SeqCst)) {
        // With no subscriber, the driver may have started unheard.
        if HAS_DRIVER.load(SeqCst) || SUBSCRIBER.load(SeqCst).is_null() {
            return Err(forked());
        }
        // SAFETY: the call takes nothing, and there is no context.
        checked(cupti, unsafe { cupti.cuptiFinalize() })?;
        SUBSCRIBER.store(ptr::null_mut(), SeqCst);
    }
    HOME.store(process::id(), SeqCst);
    Ok(())
}

/// Drops all that held only for the subscription which has ended.
pub(super) fn forget(hub: &Hub, users: &mut Users) {
    SUBSCRIBER.store(ptr::null_mut(), SeqCst);
    users.is_registered = false;
    hub.detachments.fetch_add(1, SeqCst);
    hub.context.store(0, SeqCst);
    lock(&hub.hazards).has_stray_capture = false;
    hub.change_graphs(Graphs::end_all);
    lock(&hub.reader).forget_launches();
    hub.log.lock().forget_launches();
}

/// It comes before any other call, so that a tool which holds CUPTI is left as it was.
fn subscribe(hub: &Hub, library: &Library) -> Result<()> {
    let Library { cupti, calls, .. } = library;
    let mut subscriber = ptr::null_mut();
    // SAFETY: the pointer is to a local, and the callback needs no data of ours.
    checked(cupti, unsafe {
        cupti.cuptiSubscribe(&mut subscriber, library.on_event, ptr::null_mut())
    })?;
    SUBSCRIBER.store(subscriber, SeqCst);
    let heard = (0..).zip(calls).filter(|(_, call)| call.is_some());
    let calls = heard.map(|(id, _)| (sys::CUPTI_CB_DOMAIN_DRIVER_API, id));
    // First, or a captured launch could be heard without its node.
    let resources = (library.resources.iter()).map(|&id| (sys::CUPTI_CB_DOMAIN_RESOURCE, id));
    for (domain, id) in resources.chain(calls) {
        // SAFETY: the subscriber is ours.
        checked(cupti, unsafe {
            cupti.cuptiEnableCallback(1, subscriber, domain, id)
        })?;
    }
    // Set first, so that a start on another thread meanwhile is not missed.
    hub.awaits_driver.store(true, SeqCst);
    let has_started = has_started() == Some(true);
    HAS_DRIVER.fetch_or(has_started, SeqCst);
    hub.awaits_driver.store(!has_started, SeqCst);
    Ok(())
}

pub(super) fn unsubscribe(cupti: &Cupti) {
    let subscriber = SUBSCRIBER.swap(ptr::null_mut(), SeqCst);
    if !subscriber.is_null() {
        // SAFETY: the subscriber is ours.
        _ = unsafe { cupti.cuptiUnsubscribe(subscriber) };
    }
}
