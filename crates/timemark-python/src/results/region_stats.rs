use pyo3::prelude::*;
use pyo3::types::PyDict;
use timemark_report::raw::Scaled;

use super::Recipe;
use super::methods::methods;
use crate::figures::Figure;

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

    pub(super) fn all(rows: Vec<timemark::RegionStats>, source: &Bound<'_, PyAny>) -> Vec<Self> {
        Vec::from_iter(rows.into_iter().map(|stats| Self::new(stats, source)))
    }
}

methods! { impl RegionStats {
    properties {
        /// Its ancestors' names and its own, joined by `/`.
        path,
        /// Its own name.
        name,
        /// How many ancestors it has.
        depth,
        /// `region`, or `outside`, `tracing`, `start_up` or `overlap`, which is taken off a sum.
        role,
        /// How it was measured: `host`, `marks`, `stamps` or `traced`. `None` if it folds several.
        method,
        /// What its times measure: `span` or `busy`. `None` if it folds both.
        clock,
        /// How often it was opened, or its graph replayed with `time_graphs` on.
        calls,
        /// The calls that have a time.
        timed,
        /// The timed calls that are a graph's replays.
        replayed,
        /// The calls left untimed on purpose: by sampling, by depth, or in a graph's capture.
        skipped,
        /// The calls that had not closed.
        open,
        /// The calls that had closed, and that the device had not finished.
        pending,
        /// The calls that will never have a time.
        lost,
        /// The time of the timed calls, and of those that sampling skipped, taken at the mean.
        total,
        /// Whether sampling made `total` an estimate.
        is_estimate,
        /// Whether `total` lacks calls that were lost, or had not finished.
        is_partial,
        /// The mean time of a call.
        mean,
        /// The shortest call.
        min,
        /// The longest call.
        max,
        /// The median call, to within 0.4%.
        median,
        /// The time that 99% of the calls did not exceed.
        p99,
        /// The host's time between its openings and its closings.
        host,
        /// The time that the device spent executing, over the calls that `total` is of.
        busy,
        /// The timed calls whose busy time is known.
        busy_calls,
        /// The share of its span, from 0 to 1, in which its queue ran nothing.
        idle,
        /// What its queue ran in it and its children, the longest first, if kernels were recorded.
        kernels,
        /// The `idle` share of its `total`.
        idle_time,
        /// The part of `busy` that it launched outside its children.
        self_busy,
        /// The part of `idle_time` that was charged to no child, if it is traced.
        self_idle_time,
        /// Those of its `kernels` that it launched outside its children.
        self_kernels,
        /// The share of calls that closed on a queue that had run dry, and so measure the host.
        launch_bound,
        /// The share of calls during which another queue of the device had a span.
        overlapped,
        /// The sum of `add_bytes`.
        bytes,
        /// The sum of `add_flops`.
        flops,
        /// The sum of `add_items`.
        items,
        /// Its bandwidth: over busy time where that is known, and else over its span.
        bytes_per_second,
        /// As `bytes_per_second`, of floating-point operations.
        flops_per_second,
        /// As `bytes_per_second`, of items.
        items_per_second,
    }
    dicts {
        /// The lost calls by their reason, such as `device_lost`.
        losses,
        /// Its time in each of the latest steps in which it was called, by the step's number.
        step_totals,
    }

    /// The time that a `share` of the calls, from 0 to 1, did not exceed.
    fn quantile(&self, py: Python<'_>, share: f64) -> PyResult<Py<PyAny>> {
        self.0.quantile(share).convert(py)
    }

    fn __repr__(&self) -> String {
        let total = self.0.total().map_or("unknown".to_owned(), |total| Scaled(total).to_string());
        format!("<RegionStats {:?}: calls {}, total {total}>", self.0.path(), self.0.calls())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Recipe<'py, &str> {
        Ok((self.1.bind(py).getattr("region")?, (self.0.path(),)))
    }
}}
