//! One use of a vendor's tracer: when it starts, records and is flushed.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use timemark_core::{Moment, Result, TraceSink, Tracer};

use crate::Queue;
use crate::kernels::{Pairs, Watch};
use crate::lock::lock;
use crate::profiler::calls::Phase;
use crate::profiler::link::Link;
use crate::profiler::shared::Shared;

/// A flush costs a few hundred microseconds.
const FLUSH_EVERY_NS: i64 = 100_000_000;
/// Between a budget's bursts it soon brings nothing but steps, so it grows as rare as this.
const RAREST_FLUSH_NS: i64 = 2_000_000_000;
/// One kernel that never ends holds back the records of all later calls. Past this many, those in
/// flight are given up for the sake of the rest.
const MOST_WAITING: usize = 1 << 15;

/// What takes a tracer's activities, and joins them to calls.
pub(crate) trait Listener: TraceSink {
    /// Learns whether launches from now on have activities.
    fn set_recording(&self, on: bool);

    /// How many closed calls wait for activities.
    fn waiting(&self) -> usize;

    /// Whether the tracer has delivered by itself since `ns`, so that a flush would only take that
    /// work to the program's thread.
    fn has_news_since(&self, _ns: i64) -> bool {
        false
    }

    /// Learns that a step has ended, or that a profile is about to be read.
    fn cut(&self) {}

    /// Learns that this thread works for the profiler from now on, or no longer.
    fn set_ours(&self, _is_ours: bool) {}
}

pub(crate) struct Tracing {
    /// Locked to start, pause and stop it, and never across a flush.
    tracer: Mutex<Option<Arc<dyn Tracer>>>,
    listener: Arc<dyn Listener>,
    /// The listener, where it is that of marks.
    pairs: Option<Arc<Pairs>>,
    /// Kernel times are on, and no call has yet tried to start the tracer.
    is_due: AtomicBool,
    is_running: AtomicBool,
    is_recording: AtomicBool,
    /// Its lane has no track, so it begins nothing new.
    is_unused: AtomicBool,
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

impl Tracing {
    /// For the pairs of marks of one device. It starts when kernel times are on.
    pub(crate) fn of_marks(shared: Arc<Shared>, device: &str) -> Self {
        let pairs = Arc::new(Pairs::new(device));
        Self {
            is_due: shared.settings.times_kernels().into(),
            pairs: Some(pairs.clone()),
            ..Self::new(shared, pairs)
        }
    }

    pub(super) fn new(shared: Arc<Shared>, listener: Arc<dyn Listener>) -> Self {
        Self {
            tracer: Mutex::default(),
            listener,
            pairs: None,
            is_due: false.into(),
            is_running: false.into(),
            is_recording: false.into(),
            is_unused: false.into(),
            flush_at_ns: i64::MIN.into(),
            shared,
        }
    }

    #[inline]
    pub(crate) fn is_running(&self) -> bool {
        self.is_running.load(Relaxed)
    }

    /// Starts if it is due. That blocks for a moment, so it precedes a call's first mark.
    #[inline]
    pub(crate) fn prepare(&self, queue: &Queue) {
        if self.is_due.load(Relaxed)
            && let Err(error) = self.start(queue)
        {
            let error = error.with_context("so there are no kernel times");
            self.shared.problems.note_lasting(error);
        }
    }

    #[cold]
    pub(super) fn start(&self, queue: &Queue) -> Result<()> {
        let mut slot = lock(&self.tracer);
        if self.pairs.is_some() && !self.is_due.load(Relaxed) {
            return Ok(());
        }
        let started = queue.erased().trace(self.listener.clone());
        let started = started.map(|tracer| *slot = tracer.map(Arc::from));
        (slot.iter()).for_each(|tracer| self.record(&**tracer, self.is_wanted()));
        self.is_running.store(slot.is_some(), Relaxed);
        // Last, so that other threads' calls wait for the start too.
        self.is_due.store(false, Relaxed);
        started
    }

    /// Lets go of the vendor's tracing, after a last look for what has finished.
    pub(crate) fn stop(&self) {
        self.flush(Flush::Forced);
        let mut slot = lock(&self.tracer);
        self.listener.set_recording(false);
        self.is_running.store(false, Relaxed);
        self.is_due.store(false, Relaxed);
        *slot = None;
    }

    /// Makes no more driver calls, since the driver is about to shut down.
    pub(crate) fn leave(&self) {
        self.is_running.store(false, Relaxed);
        self.is_due.store(false, Relaxed);
    }

    /// Follows the setting of kernel times.
    pub(crate) fn follow_kernel_times(&self) {
        match self.shared.settings.times_kernels() {
            true => self.is_due.store(!self.is_running(), Relaxed),
            false => self.stop(),
        }
    }

