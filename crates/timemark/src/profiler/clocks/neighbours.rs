//! Places spans by the marks beside them, which saves most of the driver calls that locate one.
//!
//! A span that shares its end mark with the start of the next lies exactly before it. Any other
//! ends no later than the mark that follows it, and no earlier than the spans before it add up to.
//! Where those two bounds agree on whether the queue had run dry, a span with nothing inside it is
//! put at the later one. It stays in its own gap, so the union of the spans is exact, though the
//! place is not: that will do only while nothing else is drawn or compared beside it.

/// The gaps between spans are unknown, so the two bounds drift apart. After this many gaps it is
/// cheaper to locate a span than to find the bounds in disagreement.
const GAPS: usize = 8;

/// A finished span whose place is wanted.
#[derive(Clone, Copy)]
pub(crate) struct Outline {
    /// The numbers of its two marks, which count those of its lane.
    pub(crate) marks: (u64, u64),
    /// Its end mark opens another span.
    pub(crate) joined: bool,
    pub(crate) ns: i64,
    /// When the host placed its end mark.
    pub(crate) closed_ns: i64,
}

/// When a mark ran.
#[derive(Clone, Copy)]
pub(crate) struct Located {
    /// By its anchor. Spans are placed by this, since neighbours must agree.
    pub(crate) at_ns: i64,
    /// The anchor is known to be early by this much.
    pub(crate) late_ns: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Placement {
    pub(crate) end_ns: i64,
    /// Whether the end mark ran as soon as it was placed.
    pub(crate) ran_dry: bool,
}

pub(crate) struct Neighbours {
    /// A mark that runs within this time of being placed found its queue empty.
    dry_ns: i64,
    /// The number of the latest mark that was located, and when it ran.
    known: Option<(u64, i64)>,
    earliest_ns: Vec<i64>,
    placements: Vec<Option<Placement>>,
}

impl Neighbours {
    pub(crate) fn new(dry_ns: i64) -> Self {
        Self {
            dry_ns,
            known: None,
            earliest_ns: Vec::new(),
            placements: Vec::new(),
        }
    }

    /// Places `spans`, which are in the order they closed. `locate` asks the driver for the end of
    /// the one at an index.
    pub(crate) fn place(
        &mut self,
        spans: &[Outline],
        exactly: bool,
        mut locate: impl FnMut(usize) -> Option<Located>,
    ) -> &[Option<Placement>] {
        self.placements.clear();
        let mut gaps = 0;
        let is_last = |span: &Outline| {
            gaps += usize::from(!span.joined);
            !span.joined && gaps % GAPS == 0
        };
        for run in spans.split_inclusive(is_last) {
            let first = self.placements.len();
            self.place_run(run, exactly, |index| locate(first + index));
        }
        &self.placements
    }

