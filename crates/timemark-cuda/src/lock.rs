use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`. No update here is left half done by a panic, so poison never matters.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
