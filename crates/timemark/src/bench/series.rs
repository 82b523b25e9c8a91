//! The samples of one case, and the rules for when there are enough.

use std::time::Duration;

use timemark_core::{Error, ErrorKind, Result};
use timemark_report::BenchStop;
use timemark_report::raw::{Median, SAMPLES_PER_STALL, is_uneven};

/// The median is tight when its confidence interval is within one part in this many, or a tick.
const TIGHT_PARTS: u64 = 400;
/// Halving an interval takes four times the samples, so past this many the limit widens with their
/// number, up to `MOST_SLACK` times.
const SAMPLES_AT_FULL_RIGOUR: u64 = 100;
const MOST_SLACK: u64 = 4;
/// Early and late samples drift when they differ by over one part in this many.
const DRIFT_PARTS: u64 = 50;
/// Fewer samples cannot show drift.
const FEWEST_TO_CONVERGE: usize = 20;
/// Neighbouring samples err alike, so a series must also be this long or last this long.
const AMPLE_SAMPLES: usize = 200;
const AMPLE_TIME: Duration = Duration::from_millis(10);
/// A clock is broken once its invalid samples outnumber its valid ones by more than this.
const SPARE_INVALID: u64 = 10;
/// A device under a power limit swings about its speed, so a sustained series lasts this long.
pub(super) const SUSTAINED_TIME: Duration = Duration::from_secs(1);
/// Blocks are the work's habit if they come closer than this, or there are more of them.
const BLOCK_SPACING: usize = 8;
const MOST_BLOCKS: u32 = 8;
/// The runs beyond its samples that a fixed series always makes, in case some have no time.
const SPARE_TURNS: usize = 3;

/// How a series is taken, and when it ends.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub(super) budget: Duration,
    pub(super) min_samples: usize,
    pub(super) max_samples: usize,
    /// Whether untimed runs keep the device busy between the samples.
    pub(super) sustained: bool,
    /// Whether the work must be run equally often in every process, as a collective must. Then
    /// nothing that was measured may decide on a run.
    pub(super) fixed: bool,
}

/// What came of one run of the work between two marks.
pub(super) enum Sample {
    Valid {
        ns: u64,
        busy_ns: Option<u64>,
        /// What the host took to launch the work.
        host_ns: Option<u64>,
    },
    /// The time cannot be true.
    Invalid(Error),
    /// The watchdog had to open the gate.
    Blocked,
}

