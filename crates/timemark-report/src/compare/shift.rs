//! The statistics: how far one figure moved from the old runs to the new, and whether that counts.
//!
//! The scatter between runs is taken of logarithms, so that it does not grow with a regression.

use std::time::Duration;

use super::estimate::{Estimate, log, mean, scatter};
use super::noise::Noise;
use super::pairs::Pairs;
use super::verdict::Verdict;
use crate::student;

/// The usual scatter is trusted as if so many degrees of freedom had shown it.
const USUAL_FREEDOM: u64 = 30;
/// Fewer runs in all can agree by chance: a host keeps one speed for a while.
pub(super) const RUNS_THAT_TELL: usize = 5;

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
    pub(super) fn new(
        thresholds: Thresholds,
        noise: Noise,
        sides @ [old, new]: &[Vec<Estimate>; 2],
    ) -> Option<Self> {
        let (old_ns, new_ns) = (mean_ns(old)?, mean_ns(new)?);
        let threshold_ns =
            (old_ns * thresholds.relative).max(thresholds.absolute.as_nanos() as f64);
        let between_ns = margin_between(old, new).map(|margin| margin * old_ns);
        let few = old.iter().chain(new).any(Estimate::has_few_samples);
        let within_ns = (!few).then(|| margin_within_ns(old, new));
        let pairs = Pairs::new(sides, noise.rounds);
        let noise_ns = match &pairs {
            Some(pairs) => Some(pairs.margin() * old_ns),
            None => between_ns.into_iter().chain(within_ns).reduce(f64::max),
        };
        let moved = |sign, high, low| match &pairs {
            Some(pairs) => pairs.lean(sign, noise.chance),
            None => exceeds(high, low, noise),
        };
        let change_ns = new_ns - old_ns;
        let verdict = match noise_ns {
            _ if change_ns > threshold_ns && moved(1.0, new, old) => Verdict::Slower,
            _ if -change_ns > threshold_ns && moved(-1.0, old, new) => Verdict::Faster,
            Some(noise_ns) if change_ns.abs() + noise_ns <= threshold_ns => Verdict::Same,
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

    /// Whether it rose by more than the threshold and this share, whatever the noise.
    pub(super) fn rose_by(&self, share: f64) -> bool {
        self.rose(1.0) && self.new_ns > self.old_ns * (1.0 + share)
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

/// Whether the runs `high` take longer than the runs `low`, by more than chance.
fn exceeds(high: &[Estimate], low: &[Estimate], noise: Noise) -> bool {
    let high = &Vec::from_iter(high.iter().map(|&run| Estimate {
        error_ns: run.error_down_ns,
        ..run
    }));
    // A disturbed run on either side widens the interval, and must not save the others.
    let [quick_high, quick_low] = [high, low].map(without_slowest_quarter);
    is_beyond_noise(high, low, noise) || is_beyond_noise(&quick_high, &quick_low, noise)
}

fn without_slowest_quarter(runs: &[Estimate]) -> Vec<Estimate> {
    let mut runs = runs.to_vec();
    runs.sort_by(|a, b| a.ns.total_cmp(&b.ns));
    runs.truncate(runs.len() - runs.len() / 4);
    runs
}

fn is_beyond_noise(high: &[Estimate], low: &[Estimate], noise: Noise) -> bool {
    // One stall can make a mean many times as long, which no logarithm shows to be chance.
    if mean(high, |run| run.ns) - mean(low, |run| run.ns) <= margin_within_ns(low, high) {
        return false;
    }
    let stands_out = |change: f64, scatter: f64, freedom| {
        student::tail(change / (scatter * weight(low, high)), freedom) < noise.chance
    };
    let own = mean(low, Estimate::log_variance).midpoint(mean(high, Estimate::log_variance));
    let usual = noise.scatter().hypot(own.sqrt());
    let seen = scatter(low, high).unwrap_or(0.0);
    let change = mean(high, log) - mean(low, log);
    let gap = high.iter().map(log).fold(f64::INFINITY, f64::min)
        - low.iter().map(log).fold(0.0, f64::max);
    let runs = high.len() + low.len();

    stands_out(change, usual.max(seen), USUAL_FREEDOM)
        // A regression may scatter widely, with each of its runs beyond every other.
        || stands_out(gap, usual, USUAL_FREEDOM)
        // Enough runs show that this machine is steadier than usual.
        || (runs >= RUNS_THAT_TELL && stands_out(change, seen, runs as u64 - 2))
}

/// The standard error of the difference between the sides' means, for a scatter of 1.
fn weight(old: &[Estimate], new: &[Estimate]) -> f64 {
    (1.0 / old.len() as f64 + 1.0 / new.len() as f64).sqrt()
}

/// Half the interval of the difference between the sides' means, from the runs' own samples.
fn margin_within_ns(old: &[Estimate], new: &[Estimate]) -> f64 {
    let squares = [old, new].into_iter().flat_map(|side| {
        let count = side.len() as f64;
        side.iter().map(move |run| (run.error_ns / count).powi(2))
    });
    squares.sum::<f64>().sqrt()
}

/// Half the interval of the logarithm of the sides' ratio, from the scatter between their runs.
fn margin_between(old: &[Estimate], new: &[Estimate]) -> Option<f64> {
    let error = scatter(old, new)? * weight(old, new);
    Some(student::interval((old.len() + new.len() - 2) as u64) * error)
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
                    ..Estimate::default()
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
