//! Lays out the spans of one queue or thread, so that a viewer draws them truly.
//!
//! A viewer nests whatever a slice contains, and drops slices that cross. But spans may be open
//! side by side, and a start is known only to within an error. So a span is drawn inside the call
//! that it opened in, or else in a lane that is free, and may move by the [`Slack`] to fit.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::raw::{RowData, SpanData};

/// A span that does not name its parent tries so many earlier spans of the parent region.
const CANDIDATES: usize = 16;

/// How far a slice may move.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slack {
    /// To clear any neighbour.
    pub(super) any_ns: i64,
    /// To clear one that it is known to follow, or to enter its own parent.
    pub(super) known_ns: i64,
}

/// What the slices are of.
pub(super) struct Layout<'a> {
    pub(super) spans: &'a [SpanData],
    pub(super) rows: &'a [RowData],
    /// The depth of each row.
    pub(super) depths: &'a [usize],
    /// Whether each row has children.
    pub(super) has_children: &'a [bool],
    pub(super) slack: Slack,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slice {
    /// An index into the timeline's spans.
    pub(super) span: usize,
    pub(super) start_ns: i64,
    pub(super) end_ns: i64,
    pub(super) lane: usize,
    /// How many slices it may lie in.
    level: usize,
    /// Whether it is drawn inside its parent.
    pub(super) nested: bool,
}

impl Slice {
    pub(super) fn new(span: usize, (start_ns, end_ns): (i64, i64)) -> Self {
        Self {
            span,
            start_ns,
            end_ns,
            ..Self::default()
        }
    }

    /// Where it would lie if it could not begin before `earliest_ns`.
    fn delayed_to(&self, earliest_ns: i64) -> (i64, i64) {
        let start_ns = self.start_ns.max(earliest_ns);
        let delay_ns = start_ns.saturating_sub(self.start_ns);
        (start_ns, self.end_ns.saturating_add(delay_ns))
    }
}

/// A slice that is laid out, and may take children.
struct Parent {
    /// The end of its last child, or its own start.
    free_from_ns: i64,
    /// The span of its last child.
    last_child: Option<usize>,
    /// Where it began before it was moved. This rises along a row.
    true_start_ns: i64,
    end_ns: i64,
    lane: usize,
}

impl Parent {
    /// How far `slice` would have to move or shrink to lie in it. `None` if it has no room left.
    fn misfit_ns(&self, slice: &Slice) -> Option<i64> {
        let (start_ns, end_ns) = slice.delayed_to(self.free_from_ns);
        let overhang_ns = end_ns.saturating_sub(self.end_ns);
        (start_ns <= self.end_ns).then(|| start_ns.saturating_sub(slice.start_ns).max(overhang_ns))
    }

    fn take(&mut self, slice: &mut Slice) {
        let (start_ns, end_ns) = slice.delayed_to(self.free_from_ns);
        (self.free_from_ns, self.last_child) = (end_ns.min(self.end_ns), Some(slice.span));
        (slice.start_ns, slice.end_ns) = (start_ns, self.free_from_ns);
        (slice.lane, slice.nested) = (self.lane, true);
    }
}

/// Lanes for slices that come by rising start.
#[derive(Default)]
pub(super) struct Pool {
    /// The end of each lane's last slice, with the lane and that slice's span.
    busy: BinaryHeap<Reverse<(i64, usize, usize)>>,
    /// Each lane, with that end.
    free: BinaryHeap<Reverse<(usize, i64)>>,
}

impl Pool {
    /// `slack_ns` tells how far the slice may move to clear a given span.
    pub(super) fn place(
        &mut self,
        slice: &mut Slice,
        lanes: &mut usize,
        slack_ns: impl Fn(usize) -> i64,
    ) {
        while let Some(&Reverse((end_ns, lane, span))) = self.busy.peek()
            && end_ns <= slice.start_ns.saturating_add(slack_ns(span))
        {
            self.busy.pop();
            self.free.push(Reverse((lane, end_ns)));
        }
        let Reverse((lane, free_from_ns)) = self.free.pop().unwrap_or_else(|| {
            *lanes += 1;
            Reverse((*lanes - 1, i64::MIN))
        });
        (slice.start_ns, slice.end_ns) = slice.delayed_to(free_from_ns);
        slice.lane = lane;
        self.busy.push(Reverse((slice.end_ns, lane, slice.span)));
    }
}

