//! The anchors of one driver context.

use std::sync::{Arc, Mutex, OnceLock};

use timemark_core::{Error, ErrorKind, Result};

use super::fix::{Fix, RENEWAL_NS};
use crate::Queue;
use crate::host_time::nanos;
use crate::lock::lock;
use crate::queue::Slot;

#[derive(Default)]
pub(crate) struct Anchors(Mutex<Latest>);

#[derive(Default)]
struct Latest {
    /// `Some(None)` where the backend has no second queue.
    queue: Option<Option<Queue>>,
    latest: Option<Arc<Anchor>>,
    previous: Option<Arc<Anchor>>,
    /// The latest anchor did not run before this.
    not_before_ns: i64,
    renew_at_ns: i64,
}

pub(super) struct Anchor {
    pub(super) slot: Slot,
    pub(super) placed_ns: i64,
    /// Set once it has been seen to run.
    pub(super) fix: OnceLock<Fix>,
}

impl Anchors {
    /// The idle queue, made on first use beside `queue`.
    pub(super) fn side_queue(&self, queue: &Queue) -> Result<Option<Queue>> {
        lock(&self.0).side_queue(queue)
    }

    /// Polls or renews the latest anchor. Returns it, the time at which to ask again, and whether
    /// the driver failed.
    pub(super) fn refresh(&self, queue: &Queue) -> (Option<Arc<Anchor>>, i64, Result<()>) {
        let mut anchors = lock(&self.0);
        let outcome = anchors.refresh(queue);
        if outcome.is_err() {
            anchors.latest.take_if(|anchor| anchor.fix.get().is_none());
        }
        let ask_at_ns = match &anchors.latest {
            // One can wait behind other work for many milliseconds, so ask ever more seldom.
            Some(anchor) if anchor.fix.get().is_none() => {
                let now_ns = queue.now_ns();
                now_ns + (now_ns - anchor.placed_ns) / 8
            }
            _ => anchors.renew_at_ns,
        };
        (anchors.latest.clone(), ask_at_ns, outcome)
    }
}

impl Latest {
    fn side_queue(&mut self, queue: &Queue) -> Result<Option<Queue>> {
        if self.queue.is_none() {
            self.queue = Some(queue.sibling()?);
        }
        Ok(self.queue.clone().flatten())
    }

    fn is_pending(&self) -> bool {
        self.latest
            .as_ref()
            .is_some_and(|anchor| anchor.fix.get().is_none())
    }

    fn refresh(&mut self, queue: &Queue) -> Result<()> {
        self.poll(queue)?;
        let now_ns = queue.now_ns();
        if now_ns < self.renew_at_ns || self.is_pending() {
            return Ok(());
        }
        self.renew_at_ns = now_ns + RENEWAL_NS;
        let Some(side) = self.side_queue(queue)? else {
            return Ok(());
        };
        let mut slot = side.erased().new_slot();
        let placed_ns = queue.now_ns();
        side.erased().place(&mut slot)?;
        self.not_before_ns = placed_ns;
        self.previous = self.latest.replace(Arc::new(Anchor {
            slot,
            placed_ns,
            fix: OnceLock::new(),
        }));
        if self.previous.is_none() {
            // A queue's first mark is slow to run, so it makes a poor anchor.
            self.renew_at_ns = placed_ns + RENEWAL_NS / 1000;
        }
        self.poll(queue)
    }

    fn poll(&mut self, queue: &Queue) -> Result<()> {
        let Some(anchor) = self
            .latest
            .as_ref()
            .filter(|anchor| anchor.fix.get().is_none())
        else {
            return Ok(());
        };
        let asked_ns = queue.now_ns();
        if queue
            .erased()
            .elapsed(&anchor.slot, &anchor.slot)?
            .is_none()
        {
            // The host learns of a stamp a little after it is made.
            let lag_ns = nanos(queue.info().dry_delay());
            self.not_before_ns = self.not_before_ns.max(asked_ns - lag_ns);
            return Ok(());
        }
        let mut fix = Fix::between(self.not_before_ns, queue.now_ns());
        let mut verdict = Ok(());
        if let Some(previous) = self.previous.take()
            && let Some(&earlier) = previous.fix.get()
            && let Ok(Some(gap)) = queue.erased().elapsed(&previous.slot, &anchor.slot)
        {
            let host_gap_ns = fix.at_ns - earlier.latest_ns();
            if host_gap_ns > RENEWAL_NS / 2 && nanos(gap) < host_gap_ns / 2 {
                verdict = Err(slow_clock(queue));
            }
            fix = fix.narrowed(earlier, nanos(gap)).unwrap_or(fix);
        }
        anchor.fix.get_or_init(|| fix);
        verdict
    }
}

fn slow_clock(queue: &Queue) -> Error {
    let message = format!(
        "the clock of {} ran at under half the host's rate, so its times may be too short; run \
         `timemark check`",
        queue.info().device()
    );
    Error::new(ErrorKind::BadClock, message)
}
