//! Judges a whole step, or the whole run where there are no steps, by the host's clock.
//!
//! So it sees what no row does: time between regions, in new ones, and in more calls.

use std::collections::{BTreeMap, HashMap};

use super::basis::Basis;
use super::cases::{Case, slowest_rank};
use super::change::Change;
use super::estimate::Estimate;
use super::noise::Allowance;
use super::notes;
use super::options::{Compare, UNDECIDED_ABOVE};
use super::reading::{MEAN, Process, Reading};
use super::runs::Run;
use super::shift::Shift;
use super::verdict::Verdict;
use crate::units::percent;

/// No host is so much slower from one run to the next.
const MOST_BY_HOST: f64 = 2.5;

/// How the whole counts one case.
#[derive(Clone, Copy)]
struct Term {
    basis: Basis,
    /// The calls that the old runs make in a whole. `None` unless both sides have it.
    old_calls: Option<f64>,
}

/// The outermost regions of one track, for one whole.
#[derive(Default)]
struct Covered {
    time: Estimate,
    /// Of that, the device's own time, and the time of the calls that the old runs make too.
    device_ns: f64,
    known_ns: f64,
    /// Their time in all the run.
    total_ns: f64,
    /// The totals of its set-ups, which are in none of these.
    set_ups_ns: Vec<f64>,
}

/// One process's whole.
struct Whole<'a> {
    process: &'a Process,
    time: Estimate,
    /// Its time outside the regions, in all the run.
    outside_ns: f64,
    /// Its time outside the calls that the old runs make too.
    rest_ns: f64,
    host_share: f64,
}

/// `None` for suites, and where a run has no wall time or cannot pass.
pub(super) fn change<'a>(
    compare: &Compare,
    runs: &[Vec<Run<'a>>; 2],
    cases: &[(Case, Basis)],
    usual: Basis,
    allowance: &Allowance,
) -> Option<Change> {
    let terms = terms(cases, usual);
    let slowest = |run: &Run<'a>| {
        let wholes = run.processes.iter().rev();
        let wholes = wholes.filter_map(|process| Whole::of(process, usual, &terms));
        (wholes.max_by(|a, b| a.time.ns.total_cmp(&b.time.ns))).filter(|_| run.fault.is_none())
    };
    let [old, new]: [Option<Vec<_>>; 2] =
        (runs.each_ref()).map(|side| side.iter().map(slowest).collect());
    let sides = [old?, new?];
    let all = || sides.iter().flatten();
    let noise = allowance.whole(all().map(|one| one.host_share).fold(0.0, f64::max));
    let shift_by = |figure: &dyn Fn(&Whole) -> Estimate| {
        let figures = sides
            .each_ref()
            .map(|side| side.iter().map(figure).collect());
        Shift::new(compare.thresholds, noise, &figures)
    };
    let shift = shift_by(&|one| one.time)?;

    let [old, new] = sides
        .each_ref()
        .map(|side| side.iter().map(|one| one.rest_ns));
    let new_work_ns = new.fold(f64::INFINITY, f64::min) - MOST_BY_HOST * old.fold(0.0, f64::max);
    let looks_slower = shift.rose_by(UNDECIDED_ABOVE);
    let has_new_work = looks_slower && new_work_ns > UNDECIDED_ABOVE * shift.old_ns;
    let mut verdict = if has_new_work {
        Verdict::Slower
    } else {
        shift.verdict
    };

    // Time outside the regions may be a set-up's, which fewer steps make look longer.
    let share = |one: &Whole| usual.share_of_whole(one.process);
    let common = all().map(share).sum::<f64>() / all().count() as f64;
    let if_fixed = shift_by(&|one| Estimate {
        ns: one.time.ns + one.outside_ns * (common - share(one)),
        ..one.time
    })?;
    let is_by_steps = match verdict {
        Verdict::Faster => !if_fixed.fell(),
        _ => shift.rose(1.0) && !if_fixed.rose(1.0),
    };
    let mut notes = Vec::new();
    if is_by_steps {
        verdict = Verdict::TooNoisy;
        notes.push(notes::STEPS_DIFFER.to_owned());
    } else if verdict == Verdict::TooNoisy {
        notes.extend(notes::of_noise(&shift, noise).map(str::to_owned));
    } else if has_new_work {
        notes.push("between regions, in new ones or in more calls".to_owned());
    }
    let outside = sides[0]
        .iter()
        .map(|one| one.outside_ns * share(one) / one.time.ns);
    let outside = outside.fold(1.0, f64::min);
    notes.extend((outside > 0.5).then(|| format!("old: {} in no region", percent(outside))));

    let jobs = runs[1]
        .iter()
        .zip(&sides[1])
        .filter(|(run, _)| run.has_ranks());
    let (name, basis) = match usual {
        Basis::Call => ("(whole run)", Basis::Run),
        _ => ("(whole step)", usual),
    };
    Some(Change {
        basis,
        verdict,
        fails: compare.fails(verdict, looks_slower),
        rank: slowest_rank(jobs.map(|(_, one)| (one.time.ns, &one.process.name))),
        notes,
        ..Change::of_whole(name, shift, sides.each_ref().map(Vec::len), compare)
    })
}

