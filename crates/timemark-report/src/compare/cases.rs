//! Matches the cases of all runs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use timemark_core::{Error, ErrorKind, Result};

use super::basis::Basis;
use super::estimate::Estimate;
use super::reading::{Pick, Process, Reading, Setting};
use super::runs::Run;
use crate::table::printable;

/// The readings of one case in one run: one for each process that has it.
pub(super) type Readings<'a> = Vec<(&'a Process, &'a Reading)>;

/// One benchmark or region, with its readings in each old and in each new run.
pub(super) struct Case<'a>(pub(super) [Vec<Readings<'a>>; 2]);

impl<'a> Case<'a> {
    pub(super) fn side(&self, side: usize) -> impl Iterator<Item = &'a Reading> {
        self.0[side].iter().flatten().map(|&(_, reading)| reading)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&'a Process, &'a Reading)> {
        self.0.iter().flatten().flatten().copied()
    }

    /// A figure of each old and each new run that has it.
    pub(super) fn estimates(&self, basis: Basis, pick: Pick) -> [Vec<Estimate>; 2] {
        let figure = |run| Some(slowest(run, basis, pick)?.0);
        (self.0.each_ref()).map(|side| side.iter().filter_map(figure).collect())
    }

    /// A slower host makes more of the work wait for it, so the run with the most tells.
    pub(super) fn host_share(&self) -> f64 {
        self.all()
            .map(|(_, one)| one.host_share)
            .fold(0.0, f64::max)
    }

    /// The most that it takes of an old run.
    pub(super) fn share_of_run(&self) -> f64 {
        self.side(0).map(|old| old.share_of_run).fold(0.0, f64::max)
    }
}

/// A job's figure is that of its slowest process.
pub(super) fn slowest<'a>(
    run: &Readings<'a>,
    basis: Basis,
    pick: Pick,
) -> Option<(Estimate, &'a Process, &'a Reading)> {
    let figures = run.iter().rev().filter_map(|&(process, reading)| {
        Some((basis.figure(process, reading, pick)?, process, reading))
    });
    figures.max_by(|a, b| a.0.ns.total_cmp(&b.0.ns))
}

/// The rank that is the slowest in most jobs, of which each gives its time and its slowest.
pub(super) fn slowest_rank<'a>(
    jobs: impl Iterator<Item = (f64, &'a Arc<str>)>,
) -> Option<Arc<str>> {
    let mut jobs = Vec::from_iter(jobs);
    jobs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let names = || jobs.iter().map(|&(_, name)| name);
    names()
        .max_by_key(|&name| names().filter(|&other| other == name).count())
        .cloned()
}

/// The cases, in the order in which the runs first have them.
pub(super) fn matched<'a>(sides: &[Vec<Run<'a>>; 2]) -> Result<Vec<Case<'a>>> {
    check_settings(sides)?;
    let mut cases = Vec::new();
    let mut index_of = HashMap::new();
    let empty = || Case(sides.each_ref().map(|runs| vec![Vec::new(); runs.len()]));
    for (side, runs) in sides.iter().enumerate() {
        for (at, run) in runs.iter().enumerate() {
            for (process, reading) in run.readings() {
                let key = (&reading.key, &reading.setting, reading.repeat.unwrap_or(0));
                let index = *index_of.entry(key).or_insert(cases.len());
                cases.resize_with(cases.len().max(index + 1), empty);
                cases[index].0[side][at].push((process, reading));
            }
        }
    }
    Ok(cases)
}

/// A run may have a case in several settings, such as warm and cold, and another run in only some
/// of them. But if each has one that the other lacks, they were measured differently.
fn check_settings(sides: &[Vec<Run>; 2]) -> Result<()> {
    let mut widest: HashMap<&[String], (usize, BTreeSet<&Setting>)> = HashMap::new();
    for (side, runs) in sides.iter().enumerate() {
        for run in runs {
            let mut sets: HashMap<&[String], BTreeSet<&Setting>> = HashMap::new();
            for (_, reading) in run.readings() {
                sets.entry(&reading.key)
                    .or_default()
                    .insert(&reading.setting);
            }
            for (_, reading) in run.readings() {
                let Some(own) = sets.remove(&*reading.key) else {
                    continue;
                };
                let (known_side, known) = widest.entry(&reading.key).or_default();
                match (known.difference(&own).next(), own.difference(known).next()) {
                    (Some(theirs), Some(ours)) => {
                        return Err(mismatch(reading, [*known_side, side], [theirs, ours]));
                    }
                    (None, Some(_)) => (*known_side, *known) = (side, own),
                    _ => {}
                }
            }
        }
    }
    Ok(())
}

fn mismatch(reading: &Reading, sides: [usize; 2], [first, second]: [&Setting; 2]) -> Error {
    let among = match sides {
        [0, 0] => "among the old runs",
        [1, 1] => "among the new runs",
        _ => "from old to new",
    };
    let way_on = match first.differs_only_in_devices(second) {
        false => "",
        true => ", or allow that with --any-device (`any_device` in a program)",
    };
    let (name, differences) = (&reading.name, first.differences(second).join(", and "));
    cannot_compare(&format!(
        "for {name}, {among}, {differences}; measure every run alike{way_on}"
    ))
}

pub(super) fn cannot_compare(reason: &str) -> Error {
    Error::new(
        ErrorKind::Mismatch,
        format!("cannot compare: {}", printable(reason)),
    )
}
