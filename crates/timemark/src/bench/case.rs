//! Measuring one piece of work.

use std::time::Duration;

use timemark_core::{Error, ErrorKind};
use timemark_report::raw::BenchData;
use timemark_report::{BenchMethod, BenchResult};

use super::handle::Bench;
use super::kernels::KernelPass;
use super::series::{Plan, Series};
use super::session::Session;
use super::work::{BenchError, Job, WorkResult, job};

/// [`Bench::total`] holds no more samples than this at once.
const TOTAL_CHUNK: u64 = 10_000;

impl Bench {
    /// Measures the device time of what `work` launches. Blocks until the median is tight or the
    /// [`budget`](Self::budget) is spent. On CUDA 12.5 and later that includes work on other
    /// streams of the context.
    ///
    /// `work` is called many times, and should only enqueue. If it keeps blocking behind the
    /// gate, as a wait does, the case starts again ungated and the result says so. The gate opens
    /// after an error or a panic too, so the queue stays usable.
    ///
    /// # Errors
    ///
    /// The first error that `work` returns. Otherwise if an option is out of range, the queue is
    /// capturing a graph, the work launches nothing that can be seen, the driver fails, or most
    /// of its times cannot be true.
    pub fn run<W: WorkResult>(
        &self,
        name: &str,
        mut work: impl FnMut() -> W,
    ) -> Result<BenchResult, BenchError<W::Error>> {
        self.run_with_setup(name, &mut (), |()| (), |()| work())
    }

    /// As [`run`](Self::run), with a call of `setup` before each call of `work`. Neither the
    /// setup nor what it enqueues is timed, and it may block. Both may change `state`.
    ///
    /// ```
    /// # use timemark::{Bench, Queue};
    /// let mut keys: Vec<u32> = (0..1000).collect();
    /// let bench = Bench::new(&Queue::host());
    /// let result = bench.run_with_setup("sort", &mut keys, |k| k.reverse(), |k| k.sort())?;
    /// # Ok::<(), timemark::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As `run`, and the first error that `setup` returns.
    pub fn run_with_setup<T: ?Sized, S: WorkResult, W: WorkResult>(
        &self,
        name: &str,
        state: &mut T,
        setup: impl FnMut(&mut T) -> S,
        work: impl FnMut(&mut T) -> W,
    ) -> Result<BenchResult, BenchError<W::Error, S::Error>> {
        let mut rig = self.rig()?;
        let mut session = Session::start(&mut rig, &self.queue, &self.options, name)?;
        let job = &mut job(state, setup, work);
        session.look(job)?;
        session.warm_up(job)?;
        let mut data = measure(&mut session, job)?;
        if self.options.kernels {
            let time = self.options.kernel_budget();
            session.add_kernels(&KernelPass::start(&self.queue), job, time, &mut data)?;
        }
        Ok(data.into())
    }

    /// The device time of `runs` runs of `work` together, each gated and less the floor, for
    /// criterion's `iter_custom`. Blocks until they have run, whatever the budget.
    ///
    /// ```
    /// # use timemark::{Bench, Queue};
    /// # let stream = timemark::mock::Mock::new().new_queue();
    /// # let launch = || stream.launch(std::time::Duration::from_micros(3));
    /// let bench = Bench::new(&Queue::wrap(&stream)?);
    /// // bencher.iter_custom(|runs| bench.total(runs, launch).unwrap())
    /// assert_eq!(bench.total(100, launch)?.as_micros(), 300);
    /// # Ok::<(), timemark::Error>(())
    /// ```
    ///
    /// The total is at least 1 ns a run, since criterion refuses a zero.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run). A bare time cannot carry a warning, so it is also an error if the
    /// work blocks behind the gate, or a cold cache cannot be had.
    pub fn total<W: WorkResult>(
        &self,
        runs: u64,
        mut work: impl FnMut() -> W,
    ) -> Result<Duration, BenchError<W::Error>> {
        let mut rig = self.rig()?;
        let mut session = Session::start(&mut rig, &self.queue, &self.options, "")?;
        if session.sampler.cache() != self.options.cache {
            let message = "this device cannot flush its cache; measure it warm";
            return Err(Error::new(ErrorKind::Unsupported, message).into());
        }
        let (state, method) = (&mut (), session.sampler.method());
        let job = &mut job(state, |()| (), |()| work());
        session.look(job)?;
        session.warm_up(job)?;
        let (mut left, mut total_ns) = (runs, 0);
        while left > 0 {
            let chunk = left.min(TOTAL_CHUNK);
            let plan = Plan {
                budget: Duration::MAX,
                min_samples: chunk as usize,
                max_samples: chunk as usize,
                ..self.options.plan
            };
            session.load(job)?;
            let mut series = session.sampler.new_series(&plan);
            let stop = session.sampler.collect(&mut series, &plan, job, |_| ())?;
            if stop.is_none() || series.has_gaps() || session.sampler.method() != method {
                let message =
                    "the work blocks behind the gate; take out its wait, or use `ungated`";
                return Err(Error::new(ErrorKind::Misuse, message).into());
            }
            let calibration = session.calibration()?;
            session.require_work(job, &series, &calibration)?;
            let floor_ns = calibration.floor.map_or(0, |floor| floor.ns);
            let raw_ns: u64 = series.samples_ns.iter().sum();
            total_ns += raw_ns.saturating_sub(floor_ns * chunk);
            left -= chunk;
        }
        Ok(Duration::from_nanos(total_ns.max(runs)))
    }
}

/// Samples a job, and starts again if it blocks behind the gate or the floor moves under it.
fn measure<J: Job>(session: &mut Session<'_>, job: &mut J) -> Result<BenchData, J::Error> {
    let (queue, mut plan) = (session.sampler.queue, session.options.plan);
    let (mut series, mut may_repeat) = (session.sampler.new_series(&plan), !plan.fixed);
    let mut must_load = true;
    loop {
        let mut opening = session.open()?;
        if std::mem::replace(&mut must_load, !plan.fixed) {
            session.load(job)?;
        }
        let began = queue.now();
        let each = |series: &Series| {
            opening.watch.look_if_due();
            session.progress.show(series.samples_ns.len(), "samples");
        };
        if let Some(stop) = session.sampler.collect(&mut series, &plan, job, each)? {
            let spent = queue.now().saturating_sub(began);
            let circumstances = session.close(opening)?;
            if !(may_repeat && spent <= plan.budget / 2 && circumstances.floor_moved_under(&series))
            {
                session.require_work(job, &series, &circumstances.calibration)?;
                return Ok(session.describe(series, stop, &circumstances));
            }
            (plan.budget, may_repeat) = (plan.budget - spent, false);
        } else {
            session.sampler.give_up_gate(BenchMethod::GateBlocked);
        }
        series.restart();
    }
}
