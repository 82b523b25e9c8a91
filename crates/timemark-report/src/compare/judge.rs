//! Comes to the verdict on one case.

use std::sync::Arc;

use super::basis::Basis;
use super::cases::{Case, Readings};
use super::estimate::Estimate;
use super::reading::{Figures, Process, Reading};
use super::runs::Run;
use super::shift::{Shift, mean_ns};
use super::{Change, Compare, Verdict, evidence, notes};

/// No host is so much slower from one run to the next.
const MOST_BY_HOST: f64 = 3.0;
/// The calls rose if they did by this factor.
const MORE_CALLS: f64 = 1.01;
/// The share of a case's work that runs on other queues may rise by this much, and up to that.
const MORE_ELSEWHERE: f64 = 0.02;
const MOST_ELSEWHERE: f64 = 0.9;

type Pick = fn(Figures) -> Option<Estimate>;

const MEAN: Pick = |figures| Some(figures.mean);
const MEDIAN: Pick = |figures| Some(figures.median);
const BUSY: Pick = |figures| figures.busy;

pub(super) struct Judge<'a> {
    pub(super) compare: Compare,
    pub(super) runs: &'a [Vec<Run<'a>>; 2],
    pub(super) case: &'a Case<'a>,
    pub(super) basis: Basis,
}

