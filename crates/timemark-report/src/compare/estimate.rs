//! One run's figure for a case, with the uncertainty that its own samples give.

use crate::raw::{Histogram, Median};
use crate::student;

/// The range of fewer samples holds the true median less than 9 times in 10.
const LEAST_SAMPLES: u64 = 5;
/// The scatter that a sample is taken to have, where there are too few to show theirs.
const SAMPLE_SCATTER: f64 = 0.15;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    pub(super) ns: f64,
    /// Half its 95% confidence interval, as far as its samples tell.
    pub(super) error_ns: f64,
    /// The same downwards. Long calls widen a median's interval only upwards.
    pub(super) error_down_ns: f64,
    /// The further standard error that is assumed, because its samples are few.
    pub(super) assumed_ns: f64,
}

impl Estimate {
    /// The median of `samples` samples, which is not known better than `least_error_ns`.
    pub(super) fn of_median(median: Median, samples: u64, least_error_ns: u64) -> Self {
        let error_ns = median.error_ns().max(least_error_ns) as f64;
        Self {
            error_down_ns: (median.ns - median.low_ns).max(least_error_ns) as f64,
            ..Self::new(median.ns as f64, error_ns, samples)
        }
    }

    /// The mean of `times`, which rests on so many `samples`: more than its calls, if they hold
    /// many others.
    pub(super) fn of_mean(times: &Histogram, samples: u64, least_error_ns: u64) -> Option<Self> {
        let count = times.count();
        let ns = times.totals()?.total_ns as f64 / count as f64;
        let errors = student::interval(count.max(LEAST_SAMPLES) - 1);
        let error_ns = errors * (times.variance(ns) / count as f64).sqrt();
        Some(Self::new(ns, error_ns.max(least_error_ns as f64), samples))
    }

    /// A single sample, which tells nothing of its error.
    pub(super) fn of_one(ns: f64) -> Self {
        Self::new(ns, 0.0, 1)
    }

    fn new(ns: f64, error_ns: f64, samples: u64) -> Self {
        let assumed = match samples {
            LEAST_SAMPLES.. => 0.0,
            few => SAMPLE_SCATTER / (few.max(1) as f64).sqrt(),
        };
        Self {
            ns,
            error_ns,
            error_down_ns: error_ns,
            assumed_ns: assumed * ns,
        }
    }

    /// Whether it rests mostly on samples that are too few to tell its error.
    pub(super) fn has_few_samples(&self) -> bool {
        self.assumed_ns > self.ns * SAMPLE_SCATTER / (LEAST_SAMPLES as f64).sqrt()
    }

    /// The variance of its logarithm.
    pub(super) fn log_variance(&self) -> f64 {
        ((self.error_ns / 1.96).hypot(self.assumed_ns) / self.ns.max(1.0)).powi(2)
    }

    pub(super) fn times(self, factor: f64) -> Self {
        Self {
            ns: self.ns * factor,
            error_ns: self.error_ns * factor,
            error_down_ns: self.error_down_ns * factor,
            assumed_ns: self.assumed_ns * factor,
        }
    }

    /// With an error of at least this `share` of it.
    pub(super) fn doubted(self, share: f64) -> Self {
        Self {
            error_ns: self.error_ns.max(share * self.ns),
            error_down_ns: self.error_down_ns.max(share * self.ns),
            ..self
        }
    }

    /// The sum of two independent figures.
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            ns: self.ns + other.ns,
            error_ns: self.error_ns.hypot(other.error_ns),
            error_down_ns: self.error_down_ns.hypot(other.error_down_ns),
            assumed_ns: self.assumed_ns.hypot(other.assumed_ns),
        }
    }

    /// Another figure, whose error is the same share of it.
    pub(super) fn moved_to(self, ns: f64) -> Self {
        Self {
            ns,
            ..self.times(ns / self.ns.max(1.0))
        }
    }
}

pub(super) fn mean(runs: &[Estimate], figure: fn(&Estimate) -> f64) -> f64 {
    runs.iter().map(figure).sum::<f64>() / runs.len() as f64
}

pub(super) fn log(run: &Estimate) -> f64 {
    run.ns.max(1.0).ln()
}

/// The standard deviation of the runs' logarithms about their sides' means. `None` unless each
/// side has a run, and one has several.
pub(super) fn scatter(old: &[Estimate], new: &[Estimate]) -> Option<f64> {
    let squares = [old, new].into_iter().flat_map(|side| {
        let middle = mean(side, log);
        side.iter().map(move |run| (log(run) - middle).powi(2))
    });
    let runs = old.len() + new.len();
    (runs > 2 && !old.is_empty() && !new.is_empty())
        .then(|| (squares.sum::<f64>() / (runs - 2) as f64).sqrt())
}
