//! A queue as the profiler reaches it: each failure is kept for the profile, and becomes a reason.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use timemark_core::{DeviceKind, Error, ErrorKind, PassStamps, Result, Unstamped};
use timemark_report::Loss;

use super::clocks::{Anchors, PassClock};
use super::problems::Problems;
use crate::Queue;
use crate::queue::AllQueues;

/// What the queues of one driver context share.
#[derive(Default)]
pub(crate) struct DriverContext {
    lost: AtomicBool,
    pub(crate) anchors: Anchors,
    pub(crate) passes: Mutex<PassClock>,
}

/// What times the calls on a queue.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// The host's clock.
    Host,
    /// Marks, and stamps in a graph.
    Queue,
    /// A tracer.
    All,
}

impl Kind {
    pub(crate) fn of(queue: &Queue) -> Self {
        match queue.info().device().kind() {
            DeviceKind::Host => Self::Host,
            _ if queue.backend::<AllQueues>().is_some() => Self::All,
            _ => Self::Queue,
        }
    }
}

pub(crate) struct Link {
    pub(crate) context: Arc<DriverContext>,
    pub(crate) queue: Queue,
    pub(crate) problems: Arc<Problems>,
    pub(crate) kind: Kind,
    /// What times its calls in place of marks, if it has them.
    pub(crate) passes: Option<Arc<dyn PassStamps>>,
    /// Each thread has a lane of its own.
    pub(crate) is_per_thread: bool,
    /// Its stream may have been destroyed, so nothing more is enqueued on it.
    forgotten: AtomicBool,
}

impl Link {
    pub(crate) fn new(queue: &Queue, context: Arc<DriverContext>, problems: Arc<Problems>) -> Self {
        let kind = Kind::of(queue);
        Self {
            context,
            queue: queue.clone(),
            problems,
            kind,
            passes: queue.erased().pass_stamps(),
            is_per_thread: kind == Kind::Host || queue.info().is_per_thread(),
            forgotten: false.into(),
        }
    }

    #[inline]
    pub(crate) fn is_lost(&self) -> bool {
        self.context.lost.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_forgotten(&self) -> bool {
        self.forgotten.load(Relaxed)
    }

    /// Takes its context for lost, since the driver is about to shut down.
    pub(crate) fn leave(&self) {
        self.context.lost.store(true, Relaxed);
    }

    pub(crate) fn forget(&self) {
        self.forgotten.store(true, Relaxed);
        crate::changes::note();
    }

    #[inline]
    pub(crate) fn now_ns(&self) -> i64 {
        self.queue.now_ns()
    }

    /// Why no mark can be placed, if that is known without the driver.
    #[inline]
    pub(crate) fn require_usable(&self) -> Result<(), Loss> {
        if self.is_lost() {
            return Err(Loss::DeviceLost);
        }
        if self.is_forgotten() {
            return Err(self.refuse_forgotten());
        }
        Ok(())
    }

    /// Whether a mark placed now would go into a graph, or why none can be placed at all.
    #[inline]
    pub(crate) fn is_capturing(&self) -> Result<bool, Loss> {
        self.require_usable()?;
        self.checked(self.queue.erased().is_capturing())
    }

    #[inline]
    pub(crate) fn checked<T>(&self, outcome: Result<T>) -> Result<T, Loss> {
        outcome.map_err(|error| self.fail(error))
    }

    /// Keeps `error` for the profile, and names the loss of a call that met it.
    #[cold]
    pub(crate) fn fail(&self, error: Error) -> Loss {
        let (loss, error) = match error.kind() {
            ErrorKind::DeviceLost => {
                self.context.lost.store(true, Relaxed);
                self.problems.note_lasting(error);
                return Loss::DeviceLost;
            }
            // Its text holds the reading, so each would use up one of the distinct errors.
            ErrorKind::Reversed => {
                let device = self.queue.info().device();
                let message =
                    format!("{device} stamped an end before its start; run `timemark check`");
                (Loss::Invalid, Error::new(ErrorKind::Reversed, message))
            }
            ErrorKind::InvalidTime => (Loss::Invalid, error),
            _ => (Loss::Driver, error),
        };
        self.problems.note(error);
        loss
    }

    /// As [`fail`](Self::fail), for a pass.
    #[cold]
    pub(crate) fn lose(&self, why: Unstamped) -> Loss {
        let loss = match why {
            Unstamped::NoRoom(_) => Loss::Backlog,
            Unstamped::NotRun(_) => Loss::NotRun,
            _ => return self.fail(why.into()),
        };
        self.problems.note(why.into());
        loss
    }

    #[cold]
    pub(crate) fn refuse_forgotten(&self) -> Loss {
        let message = format!(
            "a region opened or closed on a queue of {} after `forget`; close its regions first, \
             and give a new stream a new track",
            self.queue.info().device()
        );
        self.problems.note(Error::new(ErrorKind::Misuse, message));
        Loss::Forgotten
    }
}
