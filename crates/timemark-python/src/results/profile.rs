use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyType};
use timemark::View;

use super::methods::methods;
use super::{Recipe, RegionStats, Table};
use crate::arguments::choice;
use crate::error::{misuse, waiting};
use crate::figures::Figure;

pub(super) const VIEWS: [(&str, View); 3] = [
    ("regions", View::Regions),
    ("kernels", View::Kernels),
    ("over_time", View::OverTime),
];

/// What a profiler measured. It shows as its table.
///
/// A region's path is its ancestors' names and its own, joined by `/`.
#[pyclass(eq, module = "timemark")]
#[derive(PartialEq)]
pub(crate) struct Profile(pub(crate) timemark::Profile);

methods! { impl Profile {
    table: |it| it.0.table();
    saved: timemark::Profile;
    properties {
        /// How many steps ended in it.
        steps,
        /// Its length on the host's clock.
        wall,
        /// How much longer the steps that sampling skipped took than the timed ones explain.
        unexplained,
        /// The share of the wall time that the profiler was allowed to cost, if it had a budget.
        budget,
        /// By how much timing made it longer: measured with a budget, and else estimated if traced.
        cost,
        /// Whether it was saved as the run went on, and not at its end.
        is_interim,
        /// Why the run failed, if a profile that was saved by itself tells so.
        failure,
    }
    dicts {
        /// The errors that the profiler met, each with how often it came.
        errors,
        /// The profiler's limits that were passed, each with how often.
        limits_passed,
        /// The labels: the user's, `host`, `pid` and, under a launcher, `rank`.
        labels,
    }

    /// The region at `path`, folded over every track that has it. `None` if none has.
    fn region(slf: &Bound<'_, Self>, path: &str) -> Option<RegionStats> {
        Some(RegionStats::new(slf.borrow().0.region(path)?, slf))
    }

    /// Every region, folded over tracks, with each parent before its children.
    fn regions(slf: &Bound<'_, Self>) -> Vec<RegionStats> {
        RegionStats::all(slf.borrow().0.regions(), slf)
    }

    /// The rows of traced tracks that are no regions: `(outside)`, `(timemark)` and `(overlap)`.
    fn remainders(slf: &Bound<'_, Self>) -> Vec<RegionStats> {
        RegionStats::all(slf.borrow().0.remainders(), slf)
    }

    /// The track called `name`. `None` also if several devices have one: `tracks` has each.
    fn track(slf: &Bound<'_, Self>, name: &str) -> Option<TrackStats> {
        let profile = &slf.borrow().0;
        profile.track(name)?;
        let index = profile.tracks().iter().position(|track| track.name() == name)?;
        Some(TrackStats(slf.clone().unbind(), index))
    }

    /// The tracks, each on one device and with its own regions.
    fn tracks(slf: &Bound<'_, Self>) -> Vec<TrackStats> {
        let indices = 0..slf.borrow().0.tracks().len();
        indices.map(|index| TrackStats(slf.clone().unbind(), index)).collect()
    }

    fn _track_at(slf: &Bound<'_, Self>, index: usize) -> PyResult<TrackStats> {
        let track = Self::tracks(slf).into_iter().nth(index);
        track.ok_or_else(|| misuse("the pickle holds no such track"))
    }

    /// The table of its `regions`, of their `kernels` too, or of their times `over_time`.
    ///
    /// With `fold`, the tracks that have a path share one row.
    #[pyo3(signature = (view="regions", *, fold=false))]
    fn table(&self, view: &str, fold: bool) -> PyResult<Table> {
        let view = choice("view", view, &VIEWS)?;
        Ok(Table(if fold { self.0.folded_view(view) } else { self.0.view(view) }))
    }

    /// Writes the timeline that `Profiler.keep_timeline` kept, for Perfetto, as `save` does.
    fn save_trace(&self, py: Python<'_>, path: PathBuf) -> PyResult<PathBuf> {
        waiting(py, || self.0.save_trace(path))
    }

    /// Its table with the `most` longest rows. `cure` says where the rest are.
    fn _abridged(&self, most: usize, cure: &str) -> Table {
        Table(timemark_report::raw::abridged(self.0.table(), most, cure))
    }
}}

/// One track of a `Profile`, on one device.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct TrackStats(Py<Profile>, usize);

impl TrackStats {
    fn read<T>(&self, py: Python<'_>, read: impl FnOnce(&timemark::TrackStats<'_>) -> T) -> T {
        read(&self.0.borrow(py).0.tracks()[self.1])
    }
}

#[pymethods]
impl TrackStats {
    /// The name that the program gave it.
    #[getter]
    fn name(&self, py: Python<'_>) -> String {
        self.read(py, |track| track.name().to_owned())
    }

    /// The device of its queue.
    #[getter]
    fn device(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.read(py, |track| track.device().clone()).convert(py)
    }

    /// Whether it is on all queues, and a tracer timed it.
    #[getter]
    fn is_traced(&self, py: Python<'_>) -> bool {
        self.read(py, |track| track.is_traced())
    }

    /// Why a track on all queues found no tracer, so that its times are the host's.
    #[getter]
    fn untraced_because(&self, py: Python<'_>) -> Option<String> {
        self.read(py, |track| track.untraced_because().map(str::to_owned))
    }

    /// Its rows that are no regions, with which its top regions add up to the wall time.
    fn remainders(slf: &Bound<'_, Self>) -> Vec<RegionStats> {
        RegionStats::all(slf.get().read(slf.py(), |track| track.remainders()), slf)
    }

    /// The region at `path` on this track alone.
    fn region(slf: &Bound<'_, Self>, path: &str) -> Option<RegionStats> {
        let stats = slf.get().read(slf.py(), |track| track.region(path))?;
        Some(RegionStats::new(stats, slf))
    }

    /// Its regions, with each parent before its children.
    fn regions(slf: &Bound<'_, Self>) -> Vec<RegionStats> {
        RegionStats::all(slf.get().read(slf.py(), |track| track.regions()), slf)
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        self.read(py, |track| {
            format!("<TrackStats {:?} on {}>", track.name(), track.device())
        })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Recipe<'py, usize> {
        Ok((self.0.bind(py).getattr("_track_at")?, (self.1,)))
    }
}