impl Judge<'_> {
    /// `None` if neither side has a time.
    pub(super) fn change(&self) -> Option<Change> {
        let (_, first) = self.case.all().find(|(_, one)| one.figures.is_some())?;
        let mut notes = Vec::from_iter((self.basis == Basis::Run).then(|| "in total".to_owned()));
        let (figure, note) = self.deciding_figure();
        notes.extend(note.map(str::to_owned));
        let (sides, shift, busy) = (self.estimates(figure), self.shift(figure), self.shift(BUSY));

        let mut verdict = match shift {
            Some(shift) => shift.verdict,
            None if sides[0].is_empty() && !self.case.side(0).any(|old| old.sampled) => {
                Verdict::Added
            }
            // Unless the evidence finds more, sampling only skipped it.
            None => Verdict::TooNoisy,
        };
        if let Some(shift) = shift {
            if let Some(doubt) = self.doubt(shift, busy) {
                verdict = Verdict::TooNoisy;
                notes.push(doubt.to_owned());
            } else if verdict == Verdict::TooNoisy
                && shift.rose(1.0)
                && busy.is_some_and(|busy| busy.verdict == Verdict::Slower)
            {
                verdict = Verdict::Slower;
                notes.push("by its busy time".to_owned());
            }
        }
        let mut fails = verdict.fails() || (self.compare.strict && verdict == Verdict::TooNoisy);

        let fell = |process: &Process, new: &Reading| {
            let both = shift.zip(self.figure(process, new, MEDIAN));
            both.is_some_and(|(all, new)| all.old_ns - new.ns > all.threshold_ns)
        };
        let gap = evidence::gap(self.case, self.runs, fell).filter(|_| verdict != Verdict::Added);
        match gap {
            Some(gap) => {
                notes.extend(gap.note);
                if verdict != Verdict::Slower {
                    // Where some runs have it, their verdict still counts.
                    let allowed = gap.is_absence && self.compare.allow_missing;
                    (verdict, fails) = (Verdict::Missing, !allowed || (fails && shift.is_some()));
                }
            }
            None if verdict != Verdict::TooNoisy => {}
            None if shift.is_none() => notes.push("not sampled".to_owned()),
            None => {
                let few = shift.is_some_and(|shift| shift.noise_ns.is_none());
                notes.extend(few.then(|| "too few samples".to_owned()));
            }
        }
        notes.extend(notes::of_case(self.case, self.shown(figure)));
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
            rank: self.slowest_rank(figure),
            runs: sides.map(|side| side.len()),
            notes,
        })
    }

    /// A benchmark goes by its median and a region by its mean, unless the other tells more. A few
    /// long calls may be the regression, so a median never clears a mean that rose.
    fn deciding_figure(&self) -> (Pick, Option<&'static str>) {
        use Verdict::{Faster, Same, Slower, TooNoisy};
        let both = self.shift(MEAN).zip(self.shift(MEDIAN));
        if self.basis == Basis::Sample {
            let by_mean = both.is_some_and(|(mean, median)| match (median.verdict, mean.verdict) {
                (Slower, other) => other == Faster,
                (_, Slower) => true,
                (Faster, _) => !mean.fell(),
                _ => mean.rose(1.0) && median.verdict == Same,
            });
            return if by_mean {
                (MEAN, Some("by the mean"))
            } else {
                (MEDIAN, None)
            };
        }
        let by_median = both.is_some_and(|(mean, median)| match (mean.verdict, median.verdict) {
            (TooNoisy, Slower) => true,
            (TooNoisy, Faster) => mean.fell(),
            (TooNoisy, Same) => !mean.rose(0.5),
            _ => false,
        });
        if by_median {
            (MEDIAN, Some("by the median call"))
        } else {
            (MEAN, None)
        }
    }

    /// Why the statistics' verdict cannot stand.
    fn doubt(&self, shift: Shift, busy: Option<Shift>) -> Option<&'static str> {
        let repeated = self.case.all().any(|(_, one)| one.repeat.is_some());
        // A slower host makes more calls wait for it, so it is the slower side that tells.
        let by_host = |slower: usize, [low_ns, high_ns]: [f64; 2]| {
            let calls = [1 - slower, slower].map(|side| self.calls(side));
            self.runs.iter().all(|side| side.len() == 1)
                && self
                    .slowest(&self.case.0[slower][0], MEAN)
                    .is_some_and(|(.., one)| one.launch_bound)
                && high_ns <= MOST_BY_HOST * low_ns
                && calls[1] <= calls[0] * MORE_CALLS
                && busy.is_none_or(|busy| {
                    if slower == 1 {
                        !busy.rose(1.0)
                    } else {
                        !busy.fell()
                    }
                })
        };
        const HOST: &str = "launch-bound, and hosts differ between runs";
        match shift.verdict {
            Verdict::Slower => by_host(1, [shift.old_ns, shift.new_ns]).then_some(HOST),
            _ if repeated => Some("its name is repeated"),
            Verdict::Faster if self.work_may_have_moved() => {
                Some("its work may be on another queue")
            }
            Verdict::Faster => by_host(0, [shift.new_ns, shift.old_ns]).then_some(HOST),
            _ => None,
        }
    }

    /// Whether the new runs saw no work, or left more of it on other queues than the old ones.
    fn work_may_have_moved(&self) -> bool {
        let old = self
            .case
            .side(0)
            .filter_map(|old| old.elsewhere)
            .fold(0.0, f64::max);
        let usual = (old + MORE_ELSEWHERE).min(MOST_ELSEWHERE);
        self.case
            .side(1)
            .any(|new| new.no_work || new.elsewhere > Some(usual))
    }

    /// The most calls of a process on one side, on the case's basis.
    fn calls(&self, side: usize) -> f64 {
        let readings = self.case.0[side].iter().flatten();
        let calls =
            readings.map(|(process, one)| one.calls as f64 * self.basis.share(process, one));
        calls.fold(0.0, f64::max)
    }

    /// One process's figure, on the case's basis.
    fn figure(&self, process: &Process, reading: &Reading, pick: Pick) -> Option<Estimate> {
        Some(pick(reading.figures?)?.times(self.basis.share(process, reading)))
    }

    /// A job's figure is that of its slowest process.
    fn slowest<'r>(
        &self,
        run: &Readings<'r>,
        pick: Pick,
    ) -> Option<(Estimate, &'r Arc<str>, &'r Reading)> {
        let figures = run.iter().rev().filter_map(|&(process, reading)| {
            Some((self.figure(process, reading, pick)?, &process.name, reading))
        });
        figures.max_by(|a, b| a.0.ns.total_cmp(&b.0.ns))
    }

    fn estimates(&self, pick: Pick) -> [Vec<Estimate>; 2] {
        let figure = |run| Some(self.slowest(run, pick)?.0);
        (self.case.0.each_ref()).map(|side| side.iter().filter_map(figure).collect())
    }

    /// The reading that stands for each run: its slowest, or its first if none has a time.
    fn shown(&self, pick: Pick) -> [Vec<&Reading>; 2] {
        self.case.0.each_ref().map(|side| {
            Vec::from_iter(side.iter().filter_map(|run| {
                let slowest = self.slowest(run, pick).map(|(.., reading)| reading);
                slowest.or(run.first().map(|&(_, reading)| reading))
            }))
        })
    }

    fn shift(&self, pick: Pick) -> Option<Shift> {
        let [old, new] = self.estimates(pick);
        Shift::new(self.compare.thresholds, &old, &new)
    }

    /// The rank that is the slowest in most of the new jobs.
    fn slowest_rank(&self, pick: Pick) -> Option<Arc<str>> {
        let jobs = self.runs[1].iter().zip(&self.case.0[1]);
        let jobs = jobs.filter(|(run, _)| run.has_ranks());
        let mut slowest = Vec::from_iter(jobs.filter_map(|(_, run)| self.slowest(run, pick)));
        slowest.sort_by(|a, b| a.0.ns.total_cmp(&b.0.ns));
        let names = || slowest.iter().map(|&(_, name, _)| name);
        names()
            .max_by_key(|&name| names().filter(|&other| other == name).count())
            .cloned()
    }
}
