use std::ffi::c_int;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use timemark_sim::{Handles, Stamp, add, lock, reading, setting};

use crate::device;
use crate::queue::{Handle, Queue, refuse_beside_capture, refuse_in_capture};
use crate::status::{Fault, Result, Used, call_on, give};

pub(crate) struct Notifier {
    device: c_int,
    placing: Mutex<Option<Placing>>,
}

#[derive(Clone)]
pub(crate) struct Placing {
    pub(crate) stamp: Stamp,
    busy: Duration,
}

pub(crate) static NOTIFIERS: Handles<Notifier> = Handles::new("notifier");

fn get(handle: Handle) -> Result<Arc<Notifier>> {
    let notifier = NOTIFIERS.get(handle).ok_or(Fault::INVALID)?;
    device::require_current(notifier.device)?;
    Ok(notifier)
}

/// The last placing of a notifier. CNRT lets one that was never placed be waited for, but a timer
/// that does so is wrong.
pub(crate) fn placing(handle: Handle) -> Result<Placing> {
    let placing = lock(&get(handle)?.placing).clone();
    placing.ok_or_else(|| Fault::DRIVER.blame("the notifier was never placed"))
}

pub(crate) fn create(out: Option<&mut Handle>) -> Result {
    let notifier = Notifier {
        device: device::for_new_resource()?,
        placing: Mutex::default(),
    };
    give(out, NOTIFIERS.insert(notifier))
}

pub(crate) fn destroy(handle: Handle) -> Result {
    get(handle)?;
    NOTIFIERS.remove(handle).map(drop).ok_or(Fault::INVALID)
}

#[unsafe(no_mangle)]
extern "C" fn cnrtPlaceNotifier(notifier: Handle, queue: Handle) -> c_int {
    let used = [Used::Notifier(notifier), Used::Queue(queue)];
    call_on("cnrtPlaceNotifier", &used, || {
        refuse_in_capture("placing a notifier")?;
        let (notifier, queue) = (get(notifier)?, Queue::get(queue)?);
        *lock(&notifier.placing) = Some(Placing {
            stamp: queue.steps.stamp(),
            busy: queue.busy(),
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cnrtWaitNotifier(notifier: Handle) -> c_int {
    call_on("cnrtWaitNotifier", &[Used::Notifier(notifier)], || {
        add("waits", 1);
        refuse_beside_capture("waiting for a notifier")?;
        placing(notifier)?.stamp.wait();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cnrtQueryNotifier(notifier: Handle) -> c_int {
    call_on("cnrtQueryNotifier", &[Used::Notifier(notifier)], || {
        refuse_beside_capture("querying a notifier")?;
        placing(notifier)?
            .stamp
            .times()
            .map(drop)
            .ok_or_else(Fault::running)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cnrtNotifierDuration(start: Handle, end: Handle, us: Option<&mut f32>) -> c_int {
    let used = [start, end].map(Used::Notifier);
    call_on("cnrtNotifierDuration", &used, || {
        let (start, end) = (placing(start)?, placing(end)?);
        if start.stamp.queue() != end.stamp.queue() {
            return Err(Fault::DRIVER.blame("busy time across two queues"));
        }
        if start.stamp.times().and(end.stamp.times()).is_none() {
            return Err(Fault::DRIVER.blame("busy time of a pending notifier"));
        }
        let rate = setting("BUSY_RATE").unwrap_or(1.0) as f32;
        give(
            us,
            rate * reading(start.busy, end.busy, Duration::from_micros(1)),
        )
    })
}
