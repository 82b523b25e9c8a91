//! Marks, and the commands that they are made of.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use timemark_core::{ErrorKind, Result};

use crate::error::{context_released, error};
use crate::object::{Context, Event, Memory, Queue, WORD};
use crate::witness::Group;

/// The command whose end stamp serves as a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MarkKind {
    Marker,
    /// For drivers that stamp only real work truly.
    Fill,
}

/// Enqueues one kind of mark on one queue.
#[derive(Debug)]
pub(crate) struct Marking {
    /// What a fill writes. Each queue has its own, so that marks tie no queues together.
    word: Option<Memory>,
    out_of_order: bool,
}

impl Marking {
    pub(crate) fn new(
        kind: MarkKind,
        context: Option<&Context>,
        out_of_order: bool,
    ) -> Result<Self> {
        let word = match kind {
            MarkKind::Marker => None,
            MarkKind::Fill => Some(context.ok_or_else(context_released)?.memory(WORD)?),
        };
        Ok(Self { word, out_of_order })
    }

    /// Enqueues a command that runs after all earlier ones and before all later ones.
    pub(crate) fn enqueue(&self, queue: &Queue) -> Result<Event> {
        let event = match &self.word {
            None => queue.marker()?,
            Some(word) => {
                self.order(queue)?;
                queue.fill(word)?
            }
        };
        // The barrier cannot be the mark itself: NVIDIA's driver reads 0 between two of them.
        self.order(queue)?;
        Ok(event)
    }

    fn order(&self, queue: &Queue) -> Result<()> {
        if self.out_of_order {
            queue.barrier(None)?;
        }
        Ok(())
    }
}

/// A point in an [`OpenClQueue`](crate::OpenClQueue): one profiling event.
#[derive(Debug)]
pub struct OpenClMark {
    event: Event,
    group: Arc<Group>,
    queue: Arc<Queue>,
    flushed: AtomicBool,
    stamp_ns: OnceLock<u64>,
}

impl OpenClMark {
    pub(crate) fn new(event: Event, group: Arc<Group>, queue: Arc<Queue>) -> Self {
        Self {
            event,
            group,
            queue,
            flushed: AtomicBool::new(false),
            stamp_ns: OnceLock::new(),
        }
    }

    /// The stamp, or `None` while pending. Once it is known, the driver is not asked again.
    pub(crate) fn poll(&self) -> Result<Option<u64>> {
        if let Some(&stamp_ns) = self.stamp_ns.get() {
            return Ok(Some(stamp_ns));
        }
        // A driver may not have got round to this event yet, and then its own status decides.
        if self.group.is_complete()
            && let Some(stamp_ns) = self.event.end_ns().ok().filter(|&ns| is_written(ns))
        {
            return Ok(Some(*self.stamp_ns.get_or_init(|| stamp_ns)));
        }
        if self.event.is_complete()? {
            let stamp_ns = self.event.end_ns()?;
            return Ok(Some(*self.stamp_ns.get_or_init(|| stamp_ns)));
        }
        // A driver may hold commands back until a flush, and asking for a status is not one.
        if !self.flushed.load(Ordering::Relaxed) {
            self.queue.flush()?;
            self.flushed.store(true, Ordering::Relaxed);
        }
        Ok(None)
    }

    pub(crate) fn wait(&self) -> Result<()> {
        match self.stamp_ns.get() {
            Some(_) => Ok(()),
            None => self.event.wait(),
        }
    }
}

/// Whether a driver wrote `stamp_ns`. One that did not leaves all bits clear, or all set.
pub(crate) fn is_written(stamp_ns: u64) -> bool {
    stamp_ns != 0 && stamp_ns != u64::MAX
}

/// The time between two stamps, if they can be true.
pub(crate) fn between(start_ns: u64, end_ns: u64) -> Result<Duration> {
    let distance_ns = end_ns.abs_diff(start_ns);
    // 146 years: only a counter that wrapped below zero gets that far.
    if !is_written(start_ns) || !is_written(end_ns) || distance_ns >= 1 << 62 {
        let message = format!(
            "the driver gave the stamps {start_ns} and {end_ns}, which cannot both be true; \
             run `timemark check`"
        );
        Err(error(ErrorKind::InvalidTime, message))
    } else if end_ns < start_ns {
        let message =
            format!("the end was stamped {distance_ns} ns before the start; swap the marks");
        Err(error(ErrorKind::Reversed, message))
    } else {
        Ok(Duration::from_nanos(distance_ns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_far_from_zero_lose_no_precision() {
        let start_ns = 1_800_000_000_000_000_001;
        assert_eq!(between(start_ns, start_ns + 3), Ok(Duration::from_nanos(3)));
        assert_eq!(between(start_ns, start_ns), Ok(Duration::ZERO));
    }

    #[test]
    fn stamps_that_cannot_be_true_are_no_time() {
        let kind = |start_ns, end_ns| between(start_ns, end_ns).unwrap_err().kind();
        assert_eq!(kind(9, 5), ErrorKind::Reversed);
        for (start_ns, end_ns) in [(0, 0), (0, 5), (5, 0), (5, u64::MAX), (5, u64::MAX - 9)] {
            assert_eq!(kind(start_ns, end_ns), ErrorKind::InvalidTime);
        }
    }
}
