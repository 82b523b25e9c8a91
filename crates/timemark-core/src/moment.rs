//! The host's time and threads, as the profiler and every tracer agree to number them.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A point in the host's work. Moments compare by their order, since times can be equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    /// Rises with each moment that any thread takes, but for those [`between`](Self::between).
    pub order: u64,
    /// By [`host_ns`], or by a simulated device's [`HostClock`](crate::HostClock).
    pub ns: i64,
}

impl Moment {
    /// The next moment, at the present time.
    #[inline]
    pub fn now() -> Self {
        Self::at(host_ns())
    }

    /// The next moment, at a time that was just read.
    #[inline]
    pub fn at(ns: i64) -> Self {
        let order = NEXT_ORDER.fetch_add(2, Relaxed);
        Self { order, ns }
    }

    /// One between the last moment and the next. It is cheaper, and others like it share its order.
    #[inline]
    pub fn between(ns: i64) -> Self {
        let order = NEXT_ORDER.load(Relaxed) - 1;
        Self { order, ns }
    }
}

static NEXT_ORDER: AtomicU64 = AtomicU64::new(3);

/// The host's monotonic clock. `Instant` cannot be had as a number without a dear subtraction.
#[cfg(target_os = "linux")]
#[inline(always)]
pub fn host_ns() -> i64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec * 1_000_000_000 + i64::from(now.tv_nsec as i32)
}

/// The host's monotonic clock.
#[cfg(not(target_os = "linux"))]
pub fn host_ns() -> i64 {
    use std::{sync::LazyLock, time::Instant};
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as i64
}

/// The calling thread's number, from 1. It is never reused, and can be had while the thread ends.
#[inline]
pub fn thread_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    thread_local!(static NUMBER: Cell<u64> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(NEXT.fetch_add(1, Relaxed));
    }
    NUMBER.get()
}
