//! Marks with the host's bounds on when they ran, and the work to put between them.

use std::time::Duration;

use timemark_core::{Clock, DeviceKind, Result, Scratch};
use timemark_report::raw::Scaled;

use super::outcome::{Judged, fail};
use crate::Queue;
use crate::queue::Slot;

/// A queue and one of its clocks. It goes to the backend directly, because [`Mark`](crate::Mark)
/// would refuse a false time without saying how false.
#[derive(Clone, Copy)]
pub(super) struct Probe<'a> {
    pub(super) queue: &'a Queue,
    pub(super) clock: Clock,
}

/// A mark, which ran between two times on the host's clock.
pub(super) struct Stamp {
    slot: Slot,
    pub(super) earliest: Duration,
    /// `Duration::MAX` until it has been seen finished.
    pub(super) latest: Duration,
}

/// A time from the device, and the least and the most that the host allows for it.
pub(super) struct Reading {
    pub(super) time: Duration,
    pub(super) least: Duration,
    pub(super) most: Duration,
}

impl<'a> Probe<'a> {
    pub(super) fn new(queue: &'a Queue) -> Self {
        let clock = queue.info().clock();
        Self { queue, clock }
    }

    pub(super) fn busy(self) -> Self {
        let clock = Clock::Busy;
        Self { clock, ..self }
    }

    pub(super) fn now(self) -> Duration {
        self.queue.now()
    }

    pub(super) fn sleep(self, time: Duration) {
        self.queue.host_time().sleep(time);
    }

    pub(super) fn place(self) -> Result<Stamp> {
        let mut stamp = Stamp {
            slot: self.queue.erased().new_slot(),
            earliest: Duration::ZERO,
            latest: Duration::MAX,
        };
        self.place_again(&mut stamp).map(|()| stamp)
    }

    pub(super) fn place_again(self, stamp: &mut Stamp) -> Result<()> {
        (stamp.earliest, stamp.latest) = (self.now(), Duration::MAX);
        self.queue.erased().place(&mut stamp.slot)
    }

    pub(super) fn wait(self, stamp: &mut Stamp) -> Result<()> {
        self.queue.erased().wait(&stamp.slot)?;
        stamp.latest = self.now();
        Ok(())
    }

    /// Places a mark and waits for it.
    pub(super) fn reach(self) -> Result<Stamp> {
        let mut stamp = self.place()?;
        self.wait(&mut stamp).map(|()| stamp)
    }

    pub(super) fn poll(self, start: &Stamp, end: &Stamp) -> Result<Option<Duration>> {
        let backend = self.queue.erased();
        if self.clock == self.queue.info().clock() {
            backend.elapsed(&start.slot, &end.slot)
        } else {
            backend.busy(&start.slot, &end.slot)
        }
    }

    /// Reads two finished marks. It fails a time that is outside the host's bounds.
    pub(super) fn read(self, start: &Stamp, end: &Stamp) -> Judged<Reading> {
        let Some(time) = self.poll(start, end)? else {
            return fail("two marks had no time after the wait for them");
        };
        let most = end.latest.saturating_sub(start.earliest);
        let least = match self.clock {
            Clock::Span => end.earliest.saturating_sub(start.latest),
            _ => Duration::ZERO,
        };
        if time > most.saturating_add(self.slack(most)) {
            return fail(mismatch(time, "at most", most));
        }
        if time < least.saturating_sub(self.slack(least)) {
            return fail(mismatch(time, "at least", least));
        }
        Ok(Reading { time, least, most })
    }

    /// How far a true `time` may stray: clocks drift and are slewed, and each stamp is coarse.
    pub(super) fn slack(self, time: Duration) -> Duration {
        let tick = self.queue.info().tick().unwrap_or_default();
        (time / 100 + Duration::from_micros(100)).saturating_add(tick.saturating_mul(2))
    }
}

/// Says how far the device's `time` is from the host's.
pub(super) fn mismatch(time: Duration, bound: &str, host: Duration) -> String {
    let ratio = time.div_duration_f64(host);
    let factor = match ratio {
        _ if !ratio.is_normal() => String::new(),
        ..1.0 => format!(" ({:.2} times too small)", ratio.recip()),
        _ => format!(" ({ratio:.2} times too large)"),
    };
    let (time, host) = (Scaled(time), Scaled(host));
    format!("the device's clock read {time} where the host saw {bound} {host}{factor}")
}

/// Fills of the device's memory, or nothing where the backend has none.
pub(super) struct Work(Option<Box<dyn Scratch>>);

impl Work {
    pub(super) fn new(probe: Probe) -> Result<Self> {
        // Large enough that running a fill takes longer than enqueueing it.
        let bytes = match probe.queue.info().device().kind() {
            DeviceKind::Host => 64 << 10,
            DeviceKind::Cpu => 8 << 20,
            _ => 64 << 20,
        };
        let mut work = Self(probe.queue.erased().scratch(bytes)?);
        // The first fill may allocate or load, which must not happen behind a gate.
        work.enqueue(1)?;
        probe.reach()?;
        Ok(work)
    }

    pub(super) fn is_real(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn enqueue(&mut self, fills: u32) -> Result<()> {
        match &mut self.0 {
            Some(scratch) => (0..fills).try_for_each(|_| scratch.fill()),
            None => Ok(()),
        }
    }
}
