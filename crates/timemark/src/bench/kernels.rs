//! What the work executes, from a pass of its own: recording slows kernels and their launches.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use timemark_core::Tracer;
use timemark_report::BenchWarning;
use timemark_report::raw::{BenchData, Kernels};

use super::sampler::Sampler;
use super::work::Job;
use crate::Queue;
use crate::kernels::{Executed, Pairs, Watch};

const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 31;

/// Records kernels until it is dropped, or holds the reason why it cannot.
pub(super) struct KernelPass {
    tracer: Result<Box<dyn Tracer>, String>,
    pairs: Arc<Pairs>,
}

impl KernelPass {
    pub(super) fn start(queue: &Queue) -> Self {
        let device = queue.info().device().id();
        let pairs = Arc::new(Pairs::new(device));
        let tracer = (queue.erased().trace(pairs.clone())).map_err(|error| error.to_string());
        let absent = || format!("{device} has no kernel records");
        let tracer = tracer.and_then(|tracer| tracer.ok_or_else(absent));
        Self { tracer, pairs }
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
        let runs = match &self.tracer {
            Ok(tracer) => gather(&**tracer, &watch(&self.pairs, sampler, job, time)?),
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
    pairs: &Arc<Pairs>,
    sampler: &mut Sampler<'_>,
    job: &mut J,
    time: Duration,
) -> Result<Vec<Watch>, J::Error> {
    let (queue, mut watches) = (sampler.queue, Vec::new());
    let began = queue.now();
    for run in 0..MOST_RUNS {
        if run >= FEWEST_RUNS && queue.now().saturating_sub(began) >= time {
            break;
        }
        let _ready = job.set_up()?;
        sampler.flush()?;
        let watch = (queue.erased().traced_queue()?).and_then(|queue| pairs.open(queue, 0));
        let (launched, end) = (job.launch(), queue.mark());
        let waited = end.and_then(|end| {
            watch.iter().for_each(Watch::close);
            end.wait()
        });
        launched?;
        waited?;
        watches.extend(watch);
    }
    Ok(watches)
}

/// At least one run.
fn gather(tracer: &dyn Tracer, watches: &[Watch]) -> Result<Vec<Executed>, String> {
    let (mut failure, mut runs) = (tracer.force_flush().err(), Vec::new());
    for watch in watches {
        match watch.poll() {
            Poll::Ready(Ok(run)) => runs.extend(run),
            Poll::Ready(Err(error)) => failure = failure.or(Some(error)),
            Poll::Pending => {}
        }
    }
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
    (typical.kernels).add_to(&mut data.kernels, &mut Kernels::default());
    if runs.iter().any(|run| run.elsewhere.calls > 0) {
        data.warnings.push(BenchWarning::OtherQueue);
    }
    if runs.iter().all(|run| run.busy_ns == 0) {
        data.warnings.push(BenchWarning::NoWork);
    }
}
