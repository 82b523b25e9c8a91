//! Whether the new runs show enough of a case for it to pass. This comes before any statistics.

use super::cases::{Case, Readings};
use super::reading::{Process, Reading};
use super::runs::Run;
use crate::units::{grouped, percent, ratio};

/// A case may lose this share of the calls that it tried to time.
const MOST_LOST: f64 = 0.1;

/// What the new runs lack.
pub(super) struct Gap {
    pub(super) note: Option<String>,
    /// Whether sound runs just do not have the case, which the user may allow.
    pub(super) is_absence: bool,
}

/// `fell` says whether a reading lies below the old runs by more than the threshold.
pub(super) fn gap(
    case: &Case,
    [old_runs, new_runs]: &[Vec<Run>; 2],
    fell: impl Fn(&Process, &Reading) -> bool,
) -> Option<Gap> {
    let old_pending = case
        .side(0)
        .map(|old| share(old.pending, old))
        .fold(0.0, f64::max);
    let old_saw_work = !case.side(0).any(|old| old.no_work);
    let flaw = |process: &Process, new: &Reading| {
        let (lost, pending) = (share(new.lost, new), share(new.pending, new));
        if new.lost > 1 && lost > MOST_LOST {
            Some(format!("{} lost", percent(lost)))
        } else if new.pending > 1 && pending > (old_pending + MOST_LOST).min(0.5) {
            Some(format!("{} unfinished", percent(pending)))
        } else if new.no_work && old_saw_work && fell(process, new) {
            Some("its work is gone".to_owned())
        } else {
            (new.figures.is_none() && !new.sampled).then(|| "no time".to_owned())
        }
    };
    let runs = || new_runs.iter().zip(&case.0[1]);
    let unsound = runs().find_map(|(run, readings)| {
        let own = readings.iter().find_map(|(process, reading)| {
            let flaw = flaw(process, reading)?;
            Some(if run.has_ranks() {
                format!("{flaw} on {}", process.name)
            } else {
                flaw
            })
        });
        run.fault.as_ref().map(|fault| fault.brief.clone()).or(own)
    });
    if unsound.is_some() {
        return Some(Gap {
            note: unsound,
            is_absence: false,
        });
    }

    let lacking = runs().filter(|(_, readings)| readings.is_empty()).count();
    let note = match lacking {
        0 => Some(runs().find_map(|(run, readings)| absent_rank(run, readings, case, old_runs))?),
        _ if lacking == new_runs.len() => None,
        _ => {
            let [lacking, all] = [lacking, new_runs.len()].map(|count| grouped(count as u64));
            Some(format!("not in {lacking} of {all} new runs"))
        }
    };
    Some(Gap {
        note,
        is_absence: true,
    })
}

fn share(count: u64, reading: &Reading) -> f64 {
    ratio(count, count.saturating_add(reading.timed)).unwrap_or(0.0)
}

/// Names a rank that lacks the case, if fewer have it than in each old job of that size.
fn absent_rank(run: &Run, readings: &Readings, case: &Case, old_runs: &[Run]) -> Option<String> {
    let old = old_runs.iter().zip(&case.0[0]);
    let alike = old.filter(|(old, _)| old.processes.len() == run.processes.len());
    let fewest = alike.map(|(_, old)| old).min_by_key(|old| old.len())?;
    let mut names = fewest.iter().map(|(process, _)| &process.name);
    let lacks = |name: &&_| readings.iter().all(|(process, _)| process.name != **name);
    (readings.len() < fewest.len()).then(|| Some(format!("not on {}", names.find(lacks)?)))?
}
