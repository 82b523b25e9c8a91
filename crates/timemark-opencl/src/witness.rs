//! One question to the driver that shows many marks to be complete.
//!
//! A stamp is read only from a complete command: NVIDIA's driver gives a stale one, with success,
//! for a command behind a user event. But asking a status costs as much as reading the stamp. So
//! marks form groups, and the mark that follows a group is its witness.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use timemark_core::Result;
use timemark_core::lock::lock;

use crate::object::Event;

const GROUP_SIZE: usize = 32;

/// Marks of one queue, all enqueued before its witness.
#[derive(Debug, Default)]
pub(crate) struct Group {
    witness: OnceLock<Event>,
    complete: AtomicBool,
}

impl Group {
    /// `false` says nothing about any one mark.
    pub(crate) fn is_complete(&self) -> bool {
        // An error here is the witness's own, and its mark reports it.
        let ended = |witness: &Event| witness.is_complete() == Ok(true);
        if !self.complete.load(Relaxed) && self.witness.get().is_some_and(ended) {
            self.complete.store(true, Relaxed);
        }
        self.complete.load(Relaxed)
    }
}

/// The group that a queue is filling, and its count of marks.
#[derive(Debug, Default)]
pub(crate) struct Grouping(Mutex<(Arc<Group>, usize)>);

impl Grouping {
    /// Enqueues a mark, and gives it a group. A mark joins after it is enqueued and a group is
    /// closed before its witness is, so the order holds however many threads place marks.
    pub(crate) fn place(
        &self,
        enqueue: impl FnOnce() -> Result<Event>,
    ) -> Result<(Event, Arc<Group>)> {
        let mut filling = self.filling();
        let full = (filling.1 >= GROUP_SIZE).then(|| mem::take(&mut *filling).0);
        drop(filling);

        let event = enqueue()?;
        if let Some(full) = full {
            _ = full.witness.set(event.another()?);
        }
        let mut filling = self.filling();
        filling.1 += 1;
        Ok((event, Arc::clone(&filling.0)))
    }

    fn filling(&self) -> MutexGuard<'_, (Arc<Group>, usize)> {
        lock(&self.0)
    }
}
