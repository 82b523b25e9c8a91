//! One thread's copy of the names that it uses, so that a warm region needs no lock for them.

use rustc_hash::FxHashMap;
use timemark_core::{Error, ErrorKind};

use super::call::Parent;
use super::names::{Names, RowId};
use crate::profiler::problems::Limit;

/// A call under this many parents that have all closed is one of a chain that will go on growing.
const CLOSED_PARENTS: usize = 8;

#[derive(Default)]
pub(crate) struct Rows {
    /// By row.
    known: Vec<Known>,
    /// Those that have untimed calls.
    counted: Vec<RowId>,
}

#[derive(Default)]
struct Known {
    /// In order of their first calls, which most programs repeat.
    children: Vec<(Box<str>, RowId)>,
    /// The child that is expected next.
    turn: usize,
    turns: FxHashMap<Box<str>, usize>,
    /// As in [`Names`].
    uncalled_from: u32,
    untimed: u64,
}

impl Known {
    #[inline(always)]
    fn take_turn(&mut self, name: &str) -> Option<RowId> {
        let &(_, row) = self
            .children
            .get(self.turn)
            .filter(|child| *child.0 == *name)?;
        self.turn += 1;
        if self.turn == self.children.len() {
            self.turn = 0;
        }
        Some(row)
    }

    #[inline(never)]
    fn look_up(&mut self, name: &str) -> Option<RowId> {
        self.turn = *self.turns.get(name)?;
        self.take_turn(name)
    }
}

impl Rows {
    /// The row of a call. `nested` is the number of calls that are open around it, if it opened
    /// inside whichever was innermost.
    #[inline(always)]
    pub(crate) fn find(
        &mut self,
        names: &Names,
        root: RowId,
        parent: &Parent,
        name: &str,
        nested: Option<usize>,
    ) -> RowId {
        let expected = self.known.get_mut(parent.row as usize);
        expected
            .and_then(|known| known.take_turn(name))
            .unwrap_or_else(|| self.look_up(names, root, parent, name, nested))
    }

    #[cold]
    fn look_up(
        &mut self,
        names: &Names,
        root: RowId,
        parent: &Parent,
        name: &str,
        nested: Option<usize>,
    ) -> RowId {
        let name = names.clip(name);
        let (above, depth) = (parent.row, parent.depth);
        let found = (self.known.get_mut(above as usize)).and_then(|known| known.look_up(name));
        found.unwrap_or_else(|| self.add(names, root, above, name, depth as usize, nested))
    }

    #[cold]
    fn add(
        &mut self,
        names: &Names,
        root: RowId,
        above: RowId,
        name: &str,
        parents: usize,
        nested: Option<usize>,
    ) -> RowId {
        let (problems, limits) = (&names.problems, &names.limits);
        let chained = nested.is_some_and(|open| parents >= open + CLOSED_PARENTS);
        if chained {
            let message = format!(
                "regions on the track {:?} nest ever deeper, since each opens before the last has \
                 closed, as with `phase = track.region(..)` in a loop; use `phase.next(..)`, or \
                 `detached` for regions that overlap",
                names.track(root).name
            );
            problems.note(Error::new(ErrorKind::Misuse, message));
        }
        let row = if names.is_other(above) {
            Err(None)
        } else if parents >= limits.depth {
            Err((!chained).then_some(Limit::Depth))
        } else {
            names.row(root, above, name).ok_or(Some(Limit::Paths))
        };
        match row {
            Ok(row) => {
                let known = self.entry(above);
                known.turns.insert(name.into(), known.children.len());
                known.children.push((name.into(), row));
                row
            }
            Err(limit) => {
                limit.inspect(|&limit| problems.pass(limit, 1));
                names.other(root)
            }
        }
    }

    /// As [`Names::note_call`].
    #[inline(always)]
    pub(crate) fn note_call(&mut self, names: &Names, row: RowId, window: u32) -> bool {
        let known = self.known.get(row as usize);
        known.is_none_or(|it| it.uncalled_from <= window) && self.note_first(names, row, window)
    }

    #[cold]
    fn note_first(&mut self, names: &Names, row: RowId, window: u32) -> bool {
        self.entry(row).uncalled_from = window + 1;
        names.note_call(row, window)
    }

    /// As [`Names::forget_calls`].
    pub(crate) fn forget_calls(&mut self, names: &Names, row: RowId) {
        self.entry(row).uncalled_from = 0;
        names.forget_calls(row);
    }

    /// The row of a call, if it has been called since `window` began.
    #[inline(always)]
    pub(crate) fn find_called(&mut self, above: RowId, name: &str, window: u32) -> Option<RowId> {
        let known = self.known.get_mut(above as usize)?;
        let row = known.take_turn(name).or_else(|| known.look_up(name))?;
        (self.known.get(row as usize)?.uncalled_from > window).then_some(row)
    }

    /// Counts an untimed call of a row that has been called, until [`take_counts`](Self::take_counts).
    #[inline(always)]
    pub(crate) fn count(&mut self, row: RowId) {
        let known = &mut self.known[row as usize];
        known.untimed += 1;
        if known.untimed == 1 {
            self.counted.push(row);
        }
    }

    pub(crate) fn has_counts(&self) -> bool {
        !self.counted.is_empty()
    }

    pub(crate) fn take_counts(&mut self) -> impl Iterator<Item = (RowId, u64)> {
        let rows = self.counted.drain(..);
        rows.map(|row| (row, std::mem::take(&mut self.known[row as usize].untimed)))
    }

    fn entry(&mut self, row: RowId) -> &mut Known {
        if self.known.len() <= row as usize {
            self.known.resize_with(row as usize + 1, Known::default);
        }
        &mut self.known[row as usize]
    }
}
