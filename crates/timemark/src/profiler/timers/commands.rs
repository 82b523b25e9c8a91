use std::sync::Mutex;
use std::time::Duration;

use timemark_core::{Command, Result};

use crate::lock::lock;

/// The commands attached to one region.
#[derive(Default)]
pub(crate) struct Commands {
    /// Each behind a lock, only so that a region may be shared between threads.
    pending: Vec<Box<Mutex<dyn Command>>>,
    finished: Duration,
    /// One could not be read, so the sum would be too small.
    spoilt: bool,
}

impl Commands {
    pub(crate) fn attach(&mut self, command: Result<impl Command>) -> Result<()> {
        let command = command.inspect_err(|_| self.spoilt = true)?;
        self.pending.push(Box::new(Mutex::new(command)));
        // Before the list grows, so that memory follows what is in flight and each command is
        // polled a few times at most.
        if self.pending.len() >= 64 && self.pending.len() == self.pending.capacity() {
            self.poll()?;
            self.pending.reserve(self.pending.len());
        }
        Ok(())
    }

    /// Sums the commands that have finished, oldest first. Returns whether all have.
    pub(super) fn poll(&mut self) -> Result<bool> {
        let mut done = 0;
        for command in &self.pending {
            let busy = lock(command).busy();
            match busy {
                Ok(Some(time)) => self.finished = self.finished.saturating_add(time),
                Ok(None) => break,
                Err(error) => {
                    *self = Self {
                        spoilt: true,
                        ..Self::default()
                    };
                    return Err(error);
                }
            }
            done += 1;
        }
        self.pending.drain(..done);
        Ok(self.pending.is_empty())
    }

    pub(super) fn busy(&self) -> Option<Duration> {
        (!self.spoilt).then_some(self.finished)
    }
}
