//! Which queues a piece of work uses, and so where its samples must end.
//!
//! A fence spoils a capture that another thread has begun unseen, and holds up that thread's work.
//! So work on one queue meets it in a single run, and is then sampled without it.

use std::thread;
use std::time::Duration;

use timemark_core::{ErrorKind, Result};
use timemark_report::BenchMethod;

use super::calibration::bare_sample;
use super::sampler::{Ends, Reach, Sampler};
use super::series::Sample;
use super::work::{Job, Own};

/// Each is one run behind the fence and one without it.
const TRIES: usize = 3;
/// How often a job of a fixed count is run.
pub(super) const RUNS: usize = 2 * TRIES;
/// Runs of no work. What they find on other queues is another thread's.
const CONTROLS: usize = 4;
const LONGEST_CONTROL: Duration = Duration::from_millis(20);
/// A framework's host callback ended 50 to 200 us after its kernel.
const CALLBACK_NS: u64 = 300_000;

/// What a look at the other queues found.
pub(super) struct Finding {
    pub(super) reach: Reach,
    /// Work that is not the job's was running, or a capture kept us from looking.
    pub(super) is_crowded: bool,
}

/// The runs of one job so far.
#[derive(Default)]
struct Evidence {
    fenced: Vec<Ends>,
    /// The longest run without the fence.
    alone_ns: Option<u64>,
    blocks: usize,
    was_refused: bool,
}

/// Finds how far a loaded job reaches. With a `fixed` count it always runs the job equally often.
pub(super) fn look<J: Job>(
    sampler: &mut Sampler<'_>,
    job: &mut J,
    fixed: bool,
) -> Result<Finding, J::Error> {
    let (mut evidence, mut scale) = (Evidence::default(), Scale::of(sampler)?);
    for _ in 0..TRIES {
        if evidence.was_refused || evidence.clears(scale, scale.bare_ns) {
            (0..2 * usize::from(fixed)).try_for_each(|_| sampler.rehearse(job))?;
            continue;
        }
        evidence.gather(sampler, job)?;
        if evidence.blocks >= 2 {
            sampler.give_up_gate(BenchMethod::GateBlocked);
            (evidence, scale) = (Evidence::default(), Scale::of(sampler)?);
        }
    }
    Ok(evidence.judge(sampler, scale)?)
}

/// Whether work that is not ours keeps arriving on other queues.
pub(super) fn is_crowded(sampler: &mut Sampler<'_>) -> Result<bool> {
    let scale = Scale::of(sampler)?;
    Ok(scale.finds_work_in(&controls(sampler)?))
}

impl Evidence {
    fn gather<J: Job>(&mut self, sampler: &mut Sampler<'_>, job: &mut J) -> Result<(), J::Error> {
        match sampler.take_within(Reach::Own, job)? {
            Sample::Valid { ns, .. } => self.alone_ns = self.alone_ns.max(Some(ns)),
            Sample::Blocked => self.blocks += 1,
            Sample::Invalid(_) => {}
        }
        match sampler.probe(job)? {
            Ok(Some(ends)) => self.fenced.push(ends),
            Ok(None) => self.blocks += 1,
            Err(error) => self.was_refused |= error.kind() == ErrorKind::Capturing,
        }
        Ok(())
    }

    /// Whether any run shows that the queue's own marks enclose the work. With nothing elsewhere,
    /// the fence ends `usual_ns` after them.
    fn clears(&self, scale: Scale, usual_ns: u64) -> bool {
        self.fenced.iter().any(|ends| {
            let outlasts = ends.tail_ns() > usual_ns + scale.margin_ns(ends.all_ns);
            // Work elsewhere that ends in time can still compete with ours, or be waited for.
            let slows = |alone_ns| ends.own_ns > alone_ns + 2 * scale.margin_ns(alone_ns);
            !(outlasts || scale.is_gated && self.alone_ns.is_some_and(slows))
        })
    }

    fn judge(&self, sampler: &mut Sampler<'_>, scale: Scale) -> Result<Finding> {
        let found = |reach, is_crowded| Ok(Finding { reach, is_crowded });
        let is_plain = self.fenced.len() == 1 && self.clears(scale, scale.bare_ns);
        if self.was_refused || self.fenced.is_empty() || is_plain {
            return found(Reach::Own, self.was_refused);
        }
        let controls = controls(sampler)?;
        let is_crowded = scale.finds_work_in(&controls);
        let has_work = |end: fn(&Ends) -> u64| {
            let idle_ns = least(&controls, end);
            least(&self.fenced, end) > idle_ns + scale.margin_ns(idle_ns)
        };
        let beyond = |ends: &Ends| ends.all_ns.saturating_sub(ends.own_ns.max(ends.known_ns));
        let only_calls_back = is_crowded || least(&self.fenced, beyond) <= CALLBACK_NS;
        let reach = if self.clears(scale, least(&controls, Ends::tail_ns).max(scale.bare_ns)) {
            Reach::Own
        } else if has_work(|ends| ends.known_ns) && only_calls_back {
            Reach::Known
        } else if is_crowded && has_work(|ends| ends.own_ns) {
            Reach::Own
        } else {
            Reach::All
        };
        found(reach, is_crowded)
    }
}

fn least(runs: &[Ends], time_ns: impl Fn(&Ends) -> u64) -> u64 {
    runs.iter().map(time_ns).min().unwrap_or(0)
}

/// Runs that launch nothing, and leave other threads as much time as the job does.
fn controls(sampler: &mut Sampler<'_>) -> Result<Vec<Ends>> {
    let window = sampler.launch_time().min(LONGEST_CONTROL);
    let mut idle = Own(|| {
        thread::sleep(window);
        Ok(())
    });
    let runs = (0..CONTROLS).map(|_| Ok(sampler.probe(&mut idle)?.ok().flatten()));
    runs.filter_map(Result::transpose).collect()
}

/// What counts as a difference on this device.
#[derive(Clone, Copy)]
struct Scale {
    /// What two bare marks read.
    bare_ns: u64,
    is_gated: bool,
}

impl Scale {
    fn of(sampler: &mut Sampler<'_>) -> Result<Self> {
        let samples = [bare_sample(sampler)?, bare_sample(sampler)?];
        Ok(Self {
            bare_ns: samples.iter().filter_map(Sample::ns).min().unwrap_or(0),
            is_gated: sampler.method() == BenchMethod::Gated,
        })
    }

    /// Ungated, the fence's own calls are in the time.
    fn margin_ns(self, time_ns: u64) -> u64 {
        let marks_ns = if self.is_gated {
            self.bare_ns / 2
        } else {
            8 * self.bare_ns
        };
        marks_ns + time_ns / 100
    }

    fn finds_work_in(self, controls: &[Ends]) -> bool {
        let is_long = |ends: &&Ends| ends.tail_ns() > 6 * (self.bare_ns + self.margin_ns(0));
        // Ungated, a slow host makes some of them long.
        let enough = if self.is_gated {
            CONTROLS / 2
        } else {
            CONTROLS
        };
        controls.iter().filter(is_long).count() >= enough
    }
}