impl Sample {
    pub(super) fn ns(&self) -> Option<u64> {
        match self {
            Self::Valid { ns, .. } => Some(*ns),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Series {
    /// In the order taken.
    pub(super) samples_ns: Vec<u64>,
    pub(super) busy_ns: Vec<u64>,
    pub(super) host_ns: Vec<u64>,
    pub(super) invalid: u64,
    /// Under a fixed plan, the runs that are still to come.
    turns_left: Option<usize>,
    blocks: u32,
    /// How many samples there were at the last block.
    last_block: usize,
    keeps_blocking: bool,
    /// The step of the device's clock, where the vendor tells.
    tick: Option<Duration>,
    /// Convergence takes a sort, so it is tested again only at this many samples.
    next_test: usize,
    converged: bool,
}

impl Series {
    pub(super) fn new(tick: Option<Duration>, plan: &Plan) -> Self {
        Self {
            tick,
            turns_left: plan
                .fixed
                .then(|| plan.max_samples.saturating_add(SPARE_TURNS)),
            ..Self::default()
        }
    }

    /// Forgets the samples, and not the turns that they took.
    pub(super) fn restart(&mut self) {
        *self = Self {
            tick: self.tick,
            turns_left: self.turns_left,
            ..Self::default()
        };
    }

    /// Adds a sample, or counts one that has no time. Fails if invalid ones are the rule.
    pub(super) fn push(&mut self, sample: Sample, plan: &Plan) -> Result<()> {
        let count = self.samples_ns.len();
        self.turns_left = self.turns_left.map(|left| left.saturating_sub(1));
        let has_turns = |turns| self.turns_left.is_none_or(|left| left >= turns);
        let is_last_chance = count == 0 && !has_turns(1);
        match sample {
            _ if count >= plan.max_samples => {}
            Sample::Valid {
                ns,
                busy_ns,
                host_ns,
            } => {
                self.samples_ns.push(ns);
                self.busy_ns.extend(busy_ns);
                self.host_ns.extend(host_ns);
            }
            Sample::Invalid(error)
                if is_last_chance || self.invalid >= count as u64 + SPARE_INVALID =>
            {
                return Err(error);
            }
            Sample::Invalid(_) => self.invalid += 1,
            Sample::Blocked if is_last_chance => {
                let message = "no run of a fixed count got through the gate; use `ungated`";
                return Err(Error::new(ErrorKind::Misuse, message));
            }
            // A lazy load causes just one, and the work may have changed with it: start again.
            Sample::Blocked if self.blocks == 0 && has_turns(plan.min_samples.div_ceil(2)) => {
                self.restart();
                self.blocks = 1;
            }
            Sample::Blocked => {
                let is_habit = self.blocks > 0 && count < self.last_block + BLOCK_SPACING
                    || self.blocks >= MOST_BLOCKS;
                // Every variant of a race must have a turn left to start again with.
                self.keeps_blocking = is_habit && has_turns(2);
                (self.blocks, self.last_block) = (self.blocks.max(1) + 1, count);
            }
        }
        Ok(())
    }

    /// Whether the work cannot be sampled behind a gate.
    pub(super) fn keeps_blocking(&self) -> bool {
        self.keeps_blocking
    }

    /// Whether runs between its samples blocked, and were left out.
    pub(super) fn has_gaps(&self) -> bool {
        self.blocks > 1
    }

    pub(super) fn median(&self) -> Option<Median> {
        Median::of(&self.samples_ns)
    }

    /// The vendor's tick, or else the step that all the samples share, if they vary enough to tell.
    pub(super) fn tick_ns(&self) -> Option<u64> {
        if let Some(tick) = self.tick {
            return Some(tick.as_nanos() as u64);
        }
        let step = self.samples_ns.iter().copied().reduce(gcd)?;
        let (least, most) = (self.samples_ns.iter().min()?, self.samples_ns.iter().max()?);
        (least < most && self.samples_ns.len() >= FEWEST_TO_CONVERGE).then_some(step)
    }

    /// Whether the first and the last third of the samples clearly disagree.
    pub(super) fn drifts(&self) -> bool {
        let count = self.samples_ns.len();
        let early = Median::of(&self.samples_ns[..count / 3]);
        let late = Median::of(&self.samples_ns[count - count / 3..]);
        let Some((early, late)) = early.zip(late).filter(|_| count >= FEWEST_TO_CONVERGE) else {
            return false;
        };
        let apart = early.low_ns > late.high_ns || late.low_ns > early.high_ns;
        let ticks_ns = self.tick_ns().unwrap_or(0).saturating_mul(2);
        apart && early.ns.abs_diff(late.ns) > (late.ns / DRIFT_PARTS).max(ticks_ns)
    }

    /// Why to stop now that sampling has taken `spent`, if there is a reason.
    pub(super) fn stop(&mut self, plan: &Plan, spent: Duration) -> Option<BenchStop> {
        let count = self.samples_ns.len();
        if self
            .turns_left
            .map_or(count < plan.min_samples, |left| left > 0)
        {
            return None;
        }
        let ample = match plan.sustained {
            true => spent >= SUSTAINED_TIME.min(plan.budget),
            false => count >= AMPLE_SAMPLES || spent >= AMPLE_TIME,
        };
        if ample && count >= self.next_test.max(FEWEST_TO_CONVERGE) {
            self.next_test = count + count / 8;
            self.converged = self.is_settled() && !self.drifts();
        }
        if self.converged {
            Some(BenchStop::Converged)
        } else if count >= plan.max_samples || plan.fixed {
            Some(BenchStop::SampleLimit)
        } else {
            (spent >= plan.budget).then_some(BenchStop::Budget)
        }
    }

    /// Whether more samples would add little.
    fn is_settled(&self) -> bool {
        let (mut sorted_ns, tick_ns) = (self.samples_ns.clone(), self.tick_ns().unwrap_or(0));
        sorted_ns.sort_unstable();
        let Some(median) = Median::of_sorted(&sorted_ns) else {
            return false;
        };
        let count = sorted_ns.len();
        let tight_ns = tight_ns(median.ns, tick_ns, count);
        if count < SAMPLES_PER_STALL {
            // It takes many samples to tell the work's own rare long runs from one stall.
            return median.error_ns() <= tight_ns && !is_uneven(&sorted_ns, tick_ns);
        }
        // Where a device reads either of two times, the interval can span the gap for ever. This is
        // about what it would be for a smooth scatter as wide.
        let smooth_ns =
            (sorted_ns[count - count / 10] - sorted_ns[count / 10]) / count.isqrt() as u64;
        median.error_ns().min(smooth_ns) <= tight_ns
    }
}

/// The widest interval around `median_ns` at which `count` samples are enough.
fn tight_ns(median_ns: u64, tick_ns: u64, count: usize) -> u64 {
    let full = SAMPLES_AT_FULL_RIGOUR;
    let slack = (count as u64).clamp(full, MOST_SLACK * full);
    ((median_ns / TIGHT_PARTS).max(tick_ns)).saturating_mul(slack) / full
}

/// The better of two estimates of a tick: each is a multiple of the true one.
pub(super) fn finer(a_ns: Option<u64>, b_ns: Option<u64>) -> Option<u64> {
    a_ns.into_iter().chain(b_ns).min()
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(samples_ns: impl Iterator<Item = u64>) -> Series {
        Series {
            samples_ns: samples_ns.collect(),
            ..Series::default()
        }
    }

    #[test]
    fn an_untold_tick_is_the_step_that_the_samples_share() {
        let stepped = series((0..30).map(|index| 5120 + 512 * (index % 3)));
        assert_eq!(stepped.tick_ns(), Some(512));
        assert_eq!(series((0..30).map(|_| 5120)).tick_ns(), None);
    }

    #[test]
    fn the_limit_on_the_interval_widens_to_one_percent_or_four_ticks() {
        let limits_ns = |median_ns| [20, 100, 200, 400, 9000].map(|n| tight_ns(median_ns, 32, n));
        assert_eq!(limits_ns(40_000), [100, 100, 200, 400, 400]);
        assert_eq!(limits_ns(2000), [32, 32, 64, 128, 128]);
    }

    #[test]
    fn steady_noise_is_seldom_taken_for_drift() {
        let mut rng = fastrand::Rng::with_seed(1);
        let alarms = (0..1000).filter(|_| series((0..90).map(|_| rng.u64(9000..11000))).drifts());
        assert!(alarms.count() < 15);
        assert!(series((0..90).map(|index| 10 * (1000 - index) + rng.u64(..200))).drifts());
    }
}
