//! One run's figure for a case, with the uncertainty that its own samples give.

use crate::raw::{Histogram, Median};

/// The range of fewer samples holds the true median less than 9 times in 10.
const LEAST_SAMPLES: u64 = 5;

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub(super) ns: f64,
    /// Half its 95% confidence interval. `None` if the samples are too few to tell.
    pub(super) error_ns: Option<f64>,
}

impl Estimate {
    /// The median of `samples` samples, which is not known better than `least_error_ns`.
    pub(super) fn of_median(median: Median, samples: u64, least_error_ns: u64) -> Self {
        let error_ns = median.error_ns().max(least_error_ns) as f64;
        Self {
            ns: median.ns as f64,
            error_ns: (samples >= LEAST_SAMPLES).then_some(error_ns),
        }
    }

    pub(super) fn of_mean(times: &Histogram, least_error_ns: u64) -> Option<Self> {
        let count = times.count();
        let ns = times.totals()?.total_ns as f64 / count as f64;
        let error_ns = (count >= LEAST_SAMPLES).then(|| {
            let error_ns = student_t(count - 1) * (times.variance(ns) / count as f64).sqrt();
            error_ns.max(least_error_ns as f64)
        });
        Some(Self { ns, error_ns })
    }

    pub(super) fn times(self, factor: f64) -> Self {
        Self {
            ns: self.ns * factor,
            error_ns: self.error_ns.map(|ns| ns * factor),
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

/// The 97.5th percentile of Student's t, to within 1%.
pub(super) fn student_t(freedom: u64) -> f64 {
    match freedom {
        0 | 1 => 12.706,
        2 => 4.303,
        3 => 3.182,
        // The first terms of its expansion about the normal distribution.
        _ => {
            1.96 + 2.372 / freedom as f64
                + 2.823 / (freedom as f64).powi(2)
                + 2.556 / (freedom as f64).powi(3)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_t_agrees_with_the_tables() {
        for (freedom, exact) in [
            (4, 2.776),
            (5, 2.571),
            (10, 2.228),
            (30, 2.042),
            (1000, 1.962),
        ] {
            assert!((student_t(freedom) / exact - 1.0).abs() < 0.01, "{freedom}");
        }
    }
}
