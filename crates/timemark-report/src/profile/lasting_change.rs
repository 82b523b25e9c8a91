//! Finds where a region's time moved to another level, and stayed there.
//!
//! The blocks' times are taken as logarithms, and split where two levels fit them best. The split
//! counts only if the levels are far apart beside the noise, and each side keeps to its own.

use std::fmt;

use super::StepBlock;
use crate::units::grouped;

/// The least change that is told.
const LEAST_FACTOR: f64 = 1.15;
/// Beyond it one level is next to nothing, and the factor's digits tell only how near.
const MOST_TOLD_FACTOR: f64 = 100.0;
/// How many standard errors the levels must lie apart. It is high because the split is chosen.
const STANDARD_ERRORS: f64 = 6.0;
/// A level lasts at least this many blocks, and a twentieth of them: less is a warm-up or a stall.
const LEAST_BLOCKS: usize = 4;
/// The share of each side's blocks that must keep away from the other side's level.
const KEEPING_SHARE: f64 = 0.85;
/// The standard deviation of normal noise over its median deviation.
const DEVIATIONS_PER_MEDIAN: f64 = 1.4826;

/// A change in a region's time that lasted to the end of its profile.
///
/// It displays as `3.0 times slower from step 2,000`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LastingChange {
    step: u64,
    factor: f64,
    gradual: bool,
}

impl LastingChange {
    /// The first step at the new level, to within 2% of the run. Of a gradual change, its middle.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// The later time over the earlier: above 1 is slower.
    pub fn factor(&self) -> f64 {
        self.factor
    }

    /// Whether the time drifted, and did not jump.
    pub fn is_gradual(&self) -> bool {
        self.gradual
    }

    pub(super) fn find(blocks: &[StepBlock]) -> Option<Self> {
        let (blocks, times): (Vec<_>, Vec<_>) = log_times(blocks).unzip();
        let least = LEAST_BLOCKS.max(times.len() / 20);
        if times.len() < 3 * least {
            return None;
        }
        let split = best_split(&times, least)?;
        let (early, late) = times.split_at(split);
        let (before, after) = (median(early), median(late));
        if (after - before).abs() < LEAST_FACTOR.ln() {
            return None;
        }
        // 0 at the earlier level, and 1 at the later.
        let progress = |time: f64| (time - before) / (after - before);

        let deviations = early.iter().map(|time| (time - before).abs());
        let deviations = deviations.chain(late.iter().map(|time| (time - after).abs()));
        let noise = DEVIATIONS_PER_MEDIAN * median(&Vec::from_iter(deviations));
        let error = noise * (1.0 / early.len() as f64 + 1.0 / late.len() as f64).sqrt();
        let keeps = |side: &[f64], level: f64, towards: f64| {
            let near = |&&time: &&f64| (progress(time) - level) * towards < 2.0 / 3.0;
            side.iter().filter(near).count() as f64 >= KEEPING_SHARE * side.len() as f64
        };
        let lasts = (after - before).abs() >= STANDARD_ERRORS * error
            && keeps(early, 0.0, 1.0)
            && keeps(late, 1.0, -1.0)
            && progress(median(&late[late.len() - 3..])) > 1.0 / 3.0;
        if !lasts {
            return None;
        }

        let (just_before, just_after) = (&early[split - least..], &late[..least]);
        if progress(median(just_after)) - progress(median(just_before)) < 0.5 {
            let overall = median(&late[late.len() - least..]) - median(&early[..least]);
            return (progress(before + overall) > 0.5).then(|| Self {
                step: blocks[split].steps().start,
                factor: overall.exp(),
                gradual: true,
            });
        }
        // A block that holds the change lies between the levels, as far as its steps do.
        let late_steps = |at: usize| {
            let share = (times[at].exp() - before.exp()) / (after.exp() - before.exp());
            (share.clamp(0.0, 1.0) * blocks[at].len() as f64).round() as u64
        };
        let early_steps = blocks[split].len() - late_steps(split);
        Some(Self {
            step: blocks[split].steps().start + early_steps - late_steps(split - 1),
            factor: (after - before).exp(),
            gradual: false,
        })
    }
}

impl fmt::Display for LastingChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (times, way) = match self.factor > 1.0 {
            true => (self.factor, "slower"),
            false => (self.factor.recip(), "faster"),
        };
        let times = match times > MOST_TOLD_FACTOR {
            true => format!("over {MOST_TOLD_FACTOR}"),
            false => format!("{times:.1}"),
        };
        let step = grouped(self.step);
        match self.gradual {
            true => write!(f, "{times} times {way} by the end, gradually"),
            false => write!(f, "{times} times {way} from step {step}"),
        }
    }
}

/// The blocks that have a time, each with its logarithm. It is the time of a step or, where some
/// steps have no call, of a call: blocks hold unequal numbers of a rare region's calls.
fn log_times(blocks: &[StepBlock]) -> impl Iterator<Item = (&StepBlock, f64)> {
    let called = |block: &StepBlock| block.calls() > 0;
    let first = blocks.iter().position(called).unwrap_or(0);
    let last = blocks.iter().rposition(called).unwrap_or(0);
    let mut inner = blocks.iter().take(last).skip(first + 1);
    let in_every_step = inner.all(|block| block.calls() >= block.len());
    let blocks = blocks.iter().filter(move |block| called(block));
    blocks.filter_map(move |block| {
        let count = match in_every_step {
            true => block.len(),
            false => block.calls(),
        };
        let ns = block.total()?.as_nanos().max(1) as f64;
        Some((block, (ns / count as f64).ln()))
    })
}

