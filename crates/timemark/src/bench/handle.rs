//! The public type, and its options.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use timemark_core::{Error, ErrorKind, Result};
use timemark_report::CacheMode;

use super::options::Options;
use super::rig::Rig;
use super::series::SUSTAINED_TIME;
use crate::Queue;
use crate::lock::try_lock;

/// Measures the device time of a piece of work, without the host's launch delay.
///
/// Each sample is enqueued behind a closed gate, as a mark, the work and a mark, so the device
/// runs the three back to back. What the marks still add is measured on the device and taken off.
///
/// An option returns a changed copy and leaves the original as it was. The copies share one
/// warm-up and one calibration, so make one `Bench` for a queue and derive each case from it:
///
/// ```
/// use std::time::Duration;
/// use timemark::{Bench, Queue, Suite};
///
/// # let stream = timemark::mock::Mock::new().new_queue();
/// # let launch_saxpy = |n: u64| stream.launch(Duration::from_nanos(n));
/// let queue = Queue::wrap(&stream)?;
/// let bench = Bench::new(&queue).budget(Duration::from_millis(100));
///
/// let mut suite = Suite::new();
/// for n in [1 << 12, 1 << 16] {
///     let case = bench.param("n", n).bytes(12 * n);
///     suite.push(case.run("saxpy", || launch_saxpy(n))?);
/// }
/// assert_eq!(suite.results()[0].time(), Duration::from_nanos(4096));
/// # Ok::<(), timemark::Error>(())
/// ```
///
/// # When it stops
///
/// Sampling stops when the median's 95% confidence interval is within 0.25% or one tick, and early
/// and late samples agree. That takes at least 200 samples, or 20 that last 10 ms. Past 100 samples
/// the limit widens with their number, to 1% or four ticks at 400. A median between two near times
/// may never get so tight, so from 1,000 samples on a narrow scatter is enough. A long run that is
/// rarer than the samples are many can be missed.
///
/// # The gate and the floor
///
/// | Backend | Gate | The empty kernel's own time |
/// |---|---|---|
/// | CUDA | A wait on mapped host memory. One to seven spare events follow it, since a reading varies with its place in the queue. | From a graph of 250 launches |
/// | OpenCL | A user event. A short kernel follows it, while the driver submits the rest. | From its event |
/// | HIP | A wait on a value, or else a host function | From a chain of launches, where hiprtc is installed |
/// | MLU | A host function, where CNRT has one | None, so `time` is `raw` |
/// | Host | None | The floor is two bare marks |
///
/// The floor is what the marks add to a kernel of one thread and, on CUDA, 1 KiB of arguments. What
/// else a launch costs the device stays in the time. Each case checks that two bare marks still
/// read as they did, and measures the floor again if they do not.
///
/// If work blocks behind the gate, a watchdog opens it after about 150 ms. Gated and ungated
/// samples never mix. OpenCL leaves it undefined to release a buffer, kernel or queue behind the
/// gate, so return it from the work.
///
/// # Other streams
///
/// From CUDA 12.5, a case first waits up to 3 s for the work that the context's other streams hold.
/// It then runs the work with every stream held behind the gate, and again with only its own. Work
/// that outlasts the queue's marks or takes longer, three times in a row, uses other streams, and
/// is timed with them all. Four more runs launch nothing, and work that turns up in those is
/// another thread's: the result then warns "crowded".
///
/// - Looking ends any graph capture in the context. It does not look while a blocking stream
///   captures, or one that timemark keeps alive, or a borrowed one on which it saw a capture in the
///   last 2 s. The driver tells of no other: see [`own_queue_only`](Self::own_queue_only).
/// - A host function on another stream is in the time, and such work has no kernel times.
/// - The ranks of a collective need drivers on the same side of CUDA 12.5, or `own_queue_only`.
/// - Graphics work, and a thread that launches nothing during the look, slow the samples unnoticed.
#[derive(Clone)]
#[must_use = "an option returns a changed copy, and a Bench measures nothing until it is run"]
pub struct Bench {
    pub(super) queue: Queue,
    pub(super) options: Options,
    rig: Arc<Mutex<Rig>>,
}

impl Bench {
    /// A benchmark of work that is launched on `queue`. The device is not touched before the
    /// first run.
    pub fn new(queue: &Queue) -> Self {
        Self {
            queue: queue.clone(),
            options: Options::default(),
            rig: Arc::default(),
        }
    }

    /// States the bytes that one run of the work reads and writes, so that the result has a
    /// bandwidth. Any integer type will do.
    pub fn bytes(&self, bytes: impl TryInto<u64>) -> Self {
        self.with(|options| options.bytes = options.count(bytes))
    }

    /// States the floating-point operations of one run of the work, so that the result has a rate.
    pub fn flops(&self, flops: impl TryInto<u64>) -> Self {
        self.with(|options| options.flops = options.count(flops))
    }

