//! Taking samples: a flush, a closed gate, a mark, the work and a mark.

use std::sync::Arc;
use std::time::{Duration, Instant};

use timemark_core::{DeviceKind, Error, ErrorKind, Fence, Gate, Result, Scratch};
use timemark_report::{BenchMethod, BenchStop, CacheMode};

use super::blockage;
use super::series::{Plan, Sample, Series};
use super::work::Job;
use crate::watchdog::Watchdog;
use crate::{Mark, Queue};

/// How long the gate waits for the work, beyond twice the host time that it took ungated.
const PATIENCE: Duration = Duration::from_millis(150);
/// The untimed work before a sustained sample, beside which the pause after the last is small.
const LEAD_NS: u64 = 2_000_000;
const MOST_LEAD_RUNS: u64 = 256;

/// The queues whose work a sample holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Reach {
    Own,
    /// Also a framework's queue, without the host callbacks that follow its work elsewhere.
    Known,
    All,
}

/// The way to the other queues of the context.
#[derive(Clone, Copy)]
pub(super) struct Others<'a> {
    pub(super) fence: &'a dyn Fence,
    pub(super) known: Option<&'a Queue>,
}

/// When one run ended within each reach. `known_ns` is 0 with no known queue.
pub(super) struct Ends {
    pub(super) own_ns: u64,
    pub(super) known_ns: u64,
    pub(super) all_ns: u64,
}

impl Ends {
    pub(super) fn tail_ns(&self) -> u64 {
        self.all_ns.saturating_sub(self.own_ns)
    }
}

pub(super) struct Sampler<'a> {
    pub(super) queue: &'a Queue,
    pub(super) others: Option<Others<'a>>,
    reach: Reach,
    method: BenchMethod,
    watchdog: Option<Watchdog>,
    flush: Option<&'a mut dyn Scratch>,
    /// The host's time in the work at the last rehearsal.
    launch_time: Duration,
    has_blocked: bool,
    /// Whether a run blocked because the queue was full.
    pub(super) has_filled: bool,
}

/// A run of the work that has finished.
struct Run {
    start: Mark,
    /// The known queue's own. How soon it follows `start` depends on the other queues that wait.
    known_start: Option<Mark>,
    /// By reach: on the queue, on the known one, and behind them all.
    ends: [Option<Mark>; 3],
    host_time: Option<Duration>,
    /// Whether the watchdog had to open the gate.
    blocked: bool,
    /// The fence would have spoiled a capture, so the marks do not enclose the other queues.
    refusal: Option<Error>,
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
            others: None,
            reach: Reach::Own,
            method,
            watchdog,
            flush,
            launch_time: Duration::ZERO,
            has_blocked: false,
            has_filled: false,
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

    pub(super) fn reach(&self) -> Reach {
        self.reach
    }

    pub(super) fn launch_time(&self) -> Duration {
        self.launch_time
    }

    pub(super) fn new_series(&self, plan: &Plan) -> Series {
        Series::new(self.queue.info().tick(), plan)
    }

    /// Takes all later samples within `reach`, if that is the wider.
    pub(super) fn widen(&mut self, reach: Reach) {
        let is_own = |known: &Queue| known.is_same(self.queue);
        if reach != Reach::Known || !self.known().is_some_and(is_own) {
            self.reach = self.reach.max(reach);
        }
    }

