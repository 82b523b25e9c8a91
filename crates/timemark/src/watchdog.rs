//! A gate that is sure to open.
//!
//! Behind a closed gate a driver blocks on a synchronization, a free, a full queue or a lazy load.
//! The blocked thread cannot open the gate, so another one watches it.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use timemark_core::{Error, ErrorKind, Gate, Result};

use crate::lock::lock;

/// The thread polls, so that closing the gate need not wake it.
const POLL_PERIOD: Duration = Duration::from_millis(10);

pub(crate) struct Watchdog {
    watched: Arc<Watched>,
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

struct Watched {
    gate: Arc<dyn Gate>,
    /// `Some` from just before the gate closes until its owner opens it.
    closing: Mutex<Option<Closing>>,
}

struct Closing {
    /// On the real clock, even for a simulated device: a blocked thread moves no other.
    deadline: Instant,
    forced: bool,
}

/// A closed gate, which opens when this is dropped.
pub(crate) struct Closed<'a>(&'a Watched);

impl Watchdog {
    pub(crate) fn start(gate: Arc<dyn Gate>) -> Result<Self> {
        let closing = Mutex::new(None);
        let watched = Arc::new(Watched { gate, closing });
        let (stop, stopped) = mpsc::channel();
        let theirs = Arc::clone(&watched);
        let thread = thread::Builder::new()
            .name("timemark-watchdog".into())
            .spawn(move || {
                while stopped.recv_timeout(POLL_PERIOD) == Err(RecvTimeoutError::Timeout) {
                    theirs.force_if_overdue();
                }
            })
            .map_err(|error| {
                let message =
                    format!("no thread to watch the gate ({error}); raise the limit on threads");
                Error::new(ErrorKind::Unsupported, message)
            })?;
        Ok(Self {
            watched,
            stop,
            thread: Some(thread),
        })
    }

    /// Closes the gate for no longer than about `patience`.
    pub(crate) fn close(&self, patience: Duration) -> Result<Closed<'_>> {
        // Watched first, because closing can itself block.
        *lock(&self.watched.closing) = Some(Closing {
            deadline: Instant::now() + patience,
            forced: false,
        });
        let closed = Closed(&self.watched);
        self.watched.gate.close()?;
        Ok(closed)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Both fail only if the thread has ended already.
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Watched {
    /// Opens at every poll, in case the last one came before the closing had begun. The lock is
    /// held meanwhile, so that a late opening cannot hit the next sample.
    fn force_if_overdue(&self) {
        if let Some(closing) = &mut *lock(&self.closing)
            && Instant::now() >= closing.deadline
            && self.gate.may_be_awaited()
        {
            closing.forced = true;
            // The owner opens it again, and reports a failure.
            let _ = self.gate.open();
        }
    }

    /// Opens the gate unless its owner has done so, and tells whether it had been forced.
    fn release(&self) -> Result<bool> {
        let Some(closing) = lock(&self.closing).take() else {
            return Ok(false);
        };
        self.gate.open().map(|()| closing.forced)
    }
}

impl Closed<'_> {
    /// Whether the watchdog has had to open the gate.
    pub(crate) fn was_forced(&self) -> bool {
        let closing = lock(&self.0.closing);
        closing.as_ref().is_some_and(|closing| closing.forced)
    }

    /// Opens the gate. `true` means that the watchdog had to open it first.
    pub(crate) fn open(self) -> Result<bool> {
        self.0.release()
    }
}

impl Drop for Closed<'_> {
    fn drop(&mut self) {
        // There is something to do only on the way out with another error, or a panic.
        let _ = self.0.release();
    }
}
