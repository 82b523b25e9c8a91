use timemark_core::{Replay, Result, StampRing};

use super::anchors::Anchors;
use super::fix::{Fix, RENEWAL_NS, drift_in};
use crate::Queue;

/// Ties the stamps' clock, which is not the marks', to the host's, by stamps on an idle queue.
pub(crate) struct StampClock {
    ring: Box<dyn StampRing>,
    side: Queue,
    placed_ns: i64,
    pending: bool,
    /// One stamp, and when it ran.
    fix: Option<(u64, Fix)>,
    pub(crate) worst_error_ns: Option<i64>,
}

impl StampClock {
    pub(crate) fn new(anchors: &Anchors, queue: &Queue) -> Result<Option<Self>> {
        let Some(side) = anchors.side_queue(queue)? else {
            return Ok(None);
        };
        let Some(ring) = side.erased().stamp_ring(2)? else {
            return Ok(None);
        };
        let mut clock = Self {
            ring,
            side,
            placed_ns: i64::MIN,
            pending: false,
            fix: None,
            worst_error_ns: None,
        };
        clock.renew_if_due()?;
        Ok(Some(clock))
    }

    pub(crate) fn renew_if_due(&mut self) -> Result<()> {
        let now_ns = self.side.now_ns();
        if self.pending || now_ns < self.placed_ns + RENEWAL_NS {
            return Ok(());
        }
        self.placed_ns = now_ns;
        self.ring.start()?;
        // The launch that loads a kernel is slow, so the second is the one to go by.
        self.placed_ns = self.side.now_ns();
        self.ring.end()?;
        self.pending = true;
        self.poll();
        Ok(())
    }

    pub(crate) fn poll(&mut self) {
        let Some(replay) = self.ring.read() else {
            return;
        };
        self.pending = false;
        let Replay::Timed { end_ns: stamp, .. } = replay else {
            return;
        };
        let fix = Fix::between(self.placed_ns, self.side.now_ns());
        let narrowed = self.fix.and_then(|(earlier_stamp, earlier)| {
            fix.narrowed(earlier, stamp.wrapping_sub(earlier_stamp) as i64)
        });
        self.fix = Some((stamp, narrowed.unwrap_or(fix)));
    }

    pub(crate) fn locate(&mut self, stamp: u64) -> Option<i64> {
        let (anchor, Fix { at_ns, error_ns }) = self.fix?;
        let offset_ns = stamp.wrapping_sub(anchor) as i64;
        self.worst_error_ns = self
            .worst_error_ns
            .max(Some(error_ns + drift_in(offset_ns)));
        Some(at_ns + offset_ns)
    }
}
