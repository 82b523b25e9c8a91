//! A child of `fork` has a copy of everything, but no driver that works and no other thread. So a
//! lock that one held stays locked.

use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::time::Duration;
use std::{ptr, thread};

const NAP: Duration = Duration::from_micros(100);

/// How many forks lie between this process and the one that first asked.
static GENERATION: AtomicU32 = AtomicU32::new(0);
/// The threads that are forking, and those that must not be copied as they are.
static FORKING: AtomicU32 = AtomicU32::new(0);
static BUSY: AtomicU32 = AtomicU32::new(0);

/// The process in which something was made.
#[derive(Clone, Copy, Debug)]
pub struct Birth(u32);

impl Birth {
    /// This process.
    #[inline]
    pub fn now() -> Self {
        // Not a `Once`, which a fork could catch halfway.
        static WATCHING: AtomicBool = AtomicBool::new(false);
        if !WATCHING.load(Relaxed) && !WATCHING.swap(true, Relaxed) {
            watch();
        }
        Self(GENERATION.load(Relaxed))
    }

    /// Whether that is this process, and not one that it was forked from.
    #[inline]
    pub fn is_here(self) -> bool {
        self.0 == GENERATION.load(Relaxed)
    }
}

/// A static value that each process makes for itself. It is never dropped.
#[derive(Debug)]
pub struct PerProcess<T>(AtomicPtr<(Birth, OnceLock<T>)>, PhantomData<OnceLock<T>>);

impl<T: 'static> PerProcess<T> {
    /// No process has made it yet.
    #[expect(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    /// This process's value, if it has made one. A signal handler may ask.
    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        Self::cell(self.0.load(Acquire))?.get()
    }

    /// This process's value, which one thread makes while the others wait.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        loop {
            let seen = self.0.load(Acquire);
            if let Some(cell) = Self::cell(seen) {
                return cell.get_or_init(make);
            }
            let new = Box::into_raw(Box::new((Birth::now(), OnceLock::new())));
            if self.0.compare_exchange(seen, new, AcqRel, Acquire).is_err() {
                // SAFETY: another thread was first, so no other has seen this box.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }

    #[inline]
    fn cell(entry: *mut (Birth, OnceLock<T>)) -> Option<&'static OnceLock<T>> {
        // SAFETY: an entry is null or a leaked box, and is only ever shared.
        let (birth, cell) = unsafe { entry.as_ref() }?;
        birth.is_here().then_some(cell)
    }
}

/// Runs `work`, which takes locks that a child may need, and has a `fork` wait for it. A program
/// with one thread of its own may fork at any time, and our thread must not change that.
pub(crate) fn without_fork<T>(work: impl FnOnce() -> T) -> T {
    struct Busy;

    impl Drop for Busy {
        fn drop(&mut self) {
            BUSY.fetch_sub(1, SeqCst);
        }
    }

    loop {
        BUSY.fetch_add(1, SeqCst);
        let busy = Busy;
        if FORKING.load(SeqCst) == 0 {
            return work();
        }
        drop(busy);
        thread::sleep(NAP);
    }
}

#[cfg(unix)]
#[cold]
fn watch() {
    extern "C" fn before() {
        FORKING.fetch_add(1, SeqCst);
        // Bounded, since a signal handler may fork while its thread holds up that work.
        let busy = (0..10_000).take_while(|_| BUSY.load(SeqCst) > 0);
        busy.for_each(|_| thread::sleep(NAP));
    }

    extern "C" fn in_parent() {
        FORKING.fetch_sub(1, SeqCst);
    }

    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
        FORKING.store(0, SeqCst);
        BUSY.store(0, SeqCst);
    }

    // SAFETY: the handlers only touch atomics and sleep.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

#[cfg(not(unix))]
fn watch() {}
