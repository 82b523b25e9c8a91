//! The global profiler, which finishes at exit.
//!
//! It should do so before the driver, its runtime and CUPTI shut down. Each of them registers an
//! exit handler as it loads, and handlers run newest first. So ours is registered again at each
//! chance to be the newest, and the first to run does the work.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::{env, process, thread};

use timemark::{Profiler, Queue};

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// The process that has yet to finish it, or 0. A child of `fork` inherits the handler, but no
/// driver that works.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// `exit` destroys its thread's values before it runs any handler, which is the last chance of all.
struct LastChance;

impl Drop for LastChance {
    fn drop(&mut self) {
        atexit(finish);
    }
}

/// Call it once.
pub(crate) fn profiler() -> Profiler {
    thread_local!(static LAST_CHANCE: LastChance = const { LastChance });
    OWNER.store(process::id(), Relaxed);
    atexit(finish);
    _ = LAST_CHANCE.try_with(|_| ());
    Profiler::global().clone()
}

/// For a program whose exit is not on the thread that first asked for the profiler.
pub(crate) fn finish_before_the_driver_of(queue: &Queue) {
    static DEVICES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
    if devices.insert(queue.info().device().id().to_owned()) {
        atexit(finish);
    }
}

extern "C" fn finish() {
    // With no reader, there is no reason to hold up the exit for a device.
    let is_read = ["TIMEMARK_PRINT", "TIMEMARK_SAVE"].map(env::var_os) != [None, None];
    if OWNER.swap(0, Relaxed) == process::id() && is_read {
        // This thread's values are gone by now, a driver's among them.
        let finishing = thread::Builder::new().spawn(|| drop(Profiler::global().finish()));
        _ = finishing.map(thread::JoinHandle::join);
    }
}