    fn place_run(
        &mut self,
        spans: &[Outline],
        exactly: bool,
        mut locate: impl FnMut(usize) -> Option<Located>,
    ) {
        let (mut mark, mut earliest_ns) = self.known.unwrap_or((0, i64::MIN));
        self.earliest_ns.clear();
        self.earliest_ns.extend(spans.iter().map(|span| {
            let follows = std::mem::replace(&mut mark, span.marks.1) <= span.marks.0;
            earliest_ns = (earliest_ns + if follows { span.ns } else { 0 }).max(span.closed_ns);
            earliest_ns
        }));

        let first = self.placements.len();
        self.placements.resize(first + spans.len(), None);
        // The span after this one, its end, and whether that is exact.
        let mut after: Option<(Outline, Located, bool)> = None;
        for (index, &span) in spans.iter().enumerate().rev() {
            let is_dry = |at_ns: i64| at_ns - span.closed_ns < self.dry_ns;
            let bound = after.and_then(|(next, end, exact)| {
                let at_ns = if [next.marks.0, next.marks.0.wrapping_sub(1)].contains(&span.marks.1)
                {
                    end.at_ns - next.ns
                } else {
                    (next.marks.1 == span.marks.1 + 1).then_some(end.at_ns)?
                };
                let adjoins = next.marks.0 == span.marks.1;
                let exact = exact && adjoins;
                // Or it would move into the span that its end opens.
                let can_move = span.marks.1 == span.marks.0 + 1 && (adjoins || !span.joined);
                let agree = is_dry(at_ns + end.late_ns) || !is_dry(self.earliest_ns[index]);
                (exact || !exactly && can_move && agree)
                    .then_some((Located { at_ns, ..end }, exact))
            });
            let end = bound.or_else(|| Some((locate(index)?, true)));
            self.placements[first + index] = end.map(|(end, _)| Placement {
                end_ns: end.at_ns,
                ran_dry: is_dry(end.at_ns + end.late_ns),
            });
            if let Some((end, _)) = end.filter(|_| index + 1 == spans.len()) {
                self.known = Some((span.marks.1, end.at_ns + end.late_ns));
            }
            after = end.map(|(end, exact)| (span, end, exact));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const DRY_NS: i64 = 15;

    /// A random program on a simulated queue: its spans as they closed, each with its true end.
    fn run(seed: u64) -> Vec<(Outline, i64)> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (host_pace, device_pace) = (rng.i64(1..8), rng.i64(1..8));
        let (mut host_ns, mut device_ns) = (0, 0);
        let (mut open, mut spans) = (Vec::new(), Vec::new());
        for mark in 1..400 {
            host_ns += rng.i64(0..=host_pace) * if rng.u8(..40) == 0 { 30 } else { 1 };
            device_ns += rng.i64(0..=device_pace) * if rng.u8(..40) == 0 { 30 } else { 1 };
            device_ns = device_ns.max(host_ns + 2);
            let closed = open.pop_if(|_| rng.u8(..5) > 0);
            let opens = closed.is_none() || rng.u8(..4) == 0;
            if let Some((start, start_ns)) = closed {
                let outline = Outline {
                    marks: (start, mark),
                    joined: opens,
                    ns: device_ns - start_ns,
                    closed_ns: host_ns,
                };
                spans.push((outline, device_ns));
            }
            if opens {
                open.push((mark, device_ns));
            }
        }
        spans
    }

    /// The placements, and how many marks were located.
    fn place(spans: &[(Outline, i64)], exactly: bool) -> (Vec<Placement>, usize) {
        let (mut neighbours, mut placed, mut asked) = (Neighbours::new(DRY_NS), Vec::new(), 0);
        for batch in spans.chunks(32) {
            let outlines = Vec::from_iter(batch.iter().map(|span| span.0));
            let found = neighbours.place(&outlines, exactly, |index| {
                asked += 1;
                let (at_ns, late_ns) = (batch[index].1, 0);
                Some(Located { at_ns, late_ns })
            });
            placed.extend(found.iter().map(|placement| placement.unwrap()));
        }
        (placed, asked)
    }

    #[test]
    fn a_queue_that_fills_slowly_needs_few_calls() {
        let span = |turn: i64| {
            let outline = Outline {
                marks: (2 * turn as u64 + 1, 2 * turn as u64 + 2),
                joined: false,
                ns: 1,
                closed_ns: 2 * turn,
            };
            (outline, 2 * turn + turn / 2)
        };
        let (_, asked) = place(&Vec::from_iter((0..128).map(span)), false);
        assert!(3 * asked < 128, "{asked}");
    }

    #[test]
    fn verdicts_and_coverage_are_those_of_the_true_places_at_under_half_the_calls() {
        let (mut all, mut all_asked) = (0, 0);
        for spans in (0..100).map(run) {
            let truth = Vec::from_iter(spans.iter().map(|&(span, end_ns)| Placement {
                end_ns,
                ran_dry: end_ns - span.closed_ns < DRY_NS,
            }));
            assert_eq!(place(&spans, true).0, truth);

            let (placed, asked) = place(&spans, false);
            let verdicts = |all: &[Placement]| Vec::from_iter(all.iter().map(|one| one.ran_dry));
            let covered = |all: &[Placement]| {
                let spans = spans.iter().zip(all);
                BTreeSet::from_iter(spans.flat_map(|(span, at)| at.end_ns - span.0.ns..at.end_ns))
                    .len()
            };
            assert_eq!(verdicts(&placed), verdicts(&truth));
            assert_eq!(covered(&placed), covered(&truth));
            (all, all_asked) = (all + spans.len(), all_asked + asked);
        }
        assert!(2 * all_asked < all, "{all_asked} of {all}");
    }
}