    pub(super) fn known(&self) -> Option<&'a Queue> {
        self.others?.known
    }

    fn fence(&self, reach: Reach) -> Option<&'a dyn Fence> {
        Some(self.others.filter(|_| reach != Reach::Own)?.fence)
    }

    /// Takes all later samples ungated.
    pub(super) fn give_up_gate(&mut self, why: BenchMethod) {
        (self.method, self.watchdog) = (why, None);
    }

    /// Enqueues work that evicts the cache, if the samples are to be cold.
    pub(super) fn flush(&mut self) -> Result<()> {
        self.flush.as_mut().map_or(Ok(()), |scratch| scratch.fill())
    }

    /// Waits for all that the queues within reach hold.
    pub(super) fn drain(&self) -> Result<()> {
        self.fence(self.reach).map_or(Ok(()), Fence::join)?;
        self.queue.mark()?.wait()
    }

    /// Runs the job with no gate and no flush, so that it is loaded, and waits for it.
    pub(super) fn rehearse<J: Job>(&mut self, job: &mut J) -> Result<(), J::Error> {
        let _ready = job.set_up()?;
        let began = Instant::now();
        let launched = job.launch();
        self.launch_time = began.elapsed();
        let waited = self.drain();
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

    /// Runs the job once, with an end mark for each of `reaches`, and waits for it, even if it fails.
    fn run<J: Job>(&mut self, reaches: &[Reach], job: &mut J) -> Result<Run, J::Error> {
        let _ready = job.set_up()?;
        let (queue, mut refusal) = (self.queue, None);
        let fence = reaches.iter().find_map(|&reach| self.fence(reach));
        let mut order = |step: fn(&dyn Fence) -> Result<()>| {
            match fence.filter(|_| refusal.is_none()).map_or(Ok(()), step) {
                Err(error) if error.kind() == ErrorKind::Capturing => refusal = Some(error),
                outcome => outcome?,
            }
            Ok::<_, Error>(())
        };
        // What the setup or an earlier run left on other queues is no part of this one.
        order(|fence| fence.join())?;
        self.flush()?;
        let patience = PATIENCE + 2 * self.launch_time;
        let is_host = queue.info().device().kind() == DeviceKind::Host;
        let asks_why = self.has_blocked && self.watchdog.is_some() && !queue.info().is_per_thread();
        // Declared before the gate, and so dropped after it opens: freeing memory would block.
        let (start, known_start, launched, filled, mut ends);
        let closed = self.watchdog.as_ref().map(|gate| gate.close(patience));
        let closed = closed.transpose()?;
        start = queue.mark()?;
        order(|fence| fence.fork())?;
        let known = self
            .known()
            .filter(|_| reaches.last() == Some(&Reach::Known));
        known_start = known.map(Queue::mark).transpose()?;
        let began = (!is_host).then(|| queue.now());
        (launched, filled) = match asks_why {
            true => blockage::fills(queue, patience, || job.launch()),
            false => (job.launch(), false),
        };
        let host_time = began.map(|began| queue.now().saturating_sub(began));
        ends = [None, None, None];
        let marked: Result<()> = reaches.iter().try_for_each(|&reach| {
            ends[reach as usize] = match reach {
                Reach::Own => Some(queue.mark()?),
                Reach::Known => self.known().map(Queue::mark).transpose()?,
                Reach::All => Some(order(|fence| fence.join()).and_then(|()| queue.mark())?),
            };
            Ok(())
        });
        let blocked = closed.map_or(Ok(false), |gate| gate.open());

        let ran = blocked.and_then(|blocked| {
            marked?;
            ends.iter().flatten().try_for_each(Mark::wait)?;
            (self.has_blocked, self.has_filled) = (blocked, self.has_filled || blocked && filled);
            Ok(Run {
                start,
                known_start,
                ends,
                host_time,
                blocked,
                refusal,
            })
        });
        launched?;
        Ok(ran?)
    }

    /// Times one run of the job.
    pub(super) fn take<J: Job>(&mut self, job: &mut J) -> Result<Sample, J::Error> {
        self.take_within(self.reach, job)
    }

    pub(super) fn take_within<J: Job>(
        &mut self,
        reach: Reach,
        job: &mut J,
    ) -> Result<Sample, J::Error> {
        let reaches: &[Reach] = match reach {
            Reach::Own => &[Reach::Own],
            Reach::Known => &[Reach::Own, Reach::Known],
            Reach::All => &[Reach::All],
        };
        match self.run(reaches, job)?.sample(self.queue) {
            Err(error) if matches!(error.kind(), ErrorKind::Reversed | ErrorKind::InvalidTime) => {
                Ok(Sample::Invalid(error))
            }
            sample => Ok(sample?),
        }
    }

    /// Times one run of the job within every reach at once. It has no ends if it blocked, and is
    /// an inner error if it ran and cannot be read.
    pub(super) fn probe<J: Job>(&mut self, job: &mut J) -> Result<Result<Option<Ends>>, J::Error> {
        let run = self.run(&[Reach::Own, Reach::Known, Reach::All], job)?;
        Ok(run.ends_ns().map(|ends_ns| {
            ends_ns.map(|[own_ns, known_ns, all_ns]| Ends {
                own_ns,
                known_ns,
                all_ns,
            })
        }))
    }

    /// Adds a sample to `series`. Under a sustained plan it follows untimed runs with no pause.
    pub(super) fn extend<J: Job>(
        &mut self,
        series: &mut Series,
        plan: &Plan,
        job: &mut J,
    ) -> Result<(), J::Error> {
        let lead_runs = match series.samples_ns.last() {
            Some(&ns) if plan.sustained && !plan.fixed => {
                LEAD_NS.div_ceil(ns.max(1)).min(MOST_LEAD_RUNS)
            }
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
        Ok(series.push(sample?, plan)?)
    }

    /// Samples a loaded job until `plan` says stop, and shows the series to `each` as it grows.
    /// `None` if the job keeps blocking behind the gate.
    pub(super) fn collect<J: Job>(
        &mut self,
        series: &mut Series,
        plan: &Plan,
        job: &mut J,
        mut each: impl FnMut(&Series),
    ) -> Result<Option<BenchStop>, J::Error> {
        let mut began = self.queue.now();
        loop {
            self.extend(series, plan, job)?;
            if series.keeps_blocking() {
                return Ok(None);
            }
            if series.samples_ns.is_empty() && !plan.fixed {
                self.rehearse(job)?;
                began = self.queue.now();
            }
            if let Some(stop) = series.stop(plan, self.queue.now().saturating_sub(began)) {
                return Ok(Some(stop));
            }
            each(series);
        }
    }
}

impl Run {
    /// The time to each end, and 0 where it has no mark. `None` if the run blocked.
    fn ends_ns(&self) -> Result<Option<[u64; 3]>> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        if self.blocked {
            return Ok(None);
        }
        let mut ends_ns = [0; 3];
        let starts = [None, self.known_start.as_ref(), None].map(|it| it.unwrap_or(&self.start));
        for ((ns, end), start) in ends_ns.iter_mut().zip(&self.ends).zip(starts) {
            let Some(end) = end else { continue };
            let time = match end.try_since(start)? {
                Some(time) => time,
                None => end.since(start)?,
            };
            *ns = time.as_nanos() as u64;
        }
        Ok(Some(ends_ns))
    }

    fn sample(&self, queue: &Queue) -> Result<Sample> {
        let Some([own_ns, known_ns, all_ns]) = self.ends_ns()? else {
            return Ok(Sample::Blocked);
        };
        let own = self.ends[0].as_ref().filter(|_| queue.info().has_busy());
        let busy = own.map(|end| end.busy_since(&self.start)).transpose()?;
        Ok(Sample::Valid {
            ns: own_ns.max(known_ns).max(all_ns),
            busy_ns: busy.map(|busy| busy.as_nanos() as u64),
            host_ns: self.host_time.map(|time| time.as_nanos() as u64),
        })
    }
}
