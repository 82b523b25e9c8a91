//! Getting the device to the speed at which it is measured.

use std::time::Duration;

use timemark_core::{ErrorKind, Result, Scratch};
use timemark_report::BenchMethod;

use super::sampler::Sampler;
use super::series::{Plan, Series};
use super::work::Job;
use crate::Queue;

/// Large enough that a fill outlasts its launch.
const WARM_UP_BYTES: usize = 32 << 20;
/// Warm-up doubles the fills between its waits until they take this long.
const WARM_UP_BATCH: Duration = Duration::from_millis(1);

/// A power limit takes most of a second to bite, so a shorter stretch could look steady before it.
const STRETCH: Plan = Plan {
    budget: Duration::from_secs(1),
    min_samples: 1,
    max_samples: 2000,
    sustained: true,
    fixed: false,
};
const MOST_STRETCHES: usize = 10;
/// Two stretches agree when they are within one part in this many.
const STEADY_PARTS: u64 = 100;

/// Scratch memory that has been filled once. `None` if the device has none, or no room for it.
pub(super) fn scratch(queue: &Queue, bytes: usize) -> Result<Option<Box<dyn Scratch>>> {
    // Some drivers allocate only at the first use.
    let filled = |mut scratch: Box<dyn Scratch>| {
        scratch.fill()?;
        queue.mark()?.wait().map(|()| scratch)
    };
    optional(
        queue
            .erased()
            .scratch(bytes)
            .and_then(|scratch| scratch.map(filled).transpose()),
    )
}

/// Passes over the failure of something that a benchmark can do without, unless the device is lost.
pub(super) fn optional<T>(part: Result<Option<T>>) -> Result<Option<T>> {
    match part {
        Err(error) if error.kind() != ErrorKind::DeviceLost => Ok(None),
        part => part,
    }
}

/// Keeps the device busy until `warmed` reaches `wanted`: with fills, or else with the job. A job
/// whose count is fixed is not given.
pub(super) fn warm_up<J: Job>(
    sampler: &mut Sampler<'_>,
    mut job: Option<&mut J>,
    warmed: &mut Duration,
    wanted: Duration,
) -> Result<(), J::Error> {
    let queue = sampler.queue;
    let mut scratch = scratch(queue, WARM_UP_BYTES)?;
    let mut fills = 1;
    while *warmed < wanted {
        let began = queue.now();
        if let Some(scratch) = &mut scratch {
            (0..fills).try_for_each(|_| scratch.fill())?;
            sampler.drain()?;
        } else if let Some(job) = &mut job {
            sampler.rehearse(*job)?;
        } else {
            sampler.drain()?;
        }
        let took = queue.now().saturating_sub(began);
        if took.is_zero() {
            break; // A simulated clock that this work does not move.
        }
        if took < WARM_UP_BATCH && scratch.is_some() {
            fills *= 2;
        }
        *warmed += took;
    }
    Ok(())
}

/// Runs a loaded job without a pause until its speed is steady. `false` if it never was.
pub(super) fn settle<J: Job>(
    sampler: &mut Sampler<'_>,
    job: &mut J,
    mut each: impl FnMut(&Series),
) -> Result<bool, J::Error> {
    let mut last_ns = None;
    for _ in 0..MOST_STRETCHES {
        let mut series = sampler.new_series(&STRETCH);
        let Some(_) = sampler.collect(&mut series, &STRETCH, job, &mut each)? else {
            sampler.give_up_gate(BenchMethod::GateBlocked);
            last_ns = None;
            continue;
        };
        let median = series
            .median()
            .expect("a series stops only once it has a sample");
        let slack_ns = (median.ns / STEADY_PARTS).max(series.tick_ns().unwrap_or(0));
        if last_ns.is_some_and(|last_ns| median.ns.abs_diff(last_ns) <= slack_ns) {
            return Ok(true);
        }
        last_ns = Some(median.ns);
    }
    Ok(false)
}