/// Lets the `whole` decide on time that may only have moved: that of added rows, and that outside
/// the regions.
pub(super) fn decide_moved(whole: &Change, rows: &mut [(&Case, Change)], threshold: f64) {
    let slowed = whole.verdict == Verdict::Slower;
    for (case, row) in rows {
        let is_long = case.side(1).any(|new| new.share_of_run > threshold);
        let note = match (slowed, row.fails) {
            (true, false) if row.verdict == Verdict::Added && is_long => "the whole slowed",
            (false, true) if case.side(1).any(|new| new.is_outside) => "the whole decides",
            _ => continue,
        };
        row.fails = slowed;
        row.notes.push(note.to_owned());
    }
}

fn terms<'a>(cases: &[(Case<'a>, Basis)], usual: Basis) -> HashMap<&'a [String], Term> {
    let term = |&(ref case, basis): &(Case<'a>, Basis)| {
        let old = case.0[0].iter().flatten();
        let old_calls =
            old.map(|(process, one)| one.calls as f64 * share(basis, usual, process, one));
        let old_calls = old_calls
            .reduce(f64::max)
            .filter(|_| case.side(1).next().is_some());
        Some((&*case.all().next()?.1.key, Term { basis, old_calls }))
    };
    cases.iter().filter_map(term).collect()
}

/// The share of a reading's calls that falls in one whole.
fn share(basis: Basis, usual: Basis, process: &Process, reading: &Reading) -> f64 {
    match basis {
        Basis::Step(_) => basis.share(process, reading),
        _ => usual.share_of_whole(process),
    }
}

impl<'a> Whole<'a> {
    fn of(process: &'a Process, usual: Basis, terms: &HashMap<&[String], Term>) -> Option<Self> {
        let progress = process
            .progress
            .filter(|own| own.wall_ns > 0 && (own.steps > 0 || usual == Basis::Call))?;
        let (wall_ns, per_whole) = (progress.wall_ns as f64, usual.share_of_whole(process));
        let tracks = by_track(process, usual, terms);
        // Tracks run side by side, so each figure is that of the track with the most of it.
        let most = |figure: fn(&Covered) -> f64| tracks.iter().map(figure).fold(0.0, f64::max);
        let main = (tracks.iter()).max_by(|a, b| a.total_ns.total_cmp(&b.total_ns))?;
        let overlap_ns = progress.overlap_ns as f64;
        let uncovered_ns = wall_ns - main.total_ns;

        // A single call that lasts through the steps, on a track of its own, is no set-up.
        let fits = |&&ns: &&f64| ns <= wall_ns - main.total_ns / 2.0;
        let set_ups = tracks
            .iter()
            .map(|own| own.set_ups_ns.iter().filter(fits).sum());
        let set_up_ns = set_ups
            .fold(progress.lead_in_ns as f64, f64::max)
            .min((uncovered_ns + overlap_ns).max(0.0));
        let outside_ns = uncovered_ns - set_up_ns;
        let ns = main.time.ns + outside_ns * per_whole;
        let device_ns = most(|own| own.device_ns) - overlap_ns * per_whole;
        (ns > 0.0).then(|| Self {
            process,
            time: Estimate { ns, ..main.time },
            outside_ns: outside_ns.max(0.0),
            rest_ns: (ns - most(|own| own.known_ns) + overlap_ns * per_whole).max(0.0),
            host_share: (1.0 - device_ns / ns).clamp(0.0, 1.0),
        })
    }
}

fn by_track(process: &Process, usual: Basis, terms: &HashMap<&[String], Term>) -> Vec<Covered> {
    // One that only a side has is part of the change.
    let is_set_up = |reading: &Reading| {
        let term = terms[&*reading.key];
        term.basis == Basis::Run && term.old_calls.is_some()
    };
    let per_whole = usual.share_of_whole(process);
    let mut tracks: BTreeMap<_, Covered> = BTreeMap::new();
    for reading in &process.readings {
        let Some(total) = reading.figures.and_then(MEAN) else {
            continue;
        };
        let covered = tracks.entry(&reading.track).or_default();
        match (
            reading.parent.map(|at| &process.readings[at]),
            is_set_up(reading),
        ) {
            _ if reading.is_outside => covered.device_ns += reading.device_ns(total.ns * per_whole),
            (None, false) => {
                let term = terms[&*reading.key];
                let share = share(term.basis, usual, process, reading);
                let known = term.old_calls.unwrap_or(0.0) / (reading.calls as f64 * share);
                covered.add(reading, total, share, known.min(1.0));
            }
            (None, true) => covered.set_ups_ns.push(total.ns),
            // It was counted with a region around the loop.
            (Some(parent), true) if !is_set_up(parent) => {
                covered.set_ups_ns.push(total.ns);
                let less = Estimate {
                    ns: -total.ns,
                    ..Estimate::default()
                };
                covered.add(parent, less, per_whole, 1.0);
            }
            (Some(_), _) => {}
        }
    }
    tracks.into_values().collect()
}

impl Covered {
    /// Adds `total`, of which a `share` falls in one whole, and a share of that is `known`.
    fn add(&mut self, reading: &Reading, total: Estimate, share: f64, known: f64) {
        let time = total.times(share);
        self.time = self.time.plus(time);
        self.device_ns += reading.device_ns(time.ns);
        self.known_ns += time.ns * known;
        self.total_ns += total.ns;
    }
}
