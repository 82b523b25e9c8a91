//! Finds the spans of one device that ran at the same time as a span of another lane.

use crate::profiler::calls::RowId;
use crate::profiler::totals::Stretch;

/// Spans that share less than this only touch: their places are rounded.
const TOLERANCE_NS: i64 = 250;

/// Spans that may await a verdict. The oldest beyond it are left unknown.
const MAX_UNDECIDED: usize = 32_768;

/// Lanes hand in their spans at different times, so a span is cleared only once every other lane
/// has nothing left that could have begun before its end.
#[derive(Default)]
pub(super) struct Overlap {
    entries: Vec<Entry>,
    /// How far the entries that were given up on reach, for a long one that arrives after them.
    evicted: [Greatest; 2],
}

struct Entry {
    /// Its row goes once it has a verdict or its window is over: then it only bears on others.
    stretch: Stretch,
    /// [`SPAN`] or [`BLIND`].
    kind: usize,
    /// Whether it met an entry of each kind.
    met: [bool; 2],
}

const SPAN: usize = 0;
/// A stretch in which calls that sampling skipped may have run.
const BLIND: usize = 1;

/// The greatest value among all lanes but any one.
#[derive(Clone, Copy, Default)]
struct Greatest {
    first: Option<(i64, u64)>,
    /// The greatest of the lanes other than the first's.
    second: Option<i64>,
}

impl Greatest {
    #[inline]
    fn add(&mut self, value: i64, lane: u64) {
        match self.first {
            Some((first, owner)) if owner == lane => self.first = Some((first.max(value), lane)),
            Some((first, _)) if value <= first => self.second = self.second.max(Some(value)),
            first => {
                *self = Self {
                    first: Some((value, lane)),
                    second: first.map(|(value, _)| value),
                }
            }
        }
    }

    /// Whether the value of a lane other than `lane` is clearly above `value`.
    #[inline]
    fn exceeds(&self, value: i64, lane: u64) -> bool {
        let greatest = match self.first {
            Some((_, owner)) if owner == lane => self.second,
            first => first.map(|(first, _)| first),
        };
        greatest.is_some_and(|greatest| greatest - value > TOLERANCE_NS)
    }
}

impl Overlap {
    #[inline]
    pub(super) fn add(&mut self, stretch: Stretch) {
        let kind = if stretch.row.is_some() { SPAN } else { BLIND };
        if kind == SPAN || stretch.start_ns < stretch.end_ns {
            let met = [false; 2];
            self.entries.push(Entry { stretch, kind, met });
        }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Gives each verdict that is certain, once, given each lane's id and horizon.
    pub(super) fn settle(
        &mut self,
        horizons: impl Iterator<Item = (u64, i64)>,
        mut verdict: impl FnMut(RowId, bool),
    ) {
        let lane = self.entries.first().map(|entry| entry.stretch.lane);
        let has_evicted = self.evicted.iter().any(|ends| ends.first.is_some());
        if has_evicted
            || self
                .entries
                .iter()
                .any(|entry| Some(entry.stretch.lane) != lane)
        {
            self.entries
                .sort_unstable_by_key(|entry| entry.stretch.start_ns);
            // The second sweep is the first with time running backwards.
            sweep(self.entries.iter_mut(), self.evicted, |at| {
                (at.start_ns, at.end_ns)
            });
            let backwards = self.entries.iter_mut().rev();
            sweep(backwards, Default::default(), |at| {
                (-at.end_ns, -at.start_ns)
            });
        }

        let mut unseen = Greatest::default();
        horizons.for_each(|(lane, horizon_ns)| unseen.add(-horizon_ns, lane));
        self.entries.retain_mut(|Entry { stretch, met, .. }| {
            let cleared = !unseen.exceeds(-stretch.end_ns, stretch.lane);
            if let Some(row) = stretch.row.take_if(|_| met[SPAN] || cleared && !met[BLIND]) {
                verdict(row, met[SPAN]);
            }
            !cleared
        });
        let excess = self.entries.len().saturating_sub(MAX_UNDECIDED);
        for Entry { stretch, kind, .. } in self.entries.drain(..excess) {
            self.evicted[kind].add(stretch.end_ns, stretch.lane);
        }
    }

    /// Leaves the undecided spans unknown, so that no verdict lands in the next window.
    pub(super) fn end_window(&mut self) {
        self.entries
            .iter_mut()
            .for_each(|entry| entry.stretch.row = None);
    }
}

/// Marks each entry that begins before an earlier one of another lane has ended.
fn sweep<'a>(
    entries: impl Iterator<Item = &'a mut Entry>,
    mut ends: [Greatest; 2],
    start_and_end: impl Fn(&Stretch) -> (i64, i64),
) {
    for Entry { stretch, kind, met } in entries {
        let (start_ns, end_ns) = start_and_end(stretch);
        for (met, ends) in met.iter_mut().zip(&ends) {
            *met |= ends.exceeds(start_ns, stretch.lane);
        }
        ends[*kind].add(end_ns, stretch.lane);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdicts_equal_those_of_comparing_every_pair() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut all = Vec::from_iter((0..60).map(|row| {
                let start_ns = rng.i64(0..400) * 1000;
                Stretch {
                    start_ns,
                    end_ns: start_ns + rng.i64(1..12) * 1000,
                    lane: rng.u64(..=seed % 3),
                    row: (rng.u8(..6) > 0).then_some(row),
                }
            }));
            let mut expected = [None; 60];
            for (one, row) in all.iter().filter_map(|one| Some((one, one.row?))) {
                let mut met = all.iter().filter(|other| {
                    other.lane != one.lane
                        && other.start_ns < one.end_ns
                        && one.start_ns < other.end_ns
                });
                let alone = met.clone().next().is_none();
                let overlapped = met.any(|other| other.row.is_some());
                expected[row as usize] = (alone || overlapped).then_some(overlapped);
            }

            // They arrive roughly in order, and each lane tells how far it has got.
            all.sort_by_cached_key(|one| -one.end_ns - rng.i64(0..50_000));
            let (mut overlap, mut found) = (Overlap::default(), [None; 60]);
            while let Some(one) = all.pop() {
                overlap.add(one);
                let horizons = (0..3).map(|lane| {
                    let to_come = all.iter().filter(|one| one.lane == lane);
                    (
                        lane,
                        to_come.map(|one| one.start_ns).min().unwrap_or(1 << 40),
                    )
                });
                if all.is_empty() || rng.bool() {
                    overlap.settle(horizons, |row, overlapped| {
                        assert_eq!(found[row as usize].replace(overlapped), None);
                    });
                }
            }
            assert_eq!((found, overlap.len()), (expected, 0), "seed {seed}");
        }
    }
}