impl Layout<'_> {
    /// Gives each slice its lane and its place, and returns the number of lanes. Afterwards every
    /// parent comes before its children.
    pub(super) fn lay_out(&self, slices: &mut [Slice]) -> usize {
        self.find_levels(slices);
        self.restore_order(slices);
        let mut lanes = 0;
        // The parents of each row, and the place among them of each that has an id.
        let mut parents: HashMap<usize, Vec<Parent>> = HashMap::new();
        let mut by_id: HashMap<u64, (usize, usize)> = HashMap::new();
        for level in slices.chunk_by_mut(|a, b| a.level == b.level) {
            let mut pool = Pool::default();
            for slice in level {
                let (index, true_start_ns) = (slice.span, slice.start_ns);
                let span = &self.spans[index];
                let parent = match span.id {
                    Some(_) => span.parent.and_then(|id| {
                        let &(row, at) = by_id.get(&id)?;
                        Some(&mut parents.get_mut(&row)?[at]).filter(|own| self.fits(slice, own))
                    }),
                    None => self.rows[span.row]
                        .parent
                        .and_then(|row| self.likeliest(slice, parents.get_mut(&row)?)),
                };
                match parent {
                    Some(parent) => parent.take(slice),
                    None => pool.place(slice, &mut lanes, |last| self.slack_ns(last, index)),
                }
                if self.has_children[span.row] {
                    let of_row = parents.entry(span.row).or_default();
                    by_id.extend(span.id.map(|id| (id, (span.row, of_row.len()))));
                    of_row.push(Parent {
                        free_from_ns: slice.start_ns,
                        last_child: None,
                        true_start_ns,
                        end_ns: slice.end_ns,
                        lane: slice.lane,
                    });
                }
            }
        }
        lanes
    }

    /// A span whose parent is on another queue, or not on the timeline, is an outermost one.
    fn find_levels(&self, slices: &mut [Slice]) {
        slices.sort_by_key(|slice| self.depths[self.spans[slice.span].row]);
        let mut levels = HashMap::new();
        for slice in slices {
            let span = &self.spans[slice.span];
            slice.level = match span.id {
                Some(_) => span
                    .parent
                    .and_then(|id| levels.get(&id))
                    .map_or(0, |level| level + 1),
                None => self.depths[span.row],
            };
            if self.has_children[span.row] {
                levels.extend(span.id.map(|id| (id, slice.level)));
            }
        }
    }

    /// Sorts the slices by level and start. One that a new anchor put before a span that it
    /// follows first moves up to that one.
    fn restore_order(&self, slices: &mut [Slice]) {
        slices.sort_by_key(|slice| (slice.level, self.spans[slice.span].enqueued_ns));
        for at in 1..slices.len() {
            let (last, slice) = (slices[at - 1], &mut slices[at]);
            if last.level == slice.level
                && self.follows(last.span, slice.span)
                && last.start_ns <= slice.start_ns.saturating_add(self.slack.known_ns)
            {
                (slice.start_ns, slice.end_ns) = slice.delayed_to(last.start_ns);
            }
        }
        // Of those that begin together, the first enqueued stays first.
        slices.sort_by_key(|slice| {
            let enqueued_ns = self.spans[slice.span].enqueued_ns;
            (slice.level, slice.start_ns, enqueued_ns, slice.end_ns)
        });
    }

    /// Whether span `later` was enqueued after span `earlier` on the same queue. In a file that
    /// names no queues, only a shared mark shows that.
    fn follows(&self, earlier: usize, later: usize) -> bool {
        let (earlier, later) = (&self.spans[earlier], &self.spans[later]);
        let times = earlier.enqueued_ns.zip(later.enqueued_ns);
        times.is_some_and(|((_, closed), (opened, _))| {
            closed == opened || (closed < opened && later.lane.is_some())
        })
    }

    fn slack_ns(&self, earlier: usize, later: usize) -> i64 {
        match self.follows(earlier, later) {
            true => self.slack.known_ns,
            false => self.slack.any_ns,
        }
    }

    /// Whether `slice` can be drawn in its own parent. It may outlast that, or cross a sibling.
    fn fits(&self, slice: &Slice, parent: &Parent) -> bool {
        let slack_ns = match parent.last_child {
            Some(sibling) => self.slack_ns(sibling, slice.span),
            None => self.slack.known_ns,
        };
        parent.misfit_ns(slice).is_some_and(|ns| ns <= slack_ns)
    }

    /// The one of `parents` that `slice` fits best, if it fits any.
    fn likeliest<'p>(&self, slice: &Slice, parents: &'p mut [Parent]) -> Option<&'p mut Parent> {
        let later = parents.partition_point(|parent| parent.true_start_ns <= slice.start_ns);
        let earlier = (later.saturating_sub(CANDIDATES)..later).rev();
        let mut best = None;
        for at in earlier.chain((later < parents.len()).then_some(later)) {
            let slack_ns = parents[at].last_child.map_or(self.slack.any_ns, |sibling| {
                self.slack_ns(sibling, slice.span)
            });
            if let Some(misfit_ns) = parents[at].misfit_ns(slice)
                && misfit_ns <= slack_ns
                && best.is_none_or(|(least_ns, _)| misfit_ns < least_ns)
            {
                best = Some((misfit_ns, at));
                if misfit_ns == 0 {
                    break;
                }
            }
        }
        Some(&mut parents[best?.1])
    }
}
