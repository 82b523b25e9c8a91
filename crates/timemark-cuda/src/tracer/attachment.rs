//! The process's one subscription, which lasts while any tracer needs it.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use timemark_core::Result;
use timemark_core::lock::lock;
use timemark_cuda_sys::cupti::{self as sys, Cupti};

use super::error::checked;
use super::graphs::Graphs;
use super::hazards::OLD_CUPTI;
use super::hub::{Hub, Library, Users};

/// That of CUDA 13.0. Before 12.6, CUPTI is known to crash if it comes back to a program with graphs.
const FIRST_TO_LEAVE: u32 = 130_000;

/// Null while there is none. Apart from the hub, since a forked child inherits it.
static SUBSCRIBER: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

/// Subscribes, unless we have. The caller holds the lock on the users.
pub(super) fn attach(hub: &Hub, library: &Library) -> Result<()> {
    if hub.is_attached.load(SeqCst) {
        return Ok(());
    }
    lock(&hub.log).is_open = true;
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

/// Drops all that held only for the subscription which has ended.
pub(super) fn forget(hub: &Hub, users: &mut Users) {
    SUBSCRIBER.store(ptr::null_mut(), SeqCst);
    users.is_registered = false;
    hub.detachments.fetch_add(1, SeqCst);
    hub.context.store(0, SeqCst);
    lock(&hub.hazards).has_stray_capture = false;
    hub.change_graphs(Graphs::end_all);
    lock(&hub.reader).forget_launches();
    lock(&hub.log).forget_launches();
}

/// It comes before any other call, so that a tool which holds CUPTI is left as it was.
fn subscribe(hub: &Hub, library: &Library) -> Result<()> {
    let Library { cupti, calls, .. } = library;
    let driver = timemark_cuda_sys::driver().map_err(crate::error::load_error)?;
    // That of the process which this one was forked from.
    unsubscribe(cupti);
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
    // SAFETY: the pointer is to a temporary. Before `cuInit` it fails, and starts nothing.
    let has_started = unsafe { driver.cuCtxGetCurrent(&mut ptr::null_mut()) }.is_ok();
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
