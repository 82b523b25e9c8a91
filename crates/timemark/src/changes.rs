//! Counts the changes after which a call may differ from an earlier one, such as a step or a setting.
//!
//! There is one count for all profilers, so that a region needs one load to know that nothing has changed.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

static COUNT: AtomicU64 = AtomicU64::new(1);

/// It is never 0.
#[inline(always)]
pub(crate) fn count() -> u64 {
    COUNT.load(Acquire)
}

/// Comes after the change.
pub(crate) fn note() {
    COUNT.fetch_add(1, Release);
}
