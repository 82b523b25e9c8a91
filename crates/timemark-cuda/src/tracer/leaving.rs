//! Takes CUPTI out of the process, which is the only way to end what it costs.
//!
//! It is done inside the exit callback of one of the program's launches, if no other thread
//! can be launching, outside any capture: wait for the device, turn records off, flush, finalize.
//! No graph may be launched between the last three, so records stay on until then.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use timemark_core::Result;
use timemark_core::lock::{lock, try_lock};
use timemark_cuda_sys::cupti::Cupti;
use timemark_cuda_sys::{CU_EVENT_DISABLE_TIMING, CUDA_ERROR_NOT_READY, CUcontext, CUevent};

use super::error::checked;
use super::hazards::{CONTEXTS, FAILED, OTHER_TOOL};
use super::hub::{Hub, Users};
use super::{attachment, switch};
use crate::context::relaxed;
use crate::error::Outcome;

/// How long a launch waits for the device. The driver's own wait could last for ever.
const PATIENCE: Duration = Duration::from_millis(20);
/// How long another thread's graph waits for the leaving to end.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
const NAP: Duration = Duration::from_micros(50);

/// Notes the thread and the context of a launch. Only one context can be waited for.
#[inline]
pub(super) fn note_launch(hub: &Hub, context: CUcontext) {
    thread_local!(static MET: Cell<(*const Hub, bool)> = const { Cell::new((ptr::null(), false)) });
    if !ptr::eq(MET.get().0, hub) {
        MET.set((hub, lock(&hub.hazards).meet_thread()));
    }
    if MET.get().1 && !hub.autograd_has_run.load(Relaxed) {
        hub.autograd_has_run.store(true, SeqCst);
    }
    let address = context.addr();
    if hub.context.load(Relaxed) != address
        && address != 0
        && ![0, address].contains(&hub.context.swap(address, SeqCst))
    {
        lock(&hub.hazards).stay(CONTEXTS);
    }
}

/// Comes before any capture or replay. It stops a leaving that has just begun on another thread,
/// and waits for one that is too far on.
pub(super) fn before_graph(hub: &Hub) {
    lock(&hub.hazards).use_graph();
    let began = Instant::now();
    while lock(&hub.hazards).is_leaving && began.elapsed() < LONGEST_HOLD {
        thread::sleep(NAP);
    }
}

/// Leaves if that is safe now. The caller is in the exit callback of a launch in `context`, and
/// must not use CUPTI's data afterwards.
#[cold]
pub(super) fn after_launch(hub: &Hub, cupti: &Cupti, context: CUcontext) {
    let Some(mut users) = try_lock(&hub.users) else {
        return;
    };
    let Ok(_alone) = hub.attachment.try_write() else {
        return;
    };
    if !hub.wants_to_leave.load(SeqCst) || lock(&hub.graphs).is_capturing() {
        return;
    }
    {
        let mut hazards = lock(&hub.hazards);
        users.has_had_a_chance |= !hazards.is_capturing();
        if !hazards.is_leader() || !hazards.allow_leaving() || !hub.is_logging.load(SeqCst) {
            return;
        }
        hazards.is_leaving = true;
    }
    // One try for each step.
    hub.wants_to_leave.store(false, SeqCst);
    // A capture may have begun before the others were held.
    let is_safe = || {
        !hub.autograd_has_run.load(SeqCst)
            && !lock(&hub.graphs).is_capturing()
            && lock(&hub.hazards).allow_leaving()
    };
    if is_safe() && catches_up(context) == Ok(true) && is_safe() {
        leave(hub, cupti, &mut users).unwrap_or_else(|_| lock(&hub.hazards).stay(FAILED));
    }
    lock(&hub.hazards).is_leaving = false;
}

fn leave(hub: &Hub, cupti: &Cupti, users: &mut Users) -> Result<()> {
    switch::turn_off(hub, cupti)?;
    hub.flush_held(cupti, true)?;
    if lock(&hub.reader).suspects_another_tool {
        lock(&hub.hazards).stay(OTHER_TOOL);
        return Ok(());
    }
    // First, since any call of CUPTI's from now on would bring it back.
    hub.is_attached.store(false, SeqCst);
    finalize(hub, cupti).inspect_err(|_| hub.is_attached.store(true, SeqCst))?;
    attachment::forget(hub, users);
    Ok(())
}

pub(super) fn finalize(hub: &Hub, cupti: &Cupti) -> Result<()> {
    // SAFETY: the call takes nothing, and its callers have kept to a safe order.
    checked(cupti, unsafe { cupti.cuptiFinalize() })?;
    hub.log.lock().recall_buffers();
    lock(&hub.hazards).set_unwatched(false);
    Ok(())
}

/// Whether all the work so far in `context`, which is current, ends soon. No stream is capturing.
pub(super) fn catches_up(context: CUcontext) -> Result<bool> {
    let driver = timemark_cuda_sys::driver().map_err(crate::error::load_error)?;
    let wait = |event: CUevent| {
        let began = Instant::now();
        // SAFETY: both are alive, and the event is of that context.
        unsafe { driver.cuCtxRecordEvent(context, event) }.checked()?;
        // SAFETY: the event is alive.
        while !unsafe { driver.cuEventQuery(event) }.succeeded_unless(CUDA_ERROR_NOT_READY)? {
            if began.elapsed() >= PATIENCE {
                return Ok(false);
            }
            thread::sleep(NAP);
        }
        Ok(true)
    };
    relaxed(driver, || {
        let mut event = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { driver.cuEventCreate(&mut event, CU_EVENT_DISABLE_TIMING) }.checked()?;
        let outcome = wait(event);
        // SAFETY: the event is ours, and the driver keeps a pending one.
        _ = unsafe { driver.cuEventDestroy_v2(event) };
        outcome
    })
}
