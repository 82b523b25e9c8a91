use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, RwLock};

use super::callback::Callback;
use super::calls::{Names, Rows, Sampler};
use super::limits::Limits;
use super::problems::Problems;
use super::settings::Settings;
use crate::changes;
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
    /// Those of dropped tracks, so that a track for each request starts warm.
    pub(crate) spare_rows: Mutex<Vec<Rows>>,
    /// No other profiler of the process has it.
    pub(crate) number: u32,
    /// The host's clock, and when the profiler was created by it.
    clock: RwLock<HostTime>,
    created_ns: AtomicI64,
    /// The first step of the current window.
    pub(crate) first_step: AtomicU64,
    /// The number of the current window, and of the last that began with a reset.
    window: AtomicU32,
    reset_window: AtomicU32,
    pub(crate) next_route: AtomicU64,
    pub(crate) live_tracks: AtomicUsize,
    pub(crate) next_call_id: AtomicU64,
    pub(crate) next_lane_id: AtomicU64,
}

impl Shared {
    pub(crate) fn new(limits: Limits, forced_off: bool) -> Self {
        static PROFILERS: AtomicU32 = AtomicU32::new(1);
        let problems = Arc::new(Problems::new(limits.errors));
        let clock = HostTime::new(None);
        Self {
            settings: Settings::new(forced_off),
            sampler: Sampler::default(),
            callback: Callback::new(problems.clone()),
            names: Names::new(limits.clone(), problems.clone()),
            spare_rows: Mutex::default(),
            number: PROFILERS.fetch_add(1, Relaxed),
            problems,
            limits,
            created_ns: clock.now_ns().into(),
            clock: RwLock::new(clock),
            first_step: 0.into(),
            window: 0.into(),
            reset_window: 0.into(),
            next_route: 0.into(),
            live_tracks: 0.into(),
            next_call_id: 0.into(),
            next_lane_id: 0.into(),
        }
    }

    #[inline]
    pub(crate) fn first_step(&self) -> u64 {
        self.first_step.load(Relaxed)
    }

    #[inline]
    pub(crate) fn window(&self) -> u32 {
        self.window.load(Relaxed)
    }

    #[inline]
    pub(crate) fn reset_window(&self) -> u32 {
        self.reset_window.load(Relaxed)
    }

    /// Whether a call that opened in `window` counts, as one from before a reset does not.
    #[inline]
    pub(crate) fn counts(&self, window: u32) -> bool {
        window >= self.reset_window()
    }

    #[inline]
    pub(crate) fn is_carried(&self, window: u32) -> bool {
        window < self.window()
    }

    /// Begins a window that inherits the calls that are not over.
    pub(crate) fn carry_calls(&self) {
        self.window.fetch_add(1, Relaxed);
        changes::note();
    }

    /// Begins a window in which no call so far counts.
    pub(crate) fn forget_calls(&self) {
        self.carry_calls();
        self.reset_window.store(self.window(), Relaxed);
        changes::note();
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
