//! Two numbers for the calling thread, and values by thread.
//!
//! All of it works while a thread ends, since destructors and exit handlers open regions too. The
//! `thread_local` crate panics there.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

pub(crate) use timemark_core::thread_number as id;

use crate::lock::lock;

/// A small number, from 1. A new thread takes over that of one that is ending or has ended, so
/// memory follows the threads that are alive.
#[inline]
pub(crate) fn slot() -> u32 {
    match SLOT.get() {
        0 => take_slot(),
        slot => slot,
    }
}

static FREE_SLOTS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

thread_local! {
    static SLOT: Cell<u32> = const { Cell::new(0) };
    static TENANT: Tenant = const { Tenant };
}

struct Tenant;

impl Drop for Tenant {
    fn drop(&mut self) {
        lock(&FREE_SLOTS).push(SLOT.get());
    }
}

#[cold]
fn take_slot() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    let free = lock(&FREE_SLOTS).pop();
    SLOT.set(free.unwrap_or_else(|| NEXT.fetch_add(1, Relaxed)));
    _ = TENANT.try_with(|_| ());
    SLOT.get()
}

/// A value for each slot, read with no lock.
pub(crate) struct ByThread<T> {
    /// Those of the first slots, which are found at once.
    first: [OnceLock<T>; 16],
    /// Each block is twice as long as the one before.
    blocks: [OnceLock<Box<[OnceLock<T>]>>; 24],
}

impl<T> Default for ByThread<T> {
    fn default() -> Self {
        let (first, blocks) = Default::default();
        Self { first, blocks }
    }
}

impl<T> ByThread<T> {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.entries().map(|(_, value)| value)
    }

    /// The slots that have a value.
    pub(crate) fn slots(&self) -> impl Iterator<Item = u32> {
        self.entries().map(|(slot, _)| slot)
    }

    fn entries(&self) -> impl Iterator<Item = (u32, &T)> {
        let blocks = (0..).zip(&self.blocks);
        let later = blocks.filter_map(|(order, block)| Some((1 << order..).zip(block.get()?)));
        let all = (0..).zip(&self.first).chain(later.flatten());
        all.filter_map(|(slot, value)| Some((slot, value.get()?)))
    }

    #[inline(always)]
    pub(crate) fn get_or(&self, slot: u32, make: impl FnOnce() -> T) -> &T {
        let first = self.first.get(slot as usize);
        first.unwrap_or_else(|| self.later(slot)).get_or_init(make)
    }

    fn later(&self, slot: u32) -> &OnceLock<T> {
        let order = slot.ilog2() as usize;
        let block =
            self.blocks[order].get_or_init(|| (0..1 << order).map(|_| OnceLock::new()).collect());
        &block[slot as usize - (1 << order)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_slot_has_a_value_of_its_own() {
        let values = ByThread::default();
        assert!((1..70).all(|slot| *values.get_or(slot, || slot) == slot));
        assert!(values.iter().copied().eq(1..70));
        assert!(values.slots().eq(1..70));
    }
}
