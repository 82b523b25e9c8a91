//! What the tracers and our functions share in one process.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, Once};
use std::time::Duration;
use std::{ptr, thread};

use timemark_core::Error;
use timemark_core::lock::{lock, try_lock};

use super::error;
use super::log::Log;
use super::reader::{Reach, Reader};

static HUB: AtomicPtr<Hub> = AtomicPtr::new(ptr::null_mut());

#[derive(Default)]
pub(super) struct Hub {
    pub(super) log: Mutex<Log>,
    pub(super) reader: Mutex<Reader>,
    /// How many tracers want activities.
    pub(super) recording: AtomicUsize,
}

/// Runs our part of a program's call, from which no panic may escape.
pub(super) fn guarded<T>(part: impl FnOnce(&'static Hub) -> Option<T>) -> Option<T> {
    let hub = Hub::current();
    catch_unwind(AssertUnwindSafe(|| part(hub))).unwrap_or_else(|_| {
        hub.lose(error::panicked());
        None
    })
}

/// Releases the events that have finished, unless another thread is doing so. Each keeps its queue
/// and its context alive.
pub(super) fn let_go() {
    guarded(|hub| try_lock(&hub.reader).map(|mut reader| reader.read(&hub.log, Reach::Passing)));
}

/// Reads what is left, and calls no driver again.
pub extern "C" fn leave() {
    guarded(Hub::leave);
}

/// Called once a driver has started, so that it runs before that driver's own handlers.
pub(super) fn leave_at_exit() {
    static ONCE: Once = Once::new();
    // SAFETY: the library stays loaded.
    ONCE.call_once(|| _ = unsafe { libc::atexit(leave) });
}

impl Hub {
    /// A forked child gets a new one, since its parent's may be locked for good.
    pub(super) fn current() -> &'static Self {
        extern "C" fn forget() {
            HUB.store(ptr::null_mut(), SeqCst);
        }
        static WATCH: Once = Once::new();
        loop {
            // SAFETY: a hub is never freed.
            if let Some(hub) = unsafe { HUB.load(SeqCst).as_ref() } {
                return hub;
            }
            // SAFETY: the handler only stores to an atomic.
            WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forget)) });
            let new = Box::into_raw(Box::default());
            if (HUB.compare_exchange(ptr::null_mut(), new, SeqCst, SeqCst)).is_err() {
                // SAFETY: another thread was first, so no other has seen this box.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }

    pub(super) fn is_recording(&self) -> bool {
        self.recording.load(SeqCst) > 0
    }

    pub(super) fn lose(&self, why: Error) {
        lock(&self.log).lost = Some(why);
    }

    /// Lets go of the events that have finished, and of no more while the guard lasts.
    ///
    /// It gives up after a while, since this thread may be in a callback that the reader waits for.
    pub(super) fn hold_still(&self) -> Option<MutexGuard<'_, Reader>> {
        let pause = || thread::sleep(Duration::from_micros(200));
        let mut reader = (0..1_000).find_map(|_| try_lock(&self.reader).ok_or_else(pause).ok())?;
        reader.read(&self.log, Reach::Passing);
        Some(reader)
    }

    /// Reads for the last time, since the drivers are about to shut down.
    fn leave(&self) -> Option<()> {
        let mut reader = self.hold_still()?;
        lock(&self.log).has_left = true;
        reader.read(&self.log, Reach::Forced);
        Some(())
    }
}
