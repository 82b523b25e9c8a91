//! What a comparison says beside its verdicts.

use std::collections::BTreeSet;

use super::cases::Case;
use super::change::Change;
use super::noise::Noise;
use super::reading::{Process, Reading, listed, model};
use super::runs::Run;
use super::shift::{RUNS_THAT_TELL, Shift};
use crate::table::printable;
use crate::units::{counted, grouped};

const SIDES: [&str; 2] = ["old", "new"];
/// Clocks differ if they are this share apart.
const CLOCK_SHARE: f64 = 0.02;
/// The most names that a sentence lists.
const LISTED: usize = 8;

pub(super) const STEPS_DIFFER: &str = "the counts of steps differ";
const BY_HOST: &str = "hosts differ between runs";
const FEW_SAMPLES: &str = "too few samples";

/// Why a figure is too noisy, where its column `noise` does not say it.
pub(super) fn of_noise(shift: &Shift, noise: Noise) -> Option<&'static str> {
    let moved = shift.rose(1.0) || shift.fell();
    match shift.noise_ns {
        None => Some(FEW_SAMPLES),
        Some(_) => (moved && noise.is_the_hosts()).then_some(BY_HOST),
    }
}

/// What would settle those of `changes` that fail, which are all too noisy.
pub(super) fn to_settle<'a>(
    changes: impl Iterator<Item = &'a Change>,
    runs: [usize; 2],
) -> Option<String> {
    let open = Vec::from_iter(changes.filter(|change| change.fails));
    let noted = |note: &str| {
        open.iter()
            .any(|one| one.notes.iter().any(|own| own == note))
    };
    let more_runs = match runs[0] + runs[1] < RUNS_THAT_TELL {
        true => "give three or more runs a side, made in turns",
        false => "give more runs, made in turns on a quiet machine",
    };
    let is_wide = |one: &&Change| {
        one.noise()
            .is_none_or(|noise| Some(2.0 * noise) > one.relative())
    };
    let lacks_busy =
        open.iter().all(|one| one.busy.is_none()) && open[..].iter().any(|one| one.track.is_some());
    let cures = [
        (noted(STEPS_DIFFER), "run as many steps on each side"),
        (true, more_runs),
        (open.iter().any(is_wide), "make each run longer"),
        (
            noted(BY_HOST) && lacks_busy,
            "on CUDA turn on kernel times, which tell the device's time from the host's",
        ),
    ];
    let cures = Vec::from_iter(cures.iter().filter(|cure| cure.0).map(|cure| cure.1));
    let what = match open[..] {
        [] => return None,
        [only] => format!("{} looks", only.name),
        [first, ..] => format!(
            "{} and {} more look",
            first.name,
            grouped(open.len() as u64 - 1)
        ),
    };
    let what = printable(&what);
    Some(format!(
        "{what} over 25% slower, which may be noise. To settle it, {}. --allow-noisy (`allow_noisy` in a program) passes it unchecked.",
        cures.join("; or ")
    ))
}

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
pub(super) fn of_runs(runs: &[Vec<Run>; 2], cases: &[&Case]) -> Vec<String> {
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

    let readings = || {
        cases
            .iter()
            .flat_map(|case| case.all())
            .map(|(_, reading)| reading)
    };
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
            "The noise is that within each run. The usual scatter between runs is assumed: give three a side to measure it."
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

fn of_conditions(cases: &[&Case]) -> Vec<String> {
    let clocked = cases.iter().copied().filter_map(clocks_mhz).count() as u64;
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
