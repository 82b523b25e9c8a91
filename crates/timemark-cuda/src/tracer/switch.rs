//! Turns CUPTI's records on and off.
//!
//! They stay off until the driver has started. They bring a thread of CUPTI's own, and a child
//! that is forked without it hangs when CUPTI waits for it.

use std::sync::atomic::Ordering::SeqCst;
use std::{mem, thread};

use timemark_core::Result;
use timemark_core::lock::{lock, try_lock};
use timemark_cuda_sys::cupti::Cupti;

use super::clock::Reading;
use super::error::{checked, stood_aside};
use super::hub::{Hub, Library, Users};
use super::record::KINDS;
use super::{attachment, buffers};

/// The steps in which leaving is tried after a burst.
const TRIES: u8 = 3;

/// Makes records follow what `users` want. A stop may be put off until a later call.
pub(super) fn update(hub: &Hub, library: &Library, users: &mut Users) -> Result<()> {
    let (cupti, is_wanted) = (library.cupti, users.recording > 0);
    let (is_capturing, may_leave) = {
        let hazards = lock(&hub.hazards);
        (hazards.announced > 0, hazards.lasting().is_none())
    };
    let attached = match is_wanted || is_capturing {
        true if users.is_aside => Err(stood_aside()),
        true => attachment::attach(hub, library),
        false => Ok(()),
    };
    // It lasts, so the sinks lose every call until it ends.
    let refusal = attached.err().filter(|_| is_wanted);
    // Each step comes here, and must not wait while records are read.
    if mem::replace(&mut users.is_refused, refusal.is_some()) || refusal.is_some() {
        lock(&hub.reader).set_refusal(refusal);
    }
    if is_wanted || is_capturing {
        users.tries = TRIES;
    }
    let is_leaving = users.tracers > 0 && users.resting == users.tracers && users.tries > 0;
    let is_leaving = is_leaving && may_leave;
    hub.wants_to_leave.store(is_leaving, SeqCst);
    if !hub.is_attached.load(SeqCst) || hub.awaits_driver.load(SeqCst) {
        return Ok(());
    }
    if !users.is_registered {
        register(hub, cupti)?;
        users.is_registered = true;
    }
    if (is_wanted || is_leaving) && !hub.is_logging.load(SeqCst) {
        turn_on(hub, cupti).inspect_err(|_| _ = turn_off(hub, cupti))?;
    }
    let mut log = hub.log.lock();
    log.is_wanted = is_wanted;
    let is_needed = is_leaving || log.needs_records();
    drop(log);
    if is_needed {
        Ok(())
    } else {
        turn_off(hub, cupti)
    }
}

fn register(hub: &Hub, cupti: &Cupti) -> Result<()> {
    let reading = Reading::take(cupti)?;
    lock(&hub.reader).clock.follow(reading);
    hub.log.lock().reserve();
    // SAFETY: the two make and free buffers as CUPTI asks.
    checked(cupti, unsafe {
        cupti.cuptiActivityRegisterCallbacks(buffers::lend, buffers::take_back)
    })
}

fn turn_on(hub: &Hub, cupti: &Cupti) -> Result<()> {
    hub.is_logging.store(true, SeqCst);
    // SAFETY: the call takes a plain number.
    let enable = |kind| checked(cupti, unsafe { cupti.cuptiActivityEnable(kind) });
    KINDS.into_iter().try_for_each(enable)
}

/// After a failure all are off, as far as can be.
pub(super) fn turn_off(hub: &Hub, cupti: &Cupti) -> Result<()> {
    if !hub.is_logging.load(SeqCst) {
        return Ok(());
    }
    // SAFETY: the call takes a plain number.
    let disable = |kind| checked(cupti, unsafe { cupti.cuptiActivityDisable(kind) });
    let outcomes = KINDS.map(disable);
    hub.is_logging.store(false, SeqCst);
    outcomes.into_iter().collect()
}

/// Frees CUPTI for another tool. It stays in the process.
pub(super) fn let_go(hub: &Hub, cupti: &Cupti, users: &mut Users) {
    lock(&hub.hazards).set_unwatched(true);
    if hub.is_attached.load(SeqCst) {
        hub.awaits_driver.store(false, SeqCst);
        _ = turn_off(hub, cupti);
        // The next tool must not be handed our buffers.
        _ = hub.flush(cupti, true);
        hub.is_attached.store(false, SeqCst);
        attachment::unsubscribe(cupti);
        attachment::forget(hub, users);
    }
}

/// Starts the records that waited for the driver.
pub(super) fn on_driver_start(hub: &Hub, library: &Library) {
    attachment::HAS_DRIVER.store(true, SeqCst);
    // Whoever holds the lock ends the wait before any call that could wait for this callback.
    while hub.awaits_driver.load(SeqCst) {
        let Some(mut users) = try_lock(&hub.users) else {
            thread::yield_now();
            continue;
        };
        hub.awaits_driver.store(false, SeqCst);
        update(hub, library, &mut users).unwrap_or_else(|why| hub.lose(&why));
    }
}
