//! The statistics of runs that were made in rounds, one of each side in a random order.
//!
//! Each round gives a ratio, from which a host's slow drift has cancelled.

use super::estimate::{Estimate, log};
use crate::student;

/// From so many rounds on, a fifth at each end is also set aside.
const TRIMMED_FROM: usize = 10;

/// The logarithms of the rounds' ratios of new to old, in rising order.
pub(super) struct Pairs(Vec<f64>);

impl Pairs {
    /// `None` unless each side has a figure for each of the `rounds`.
    pub(super) fn new([old, new]: &[Vec<Estimate>; 2], rounds: Option<usize>) -> Option<Self> {
        rounds.filter(|&rounds| old.len() == rounds && new.len() == rounds)?;
        let mut ratios = Vec::from_iter(old.iter().zip(new).map(|(old, new)| log(new) - log(old)));
        ratios.sort_by(f64::total_cmp);
        Some(Self(ratios))
    }

    /// Half the 95% confidence interval of their mean.
    pub(super) fn margin(&self) -> f64 {
        let (_, error, freedom) = self.trimmed(0);
        student::interval(freedom) * error
    }

    /// Whether they lie on the side of `sign`, with at most this `chance` that nothing changed.
    pub(super) fn lean(&self, sign: f64, chance: f64) -> bool {
        // A few disturbed rounds widen the interval, and must not save the others.
        let count = self.0.len();
        let cuts = [0, if count < TRIMMED_FROM { 0 } else { count / 5 }];
        cuts.into_iter().any(|cut| {
            let (mean, error, freedom) = self.trimmed(cut);
            student::tail(sign * mean / error, freedom) < chance / 2.0
        })
    }

    /// The mean without `cut` at each end, with its standard error and freedom by Tukey and McLaughlin.
    fn trimmed(&self, cut: usize) -> (f64, f64, u64) {
        let kept = &self.0[cut..self.0.len() - cut];
        let pulled_in = (self.0.iter()).map(|ratio| ratio.clamp(kept[0], kept[kept.len() - 1]));
        let middle = pulled_in.clone().sum::<f64>() / self.0.len() as f64;
        let squares: f64 = pulled_in.map(|ratio| (ratio - middle).powi(2)).sum();
        let count = kept.len() as f64;
        let error = (squares / (count * (count - 1.0))).sqrt();
        (
            kept.iter().sum::<f64>() / count,
            error,
            kept.len() as u64 - 1,
        )
    }
}
