use std::time::Duration;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use timemark::{BenchMethod, BenchWarning};
use timemark_report::raw::Named;

use super::methods::methods;
use super::{Recipe, Table};
use crate::error::{misuse, waiting};
use crate::figures::Figure;

/// The device time of one piece of work, and how it was measured. Its text has its warnings.
#[pyclass(frozen, eq, module = "timemark")]
#[derive(PartialEq)]
pub(crate) struct BenchResult(pub(crate) timemark::BenchResult);

impl BenchResult {
    pub(super) fn alone(&self) -> timemark::Suite {
        timemark::Suite::from_iter([self.0.clone()])
    }
}

methods! { impl BenchResult {
    table: |it| it.alone().table();
    properties {
        /// The name that the benchmark was given.
        name,
        /// The device that it ran on.
        device,
        /// The work's own time: `raw` less the `floor`.
        time,
        /// The mean sample, less the `floor`.
        mean,
        /// The median sample as measured, the marks' cost included. Rank and compare by this.
        raw,
        /// What the marks add to a sample.
        floor,
        /// How far `time` may be off, with 95% confidence. `None` if the samples are too few.
        error_bar,
        /// How many valid samples were taken.
        samples,
        /// The median time that the host spent in the work. A loop runs no faster than this.
        host_time,
        /// Whether work was found on other streams, and is in the time.
        all_queues,
        /// The median time spent executing, with `time_kernels` or where the vendor tells.
        busy,
        /// The kernels of one run, the longest first, with `time_kernels`.
        kernels,
        /// The option `bytes`, over `time`.
        bytes_per_second,
        /// The option `flops`, over `time`.
        flops_per_second,
        /// Whether a gate kept the host's launch delay out of the samples.
        gated,
        /// `gated`, or why not: `ungated`, `no_gate` or `gate_blocked`.
        method,
        /// The state that the cache really had: `warm` or `cold`.
        cache,
        /// Whether it was measured under a sustained load.
        sustained,
        /// Why sampling ended: `converged`, `budget`, `sample_limit` or `eliminated`.
        stop,
        /// The state of the device while it was measured, where the vendor tells.
        conditions,
    }
    dicts {
        /// Its parameters, with their values as text.
        params,
    }

    /// The samples as measured, in the order taken.
    #[getter]
    fn raw_samples(&self) -> Vec<f64> {
        self.0.raw_samples().map(|time| time.as_secs_f64()).collect()
    }

    /// The reasons to doubt the time, such as `drift` or `host_bound`.
    #[getter]
    fn warnings(&self) -> Vec<&str> {
        let known = self.0.warnings().iter().map(|warning| warning.name());
        let unknown = self.0.unknown_warnings().iter().map(String::as_str);
        Vec::from_iter(known).into_iter().chain(unknown).collect()
    }

    /// The sample, as measured, that a `share` of the samples did not exceed.
    fn quantile(&self, share: f64) -> f64 {
        self.0.quantile(share).as_secs_f64()
    }

    /// For `do_bench`: each sample less the floor.
    fn _own_samples(&self) -> Vec<f64> {
        // No sample is less than can be measured, and none is 0: the caller divides by it.
        let least = self.0.time().min(self.0.error()).max(Duration::from_nanos(1));
        let floor = self.0.floor().unwrap_or_default();
        self.0.raw_samples().map(|raw| raw.saturating_sub(floor).max(least).as_secs_f64()).collect()
    }

    /// For `do_bench`: the reasons to doubt those samples.
    fn _doubts(&self) -> Vec<String> {
        let describe = |warning: &BenchWarning| match (warning, self.0.host_time()) {
            // Every short kernel is near the floor, and Triton's figure would hold that floor whole.
            (BenchWarning::NearFloor, _) => None,
            (BenchWarning::HostBound, Some(time)) => {
                Some(format!("{warning} (the host takes {time:.1?})"))
            }
            _ => Some(warning.to_string()),
        };
        let mut doubts = Vec::from_iter(self.0.warnings().iter().filter_map(describe));
        let is_full = self.0.warnings().contains(&BenchWarning::QueueFull);
        if self.0.method() == BenchMethod::GateBlocked && !is_full {
            doubts.push("the work waits for the device, so its time holds the launch delay".into());
        }
        doubts
    }

    #[staticmethod]
    fn _from_bytes(py: Python<'_>, data: PyBackedBytes) -> PyResult<Self> {
        let suite = waiting(py, || timemark::Suite::from_bytes(&data))?;
        let result = suite.results().first().cloned();
        result.map(Self).ok_or_else(|| misuse("the pickle holds no result"))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Recipe<'py, Vec<u8>> {
        Ok((py.get_type::<Self>().getattr("_from_bytes")?, (self.alone().to_bytes(),)))
    }
}}
