//! Places one lane's marks by its context's anchors.

use std::collections::VecDeque;
use std::sync::Arc;

use timemark_core::{Clock, ErrorKind, Result};

use super::anchors::{Anchor, Anchors};
use super::fix::drift_in;
use super::neighbours::Located;
use crate::Queue;
use crate::host_time::nanos;
use crate::queue::Slot;

/// Anchors kept for regions that are still pending. Later regions use the last of them.
const MAX_ANCHORS: usize = 64;

/// A region that closes may renew the anchor just after its own mark, and should still use it.
const SAME_MOMENT_NS: i64 = 100_000;

pub(crate) struct MarkClock {
    /// The front one is in use.
    anchors: VecDeque<Arc<Anchor>>,
    queue: Queue,
    refresh_at_ns: i64,
    bounds: Bounds,
    /// The largest error of the anchors that are no longer in use.
    worst_error_ns: Option<i64>,
}

/// What this lane's own marks tell of the error of the anchor in use.
#[derive(Default)]
struct Bounds {
    /// Marks ran at least this much later than the anchor says, as of `late_at_ns`.
    late_ns: i64,
    late_at_ns: Option<i64>,
    /// And at most this much later.
    error_ns: Option<i64>,
    /// The farthest that a mark lay from the anchor.
    reach_ns: i64,
    /// The latest mark that was located.
    last_ns: Option<i64>,
}

impl MarkClock {
    pub(crate) fn new(queue: &Queue) -> Self {
        Self {
            anchors: VecDeque::new(),
            queue: queue.clone(),
            // Busy time says nothing of when.
            refresh_at_ns: match queue.info().clock() {
                Clock::Span => i64::MIN,
                _ => i64::MAX,
            },
            bounds: Bounds::default(),
            worst_error_ns: None,
        }
    }

    /// Whether it is time to [`refresh`](Self::refresh).
    #[inline]
    pub(crate) fn is_due(&self, now_ns: i64) -> bool {
        now_ns >= self.refresh_at_ns
    }

    /// Whether its only anchor has not been seen to run, so that nothing can be located.
    pub(crate) fn awaits_first_anchor(&self) -> bool {
        self.anchors.len() == 1 && self.anchors[0].fix.get().is_none()
    }

    #[cold]
    pub(crate) fn refresh(&mut self, anchors: &Anchors) -> Result<()> {
        let (latest, outcome);
        (latest, self.refresh_at_ns, outcome) = anchors.refresh(&self.queue);
        // One that failed is never fixed, and would hold back those behind it.
        self.anchors.pop_back_if(|last| last.fix.get().is_none());
        if let Some(latest) = latest
            && self.anchors.len() < MAX_ANCHORS
            && (self.anchors.back()).is_none_or(|last| !Arc::ptr_eq(last, &latest))
        {
            self.anchors.push_back(latest);
        }
        outcome
    }

    /// Whether a later anchor is nearer to a mark that was placed at `placed_ns`.
    #[inline]
    pub(crate) fn is_stale_at(&self, placed_ns: i64) -> bool {
        self.anchors.get(1).is_some_and(|next| {
            next.placed_ns <= placed_ns + SAME_MOMENT_NS && next.fix.get().is_some()
        })
    }

    /// Goes over to the anchor that is nearest to such a mark.
    pub(crate) fn move_on_to(&mut self, placed_ns: i64) {
        while self.is_stale_at(placed_ns) {
            self.worst_error_ns = self.error_ns();
            self.anchors.pop_front();
            self.bounds = Bounds::default();
        }
    }

    /// When a finished `mark` ran. It cannot have run before `not_before_ns`, and what that proves
    /// of the anchor carries over to later marks.
    pub(crate) fn locate(&mut self, mark: &Slot, not_before_ns: i64) -> Result<Option<Located>> {
        let front = self.anchors.front();
        let Some((anchor, fix)) = front.and_then(|anchor| Some((anchor, anchor.fix.get()?))) else {
            return Ok(None);
        };
        let backend = self.queue.erased();
        let offset_ns = match backend.elapsed(&anchor.slot, mark) {
            Err(error) if error.kind() == ErrorKind::Reversed => {
                backend.elapsed(mark, &anchor.slot)?.map(|gap| -nanos(gap))
            }
            gap => gap?.map(nanos),
        };
        Ok(offset_ns.map(|offset_ns| {
            let (bounds, at_ns) = (&mut self.bounds, fix.at_ns + offset_ns);
            bounds.error_ns.get_or_insert(fix.error_ns);
            bounds.reach_ns = bounds.reach_ns.max(offset_ns.abs());
            bounds.last_ns = bounds.last_ns.max(Some(at_ns));
            let then_ns = bounds.late_at_ns.replace(at_ns);
            let age_ns = then_ns.map_or(bounds.reach_ns, |then_ns| at_ns - then_ns);
            bounds.late_ns = (bounds.late_ns - drift_in(age_ns)).max(not_before_ns - at_ns);
            Located {
                at_ns,
                late_ns: bounds.late_ns,
            }
        }))
    }

    /// Learns that every mark located so far had run by `seen_ns`.
    pub(crate) fn seen(&mut self, seen_ns: i64) {
        if let (Some(error_ns), Some(at_ns)) = (&mut self.bounds.error_ns, self.bounds.last_ns) {
            *error_ns = (*error_ns).min((seen_ns - at_ns).abs());
        }
    }

    /// How far the located marks may lie from their true times.
    fn error_ns(&self) -> Option<i64> {
        let current = self
            .bounds
            .error_ns
            .map(|error_ns| error_ns + drift_in(self.bounds.reach_ns));
        current.max(self.worst_error_ns)
    }

    /// As [`error_ns`](Self::error_ns), and forgets the anchors that are no longer in use.
    pub(crate) fn take_error_ns(&mut self) -> Option<i64> {
        let error_ns = self.error_ns();
        self.worst_error_ns = None;
        error_ns
    }
}
