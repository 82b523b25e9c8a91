//! Comes to the verdict on one case.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::basis::Basis;
use super::cases::{Case, slowest, slowest_rank};
use super::change::{Change, duration};
use super::evidence;
use super::noise::Noise;
use super::notes;
use super::options::{Compare, UNDECIDED_ABOVE};
use super::reading::{BUSY, MEAN, MEDIAN, Pick, Process, Reading};
use super::runs::Run;
use super::shift::{Shift, mean_ns};
use super::verdict::Verdict;
use crate::kernel::short_names;
use crate::units::Scaled;

/// How far a row must rise to be undecided, by the least share that this adds to its run: its mean,
/// or else its median of many calls. Among many short rows, some always meet a stall.
const UNDECIDED: [(f64, [f64; 2]); 3] = [
    (0.05, [UNDECIDED_ABOVE, UNDECIDED_ABOVE]),
    (0.01, [0.8, UNDECIDED_ABOVE]),
    (0.0, [f64::INFINITY, 0.5]),
];
/// The least share by which a count of calls is said to change.
const MORE_CALLS: f64 = 0.01;
/// The share of a case's work that runs on other queues may rise by this much, and up to that.
const MORE_ELSEWHERE: f64 = 0.02;
const MOST_ELSEWHERE: f64 = 0.9;

pub(super) struct Judge<'a> {
    pub(super) compare: &'a Compare,
    pub(super) runs: &'a [Vec<Run<'a>>; 2],
    pub(super) case: &'a Case<'a>,
    pub(super) basis: Basis,
    pub(super) noise: Noise,
}

