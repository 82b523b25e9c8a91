//! What a case's time is taken for, so that runs of different lengths can be compared.

use super::estimate::Estimate;
use super::reading::{MEAN, MEDIAN, Pick, Process, Reading};
use super::runs::Run;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Basis {
    /// One run of a benchmark's work.
    Sample,
    /// One step. With a rate, every run is taken to make so many calls in it.
    Step(Option<f64>),
    /// One call, since some process that has it has no steps.
    Call,
    /// The whole run, since the calls do not grow with the steps.
    Run,
}

impl Basis {
    /// The basis of most cases. A job has steps if any of its processes has, unlike its helpers.
    pub(super) fn usual<'a>(runs: impl Iterator<Item = &'a Run<'a>>) -> Self {
        let steps = |run: &Run| {
            run.processes
                .iter()
                .filter_map(|one| Some(one.progress?.steps))
                .max()
        };
        match runs.map(steps).min() {
            Some(Some(0)) => Self::Call,
            Some(Some(_)) => Self::Step(None),
            _ => Self::Sample,
        }
    }

    /// The basis of one case, where `self` is the usual one.
    pub(super) fn of(self, case: &[(&Process, &Reading)]) -> Self {
        let counts = || {
            case.iter()
                .map(|(process, one)| (steps(process), one.calls, one.recurs))
        };
        // With no steps, the calls of `(outside)` only count how often the profile was read.
        if case
            .iter()
            .any(|(process, one)| one.is_outside && steps(process) == 0)
        {
            return Self::Run;
        }
        let (Self::Step(_), Some(shortest), Some(longest)) = (self, counts().min(), counts().max())
        else {
            return self;
        };
        if shortest.0 == 0 {
            return Self::Call;
        }
        if shortest.0 == longest.0 {
            // Spread over many steps, a set-up's change would fall under the absolute threshold.
            let once = longest.0 > 1 && counts().all(|(.., recurs)| recurs == Some(false));
            return if once { Self::Run } else { self };
        }
        // One more step may hold one more call of a rare region, or none.
        let rates = |slack: f64| {
            counts().map(move |(steps, calls, _)| (calls as f64 + slack) / steps as f64)
        };
        let at_one_rate =
            rates(-1.0).fold(0.0, f64::max) < rates(1.0).fold(f64::INFINITY, f64::min);
        let (steps, calls, recurs) = longest;
        let in_step = at_one_rate && calls > shortest.1 && calls >= steps;
        // So many outputs, spread over a run of any length.
        let fixed = !at_one_rate && calls == shortest.1 && calls < shortest.0;
        if fixed || !(in_step || recurs.unwrap_or(calls != shortest.1 || calls >= steps)) {
            return Self::Run;
        }
        // The single call around a loop has no rate.
        Self::Step((at_one_rate && calls > 1).then(|| calls as f64 / steps as f64))
    }

    /// The share of a reading's figures, which are of all its calls, that falls on this basis.
    pub(super) fn share(self, process: &Process, reading: &Reading) -> f64 {
        match self {
            Self::Sample | Self::Run => 1.0,
            Self::Step(None) => 1.0 / steps(process) as f64,
            Self::Step(Some(rate)) => rate / reading.calls as f64,
            Self::Call => 1.0 / reading.calls as f64,
        }
    }

    /// One process's figure on this basis.
    pub(super) fn figure(
        self,
        process: &Process,
        reading: &Reading,
        pick: Pick,
    ) -> Option<Estimate> {
        let figures = reading.figures?.doubted(reading.doubt);
        Some(pick(figures)?.times(self.share(process, reading)))
    }

    /// A benchmark usually goes by its median, and a region by its mean.
    pub(super) fn usual_figure(self) -> Pick {
        if self == Self::Sample { MEDIAN } else { MEAN }
    }

    /// The share of a run that is one whole, where `self` is the usual basis.
    pub(super) fn share_of_whole(self, process: &Process) -> f64 {
        match self {
            Self::Step(_) => 1.0 / steps(process).max(1) as f64,
            _ => 1.0,
        }
    }

    /// Its name in CSV and JSON.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Sample => "sample",
            Self::Step(_) => "step",
            Self::Call => "call",
            Self::Run => "run",
        }
    }
}

fn steps(process: &Process) -> u64 {
    process.progress.map_or(0, |progress| progress.steps)
}
