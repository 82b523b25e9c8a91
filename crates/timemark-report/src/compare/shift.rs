//! The statistics: how far one figure moved from the old runs to the new, and whether that counts.
//!
//! The scatter between runs is taken of logarithms, so that it does not grow with a regression.
//! The constants trade false alarms against misses, which the test `gate_rates` counts.

use std::time::Duration;

use super::Verdict;
use super::estimate::{Estimate, student_t};

/// The share of the threshold by which the interval between runs must stay clear of no change.
const INTERVAL_CLEARANCE: f64 = 0.1;

/// The thresholds that must lie between the sides' nearest runs, for their order alone to count.
/// Of three runs in all, the lone one is the slowest too often for less than a whole one.
fn gap_in_thresholds(runs: usize) -> f64 {
    if runs == 3 { 1.05 } else { 0.88 }
}

/// A change counts if it passes both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Thresholds {
    pub(super) relative: f64,
    pub(super) absolute: Duration,
}

/// One figure of one case, on both sides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Shift {
    pub(super) old_ns: f64,
    pub(super) new_ns: f64,
    /// Half the 95% confidence interval of the change: from the scatter between runs or from
    /// their own samples, whichever gives more. `None` if neither tells.
    pub(super) noise_ns: Option<f64>,
    pub(super) threshold_ns: f64,
    pub(super) verdict: Verdict,
}

impl Shift {
    /// `None` if a side has no run.
    pub(super) fn new(thresholds: Thresholds, old: &[Estimate], new: &[Estimate]) -> Option<Self> {
        let (old_ns, new_ns) = (mean_ns(old)?, mean_ns(new)?);
        let threshold_ns =
            (old_ns * thresholds.relative).max(thresholds.absolute.as_nanos() as f64);
        let between_ns = margin_between(old, new).map(|margin| margin * old_ns);
        let noise_ns = between_ns.into_iter().chain(margin_within_ns(old, new));
        let noise_ns = noise_ns.reduce(f64::max);
        let verdict = match noise_ns {
            _ if exceeds(new, old, threshold_ns) => Verdict::Slower,
            _ if exceeds(old, new, threshold_ns) => Verdict::Faster,
            Some(noise_ns) if (new_ns - old_ns).abs() + noise_ns <= threshold_ns => Verdict::Same,
            _ => Verdict::TooNoisy,
        };
        Some(Self {
            old_ns,
            new_ns,
            noise_ns,
            threshold_ns,
            verdict,
        })
    }

    /// Whether it rose by more than so many thresholds, whatever the noise.
    pub(super) fn rose(&self, thresholds: f64) -> bool {
        self.new_ns - self.old_ns > thresholds * self.threshold_ns
    }

    /// Whether it fell by more than the threshold, whatever the noise.
    pub(super) fn fell(&self) -> bool {
        self.old_ns - self.new_ns > self.threshold_ns
    }
}

/// The mean of the runs' figures. `None` if there is no run.
pub(super) fn mean_ns(runs: &[Estimate]) -> Option<f64> {
    (!runs.is_empty()).then(|| mean(runs, |run| run.ns))
}

fn mean(runs: &[Estimate], figure: fn(&Estimate) -> f64) -> f64 {
    runs.iter().map(figure).sum::<f64>() / runs.len() as f64
}

fn log(run: &Estimate) -> f64 {
    run.ns.max(1.0).ln()
}

/// Whether the runs `high` take longer than the runs `low`, by more than the threshold and chance.
fn exceeds(high: &[Estimate], low: &[Estimate], threshold_ns: f64) -> bool {
    // A disturbed run on either side widens the interval, and must not save the others.
    let [quick_high, quick_low] = [high, low].map(without_slowest_quarter);
    mean(high, |run| run.ns) - mean(low, |run| run.ns) > threshold_ns
        && (is_beyond_noise(high, low, threshold_ns)
            || is_beyond_noise(&quick_high, &quick_low, threshold_ns)
            || lies_apart(high, low, threshold_ns))
}

