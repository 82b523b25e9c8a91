//! What the work executes, from a pass of its own: recording slows kernels and their launches.

use std::time::Duration;

use timemark_report::BenchWarning;
use timemark_report::raw::BenchData;

use super::sampler::Sampler;
use super::work::Job;
use crate::Queue;
use crate::kernels::{Executed, Watcher};

const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 31;

/// Records kernels until it is dropped, or holds the reason why it cannot.
pub(super) struct KernelPass(Result<Watcher<()>, String>);

impl KernelPass {
    pub(super) fn start(queue: &Queue) -> Self {
        let watcher = Watcher::start(queue).map_err(|error| error.to_string());
        let absent = || format!("{} has no kernel records", queue.info().device().id());
        Self(watcher.and_then(|watcher| watcher.ok_or_else(absent)))
    }

    /// Runs the job for about `time`, and adds what it executed to `data`. Records hold no launch
    /// delay, so they need no gate.
    pub(super) fn measure<J: Job>(
        &self,
        sampler: &mut Sampler<'_>,
        job: &mut J,
        time: Duration,
        data: &mut BenchData,
    ) -> Result<(), J::Error> {
        let runs = match &self.0 {
            Ok(watcher) => {
                watch(watcher, sampler, job, time)?;
                gather(watcher)
            }
            Err(problem) => Err(problem.clone()),
        };
        match runs {
            Ok(runs) => describe(runs, data),
            Err(problem) => data.kernel_problem = Some(problem),
        }
        Ok(())
    }
}

fn watch<J: Job>(
    watcher: &Watcher<()>,
    sampler: &mut Sampler<'_>,
    job: &mut J,
    time: Duration,
) -> Result<(), J::Error> {
    let (queue, mut watches) = (sampler.queue, Vec::new());
    let began = queue.now();
    for run in 0..MOST_RUNS {
        if run >= FEWEST_RUNS && queue.now().saturating_sub(began) >= time {
            break;
        }
        let _ready = job.set_up()?;
        sampler.flush()?;
        let start = queue.mark()?;
        let mut watch = watcher.open(start.position());
        let (launched, end) = (job.launch(), queue.mark());
        let waited = end.and_then(|end| {
            watch
                .iter_mut()
                .for_each(|watch| watch.close(end.position()));
            end.wait()
        });
        launched?;
        waited?;
        watches.extend(watch);
    }
    // Only now, so that a job which fails leaves no result to the next.
    watches.into_iter().for_each(|watch| watch.finish(()));
    Ok(())
}

/// At least one run.
fn gather(watcher: &Watcher<()>) -> Result<Vec<Executed>, String> {
    let failure = watcher.force_flush().err().or(watcher.take_error());
    let runs = Vec::from_iter(watcher.take().into_iter().map(|((), run)| run));
    match failure {
        _ if !runs.is_empty() => Ok(runs),
        Some(error) => Err(error.to_string()),
        None => Err("no run's records were complete".to_owned()),
    }
}

fn describe(mut runs: Vec<Executed>, data: &mut BenchData) {
    runs.sort_by_key(|run| run.busy_ns);
    let typical = &runs[runs.len() / 2];
    data.busy_ns = Some(typical.busy_ns);
    typical.add_to(&mut data.kernels);
    if runs.iter().any(|run| run.elsewhere.calls > 0) {
        data.warnings.push(BenchWarning::OtherQueue);
    }
    if runs.iter().all(|run| run.busy_ns == 0) {
        data.warnings.push(BenchWarning::NoWork);
    }
}