    /// Pauses or resumes, after a change of step or of the settings.
    pub(crate) fn follow(&self) {
        if self.is_running() {
            self.cut();
            self.set_recording(self.is_wanted());
            // Steps are written down too, and a program may have no region that would flush.
            if self.pairs.is_none() && self.shared.settings.is_enabled() {
                self.flush_if_due(self.shared.now_ns());
            }
        }
    }

    /// Records for the rest of a step that sampling skips, since a call in it is timed.
    #[inline]
    pub(super) fn resume(&self) {
        if !self.is_recording.load(Relaxed) && self.shared.sampler.phase() != Phase::Rest {
            self.set_recording(true);
        }
    }

    fn is_wanted(&self) -> bool {
        let is_skipped = matches!(self.shared.sampler.phase(), Phase::Skipped | Phase::Rest);
        self.shared.settings.is_enabled() && !is_skipped
    }

    fn set_recording(&self, on: bool) {
        (lock(&self.tracer).iter()).for_each(|tracer| self.record(&**tracer, on));
    }

    fn record(&self, tracer: &dyn Tracer, on: bool) {
        // The listener counts on activities only while the vendor is sure to make them.
        if !on {
            self.listener.set_recording(false);
        }
        let sampler = &self.shared.sampler;
        let outcome = match !on && sampler.has_budget() {
            true => tracer.rest().map(|rest| sampler.note_rest(rest)),
            false => tracer.set_recording(on),
        };
        self.listener.set_recording(on && outcome.is_ok());
        self.is_recording.store(on, Relaxed);
        if let Err(error) = outcome {
            self.shared.problems.note(error);
        }
    }

    /// Watches a call from its first mark, which was just placed.
    #[cold]
    pub(super) fn watch(&self, link: &Link) -> Option<Watch> {
        let queue = link.checked(link.queue.erased().traced_queue()).ok()??;
        (self.pairs.as_ref()?).open(queue, self.shared.settings.timeline_spans())
    }

    #[inline(always)]
    pub(crate) fn is_flush_due(&self, now_ns: i64) -> bool {
        now_ns >= self.flush_at_ns.load(Relaxed) && self.is_running()
    }

    /// Flushes if a call that closes at `now_ns` is the one to, and returns how long that took.
    pub(crate) fn flush_if_due(&self, now_ns: i64) -> Option<i64> {
        let wait_ns = || (self.shared.sampler.quiet_ns()).clamp(FLUSH_EVERY_NS, RAREST_FLUSH_NS);
        let next = |at_ns| (now_ns >= at_ns).then(|| now_ns + wait_ns());
        let due_ns = (self.flush_at_ns.fetch_update(Relaxed, Relaxed, next)).ok()?;
        if due_ns > i64::MIN
            && self
                .listener
                .has_news_since(now_ns - FLUSH_EVERY_NS * 9 / 10)
        {
            return None;
        }
        let started_ns = self.shared.now_ns();
        self.listener.set_ours(true);
        self.flush(Flush::Ready);
        self.listener.set_ours(false);
        Some(self.shared.now_ns() - started_ns)
    }

    /// Makes the next call that closes flush.
    pub(super) fn hurry(&self) {
        self.flush_at_ns.store(i64::MIN, Relaxed);
    }

    /// Ends what the listener counts by the step, so that the next flush can finish it.
    pub(crate) fn cut(&self) {
        if self.is_running() && !self.is_unused.load(Relaxed) {
            self.listener.cut();
        }
    }

    /// While it is unused it cuts no more steps, so that all it waits for comes to an end.
    pub(crate) fn set_unused(&self, is_unused: bool) {
        if self.is_unused.swap(is_unused, Relaxed) != is_unused && self.is_running() {
            self.listener.cut();
        }
    }

    /// Brings in records. It does not wait for the device.
    pub(crate) fn flush(&self, flush: Flush) {
        let Some(tracer) = self
            .is_running()
            .then(|| lock(&self.tracer).clone())
            .flatten()
        else {
            return;
        };
        let most = match flush {
            Flush::Ready => MOST_WAITING,
            Flush::Forced => 0,
        };
        let flushed = (tracer.flush()).and_then(|()| match self.listener.waiting() > most {
            true => tracer.force_flush(),
            false => Ok(()),
        });
        if let Err(error) = flushed {
            // Or calls would wait without end.
            self.listener.lose(error);
            (self.listener).complete_before(Moment::at(self.shared.now_ns()));
        }
    }
}

impl Listener for Pairs {
    fn set_recording(&self, on: bool) {
        self.set_paused(!on);
    }

    fn waiting(&self) -> usize {
        self.closed()
    }
}