impl Judge<'_> {
    /// `None` if neither side has a time.
    pub(super) fn change(&self) -> Option<Change> {
        let (_, first) = self.case.all().find(|(_, one)| one.figures.is_some())?;
        let mut notes = Vec::from_iter((self.basis == Basis::Run).then(|| "in total".to_owned()));
        let shifts = self.shift(MEAN).zip(self.shift(MEDIAN));
        let busy = self.shift_within(self.noise.without_host(), BUSY);
        let is_new = (self.case.side(0)).all(|old| old.figures.is_none() && !old.sampled);
        let (figure, shift, mut verdict) = match shifts {
            Some((mean, median)) => {
                let (figure, shift) = self.deciding(mean, median, &mut notes);
                (figure, Some(shift), self.conclude(shift, busy, &mut notes))
            }
            None if is_new => (self.basis.usual_figure(), None, Verdict::Added),
            // Unless the evidence finds more, sampling only skipped it.
            None => (self.basis.usual_figure(), None, Verdict::TooNoisy),
        };
        let looks_slower = shifts.is_some_and(|(mean, median)| self.looks_slower(mean, median));
        let mut fails = self.compare.fails(verdict, looks_slower);

        let fell = |process: &Process, new: &Reading| {
            let both = shift.zip(self.basis.figure(process, new, MEDIAN));
            both.is_some_and(|(all, new)| all.old_ns - new.ns > all.threshold_ns)
        };
        match evidence::gap(self.case, self.runs, fell).filter(|_| verdict != Verdict::Added) {
            Some(gap) => {
                notes.extend(gap.note);
                let allowed = gap.is_absence && self.compare.allow_missing;
                // Where some runs have it, their verdict still counts.
                if verdict != Verdict::Slower && !(allowed && fails && shift.is_some()) {
                    (verdict, fails) = (Verdict::Missing, !allowed);
                }
            }
            None if verdict == Verdict::TooNoisy && shift.is_none() => {
                notes.push("not sampled".to_owned());
            }
            None => {}
        }
        let kernel = busy.and_then(|busy| self.changed_kernel(busy));
        notes.extend(kernel.as_ref().map(|(_, note)| note.clone()));
        notes.extend(notes::of_case(self.case, self.shown(figure)));

        let sides = self.case.estimates(self.basis, figure);
        let jobs = self.runs[1].iter().zip(&self.case.0[1]);
        let jobs = jobs.filter(|(run, _)| run.has_ranks());
        let ranks = jobs.filter_map(|(_, run)| slowest(run, self.basis, figure));
        Some(Change {
            name: first.name.clone(),
            track: first.track.clone(),
            basis: self.basis,
            verdict,
            fails,
            old_ns: mean_ns(&sides[0]),
            new_ns: mean_ns(&sides[1]),
            margin_ns: shift.and_then(|shift| shift.noise_ns),
            busy,
            kernel: kernel.map(|(name, _)| name),
            rank: slowest_rank(ranks.map(|(time, process, _)| (time.ns, &process.name))),
            runs: sides.map(|side| side.len()),
            share_of_run: f64::from(!first.is_outside) * self.case.share_of_run(),
            notes,
        })
    }

    /// The device's busy time in this case, as a row of its own.
    pub(super) fn busy_change(&self) -> Option<Change> {
        let busy = self.shift_within(self.noise.without_host(), BUSY)?;
        let runs = self.case.estimates(self.basis, BUSY).map(|side| side.len());
        let (kernel, note) = self.changed_kernel(busy).unzip();
        Some(Change {
            basis: self.basis,
            busy: Some(busy),
            kernel,
            notes: Vec::from_iter(note),
            ..Change::of_whole("(busy)", busy, runs, self.compare)
        })
    }

    /// A benchmark goes by its median and a region by its mean, unless the other tells more. A few
    /// long calls may be the regression, so a median never clears a mean that rose.
    fn deciding(&self, mean: Shift, median: Shift, notes: &mut Vec<String>) -> (Pick, Shift) {
        use Verdict::{Faster, Same, Slower, TooNoisy};
        let is_benchmark = self.basis == Basis::Sample;
        let by_mean = match (is_benchmark, mean.verdict, median.verdict) {
            (true, other, Slower) => other == Faster,
            (true, Slower, _) => true,
            (true, _, Faster) => !mean.fell(),
            (true, ..) => mean.rose(1.0) && !median.rose(1.0),
            (false, TooNoisy, Slower) => false,
            (false, TooNoisy, Faster) => !mean.fell(),
            (false, TooNoisy, Same) => mean.rose(0.5),
            (false, ..) => true,
        };
        let (figure, shift, note) = match by_mean {
            true => (MEAN, mean, "by the mean"),
            false => (MEDIAN, median, "by the median call"),
        };
        notes.extend((by_mean == is_benchmark).then(|| note.to_owned()));
        (figure, shift)
    }

    /// The statistics' verdict, as far as all else that is known lets it stand.
    fn conclude(&self, shift: Shift, busy: Option<Shift>, notes: &mut Vec<String>) -> Verdict {
        use Verdict::{Faster, Slower, TooNoisy};
        let is_busier = busy.is_some_and(|busy| busy.verdict == Slower);
        let (verdict, note) = match shift.verdict {
            Slower => (Slower, None),
            TooNoisy if shift.rose(1.0) && is_busier => (Slower, Some("by its busy time")),
            _ if self.case.all().any(|(_, one)| one.repeat.is_some()) => {
                (TooNoisy, Some("its name is repeated"))
            }
            Faster if self.work_may_have_moved() => {
                (TooNoisy, Some("its work may be on another queue"))
            }
            TooNoisy => (TooNoisy, notes::of_noise(&shift, self.noise)),
            verdict => (verdict, None),
        };
        notes.extend(note.map(str::to_owned));
        verdict
    }

    /// Whether it rose too far to pass unchecked.
    fn looks_slower(&self, mean: Shift, median: Shift) -> bool {
        let adds = match self.compare.only.is_empty() && self.basis != Basis::Sample {
            true => self.case.share_of_run() * (mean.new_ns / mean.old_ns.max(1.0) - 1.0),
            false => 1.0,
        };
        let mut figures = self.case.all().filter_map(|(_, one)| one.figures);
        // The little that a device waited for a long stretch of the host's can take any value.
        let median_tells =
            !figures.any(|own| own.median.has_few_samples()) && self.noise.host_share <= 1.0;
        UNDECIDED.iter().any(|&(least, [of_mean, of_median])| {
            adds > least && (mean.rose_by(of_mean) || (median_tells && median.rose_by(of_median)))
        })
    }

    /// Whether the new runs saw no work, or left more of it on other queues than the old ones.
    fn work_may_have_moved(&self) -> bool {
        let old = self.case.side(0).filter_map(|old| old.elsewhere);
        let usual = (old.fold(0.0, f64::max) + MORE_ELSEWHERE).min(MOST_ELSEWHERE);
        (self.case.side(1)).any(|new| new.no_work || new.elsewhere > Some(usual))
    }

    /// Whether one side makes more calls in each run than the other in any, which no host explains.
    fn calls_changed(&self) -> bool {
        let [old, new] = self.case.0.each_ref().map(|side| {
            let calls = side.iter().filter_map(|run| {
                let own = run.iter();
                own.map(|(process, one)| one.calls as f64 * self.basis.share(process, one))
                    .reduce(f64::max)
            });
            calls.fold([f64::INFINITY, 0.0], |[least, most], calls| {
                [calls.min(least), calls.max(most)]
            })
        });
        let factor = 1.0 + self.compare.thresholds.relative.max(MORE_CALLS);
        new[0] > old[1] * factor || old[0] > new[1] * factor
    }

    /// The kernel that moved the `busy` time most, with a note on it, if that changed.
    fn changed_kernel(&self, busy: Shift) -> Option<(Arc<str>, String)> {
        let (way, word) = match busy.verdict {
            Verdict::Slower => (1.0, "more"),
            Verdict::Faster => (-1.0, "less"),
            _ => return None,
        };
        let mut changes: BTreeMap<&Arc<str>, f64> = BTreeMap::new();
        for (sign, side) in [-1.0, 1.0].into_iter().zip(&self.case.0) {
            let runs = Vec::from_iter(side.iter().filter_map(|run| slowest(run, self.basis, BUSY)));
            for (time, _, reading) in &runs {
                for (name, share) in &reading.kernels {
                    *changes.entry(name).or_default() += sign * share * time.ns / runs.len() as f64;
                }
            }
        }
        let short = short_names(&Vec::from_iter(changes.keys().map(|&name| &**name)));
        let moved = changes
            .into_iter()
            .zip(short)
            .map(|((name, ns), short)| (way * ns, name, short));
        let (ns, name, short) = moved
            .filter(|own| own.0 > 0.0)
            .max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some((
            name.clone(),
            format!("{} {word} in {short}", Scaled(duration(ns))),
        ))
    }

    /// The reading that stands for each run: its slowest, or its first if none has a time.
    fn shown(&self, pick: Pick) -> [Vec<&Reading>; 2] {
        self.case.0.each_ref().map(|side| {
            Vec::from_iter(side.iter().filter_map(|run| {
                let slowest = slowest(run, self.basis, pick).map(|(.., reading)| reading);
                slowest.or(run.first().map(|&(_, reading)| reading))
            }))
        })
    }

    fn shift(&self, pick: Pick) -> Option<Shift> {
        match self.calls_changed() {
            true => self.shift_within(self.noise.without_host(), pick),
            false => self.shift_within(self.noise, pick),
        }
    }

    fn shift_within(&self, noise: Noise, pick: Pick) -> Option<Shift> {
        let sides = self.case.estimates(self.basis, pick);
        Shift::new(self.compare.thresholds, noise, &sides)
    }
}
