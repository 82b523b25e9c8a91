//! The variants of a race: which still run, which are behind, and which lead.

use std::time::Duration;

use timemark_report::raw::{BenchData, Median};
use timemark_report::{BenchStop, BenchWarning};

use super::calibration::Calibration;
use super::series::{Plan, Series};

/// No variant is dropped on fewer samples.
const FEWEST_TO_DROP: usize = 3;
/// A variant with one of these is not timed by its samples.
const UNSEEN: [BenchWarning; 2] = [BenchWarning::NoWork, BenchWarning::OtherQueue];

pub(super) struct Field<E> {
    /// Each variant, or its own failure.
    pub(super) entries: Vec<Result<Entry, E>>,
    /// The indices of those that take turns.
    running: Vec<usize>,
    rounds: usize,
    /// Judging sorts every series, so it is done again only after this many rounds.
    next_judging: usize,
}

pub(super) struct Entry {
    pub(super) series: Series,
    /// `None` while it takes turns.
    pub(super) stop: Option<BenchStop>,
}

impl<E> Default for Field<E> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            running: Vec::new(),
            rounds: 0,
            next_judging: 0,
        }
    }
}

impl<E> Field<E> {
    pub(super) fn enter(&mut self, series: Series) {
        self.running.push(self.entries.len());
        self.entries.push(Ok(Entry { series, stop: None }));
    }

    /// Gives each variant that has not failed an empty series, and its turns back.
    pub(super) fn restart(&mut self) {
        for entry in std::mem::take(self).entries {
            match entry {
                Ok(Entry { mut series, .. }) => {
                    series.restart();
                    self.enter(series);
                }
                Err(failure) => self.entries.push(Err(failure)),
            }
        }
    }

    pub(super) fn running(&mut self) -> &[usize] {
        let runs = |entry: &Entry| entry.stop.is_none();
        self.running
            .retain(|&index| self.entries[index].as_ref().is_ok_and(runs));
        &self.running
    }

    pub(super) fn keeps_blocking(&self, index: usize) -> bool {
        let entry = self.entries[index].as_ref();
        entry.is_ok_and(|entry| entry.series.keeps_blocking())
    }

    /// Drops the clear losers, and stops the rest if the race is decided.
    pub(super) fn end_round(&mut self, calibration: &Calibration, plan: &Plan, spent: Duration) {
        self.rounds += 1;
        if self.rounds >= self.next_judging && !plan.fixed {
            self.next_judging = self.rounds + self.rounds / 8;
            self.drop_losers(calibration);
        }
        // The survivors stop together, so that their samples cover the same time.
        let mut decided = true;
        self.for_each_running(|entry| decided &= entry.series.stop(plan, spent).is_some());
        self.for_each_running(|entry| {
            if decided || entry.series.samples_ns.len() >= plan.max_samples {
                entry.stop = entry.series.stop(plan, spent);
            }
        });
    }

    fn drop_losers(&mut self, calibration: &Calibration) {
        let judged = |entry: &Entry| {
            let enough = entry.series.samples_ns.len() >= FEWEST_TO_DROP;
            entry.series.median().filter(|_| enough)
        };
        let mut medians = Vec::new();
        self.for_each_running(|entry| medians.extend(judged(entry)));
        // One that may be launching nothing puts no other out.
        medians.retain(|median| !calibration.sees_no_work(median.low_ns));
        let Some(leader) = medians.into_iter().min_by_key(|median| median.ns) else {
            return;
        };
        self.for_each_running(|entry| {
            let Some(median) = judged(entry) else {
                return;
            };
            // The best of many short series is partly luck, so the margin starts wide: 22% at 3
            // samples, 2% at 10.
            let count = entry.series.samples_ns.len() as u64;
            let margin_ns = 2 * leader.ns / count.saturating_mul(count);
            if is_behind(
                median,
                leader,
                entry.series.tick_ns().unwrap_or(0) + margin_ns,
            ) {
                entry.stop = Some(BenchStop::Eliminated);
            }
        });
    }

    fn for_each_running(&mut self, mut visit: impl FnMut(&mut Entry)) {
        for &index in &self.running {
            if let Ok(entry @ Entry { stop: None, .. }) = &mut self.entries[index] {
                visit(entry);
            }
        }
    }
}

/// The winner and then its ties, among the variants that did not fail.
pub(super) fn leaders<'a>(timed: impl Iterator<Item = (usize, &'a BenchData)>) -> Vec<usize> {
    let seen = timed.filter(|(_, data)| !UNSEEN.iter().any(|why| data.warnings.contains(why)));
    let ranked =
        seen.filter_map(|(index, data)| Some((index, data, Median::of(&data.samples_ns)?)));
    let mut ranked = Vec::from_iter(ranked);
    // A dropped variant counts only if all that outlasted it are out.
    let dropped = |data: &BenchData| data.stop == BenchStop::Eliminated;
    if !ranked.iter().all(|(_, data, _)| dropped(data)) {
        ranked.retain(|(_, data, _)| !dropped(data));
    }
    ranked.sort_by_key(|(_, _, median)| median.ns);
    if let Some(&(_, _, winner)) = ranked.first() {
        ranked.retain(|&(_, data, median)| !is_behind(median, winner, data.tick_ns.unwrap_or(0)));
    }
    ranked.into_iter().map(|(index, ..)| index).collect()
}

/// Whether `median`'s interval lies above the `leader`'s by more than `margin_ns`.
fn is_behind(median: Median, leader: Median, margin_ns: u64) -> bool {
    median.low_ns > leader.high_ns + margin_ns
}
