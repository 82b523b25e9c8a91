//! Times a call by what its queue executed between its two marks.
//!
//! It runs beside the timer of marks, for all the lanes of one device. Records come later than
//! spans, so a call is counted first, and what it executed is added to its row afterwards.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use timemark_core::{Position, Result};

use crate::Queue;
use crate::kernels::{Executed, Watch, Watcher};
use crate::lock::lock;
use crate::profiler::shared::Shared;

/// A flush costs a few hundred microseconds.
const FLUSH_EVERY_NS: i64 = 100_000_000;
/// One kernel that never ends holds back the records of all later calls. Past this many, those in
/// flight are given up for the sake of the rest.
const MOST_WAITING: usize = 1 << 15;

/// Hands back each call's record `R` with what it executed.
pub(crate) struct KernelTimer<R> {
    /// Locked to start, pause and stop it, and never across a flush.
    watcher: Mutex<Option<Arc<Watcher<R>>>>,
    /// Kernel times are on, and no call has yet tried to start the watcher.
    is_due: AtomicBool,
    is_running: AtomicBool,
    flush_at_ns: AtomicI64,
    shared: Arc<Shared>,
}

/// How hard to look for records.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flush {
    Ready,
    /// Calls that are in flight lose theirs.
    Forced,
}

impl<R: Send + 'static> KernelTimer<R> {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self {
            watcher: Mutex::default(),
            is_due: shared.settings.times_kernels().into(),
            is_running: false.into(),
            flush_at_ns: i64::MIN.into(),
            shared,
        }
    }

    #[inline]
    pub(crate) fn is_running(&self) -> bool {
        self.is_running.load(Relaxed)
    }

    /// Starts recording if it is due. That blocks for a moment, so it precedes a call's first mark.
    #[inline]
    pub(crate) fn prepare(&self, queue: &Queue) {
        if self.is_due.load(Relaxed) {
            self.start(queue);
        }
    }

    #[cold]
    fn start(&self, queue: &Queue) {
        let mut slot = lock(&self.watcher);
        if !self.is_due.load(Relaxed) {
            return;
        }
        match Watcher::start(queue) {
            Ok(watcher) => *slot = watcher.map(Arc::new),
            Err(error) => {
                let error = error.with_context("so there are no kernel times");
                self.shared.problems.note_lasting(error);
            }
        }
        slot.iter().for_each(|watcher| self.steer(watcher));
        self.is_running.store(slot.is_some(), Relaxed);
        // Last, so that other threads' calls wait for the start too.
        self.is_due.store(false, Relaxed);
    }

    /// Makes the next call start recording, or lets go of the vendor's tracing.
    pub(crate) fn switch(&self) {
        let (mut slot, on) = (lock(&self.watcher), self.shared.settings.times_kernels());
        slot.take_if(|_| !on);
        self.is_running.store(slot.is_some(), Relaxed);
        self.is_due.store(on && slot.is_none(), Relaxed);
    }

    /// Pauses or resumes, after a change of step or of the settings.
    pub(crate) fn follow(&self) {
        if self.is_running() {
            (lock(&self.watcher).iter()).for_each(|watcher| self.steer(watcher));
        }
    }

    fn steer(&self, watcher: &Watcher<R>) {
        let Shared {
            settings, sampler, ..
        } = &*self.shared;
        watcher.keep_slices(settings.timeline_spans());
        let wanted = settings.is_enabled() && sampler.choose(None).sampled;
        self.note(watcher.set_recording(wanted));
    }

    /// Watches a call from its first mark, which was just placed.
    #[cold]
    pub(crate) fn watch(&self, start: Option<Position>) -> Option<Watch<R>> {
        lock(&self.watcher).as_ref()?.open(start)
    }

    /// Whether a call that closes at `now_ns` should poll in passing. One thread is told so.
    pub(crate) fn take_turn(&self, now_ns: i64) -> bool {
        let next = |at_ns| (now_ns >= at_ns).then_some(now_ns + FLUSH_EVERY_NS);
        (self.flush_at_ns.fetch_update(Relaxed, Relaxed, next)).is_ok()
    }

    /// Brings in records. It does not wait for the device.
    pub(crate) fn flush(&self, flush: Flush) {
        let Some(watcher) = self.watcher() else {
            return;
        };
        self.note(match flush {
            Flush::Forced => watcher.force_flush(),
            Flush::Ready => watcher.flush().and_then(|()| match watcher.waiting() {
                ..=MOST_WAITING => Ok(()),
                _ => watcher.force_flush(),
            }),
        });
    }

    /// Yields the counted calls whose records have all come. The last argument, added to a time of
    /// the records, gives one on the host's clock.
    pub(crate) fn collect(&self, mut each: impl FnMut(R, Executed, Option<i64>)) {
        let Some(watcher) = self.watcher() else {
            return;
        };
        self.note(watcher.take_error().map_or(Ok(()), Err));
        let offset = |theirs_ns: u64| self.shared.now_ns().wrapping_sub_unsigned(theirs_ns);
        let offset_ns = watcher.now_ns().ok().map(offset);
        for (record, executed) in watcher.take() {
            each(record, executed, offset_ns);
        }
    }

    /// Forgets the calls that have been counted.
    pub(crate) fn discard(&self) {
        self.watcher().inspect(|watcher| watcher.discard());
    }

    fn watcher(&self) -> Option<Arc<Watcher<R>>> {
        self.is_running().then(|| lock(&self.watcher).clone())?
    }

    fn note(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.shared.problems.note(error);
        }
    }
}
