use pyo3::prelude::*;
use pyo3::types::PyDict;
use timemark_report::raw::{Named, Scaled};

use super::Recipe;
use crate::convert::{self, dict, seconds};

/// What became of one region's calls, on one track or folded over several.
///
/// Always, `calls = timed + skipped + open + pending + lost`. The times come from the timed
/// calls, and are `None` if there is none.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct RegionStats(timemark::RegionStats, Py<PyAny>);

impl RegionStats {
    /// `source` is the `Profile` or the `TrackStats` whose `region` gives it, for pickling.
    pub(super) fn new(stats: timemark::RegionStats, source: &Bound<'_, PyAny>) -> Self {
        Self(stats, source.clone().unbind())
    }
}

#[pymethods]
impl RegionStats {
    /// Its ancestors' names and its own, joined by `/`.
    #[getter]
    fn path(&self) -> &str {
        self.0.path()
    }

    /// Its own name.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// How many ancestors it has.
    #[getter]
    fn depth(&self) -> usize {
        self.0.depth()
    }

    /// `region`, or for a remainder `outside`, `tracing` or `overlap`, which is taken off a sum.
    #[getter]
    fn role(&self) -> &'static str {
        self.0.role().name()
    }

    /// How it was measured: `host`, `marks`, `stamps` or `traced`. `None` if it folds several.
    #[getter]
    fn method(&self) -> Option<&'static str> {
        self.0.method().map(Named::name)
    }

    /// What its times measure: `span` or `busy`. `None` if it folds both.
    #[getter]
    fn clock(&self) -> Option<&'static str> {
        self.0.clock().map(Named::name)
    }

    /// How often it was opened, or its graph replayed with `time_graphs` on.
    #[getter]
    fn calls(&self) -> u64 {
        self.0.calls()
    }

    /// The calls that have a time.
    #[getter]
    fn timed(&self) -> u64 {
        self.0.timed()
    }

    /// The timed calls that are a graph's replays.
    #[getter]
    fn replayed(&self) -> u64 {
        self.0.replayed()
    }

    /// The calls left untimed on purpose: by sampling, by depth, or in a graph's capture.
    #[getter]
    fn skipped(&self) -> u64 {
        self.0.skipped()
    }

    /// The calls that had not closed.
    #[getter]
    fn open(&self) -> u64 {
        self.0.open()
    }

    /// The calls that had closed, and that the device had not finished.
    #[getter]
    fn pending(&self) -> u64 {
        self.0.pending()
    }

    /// The calls that will never have a time.
    #[getter]
    fn lost(&self) -> u64 {
        self.0.lost()
    }

    /// The lost calls by their reason, such as `device_lost`.
    #[getter]
    fn losses<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dict(
            py,
            self.0
                .losses()
                .map(|(reason, calls)| (reason.name(), calls)),
        )
    }

    /// The time of the timed calls, and of those that sampling skipped, taken at the mean.
    #[getter]
    fn total(&self) -> Option<f64> {
        seconds(self.0.total())
    }

    /// Whether sampling made `total` an estimate.
    #[getter]
    fn is_estimate(&self) -> bool {
        self.0.is_estimate()
    }

    /// Whether `total` lacks calls that were lost, or had not finished.
    #[getter]
    fn is_partial(&self) -> bool {
        self.0.is_partial()
    }

    /// The mean time of a call.
    #[getter]
    fn mean(&self) -> Option<f64> {
        seconds(self.0.mean())
    }

    /// The shortest call.
    #[getter]
    fn min(&self) -> Option<f64> {
        seconds(self.0.min())
    }

    /// The longest call.
    #[getter]
    fn max(&self) -> Option<f64> {
        seconds(self.0.max())
    }

    /// The median call, to within 0.4%.
    #[getter]
    fn median(&self) -> Option<f64> {
        seconds(self.0.median())
    }

    /// The time that 99% of the calls did not exceed.
    #[getter]
    fn p99(&self) -> Option<f64> {
        seconds(self.0.p99())
    }

    /// The host's time between its openings and its closings.
    #[getter]
    fn host(&self) -> Option<f64> {
        seconds(self.0.host())
    }

    /// The time that the device spent executing, over the calls that `total` is of.
    #[getter]
    fn busy(&self) -> Option<f64> {
        seconds(self.0.busy())
    }

    /// The timed calls whose busy time is known.
    #[getter]
    fn busy_calls(&self) -> u64 {
        self.0.busy_calls()
    }

    /// The share of its span, from 0 to 1, in which its queue ran nothing.
    #[getter]
    fn idle(&self) -> Option<f64> {
        self.0.idle()
    }

    /// What its queue ran in it and its children, the longest first, if kernels were recorded.
    #[getter]
    fn kernels<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        convert::kernels(py, &self.0.kernels())
    }

    /// The `idle` share of its `total`.
    #[getter]
    fn idle_time(&self) -> Option<f64> {
        seconds(self.0.idle_time())
    }

    /// The part of `busy` that it launched outside its children.
    #[getter]
    fn self_busy(&self) -> Option<f64> {
        seconds(self.0.self_busy())
    }

    /// The part of `idle_time` that was charged to no child, if it is traced.
    #[getter]
    fn self_idle_time(&self) -> Option<f64> {
        seconds(self.0.self_idle_time())
    }

    /// Those of its `kernels` that it launched outside its children.
    #[getter]
    fn self_kernels<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        convert::kernels(py, &self.0.self_kernels())
    }

    /// The share of calls that closed on a queue that had run dry, and so measure the host.
    #[getter]
    fn launch_bound(&self) -> Option<f64> {
        self.0.launch_bound()
    }

    /// The share of calls during which another queue of the device had a span.
    #[getter]
    fn overlapped(&self) -> Option<f64> {
        self.0.overlapped()
    }

    /// The sum of `add_bytes`.
    #[getter]
    fn bytes(&self) -> Option<u128> {
        self.0.bytes()
    }

    /// The sum of `add_flops`.
    #[getter]
    fn flops(&self) -> Option<u128> {
        self.0.flops()
    }

    /// The sum of `add_items`.
    #[getter]
    fn items(&self) -> Option<u128> {
        self.0.items()
    }

    /// Its bandwidth: over busy time where that is known, and else over its span.
    #[getter]
    fn bytes_per_second(&self) -> Option<f64> {
        self.0.bytes_per_second()
    }

    /// As `bytes_per_second`, of floating-point operations.
    #[getter]
    fn flops_per_second(&self) -> Option<f64> {
        self.0.flops_per_second()
    }

    /// As `bytes_per_second`, of items.
    #[getter]
    fn items_per_second(&self) -> Option<f64> {
        self.0.items_per_second()
    }

    /// Its time in each of the latest steps in which it was called, by the step's number.
    #[getter]
    fn step_totals<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dict(
            py,
            self.0
                .step_totals()
                .map(|(step, time)| (step, seconds(time))),
        )
    }

    /// The time that a `share` of the calls, from 0 to 1, did not exceed.
    fn quantile(&self, share: f64) -> Option<f64> {
        seconds(self.0.quantile(share))
    }

    fn __repr__(&self) -> String {
        let total = self
            .0
            .total()
            .map_or("unknown".to_owned(), |total| Scaled(total).to_string());
        format!(
            "<RegionStats {:?}: calls {}, total {total}>",
            self.path(),
            self.calls()
        )
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Recipe<'py, (&str,)> {
        Ok((self.1.bind(py).getattr("region")?, (self.path(),)))
    }
}
