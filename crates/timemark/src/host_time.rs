use std::sync::Arc;
use std::time::Duration;

use timemark_core::{HostClock, host_ns};

/// The host's clock: the real one, or one that a mock steers.
#[derive(Clone)]
pub(crate) enum HostTime {
    Real,
    Steered(Arc<dyn HostClock>),
}

impl HostTime {
    pub(crate) fn new(steered: Option<Arc<dyn HostClock>>) -> Self {
        steered.map_or(Self::Real, Self::Steered)
    }

    #[inline]
    pub(crate) fn now(&self) -> Duration {
        duration(self.now_ns())
    }

    #[inline(always)]
    pub(crate) fn now_ns(&self) -> i64 {
        match self {
            Self::Real => host_ns(),
            Self::Steered(clock) => nanos(clock.now()),
        }
    }

    pub(crate) fn steered(&self) -> Option<Arc<dyn HostClock>> {
        match self {
            Self::Real => None,
            Self::Steered(clock) => Some(clock.clone()),
        }
    }

    /// Tells it from the clocks of other machines.
    pub(crate) fn id(&self) -> u64 {
        (self.steered()).map_or(0, |clock| Arc::as_ptr(&clock).addr() as u64)
    }

    pub(crate) fn is_steered(&self) -> bool {
        matches!(self, Self::Steered(_))
    }

    pub(crate) fn sleep(&self, duration: Duration) {
        match self {
            Self::Real => std::thread::sleep(duration),
            Self::Steered(clock) => clock.sleep(duration),
        }
    }
}

/// `time` in nanoseconds, capped at 34 years so that sums of a few cannot overflow.
#[inline]
pub(crate) fn nanos(time: Duration) -> i64 {
    time.as_secs().min(1 << 30) as i64 * 1_000_000_000 + i64::from(time.subsec_nanos())
}

#[inline]
pub(crate) fn duration(ns: i64) -> Duration {
    Duration::from_nanos(ns.max(0) as u64)
}
