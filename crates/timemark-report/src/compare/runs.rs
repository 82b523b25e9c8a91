//! Sorts a side's processes into runs, and finds the new runs that prove nothing.

use std::collections::BTreeSet;

use super::reading::{Process, Progress, Reading};
use crate::jobs::{self, Job};
use crate::units::grouped;

/// One job: a single process, or the ranks that ran together.
pub(super) struct Run<'a> {
    pub(super) job: Job,
    pub(super) processes: Vec<&'a Process>,
    /// Why it cannot pass, whatever its times.
    pub(super) fault: Option<Fault>,
}

pub(super) struct Fault {
    /// For the notes of a row.
    pub(super) brief: String,
    /// What follows "A new run".
    pub(super) sentence: String,
}

/// The old and the new runs.
pub(super) fn of(sides: &[Vec<Process>; 2]) -> [Vec<Run<'_>>; 2] {
    let [old, mut new] = sides.each_ref().map(|side| {
        let jobs = jobs::group(side.iter().map(|process| &process.identity));
        Vec::from_iter(jobs.into_iter().map(|job| Run {
            processes: job.members().iter().map(|&index| &side[index]).collect(),
            job,
            fault: None,
        }))
    });
    let progress = || sides[0].iter().filter_map(|process| process.progress);
    let usual = Progress {
        steps: progress().map(|old| old.steps).min().unwrap_or(0),
        open: progress().map(|old| old.open).max().unwrap_or(0),
        pending: progress().map(|old| old.pending).max().unwrap_or(0),
        ..Progress::default()
    };
    for run in &mut new {
        run.fault = run.broken(usual).or_else(|| run.incomplete(&old));
    }
    [old, new]
}

impl<'a> Run<'a> {
    pub(super) fn readings(&self) -> impl Iterator<Item = (&'a Process, &'a Reading)> {
        let own = |process: &'a Process| process.readings.iter().map(move |one| (process, one));
        self.processes.iter().copied().flat_map(own)
    }

    pub(super) fn has_ranks(&self) -> bool {
        self.processes.len() > 1
    }

    /// Whether a process did not come to a good end. The old ones came at least as far as `usual`.
    fn broken(&self, usual: Progress) -> Option<Fault> {
        let faults = self.processes.iter().filter_map(|process| {
            let own = process.progress?;
            let unfinished = own.open > usual.open || (own.pending > 0 && usual.pending == 0);
            let stopped_early = unfinished && own.steps < usual.steps;
            let brief = process.ill_end().or(stopped_early.then_some("hung"))?;
            let place = if self.has_ranks() {
                format!(" on {}", process.name)
            } else {
                String::new()
            };
            let steps = grouped(own.steps);
            let cause = process.failure.as_ref().map(|cause| format!(" ({cause})"));
            let cause = cause.unwrap_or_default();
            Some(Fault {
                brief: format!("a run {brief}{place}"),
                sentence: format!("{brief}{place}{cause}, and its profile ends at step {steps}"),
            })
        });
        let is_empty = self
            .readings()
            .all(|(_, one)| one.figures.is_none() && !one.sampled);
        let empty = is_empty.then(|| Fault {
            brief: "a run has no time".to_owned(),
            sentence: "holds no time at all for these cases".to_owned(),
        });
        faults.chain(empty).next()
    }

    /// Whether it lacks ranks. Old runs with the same ranks, or of one each, show that it is meant.
    fn incomplete(&self, old: &[Run]) -> Option<Fault> {
        let alike =
            |old: &Run| old.job.ranks == self.job.ranks || !(old.has_ranks() || self.has_ranks());
        if old.iter().any(alike) {
            return None;
        }
        // Without its size, only the old runs tell which ranks it should have.
        let wanted = old
            .iter()
            .filter(|_| self.job.size.is_none() && !self.job.ranks.is_empty());
        let wanted = BTreeSet::from_iter(wanted.flat_map(|old| old.job.ranks.iter().copied()));
        let absent = self.job.absent_text();
        let absent =
            absent.or_else(|| jobs::listed(wanted.difference(&self.job.ranks).copied()))?;
        Some(Fault {
            brief: format!("no file of rank {absent}"),
            sentence: format!("has no file of rank {absent}, which may be its slowest"),
        })
    }
}
