//! Benchmarks and races.

mod options;
mod trial;

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use timemark::BenchError;

use self::trial::Trial;
use crate::arguments::keywords;
use crate::error::{exception, misuse};
use crate::figures::{Figure, value};
use crate::queue::{Choice, Recent, Wrapped};
use crate::results::BenchResult;

/// Few, since each that has measured cold holds the memory that flushes its cache.
static WARMED: Recent = Recent::new(4);
/// JAX has one for each device.
static OF_JAX: Recent = Recent::new(16);

/// Measures the device time of pieces of work, without the host's launch delay.
///
/// `queue` is as for `Profiler.track`. A `Queue` keeps its warm-up and its calibration for every
/// benchmark on it, and so do the last four streams that came without one. These options may be
/// given here, and again for each run:
///
/// - `bytes`, `flops`: what one run of the work does, so that the result has a rate.
/// - `params`: names and values that tell the cases of a sweep apart.
/// - `cache`: `"warm"`, or `"cold"` to flush it before each sample.
/// - `budget`: the most seconds to spend on sampling, 0.5.
/// - `samples`: the least and the most samples, `(5, 100_000)`. With one count the work is called
///   equally often in every process, as a collective needs.
/// - `warm_up`: the seconds for which the device is first kept busy, 0.2.
/// - `time_kernels`: also gives the busy time and the kernels, through CUPTI.
/// - `sustained`: measures at the clocks that the device holds under this work.
/// - `ungated`: uses no gate, as a debugger needs. The time then holds the launch delay.
/// - `own_queue_only`: does not look for work on other streams, which could spoil a capture that
///   another thread begins.
/// - `show_progress`: shows the running case on stderr, if that is a terminal.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct Bench {
    queue: Choice,
    has_no_queue: bool,
    options: Py<PyDict>,
}

impl Bench {
    /// The queue to use now, and its bench with our options and then `more`.
    fn prepare<'py>(
        &self,
        py: Python<'py>,
        more: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<(Arc<Wrapped>, timemark::Bench)> {
        let queue = match self.queue.now(py, &WARMED) {
            Err(error) if self.has_no_queue => stream_of_jax(py, None)?.ok_or(error),
            queue => queue,
        }?;
        let mut bench = queue.bench()?;
        let device = queue.queue()?.info().device().id().strip_prefix("cuda:");
        if let Some(index) = device.and_then(|index| index.parse().ok())
            && let Some(known) = stream_of_jax(py, Some(index))?
        {
            bench = bench.knowing(known.queue()?);
        }
        let own = self.options.bind(py).copy()?;
        // The library's switches only turn on, so one that `more` turns off must never have been.
        // Only `params` adds to what was given before.
        for (name, value) in more.into_iter().flatten() {
            if name.ne("params")? && !value.is_none() {
                own.set_item(name, value)?;
            }
        }
        let bench = keywords(bench, Some(&own), options::apply)?;
        Ok((queue, keywords(bench, more, options::apply)?))
    }
}

fn stream_of_jax(py: Python<'_>, device: Option<usize>) -> PyResult<Option<Arc<Wrapped>>> {
    let jax = py.import("timemark._jax")?;
    let stream: Option<Bound<'_, PyAny>> = jax.call_method1("stream", (device,))?.extract()?;
    stream.map(|it| OF_JAX.described(&it)).transpose()
}

#[pymethods]
impl Bench {
    #[new]
    #[pyo3(signature = (queue=None, **options))]
    fn new(
        py: Python<'_>,
        queue: Option<&Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        // A slip is told here, and not at the first run.
        let unused = timemark::Bench::new(&timemark::Queue::host());
        _ = keywords(unused, options, options::apply)?;
        Ok(Self {
            queue: Choice::new(py, queue, &WARMED)?,
            has_no_queue: queue.is_none(),
            options: options.cloned().unwrap_or(PyDict::new(py)).unbind(),
        })
    }

