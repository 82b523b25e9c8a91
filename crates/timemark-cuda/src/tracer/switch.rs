//! Turns CUPTI's records on and off.
//!
//! They stay off until the driver has started. They bring a thread of CUPTI's own, and a child
//! that is forked without it hangs when CUPTI waits for it.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use timemark_core::Result;
use timemark_core::lock::{lock, try_lock};
use timemark_cuda_sys::cupti::Cupti;

use super::buffers;
use super::clock::Reading;
use super::error::checked;
use super::hub::{Hub, Users};
use super::record::KINDS;

/// Makes records follow what `users` want. A stop may be put off until a later call.
pub(super) fn update(hub: &Hub, cupti: &Cupti, users: &mut Users) -> Result<()> {
    if hub.awaits_driver.load(SeqCst) {
        return Ok(());
    }
    if !users.is_registered {
        register(hub, cupti)?;
        users.is_registered = true;
    }
    let is_wanted = users.recording > 0;
    if is_wanted && !hub.is_logging.load(SeqCst) {
        turn_on(hub, cupti).inspect_err(|_| _ = turn_off(hub, cupti))?;
    }
    let mut log = lock(&hub.log);
    log.is_wanted = is_wanted;
    let is_needed = log.needs_records();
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
    lock(&hub.log).reserve();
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

/// Starts the records that waited for the driver.
pub(super) fn on_driver_start(hub: &Hub, cupti: &Cupti) {
    // Whoever holds the lock ends the wait before any call that could wait for this callback.
    while hub.awaits_driver.load(SeqCst) {
        let Some(mut users) = try_lock(&hub.users) else {
            thread::yield_now();
            continue;
        };
        hub.awaits_driver.store(false, SeqCst);
        update(hub, cupti, &mut users).unwrap_or_else(|why| hub.lose(&why));
    }
}
