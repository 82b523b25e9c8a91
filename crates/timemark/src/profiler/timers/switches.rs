//! Tells which replays of a graph ran while the profiler was on.
//!
//! A graph stamps every replay, and the host may be far ahead of it. So each switch is stamped in
//! the queue too, where it falls between the right two replays.

use std::collections::VecDeque;

use timemark_core::{Replay, Result, StampRing};

use crate::profiler::link::Link;

/// Switches that may await the device. The oldest beyond them takes effect at once.
const MAX_SWITCHES: usize = 64;

#[derive(Default)]
pub(super) struct Switches {
    /// The state before the first of `stamps`. Each of them flips it.
    was_off: bool,
    /// `None` until the device gets there.
    stamps: VecDeque<Option<u64>>,
    ring: Option<Box<dyn StampRing>>,
    /// Stamps yet to come of switches that have already taken effect.
    unwanted: u64,
}

impl Switches {
    /// The state after every switch.
    pub(super) fn is_on(&self) -> bool {
        self.was_off == (self.stamps.len() % 2 == 1)
    }

    /// Flips the state behind the work enqueued so far, or at once where it cannot be stamped.
    pub(super) fn flip(&mut self, link: &Link, in_queue: bool) {
        let in_queue = in_queue && !link.is_forgotten() && link.is_capturing() == Ok(false);
        let stamped = in_queue && link.checked(self.stamp(link)) == Ok(true);
        self.stamps.push_back(None);
        self.settle(match stamped {
            true => self.stamps.len().saturating_sub(MAX_SWITCHES),
            false => self.stamps.len(),
        });
        // The last had no stamp to wait for.
        self.unwanted -= u64::from(!stamped);
    }

    fn stamp(&mut self, link: &Link) -> Result<bool> {
        if self.ring.is_none() {
            self.ring = link.queue.erased().stamp_ring(MAX_SWITCHES)?;
        }
        let Some(ring) = &mut self.ring else {
            return Ok(false);
        };
        ring.start()?;
        ring.end().map(|()| true)
    }

    /// Reads the stamps that have come, and returns how many switches have one.
    pub(super) fn poll(&mut self) -> usize {
        let mut known = self.stamps.partition_point(Option::is_some);
        while known < self.stamps.len()
            && let Some(replay) = self.ring.as_mut().and_then(|ring| ring.read())
        {
            let (stamp, count) = match replay {
                Replay::Timed { start_ns, .. } => (start_ns, 1),
                Replay::Overwritten(count) => (0, count),
                _ => (0, 1),
            };
            let skipped = count.min(self.unwanted);
            self.unwanted -= skipped;
            for slot in (self.stamps.iter_mut().skip(known)).take((count - skipped) as usize) {
                *slot = Some(stamp);
                known += 1;
            }
        }
        known
    }

    /// Whether a replay that was just read, and began at `start_ns`, counts. One with no stamp does
    /// unless the profiler has been off all along.
    pub(super) fn counts(&mut self, start_ns: Option<u64>) -> bool {
        let Some(start_ns) = start_ns else {
            return !self.was_off || !self.stamps.is_empty();
        };
        let known = self.poll();
        let passed = self.stamps.iter().take(known);
        let flips = passed.filter(|&&stamp| stamp <= Some(start_ns)).count();
        self.was_off == (flips % 2 == 1)
    }

    /// Drops the first `switches`, once every replay before them has been read.
    pub(super) fn settle(&mut self, switches: usize) {
        self.was_off ^= switches % 2 == 1;
        self.unwanted += self
            .stamps
            .drain(..switches)
            .filter(Option::is_none)
            .count() as u64;
    }
}