fn without_slowest_quarter(runs: &[Estimate]) -> Vec<Estimate> {
    let mut runs = runs.to_vec();
    runs.sort_by(|a, b| a.ns.total_cmp(&b.ns));
    runs.truncate(runs.len() - runs.len() / 4);
    runs
}

fn is_beyond_noise(high: &[Estimate], low: &[Estimate], threshold_ns: f64) -> bool {
    let low_ns = mean(low, |run| run.ns);
    let change_ns = mean(high, |run| run.ns) - low_ns;
    let clearance = (INTERVAL_CLEARANCE * threshold_ns / low_ns.max(1.0)).ln_1p();
    let tests = [
        margin_within_ns(low, high).map(|margin_ns| change_ns > margin_ns),
        margin_between(low, high)
            .map(|margin| mean(high, log) - mean(low, log) > margin + clearance),
    ];
    change_ns > threshold_ns && tests.contains(&Some(true)) && !tests.contains(&Some(false))
}

/// Whether each of `high` is clearly longer than each of `low`, and some pair of them differs by
/// more than their own samples allow. The scatter among `high` then makes no difference.
fn lies_apart(high: &[Estimate], low: &[Estimate], threshold_ns: f64) -> bool {
    let least = |runs: &[Estimate], errors: f64| {
        let ends = runs
            .iter()
            .map(|run| run.ns + errors * run.error_ns.unwrap_or(0.0));
        ends.fold(f64::INFINITY, f64::min)
    };
    let most = |runs: &[Estimate], errors: f64| {
        let ends = runs
            .iter()
            .map(|run| run.ns + errors * run.error_ns.unwrap_or(0.0));
        ends.fold(f64::NEG_INFINITY, f64::max)
    };
    let runs = high.len() + low.len();
    let scale = most(low, 0.0).max(1.0) / mean(low, |run| run.ns).max(1.0);
    runs > 2
        && least(high, 0.0) - most(low, 0.0) > gap_in_thresholds(runs) * threshold_ns * scale
        && most(high, -1.0) > least(low, 1.0)
}

/// Half the interval of the difference between the sides' means, from the runs' own samples.
fn margin_within_ns(old: &[Estimate], new: &[Estimate]) -> Option<f64> {
    let squares = [old, new].into_iter().flat_map(|side| {
        let count = side.len() as f64;
        side.iter()
            .map(move |run| Some((run.error_ns? / count).powi(2)))
    });
    squares.sum::<Option<f64>>().map(f64::sqrt)
}

/// Half the interval of the logarithm of the sides' ratio, from the scatter between their runs.
fn margin_between(old: &[Estimate], new: &[Estimate]) -> Option<f64> {
    let (mut scatter, mut weight) = (0.0, 0.0);
    for side in [old, new] {
        let middle = mean(side, log);
        scatter += side
            .iter()
            .map(|run| (log(run) - middle).powi(2))
            .sum::<f64>();
        weight += 1.0 / side.len() as f64;
    }
    let freedom = (old.len() + new.len() - 2) as u64;
    (freedom > 0).then(|| student_t(freedom) * (scatter / freedom as f64 * weight).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_holds_the_ratio_of_equal_sides_19_times_in_20() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (old, new) in [(3, 3), (5, 1), (2, 8)] {
            let mut side = |runs| {
                let run = |_| Estimate {
                    ns: (0..12).map(|_| rng.f64()).sum::<f64>().exp(),
                    error_ns: None,
                };
                Vec::from_iter((0..runs).map(run))
            };
            let held = (0..4000).filter(|_| {
                let (old, new) = (side(old), side(new));
                (mean(&old, log) - mean(&new, log)).abs() <= margin_between(&old, &new).unwrap()
            });
            assert!((3750..3850).contains(&held.count()));
        }
    }
}
