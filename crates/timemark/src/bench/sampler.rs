//! Taking samples: a flush, a closed gate, a mark, the work and a mark.

use std::sync::Arc;
use std::time::{Duration, Instant};

use timemark_core::{ErrorKind, Gate, Result, Scratch};
use timemark_report::{BenchMethod, BenchStop, CacheMode};

use super::series::{Plan, Sample, Series};
use super::work::Job;
use crate::watchdog::Watchdog;
use crate::{Mark, Queue};

/// How long the gate waits for the work, beyond twice the host time that it took ungated.
const PATIENCE: Duration = Duration::from_millis(150);
/// The untimed work before a sustained sample, beside which the pause after the last is small.
const LEAD_NS: u64 = 2_000_000;
const MOST_LEAD_RUNS: u64 = 256;

pub(super) struct Sampler<'a> {
    pub(super) queue: &'a Queue,
    method: BenchMethod,
    watchdog: Option<Watchdog>,
    flush: Option<&'a mut dyn Scratch>,
    /// The host's time in the work at the last rehearsal.
    launch_time: Duration,
}

/// A run of the work that has finished, between its two marks.
struct Run {
    start: Mark,
    end: Mark,
    /// Whether the watchdog had to open the gate.
    blocked: bool,
}

impl<'a> Sampler<'a> {
    /// `gate` is the gate, or else the reason for having none.
    pub(super) fn new(
        queue: &'a Queue,
        gate: Result<Arc<dyn Gate>, BenchMethod>,
        flush: Option<&'a mut dyn Scratch>,
    ) -> Result<Self> {
        let (method, watchdog) = match gate {
            Ok(gate) => {
                let watchdog = Watchdog::start(gate)?;
                // Some drivers refuse only the wait itself.
                match watchdog.close(PATIENCE).map(drop) {
                    Ok(()) => (BenchMethod::Gated, Some(watchdog)),
                    Err(error) if error.kind() == ErrorKind::Unsupported => {
                        (BenchMethod::NoGate, None)
                    }
                    Err(error) => return Err(error),
                }
            }
            Err(method) => (method, None),
        };
        Ok(Self {
            queue,
            method,
            watchdog,
            flush,
            launch_time: Duration::ZERO,
        })
    }

    pub(super) fn method(&self) -> BenchMethod {
        self.method
    }

    pub(super) fn cache(&self) -> CacheMode {
        match self.flush {
            Some(_) => CacheMode::Cold,
            None => CacheMode::Warm,
        }
    }

    pub(super) fn new_series(&self) -> Series {
        Series::new(self.queue.info().tick())
    }

    /// Takes all later samples ungated.
    pub(super) fn give_up_gate(&mut self, why: BenchMethod) {
        (self.method, self.watchdog) = (why, None);
    }

    /// Enqueues work that evicts the cache, if the samples are to be cold.
    pub(super) fn flush(&mut self) -> Result<()> {
        self.flush.as_mut().map_or(Ok(()), |scratch| scratch.fill())
    }

    /// Waits for all that the queue holds.
    pub(super) fn drain(&self) -> Result<()> {
        self.queue.mark()?.wait()
    }

    /// Runs the job with no gate and no flush, so that it is loaded, and waits for it.
    pub(super) fn rehearse<J: Job>(&mut self, job: &mut J) -> Result<(), J::Error> {
        let _ready = job.set_up()?;
        let began = Instant::now();
        let (launched, end) = (job.launch(), self.queue.mark());
        self.launch_time = began.elapsed();
        let waited = end.and_then(|end| end.wait());
        launched?;
        Ok(waited?)
    }

    /// Rehearses twice if the first run was slow to launch. It may have compiled something, and
    /// the gate's patience should not go by that.
    pub(super) fn load<J: Job>(&mut self, job: &mut J) -> Result<(), J::Error> {
        self.rehearse(job)?;
        if self.launch_time > PATIENCE {
            self.rehearse(job)?;
        }
        Ok(())
    }

    /// Runs the job once between two marks, and waits for it, even if it fails.
    fn run<J: Job>(&mut self, job: &mut J) -> Result<Run, J::Error> {
        let _ready = job.set_up()?;
        self.flush()?;
        let patience = PATIENCE + 2 * self.launch_time;
        // Declared before the gate, and so dropped after it opens: freeing memory would block.
        let (start, launched, end);
        let closed = self.watchdog.as_ref().map(|gate| gate.close(patience));
        let closed = closed.transpose()?;
        start = self.queue.mark()?;
        launched = job.launch();
        end = self.queue.mark();
        let blocked = closed.map_or(Ok(false), |gate| gate.open());

        let ran = blocked.and_then(|blocked| {
            let end = end?;
            end.wait()?;
            Ok(Run {
                start,
                end,
                blocked,
            })
        });
        launched?;
        Ok(ran?)
    }

    /// Times one run of the job.
    pub(super) fn take<J: Job>(&mut self, job: &mut J) -> Result<Sample, J::Error> {
        let run = self.run(job)?;
        if run.blocked {
            return Ok(Sample::Blocked);
        }
        match self.read(&run) {
            Err(error) if matches!(error.kind(), ErrorKind::Reversed | ErrorKind::InvalidTime) => {
                Ok(Sample::Invalid(error))
            }
            sample => Ok(sample?),
        }
    }

    /// Adds a sample to `series`. Under a sustained plan it follows untimed runs with no pause.
    pub(super) fn extend<J: Job>(
        &mut self,
        series: &mut Series,
        plan: &Plan,
        job: &mut J,
    ) -> Result<(), J::Error> {
        let lead_runs = match series.samples_ns.last() {
            Some(&ns) if plan.sustained => LEAD_NS.div_ceil(ns.max(1)).min(MOST_LEAD_RUNS),
            _ => u64::from(plan.sustained),
        };
        let mut in_flight = Vec::new();
        let led = (0..lead_runs).try_for_each(|_| {
            in_flight.push((job.set_up()?, job.launch()?));
            Ok(())
        });
        let sample = led.and_then(|()| self.take(job)).inspect_err(|_| {
            // What is in flight may own its buffers. The job's error is the one to report.
            let _ = self.drain();
        });
        Ok(series.push(sample?)?)
    }

    /// Samples a loaded job until `plan` says stop, and shows the series to `each` as it grows.
    /// `None` if the job keeps blocking behind the gate.
    pub(super) fn collect<J: Job>(
        &mut self,
        plan: &Plan,
        job: &mut J,
        mut each: impl FnMut(&Series),
    ) -> Result<Option<(Series, BenchStop)>, J::Error> {
        let (mut series, mut began) = (self.new_series(), self.queue.now());
        loop {
            self.extend(&mut series, plan, job)?;
            if series.keeps_blocking() {
                return Ok(None);
            }
            if series.samples_ns.is_empty() {
                self.rehearse(job)?;
                began = self.queue.now();
            }
            if let Some(stop) = series.stop(plan, self.queue.now().saturating_sub(began)) {
                return Ok(Some((series, stop)));
            }
            each(&series);
        }
    }

    fn read(&self, Run { start, end, .. }: &Run) -> Result<Sample> {
        let time = match end.try_since(start)? {
            Some(time) => time,
            None => end.since(start)?,
        };
        let busy = self.queue.info().has_busy().then(|| end.busy_since(start));
        Ok(Sample::Valid {
            ns: time.as_nanos() as u64,
            busy_ns: busy.transpose()?.map(|busy| busy.as_nanos() as u64),
        })
    }
}