    /// Measures what `work()` enqueues. Waits until the median is tight or the budget is spent.
    ///
    /// `work` is called many times. If it waits for the device, as `.item()` does, it is measured
    /// ungated and the result says so. `setup()` is called before each, is not timed, and may
    /// wait. What either raises comes back unchanged.
    ///
    /// Freeing device memory blocks behind the gate. So what `work` returns is dropped, and
    /// Python's collector runs, only between samples. JAX follows each computation with a host
    /// callback, so its work ends on its compute stream, unless other streams end over 300 us
    /// later.
    #[pyo3(signature = (name, work, *, setup=None, **options))]
    fn run(
        &self,
        name: &str,
        work: Bound<'_, PyAny>,
        setup: Option<Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<BenchResult> {
        let py = work.py();
        let mut trial = Trial::new(work, setup)?;
        let (queue, bench) = self.prepare(py, options)?;
        let result = queue.drive(py, || {
            bench.run_with_setup(name, &mut trial, |t| t.prepare(None), |t| t.work(None))
        });
        result.map(BenchResult).map_err(|error| cause(py, &error))
    }

    /// Finds the fastest of `variants`, which take turns in `work(variant)`, under one budget.
    ///
    /// `setup(variant)` is as for `run`. A variant that raises an `Exception` is dropped, and has
    /// that for its result. One that launches nothing has an `Error`.
    #[pyo3(signature = (name, variants, work, *, setup=None, **options))]
    fn race<'py>(
        &self,
        name: &str,
        variants: &Bound<'py, PyAny>,
        work: Bound<'py, PyAny>,
        setup: Option<Bound<'py, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = work.py();
        let variants = variants.try_iter()?.map(|it| it.map(Bound::unbind));
        let variants: Vec<_> = variants.collect::<PyResult<_>>()?;
        let mut trial = Trial::new(work, setup)?;
        let (queue, bench) = self.prepare(py, options)?;
        let race = queue.drive(py, || {
            let setup = |trial: &mut Trial, variant: &_| trial.prepare(Some(variant));
            let work = |trial: &mut Trial, variant: &_| trial.work(Some(variant));
            bench.race_with_setup(name, &variants, &mut trial, setup, work)
        });
        trial.finish()?;
        let race = race.map_err(exception)?;
        let results = race.results().iter().map(|result| match result {
            Ok(result) => Py::new(py, BenchResult(result.clone())).map(Py::into_any),
            Err(error) => Ok(cause(py, error).into_value(py).into_any()),
        });
        value!(py, race => Race { winner, ties; results: results.collect::<PyResult<Vec<_>>>()?, })
    }
}

/// Measures the device time of what `work()` enqueues, as `Bench(queue).run` does.
///
/// With no `queue` it follows the current stream of PyTorch, CuPy or JAX. Work on the device's
/// other streams is timed too. The options are `Bench`'s, such as `bytes`, `flops` and `cache`.
/// The `name` is the function's, unless one is given.
#[pyfunction]
#[pyo3(name = "bench", signature = (work, *, name=None, queue=None, setup=None, **options))]
pub(crate) fn bench_once(
    work: Bound<'_, PyAny>,
    name: Option<String>,
    queue: Option<&Bound<'_, PyAny>>,
    setup: Option<Bound<'_, PyAny>>,
    options: Option<&Bound<'_, PyDict>>,
) -> PyResult<BenchResult> {
    let own_name = || work.getattr("__name__").ok()?.extract::<String>().ok();
    let name = name.or_else(|| own_name().filter(|name| name != "<lambda>"));
    Bench::new(work.py(), queue, None)?.run(name.as_deref().unwrap_or("work"), work, setup, options)
}

fn cause(py: Python<'_>, error: &BenchError<PyErr, PyErr>) -> PyErr {
    match error {
        BenchError::Work(error) | BenchError::Setup(error) => error.clone_ref(py),
        BenchError::Timing(error) => exception(error.clone()),
        other => misuse(other.to_string()),
    }
}
