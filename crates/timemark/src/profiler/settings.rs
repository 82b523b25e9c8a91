//! The switches that a program may throw while it runs.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub(crate) struct Settings {
    /// The environment turned the profiler off, which the program cannot undo.
    pub(crate) forced_off: bool,
    pub(crate) enabled: AtomicBool,
    pub(crate) time_graphs: AtomicBool,
    pub(crate) time_kernels: AtomicBool,
    pub(crate) timeline_spans: AtomicUsize,
    /// The levels of nesting that are timed.
    pub(crate) depth: AtomicUsize,
}

impl Settings {
    pub(crate) fn new(forced_off: bool) -> Self {
        Self {
            forced_off,
            enabled: (!forced_off).into(),
            time_graphs: false.into(),
            time_kernels: false.into(),
            timeline_spans: 0.into(),
            depth: usize::MAX.into(),
        }
    }

    #[inline]
    pub(crate) fn is_enabled(&self) -> bool {
        self.enabled.load(Relaxed)
    }

    #[inline]
    pub(crate) fn times_graphs(&self) -> bool {
        self.time_graphs.load(Relaxed)
    }

    #[inline]
    pub(crate) fn times_kernels(&self) -> bool {
        self.time_kernels.load(Relaxed)
    }

    #[inline]
    pub(crate) fn timeline_spans(&self) -> usize {
        self.timeline_spans.load(Relaxed)
    }
}
