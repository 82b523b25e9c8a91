//! What the tracers and our functions share in one process.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, TryLockError};
use std::time::Duration;
use std::{ptr, thread};

use timemark_core::{Error, Moment, Result, TraceSink, Tracer};

use super::log::Log;
use super::reader::{Reach, Reader};
use super::{entry, error};

static HUB: AtomicPtr<Hub> = AtomicPtr::new(ptr::null_mut());

#[derive(Default)]
pub(super) struct Hub {
    pub(super) log: Mutex<Log>,
    reader: Mutex<Reader>,
    /// How many tracers want activities.
    recording: AtomicUsize,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
    guarded(|hub| (hub.try_reader()).map(|mut reader| reader.read(&hub.log, Reach::Passing)));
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
            _ = HUB.compare_exchange(ptr::null_mut(), new, SeqCst, SeqCst);
        }
    }

    pub(super) fn is_recording(&self) -> bool {
        self.recording.load(SeqCst) > 0
    }

    pub(super) fn lose(&self, why: Error) {
        lock(&self.log).lost = Some(why);
    }

    fn try_reader(&self) -> Option<MutexGuard<'_, Reader>> {
        match self.reader.try_lock() {
            Ok(reader) => Some(reader),
            Err(TryLockError::Poisoned(reader)) => Some(reader.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Lets go of the events that have finished, and of no more while the guard lasts.
    ///
    /// It gives up after a while, since this thread may be in a callback that the reader waits for.
    pub(super) fn hold_still(&self) -> Option<MutexGuard<'_, Reader>> {
        let pause = || thread::sleep(Duration::from_micros(200));
        let mut reader = (0..1_000).find_map(|_| self.try_reader().ok_or_else(pause).ok())?;
        reader.read(&self.log, Reach::Passing);
        Some(reader)
    }

    /// Reads for the last time, since the drivers are about to shut down.
    pub(super) fn leave(&self) -> Option<()> {
        let mut reader = self.hold_still()?;
        lock(&self.log).has_left = true;
        reader.read(&self.log, Reach::Forced);
        Some(())
    }
}

/// Starts to tell `sink` of every kernel, copy, fill and map that this process runs on OpenCL.
///
/// It loads no driver. Unless a loader took this library in, it reaches those that are loaded, and
/// tells the sink of a loss if another is loaded later. See [`require_traced`](super::require_traced).
///
/// # Errors
///
/// If a driver is loaded whose calls cannot be reached.
pub fn trace(sink: Arc<dyn TraceSink>) -> Result<Box<dyn Tracer>> {
    entry::reach_loaded_drivers()?;
    let hub = Hub::current();
    let mut reader = lock(&hub.reader);
    let key = Moment::now();
    reader.sinks.push((key, sink));
    hub.recording.fetch_add(1, SeqCst);
    let is_recording = AtomicBool::new(true);
    Ok(Box::new(OpenClTracer {
        hub,
        key,
        is_recording,
    }))
}

struct OpenClTracer {
    hub: &'static Hub,
    /// Its sink's.
    key: Moment,
    is_recording: AtomicBool,
}

impl OpenClTracer {
    fn hub(&self) -> Result<&'static Hub> {
        (ptr::eq(self.hub, Hub::current()).then_some(self.hub)).ok_or_else(error::inherited)
    }

    fn read(&self, reach: Reach) -> Result<()> {
        let hub = self.hub()?;
        match entry::reach_loaded_drivers() {
            Ok(0) => {}
            Ok(_) => hub.lose(error::loaded_late()),
            Err(why) => hub.lose(why),
        }
        lock(&hub.reader).read(&hub.log, reach);
        Ok(())
    }
}

impl Tracer for OpenClTracer {
    fn set_recording(&self, on: bool) -> Result<()> {
        let recording = &self.hub()?.recording;
        match (self.is_recording.swap(on, SeqCst), on) {
            (false, true) => _ = recording.fetch_add(1, SeqCst),
            (true, false) => _ = recording.fetch_sub(1, SeqCst),
            _ => {}
        }
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        self.read(Reach::Flush)
    }

    fn force_flush(&self) -> Result<()> {
        self.read(Reach::Forced)
    }
}

impl Drop for OpenClTracer {
    fn drop(&mut self) {
        if self.set_recording(false).is_err() {
            return;
        }
        let mut reader = lock(&self.hub.reader);
        let own = Vec::from_iter(reader.sinks.extract_if(.., |(key, _)| *key == self.key));
        if reader.sinks.is_empty() {
            reader.read(&self.hub.log, Reach::Forced);
        }
        // The sink goes last, with no lock held.
        drop((reader, own));
    }
}
