//! What the marks themselves read on this device, and whether they still do.

use std::ops::RangeInclusive;
use std::time::Duration;

use timemark_core::{DeviceKind, EmptyKernel, Result};
use timemark_report::raw::{Floor, Median};
use timemark_report::{BenchMethod, BenchWarning};

use super::sampler::{Reach, Sampler};
use super::series::{Plan, Sample, Series, finer};
use super::warm_up::optional;
use super::work::{Job, Own};

const PLAN: Plan = Plan {
    budget: Duration::from_millis(50),
    min_samples: 5,
    max_samples: 2000,
    sustained: false,
    fixed: false,
};
/// Half of all bare samples are usual, so this many in a row are not unusual by chance.
const TRIES_TO_CONFIRM: usize = 16;
/// Bare marks wander by one part in this many, and an empty job's own call is lost in that.
const WANDER_PARTS: u64 = 10;

#[derive(Clone, Debug, Default)]
pub(super) struct Calibration {
    bare: Option<Bare>,
    /// What the marks add to a kernel.
    pub(super) floor: Option<Floor>,
    pub(super) tick_ns: Option<u64>,
}

/// What two marks read with nothing between them.
#[derive(Clone, Debug)]
struct Bare {
    median: Median,
    /// The middle half of the samples.
    usual_ns: RangeInclusive<u64>,
}

impl Calibration {
    /// Measures it by the sampler's method, reach and cache mode. `None` if even timemark's own work
    /// blocks behind the gate.
    pub(super) fn measure(sampler: &mut Sampler<'_>) -> Result<Option<Self>> {
        let Some(bare) = series_of(sampler, || Ok(()))? else {
            return Ok(None);
        };
        let mut calibration = Self {
            bare: Bare::of(&bare),
            floor: None,
            tick_ns: bare.tick_ns(),
        };
        if sampler.queue.info().device().kind() == DeviceKind::Host {
            calibration.floor = floor(&bare, Duration::ZERO);
        } else if sampler.method() == BenchMethod::Gated
            // Ungated, a sample holds the user's launch delay, which ours says nothing about.
            && let Some(mut kernel) = optional(empty_kernel(sampler))?
        {
            let Some(empty) = series_of(sampler, || kernel.launch())? else {
                return Ok(None);
            };
            let own_time = optional(kernel.own_time().map(Some))?;
            calibration.floor = own_time.and_then(|own_time| floor(&empty, own_time));
            calibration.tick_ns = finer(calibration.tick_ns, empty.tick_ns());
        }
        Ok(Some(calibration))
    }

    /// Whether two bare marks still read as they did. As a rule that takes a sample or two.
    pub(super) fn holds(&self, sampler: &mut Sampler<'_>) -> Result<bool> {
        let Some(bare) = &self.bare else {
            return Ok(false);
        };
        for _ in 0..TRIES_TO_CONFIRM {
            match bare_sample(sampler)? {
                Sample::Valid { ns, .. } if bare.usual_ns.contains(&ns) => return Ok(true),
                Sample::Blocked => break,
                _ => {}
            }
        }
        Ok(false)
    }

    /// How far the marks' cost has moved since a bare sample read `earlier_ns`, if it clearly has.
    pub(super) fn shift_ns(&self, earlier_ns: u64) -> Option<u64> {
        let Bare { median, usual_ns } = self.bare.as_ref()?;
        let scatter_ns = (usual_ns.end() - usual_ns.start()).max(self.tick_ns.unwrap_or(0));
        let shift_ns = earlier_ns.abs_diff(median.ns);
        (shift_ns > (8 * scatter_ns).max(median.ns / 4)).then_some(shift_ns)
    }

    /// Whether a sample is no longer than two bare marks.
    pub(super) fn sees_no_work(&self, sample_ns: u64) -> bool {
        // On a slow host there are so few bare samples that their interval ends at a stall.
        let most_ns = |Bare { median, .. }: &Bare| {
            median.high_ns.min(median.ns + median.ns / 2) + median.ns / WANDER_PARTS
        };
        self.bare
            .as_ref()
            .is_some_and(|bare| sample_ns <= most_ns(bare))
    }

    /// The reason to doubt a median this short, if there is one.
    pub(super) fn warning(&self, median_ns: u64) -> Option<BenchWarning> {
        if self.sees_no_work(median_ns) {
            return Some(BenchWarning::NoWork);
        }
        (median_ns / 2 < self.floor?.ns).then_some(BenchWarning::NearFloor)
    }
}

impl Bare {
    fn of(series: &Series) -> Option<Self> {
        let mut sorted_ns = series.samples_ns.clone();
        sorted_ns.sort_unstable();
        let quarter = sorted_ns.len() / 4;
        Some(Self {
            median: Median::of_sorted(&sorted_ns)?,
            usual_ns: sorted_ns[quarter]..=sorted_ns[sorted_ns.len() - 1 - quarter],
        })
    }
}

/// On a queue such as the work uses, since the way there and back is part of the floor.
fn empty_kernel(sampler: &Sampler<'_>) -> Result<Option<Box<dyn EmptyKernel>>> {
    let other = match sampler.reach() {
        Reach::Own => None,
        Reach::Known => sampler.known().cloned(),
        Reach::All => sampler.queue.sibling()?,
    };
    other
        .as_ref()
        .unwrap_or(sampler.queue)
        .erased()
        .empty_kernel()
}

/// Times two marks with nothing between them.
pub(super) fn bare_sample(sampler: &mut Sampler<'_>) -> Result<Sample> {
    sampler.take(&mut Own(|| Ok(())))
}

/// Whether the job reads longer than bare marks in two of three turns, so that both see the same
/// spells of the machine. One empty job in a hundred does so by chance.
pub(super) fn outlasts_bare<J: Job>(
    sampler: &mut Sampler<'_>,
    job: &mut J,
) -> Result<bool, J::Error> {
    const TURNS: usize = 42;
    let (is_gated, mut wins) = (sampler.method() == BenchMethod::Gated, 0);
    let margin_ns = |bare_ns| if is_gated { 0 } else { bare_ns / WANDER_PARTS };
    for _ in 0..TURNS {
        let times = sampler.take(job)?.ns().zip(bare_sample(sampler)?.ns());
        wins += usize::from(times.is_some_and(|(ns, bare_ns)| ns > bare_ns + margin_ns(bare_ns)));
    }
    Ok(3 * wins > 2 * TURNS)
}

fn series_of(
    sampler: &mut Sampler<'_>,
    launch: impl FnMut() -> Result<()>,
) -> Result<Option<Series>> {
    let mut job = Own(launch);
    sampler.load(&mut job)?;
    let mut series = sampler.new_series(&PLAN);
    let stop = sampler.collect(&mut series, &PLAN, &mut job, |_| ())?;
    Ok(stop.map(|_| series))
}

/// What the samples of some work hold beyond its `own_time`.
fn floor(series: &Series, own_time: Duration) -> Option<Floor> {
    let median = series.median()?;
    let own_ns = own_time.as_nanos() as u64;
    Some(Floor {
        ns: median.ns.saturating_sub(own_ns),
        // On a noisy device the samples can fall short, which shows how far off they are.
        error_ns: median.error_ns().max(own_ns.saturating_sub(median.ns)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_among_few_bare_samples_does_not_hide_work() {
        let mut series = Series::default();
        series.samples_ns = vec![580, 7000, 600, 620, 590];
        let calibration = Calibration {
            bare: Bare::of(&series),
            ..Calibration::default()
        };
        assert!(calibration.sees_no_work(680));
        assert!(!calibration.sees_no_work(1200));
    }
}
