//! Locks that ignore poison: a panic elsewhere must not turn timing into a second one.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;
use std::{hint, thread};

use spin::mutex::SpinMutex;
pub use spin::mutex::SpinMutexGuard as HotGuard;

thread_local!(static IS_WAITING: Cell<Option<&'static AtomicBool>> = const { Cell::new(None) });

/// Has `flag` tell whether the calling thread waits for a [`HotLock`]. That uses the CPU, so another
/// thread would take it for work.
pub fn show_waits(flag: &'static AtomicBool) {
    IS_WAITING.set(Some(flag));
}

/// For what every region or launch takes. It is released by a plain store, so it costs half of
/// what a `Mutex` does. Nothing wakes a waiter, which naps if the wait is long.
#[derive(Debug, Default)]
pub struct HotLock<T>(SpinMutex<T>);

impl<T> HotLock<T> {
    pub fn new(value: T) -> Self {
        Self(SpinMutex::new(value))
    }

    #[inline(always)]
    pub fn lock(&self) -> HotGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.wait())
    }

    #[inline(always)]
    pub fn try_lock(&self) -> Option<HotGuard<'_, T>> {
        self.0.try_lock()
    }

    #[cold]
    fn wait(&self) -> HotGuard<'_, T> {
        // In rounds, since a holder that is busy leaves it free only for moments.
        let try_a_while = || {
            (0..200).find_map(|_| {
                hint::spin_loop();
                (!self.0.is_locked()).then(|| self.try_lock())?
            })
        };
        let show = |is_waiting| IS_WAITING.get().map(|it| it.store(is_waiting, SeqCst));
        loop {
            if let Some(guard) = try_a_while() {
                show(false);
                return guard;
            }
            show(true);
            // A yield would not let a holder of lower priority run.
            thread::sleep(Duration::from_micros(20));
        }
    }
}

#[inline]
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

pub fn read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

pub fn write<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_shows_for_as_long_as_it_lasts() {
        static WAITS: AtomicBool = AtomicBool::new(false);
        let lock = HotLock::new(());
        thread::scope(|scope| {
            let _held = lock.lock();
            scope.spawn(|| {
                show_waits(&WAITS);
                drop(lock.lock());
            });
            let mut naps = (0..20_000).map(|_| thread::sleep(Duration::from_millis(1)));
            assert!(naps.any(|()| WAITS.load(SeqCst)));
        });
        assert!(!WAITS.load(SeqCst));
    }
}
