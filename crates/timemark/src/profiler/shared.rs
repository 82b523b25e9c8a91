use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, RwLock};

use super::callback::Callback;
use super::limits::Limits;
use super::names::Names;
use super::problems::Problems;
use super::sampling::Sampler;
use super::settings::Settings;
use crate::host_time::HostTime;
use crate::lock::{read, write};

/// What a profiler and its tracks share. A warm region only reads it, and takes none of its locks.
pub(crate) struct Shared {
    pub(crate) settings: Settings,
    pub(crate) sampler: Sampler,
    pub(crate) limits: Limits,
    pub(crate) problems: Arc<Problems>,
    pub(crate) callback: Callback,
    pub(crate) names: Names,
    /// The host's clock, and when the profiler was created by it.
    clock: RwLock<HostTime>,
    created_ns: AtomicI64,
    /// The first step of the current window.
    pub(crate) first_step: AtomicU64,
    pub(crate) live_tracks: AtomicUsize,
    pub(crate) next_call_id: AtomicU64,
    pub(crate) next_lane_id: AtomicU64,
}

impl Shared {
    pub(crate) fn new(limits: Limits, forced_off: bool) -> Self {
        let problems = Arc::new(Problems::new(limits.errors));
        let clock = HostTime::new(None);
        Self {
            settings: Settings::new(forced_off),
            sampler: Sampler::default(),
            callback: Callback::new(problems.clone()),
            names: Names::new(&limits, problems.clone()),
            problems,
            limits,
            created_ns: clock.now_ns().into(),
            clock: RwLock::new(clock),
            first_step: 0.into(),
            live_tracks: 0.into(),
            next_call_id: 0.into(),
            next_lane_id: 0.into(),
        }
    }

    pub(crate) fn clock(&self) -> HostTime {
        read(&self.clock).clone()
    }

    pub(crate) fn now_ns(&self) -> i64 {
        read(&self.clock).now_ns()
    }

    pub(crate) fn created_ns(&self) -> i64 {
        self.created_ns.load(Relaxed)
    }

    /// Goes over to the first simulated clock that it is shown, and returns whether it did.
    pub(crate) fn follow(&self, clock: &HostTime) -> bool {
        let changes = clock.is_steered() && !read(&self.clock).is_steered();
        if changes {
            *write(&self.clock) = clock.clone();
            self.created_ns.store(clock.now_ns(), Relaxed);
        }
        changes
    }
}
