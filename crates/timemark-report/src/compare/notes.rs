//! What a comparison says beside its verdicts.

use std::collections::BTreeSet;

use super::cases::Case;
use super::reading::{Process, Reading, listed, model};
use super::runs::Run;
use crate::units::{counted, grouped};

const SIDES: [&str; 2] = ["old", "new"];
/// Clocks differ if they are this share apart.
const CLOCK_SHARE: f64 = 0.02;
/// The most names that a sentence lists.
const LISTED: usize = 8;

/// The notes of a row, whose runs take their figures from the readings that are `shown`.
pub(super) fn of_case(case: &Case, shown: [Vec<&Reading>; 2]) -> Vec<String> {
    let clocks = clocks_mhz(case).map(|[old, new]| format!("{old} against {new} MHz"));
    let sides = SIDES.iter().zip(shown).filter_map(|(name, side)| {
        let noted = side.into_iter().find(|reading| !reading.notes.is_empty())?;
        Some(format!("{name}: {}", noted.notes.join(", ")))
    });
    clocks.into_iter().chain(sides).collect()
}

/// The lowest clock of each side, if they differ.
fn clocks_mhz(case: &Case) -> Option<[u32; 2]> {
    let [old, new] = [0, 1].map(|side| case.side(side).filter_map(|one| one.clock_mhz).min());
    let (old, new) = old.zip(new)?;
    (f64::from(old.abs_diff(new)) > CLOCK_SHARE * f64::from(old)).then_some([old, new])
}

/// The sentences under the table.
pub(super) fn of_runs(runs: &[Vec<Run>; 2], cases: &[Case]) -> Vec<String> {
    let mut notes = Vec::new();
    for (name, side) in SIDES.iter().zip(runs) {
        notes.extend(of_jobs(name, side));
    }
    // Each of these may be the very change that is to be measured, so it is told and not refused.
    notes.extend(changed("driver", runs, |process, _| {
        let drivers = process.devices.iter().filter_map(|device| device.driver());
        drivers.map(str::to_owned).collect()
    }));
    notes.extend(changed("device", runs, |process, _| {
        process.devices.iter().map(model).collect()
    }));
    notes.extend(changed("number of ranks", runs, |_, run| {
        vec![grouped(run.job.size.unwrap_or(run.processes.len() as u64))]
    }));
    notes.extend(changed("number of steps", runs, |process, _| {
        Vec::from_iter(process.progress.map(|progress| grouped(progress.steps)))
    }));
    notes.extend(of_conditions(cases));

    let readings = || cases.iter().flat_map(Case::all).map(|(_, reading)| reading);
    let repeated = readings().filter(|reading| reading.repeat.is_some());
    let repeated = BTreeSet::from_iter(repeated.map(|reading| reading.name.as_str()));
    notes.extend(repeated.into_iter().take(LISTED).map(|name| {
        format!("The name {name} is repeated in a run, so its cases are matched by their times; give each its own name or parameters.")
    }));
    let mut processes = runs.iter().flatten().flat_map(|run| &run.processes);
    let error = processes.find_map(|process| process.error.as_ref());
    notes.extend(error.map(|message| format!("A run met an error: {message}")));
    if runs.iter().all(|side| side.len() == 1) {
        notes.push(
            "The noise is that within each run. Runs differ by more: give several a side."
                .to_owned(),
        );
    }
    notes
}

fn of_jobs(side: &str, runs: &[Run]) -> Vec<String> {
    let sizes = BTreeSet::from_iter(runs.iter().map(|run| (run.job.size, &run.job.ranks)));
    let is_mix = sizes.len() > 1 && runs.iter().any(Run::has_ranks);
    let mut notes = Vec::from_iter(is_mix.then(|| {
        let names = Vec::from_iter(runs.iter().take(LISTED).map(|run| run.job.name()));
        format!(
            "The {side} files are a mix of unlike jobs: {}.",
            names.join("; ")
        )
    }));
    let problems = runs.iter().filter_map(|run| match &run.fault {
        Some(fault) => Some(format!("A new run {}, so it cannot pass.", fault.sentence)),
        None => Some(format!(
            "One {side} run has no file of rank {}.",
            run.job.absent_text()?
        )),
    });
    notes.extend(BTreeSet::from_iter(problems).into_iter().take(LISTED));
    notes
}

fn changed(
    what: &str,
    runs: &[Vec<Run>; 2],
    values: impl Fn(&Process, &Run) -> Vec<String>,
) -> Option<String> {
    let [old, new] = runs.each_ref().map(|side| {
        let of_run =
            |run: &Run| Vec::from_iter(run.processes.iter().flat_map(|one| values(one, run)));
        let all = listed(side.iter().flat_map(of_run));
        if all.is_empty() { "?".to_owned() } else { all }
    });
    (old != new).then(|| format!("The {what} changed from {old} to {new}."))
}

fn of_conditions(cases: &[Case]) -> Vec<String> {
    let clocked = cases.iter().filter_map(clocks_mhz).count() as u64;
    let clocks = (clocked > 0).then(|| {
        let cases = counted(clocked, "case");
        format!("The device's clock differed in {cases}, which alone can change a time.")
    });
    let shared = SIDES.iter().enumerate().filter_map(|(side, name)| {
        let shared = cases
            .iter()
            .any(|case| case.side(side).any(|one| one.shared));
        shared.then(|| format!("One {name} run shared its device with another process."))
    });
    clocks.into_iter().chain(shared).collect()
}