/// The index at which two means fit best, with `least` times or more on each side.
fn best_split(times: &[f64], least: usize) -> Option<usize> {
    // Extremes too few to be a level would draw the split to themselves.
    let mut own = times.to_vec();
    let [low, high] = [least - 1, times.len() - least].map(|index| nth(&mut own, index).0);
    let sums = Vec::from_iter(times.iter().scan(0.0, |sum, time| {
        *sum += time.clamp(low, high);
        Some(*sum)
    }));
    let (count, whole) = (times.len() as f64, *sums.last()?);
    let gain = |&split: &usize| {
        let early = split as f64;
        (sums[split - 1] - whole * early / count).powi(2) / (early * (count - early))
    };
    (least..=times.len() - least).max_by(|a, b| gain(a).total_cmp(&gain(b)))
}

/// The value that would stand at `index` if they were sorted, and those before it.
fn nth(values: &mut [f64], index: usize) -> (f64, &[f64]) {
    let (lower, &mut value, _) = values.select_nth_unstable_by(index, f64::total_cmp);
    (value, lower)
}

fn median(values: &[f64]) -> f64 {
    let mut own = values.to_vec();
    let (upper, lower) = nth(&mut own, values.len() / 2);
    match values.len() % 2 {
        0 => upper.midpoint(lower.iter().copied().fold(f64::MIN, f64::max)),
        _ => upper,
    }
}

#[cfg(test)]
mod tests {
    use super::super::history::Course;
    use super::*;
    use crate::raw::{Block, History, Sum};

    /// A run whose steps take `level` milliseconds, with normal noise of 10%. A level of 0 is no
    /// call. One step in `sampled` is timed.
    fn change(
        seed: u64,
        (steps, sampled): (u64, u64),
        level: impl Fn(u64) -> f64,
    ) -> Option<LastingChange> {
        let (mut rng, mut history) = (fastrand::Rng::with_seed(seed), History::default());
        for step in (0..steps).filter(|&step| level(step) > 0.0) {
            let normal =
                (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
            let timed = u64::from(step % sampled == 0);
            let ns = timed * (level(step) * (1.0 + 0.1 * normal) * 1e6) as u64;
            let untimed = 1 - timed;
            history.add(step, Block { ns, timed, untimed });
        }
        LastingChange::find(&Course::new(history, 0..steps).blocks(Sum::default(), true))
    }

    fn jump(at: u64, factor: f64) -> impl Fn(u64) -> f64 {
        move |step| if step < at { 1.0 } else { factor }
    }

    #[test]
    fn a_slowdown_is_placed_within_two_percent_of_the_run() {
        for (run, at, factor, seeds) in [
            ((5000, 1), 2000, 3.0, 20),
            ((5000, 10), 2000, 3.0, 20),
            ((5000, 1), 4500, 1.3, 20),
            ((4097, 1), 500, 0.5, 20),
            ((100, 1), 40, 2.0, 20),
            ((1_000_000, 1), 400_000, 3.0, 1),
        ] {
            for seed in 0..seeds {
                let found = change(seed, run, jump(at, factor)).unwrap();
                assert!(found.step().abs_diff(at) <= run.0 / 50, "{run:?}: {found}");
                assert!((found.factor() / factor - 1.0).abs() < 0.1, "{found}");
                assert!(!found.is_gradual(), "{run:?}");
            }
        }
    }

    #[test]
    fn a_steady_run_with_noise_has_none() {
        for run in [(12, 1), (30, 1), (128, 1), (1000, 10), (5000, 1)] {
            let noted = (0..100).filter_map(|seed| change(seed, run, |_| 1.0));
            assert!(noted.count() <= 1, "{run:?}");
        }
    }

    #[test]
    fn what_passes_or_recurs_is_none() {
        let shapes: [fn(u64) -> f64; 7] = [
            |step| if step < 100 { 50.0 } else { 1.0 },
            |step| 1.0 + 2.0 * f64::from((1000..3000).contains(&step)),
            |step| 1.0 + 2.0 * f64::from((2000..4800).contains(&step)),
            |step| 1.0 + 1000.0 * f64::from(step == 4990),
            |step| 1.0 + 100.0 * f64::from(step % 100 == 0),
            |step| f64::from(step % 100 == 0),
            |step| f64::from((1000..2000).contains(&step)),
        ];
        for (shape, level) in shapes.into_iter().enumerate() {
            assert_eq!(change(1, (5000, 1), level), None, "shape {shape}");
        }
    }

    #[test]
    fn a_warm_up_does_not_hide_one_and_a_rare_region_has_one_too() {
        let warming = |step| jump(2000, 1.5)(step) + 500.0 * f64::from(step < 100);
        let rare = |step| jump(2000, 3.0)(step) * f64::from(step % 50 == 0);
        for found in [change(1, (5000, 1), warming), change(1, (5000, 1), rare)] {
            assert!(found.unwrap().step().abs_diff(2000) <= 100, "{found:?}");
        }
    }

    #[test]
    fn a_change_from_next_to_nothing_has_no_digits() {
        let found = change(1, (5000, 1), jump(2000, 1e6)).unwrap().to_string();
        assert!(found.starts_with("over 100 times slower from"), "{found}");
    }

    #[test]
    fn a_drift_is_not_pinned_to_a_step() {
        let found = change(1, (5000, 1), |step| 1.0 + step as f64 / 5000.0).unwrap();
        assert_eq!(found.to_string(), "1.9 times slower by the end, gradually");
    }
}