    /// Sets a named parameter, which tells the cases of a sweep apart in tables and comparisons.
    pub fn param(&self, name: &str, value: impl ToString) -> Self {
        self.with(|options| {
            match options.params.iter_mut().find(|(known, _)| known == name) {
                Some((_, old)) => *old = value.to_string(),
                None => options.params.push((name.to_owned(), value.to_string())),
            };
        })
    }

    /// Chooses the cache's state at the start of each sample. The default is warm.
    ///
    /// A cold cache is made by filling scratch memory, outside the timed span: twice the cache's
    /// size, and as a rule 256 MiB. A device that cannot do so, or has no room for it, is measured
    /// warm, with a warning.
    pub fn cache(&self, mode: CacheMode) -> Self {
        self.with(|options| options.cache = mode)
    }

    /// Limits the wall time spent sampling one case or one race: 0.5 s by default. Warm-up and
    /// calibration are extra, and the least number of [`samples`](Self::samples) is always taken.
    pub fn budget(&self, budget: Duration) -> Self {
        self.with(|options| (options.plan.budget, options.has_budget) = (budget, true))
    }

    /// Takes at least `min` valid samples and at most `max`: 5 and 100,000 by default. A race may
    /// drop a clear loser sooner.
    ///
    /// With `min == max` the work is called equally often in every process, warm-up included, as
    /// a collective needs. A race then drops no loser, and only three runs without a time are
    /// made up for.
    pub fn samples(&self, min: usize, max: usize) -> Self {
        self.with(|options| {
            if max == 0 || min > max {
                options.misuse = Some("no count fits `samples(min, max)`; give 1 <= min <= max");
            }
            options.plan.min_samples = min.max(1);
            options.plan.max_samples = max;
            options.plan.fixed = min == max;
        })
    }

    /// Sets how long the device is kept busy, so that its clocks rise, before the first case:
    /// 0.2 s by default. It is a total for this `Bench` and its copies, so it is spent once.
    pub fn warm_up(&self, time: Duration) -> Self {
        self.with(|options| options.warm_up = time)
    }

    /// Measures the work under its own load, as a long job meets it, and not from rest. A device
    /// that lowers its clock for power or heat can be much slower so.
    ///
    /// The work first runs without a pause until two seconds in a row agree to 1%, for at most
    /// 10 s. The samples then take a second, or the [`budget`](Self::budget) if that is less, with
    /// untimed runs between them. So a setup may be called while earlier runs are still queued.
    pub fn sustained(&self) -> Self {
        self.with(|options| {
            options.plan.sustained = true;
            if !options.has_budget {
                options.plan.budget = SUSTAINED_TIME;
            }
        })
    }

    /// Also gives the work's busy time and its kernels by name.
    /// Busy time holds no launch delay, even for work that blocks behind the gate.
    ///
    /// Recording slows kernels, so it has a few runs of its own after the samples, in a fifth of
    /// the [`budget`](Self::budget) more. It needs CUDA, CUPTI and the feature `cupti`; without
    /// them the result says why it has none.
    pub fn time_kernels(&self) -> Self {
        self.with(|options| options.kernels = true)
    }

    /// Uses no gate and no empty kernel, as other profilers and debuggers need. The time then
    /// includes the host's launch delay and the marks' cost. The [`warm_up`](Self::warm_up) and a
    /// cold [`cache`](Self::cache) still fill memory.
    pub fn ungated(&self) -> Self {
        self.with(|options| options.gated = false)
    }

    /// Does not look for work on other queues, and so times this one alone. Looking spoils a graph
    /// that another thread is capturing just then on a stream that timemark cannot see.
    pub fn own_queue_only(&self) -> Self {
        self.with(|options| options.looks_elsewhere = false)
    }

    /// Names a framework's queue, whose work is followed by host callbacks that are not to be
    /// timed. It is for the Python package, and is not public API.
    #[doc(hidden)]
    pub fn knowing(&self, queue: &Queue) -> Self {
        let shares_a_clock = queue.info().context() == self.queue.info().context();
        self.with(|options| options.known = shares_a_clock.then(|| queue.clone()))
    }

    /// Shows the running case on one line of stderr, if that is a terminal.
    pub fn show_progress(&self) -> Self {
        self.with(|options| options.progress = true)
    }

    /// The rig, for one case or race. Work that panicked in an earlier one has left it whole.
    pub(super) fn rig(&self) -> Result<MutexGuard<'_, Rig>> {
        try_lock(&self.rig).ok_or_else(|| {
            let message = "this Bench is running another case; run one at a time";
            Error::new(ErrorKind::Misuse, message)
        })
    }

    fn with(&self, change: impl FnOnce(&mut Options)) -> Self {
        let mut copy = self.clone();
        change(&mut copy.options);
        copy
    }
}

impl fmt::Debug for Bench {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bench")
            .field("queue", &self.queue)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
