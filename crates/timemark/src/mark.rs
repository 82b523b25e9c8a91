use std::fmt;
use std::thread::{self, ThreadId};
use std::time::Duration;

use timemark_core::{Clock, Error, ErrorKind, Result};

use crate::Queue;
use crate::queue::Slot;

/// A point in a queue, from [`Queue::mark`]. Dropping it returns it to the queue's pool.
///
/// ```
/// let queue = timemark::Queue::host();
/// let start = queue.mark()?;
/// // Launch the work here.
/// let end = queue.mark()?;
/// println!("{:?}", end.since(&start)?);
/// # Ok::<(), timemark::Error>(())
/// ```
#[must_use = "a mark is only of use paired with another"]
pub struct Mark {
    /// `None` only while it is dropped.
    slot: Option<Slot>,
    queue: Queue,
    placed_at: Duration,
    /// Set where the queue is another on each thread.
    thread: Option<ThreadId>,
}

impl Queue {
    /// Places a mark behind the work enqueued so far. Does not wait for the device.
    ///
    /// # Errors
    ///
    /// If the queue is capturing a graph, or the driver fails.
    pub fn mark(&self) -> Result<Mark> {
        let (mut slot, placed_at) = (self.spare_slot(), self.now());
        if !self.erased().place_unless_capturing(&mut slot)? {
            self.recycle(slot);
            return Err(Error::new(
                ErrorKind::Capturing,
                "the queue is capturing a graph, where a mark has no time; mark around the \
                 graph's launch, or use a Profiler with `time_graphs`",
            ));
        }
        Ok(Mark::new(self.clone(), slot, placed_at))
    }
}

impl Mark {
    pub(crate) fn new(queue: Queue, slot: Slot, placed_at: Duration) -> Self {
        let thread = queue.info().is_per_thread().then(|| thread::current().id());
        Self {
            slot: Some(slot),
            queue,
            placed_at,
            thread,
        }
    }

    /// The time from `start` to this mark on the queue's [`Clock`], or `None` while the device
    /// has not reached both. Never blocks.
    ///
    /// The marks may be of two queues of one context, except on a busy clock.
    ///
    /// # Errors
    ///
    /// If the marks share no clock or are in the wrong order, or the driver fails or gives a time
    /// that cannot be true.
    pub fn try_since(&self, start: &Self) -> Result<Option<Duration>> {
        self.check_pair(start)?;
        let time = self.queue.erased().elapsed(start.slot(), self.slot())?;
        time.map(|time| self.validate(start, time)).transpose()
    }

    /// As [`try_since`](Self::try_since), but blocks until the device has reached both marks.
    ///
    /// # Errors
    ///
    /// As `try_since`.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        self.check_pair(start)?;
        self.wait()?;
        if let Some(time) = self.try_since(start)? {
            return Ok(time);
        }
        // The start is on another queue, or after the end.
        start.wait()?;
        self.try_since(start)?.ok_or_else(still_pending)
    }

    /// The time spent executing from `start` to this mark, without idle gaps. Blocks as
    /// [`since`](Self::since) does.
    ///
    /// # Errors
    ///
    /// As `since`, and if the marks are of two queues or the vendor has no busy clock. Of ours,
    /// only the MLU has one.
    pub fn busy_since(&self, start: &Self) -> Result<Duration> {
        let time = self.since(start)?;
        if self.queue.info().clock() == Clock::Busy {
            return Ok(time);
        }
        self.check_one_queue(start)?;
        let busy = self.queue.erased().busy(start.slot(), self.slot())?;
        self.validate(start, busy.ok_or_else(still_pending)?)
    }

    /// Blocks until the device has reached this mark.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    pub fn wait(&self) -> Result<()> {
        self.queue.erased().wait(self.slot())
    }

    fn slot(&self) -> &Slot {
        self.slot
            .as_ref()
            .expect("a mark holds its slot until it is dropped")
    }

    fn validate(&self, start: &Self, time: Duration) -> Result<Duration> {
        self.queue
            .validate(time, self.queue.now().saturating_sub(start.placed_at))
    }

    fn check_pair(&self, start: &Self) -> Result<()> {
        let (ours, theirs) = (self.queue.info(), start.queue.info());
        if ours.device().id() != theirs.device().id() {
            return Err(mismatch(format!(
                "the start mark is on {} and the end mark on {}, which share no clock; take both \
                 on one device",
                theirs.device(),
                ours.device()
            )));
        }
        if ours.context() != theirs.context() {
            return Err(mismatch(format!(
                "the marks are in two contexts of {}; take both in one",
                ours.device()
            )));
        }
        if self
            .thread
            .zip(start.thread)
            .is_some_and(|(end, start)| end != start)
        {
            return Err(mismatch(
                "two threads placed these marks on the per-thread stream, which is another stream \
                 on each; place both from one thread, or use a stream of your own",
            ));
        }
        if ours.clock() == Clock::Busy {
            self.check_one_queue(start)?;
            // A busy clock cannot run backwards to tell us.
            if self.placed_at < start.placed_at {
                let message = "the end mark was placed before the start mark; swap them";
                return Err(Error::new(ErrorKind::Reversed, message));
            }
        }
        Ok(())
    }

    fn check_one_queue(&self, start: &Self) -> Result<()> {
        if self.queue.is_same(&start.queue) {
            return Ok(());
        }
        Err(mismatch(
            "busy time belongs to one queue, and these marks are on two; take both on one",
        ))
    }
}

fn mismatch(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Mismatch, message)
}

fn still_pending() -> Error {
    let message = "the driver has no time for marks that it calls finished; run `timemark check`";
    Error::new(ErrorKind::InvalidTime, message)
}

impl Drop for Mark {
    fn drop(&mut self) {
        if let Some(slot) = self.slot.take() {
            self.queue.recycle(slot);
        }
    }
}

impl fmt::Debug for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mark")
            .field("queue", &self.queue)
            .finish_non_exhaustive()
    }
}
