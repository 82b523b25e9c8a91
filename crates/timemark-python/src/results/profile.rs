use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use timemark::View;

use super::{Recipe, RegionStats, Table};
use crate::convert::{self, choice, dict};
use crate::error::{misuse, waiting};

/// What a profiler measured. It shows as its table.
///
/// A region's path is its ancestors' names and its own, joined by `/`.
#[pyclass(eq, module = "timemark")]
#[derive(PartialEq)]
pub(crate) struct Profile(pub(crate) timemark::Profile);

#[pymethods]
impl Profile {
    /// The region at `path`, folded over every track that has it. `None` if none has.
    fn region(slf: &Bound<'_, Self>, path: &str) -> Option<RegionStats> {
        Some(RegionStats::new(slf.borrow().0.region(path)?, slf))
    }

    /// Every region, folded over tracks, with each parent before its children.
    fn regions(slf: &Bound<'_, Self>) -> Vec<RegionStats> {
        let regions = slf.borrow().0.regions().into_iter();
        regions.map(|stats| RegionStats::new(stats, slf)).collect()
    }

    /// The rows of traced tracks that are no regions: `(outside)`, `(timemark)` and `(overlap)`.
    fn remainders(slf: &Bound<'_, Self>) -> Vec<RegionStats> {
        let rows = slf.borrow().0.remainders().into_iter();
        rows.map(|stats| RegionStats::new(stats, slf)).collect()
    }

    /// How much longer the steps that sampling skipped took than the timed ones explain.
    #[getter]
    fn unexplained(&self) -> Option<f64> {
        convert::seconds(self.0.unexplained())
    }

    /// The share of the wall time that the profiler was allowed to cost, if it had a budget.
    #[getter]
    fn budget(&self) -> Option<f64> {
        self.0.budget()
    }

    /// By how much a budget's bursts made it longer, as measured against the steps between them.
    #[getter]
    fn cost(&self) -> Option<f64> {
        convert::seconds(self.0.cost())
    }

    /// The track called `name`. `None` also if several devices have one: `tracks` has each.
    fn track(slf: &Bound<'_, Self>, name: &str) -> Option<TrackStats> {
        let profile = &slf.borrow().0;
        profile.track(name)?;
        let index = profile
            .tracks()
            .iter()
            .position(|track| track.name() == name)?;
        Some(TrackStats {
            profile: slf.clone().unbind(),
            index,
        })
    }

    /// The tracks, each on one device and with its own regions.
    fn tracks(slf: &Bound<'_, Self>) -> Vec<TrackStats> {
        let indices = 0..slf.borrow().0.tracks().len();
        indices
            .map(|index| TrackStats {
                profile: slf.clone().unbind(),
                index,
            })
            .collect()
    }

    fn _track_at(slf: &Bound<'_, Self>, index: usize) -> PyResult<TrackStats> {
        let track = Self::tracks(slf).into_iter().nth(index);
        track.ok_or_else(|| misuse("the pickle holds no such track"))
    }

    /// How many steps ended in it.
    #[getter]
    fn steps(&self) -> u64 {
        self.0.steps()
    }

    /// Its length on the host's clock.
    #[getter]
    fn wall(&self) -> f64 {
        self.0.wall().as_secs_f64()
    }

    /// Whether it was saved as the run went on, and not at its end.
    #[getter]
    fn is_interim(&self) -> bool {
        self.0.is_interim()
    }

    /// Why the run failed, if a profile that was saved by itself tells so.
    #[getter]
    fn failure(&self) -> Option<&str> {
        self.0.failure()
    }

    /// The errors that the profiler met, each with how often it came.
    #[getter]
    fn errors<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dict(py, self.0.errors())
    }

    /// The profiler's limits that were passed, each with how often.
    #[getter]
    fn limits_passed<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dict(py, self.0.limits_passed())
    }

    /// The labels: the user's, `host`, `pid` and, under a launcher, `rank`.
    #[getter]
    fn labels<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dict(py, self.0.labels())
    }

    /// The table of its `regions`, of their `kernels` too, or of their times `over_time`.
    ///
    /// With `fold`, the tracks that have a path share one row.
    #[pyo3(signature = (view="regions", *, fold=false))]
    fn table(&self, view: &str, fold: bool) -> PyResult<Table> {
        let views = [
            ("regions", View::Regions),
            ("kernels", View::Kernels),
            ("over_time", View::OverTime),
        ];
        let view = choice("view", view, &views)?;
        Ok(Table(if fold {
            self.0.folded_view(view)
        } else {
            self.0.view(view)
        }))
    }

    /// Writes the timeline that `Profiler.keep_timeline` kept, for Perfetto, as `save` does.
    fn save_trace(&self, py: Python<'_>, path: PathBuf) -> PyResult<PathBuf> {
        waiting(py, || self.0.save_trace(path))
    }

    /// The rows of its table, as dicts for `pandas.DataFrame`. See `Table.rows`.
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        Table(self.0.table()).rows(py)
    }

    fn _repr_html_(&self) -> String {
        Table(self.0.table()).0.to_html()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }

    /// Its table with the `most` longest rows. `cure` says where the rest are.
    fn _abridged(&self, most: usize, cure: &str) -> Table {
        Table(timemark_report::raw::abridged(self.0.table(), most, cure))
    }

    /// Sets a label, such as a commit.
    fn set_label(&mut self, key: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.set_label(key, value.str()?);
        Ok(())
    }

    /// Writes it as JSON, whole or not at all, and returns the path written.
    ///
    /// `{rank}`, `{host}` and `{pid}` in `path` become those labels.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<PathBuf> {
        waiting(py, || self.0.save(path))
    }

    /// Reads a saved profile.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        waiting(py, || timemark::Profile::load(path)).map(Self)
    }

    /// What `save` writes, for sending to another process.
    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    /// Reads what `to_bytes` gave.
    #[staticmethod]
    fn from_bytes(py: Python<'_>, data: PyBackedBytes) -> PyResult<Self> {
        waiting(py, || timemark::Profile::from_bytes(&data)).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Recipe<'py, (Vec<u8>,)> {
        Ok((
            py.get_type::<Self>().getattr("from_bytes")?,
            (self.to_bytes(),),
        ))
    }
}

/// One track of a `Profile`, on one device.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct TrackStats {
    profile: Py<Profile>,
    index: usize,
}

impl TrackStats {
    fn read<T>(&self, py: Python<'_>, read: impl FnOnce(&timemark::TrackStats<'_>) -> T) -> T {
        read(&self.profile.borrow(py).0.tracks()[self.index])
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
    fn device<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert::device(py, &self.read(py, |track| track.device().clone()))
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
        let rows = slf.get().read(slf.py(), |track| track.remainders());
        let rows = rows.into_iter();
        rows.map(|stats| RegionStats::new(stats, slf)).collect()
    }

    /// The region at `path` on this track alone.
    fn region(slf: &Bound<'_, Self>, path: &str) -> Option<RegionStats> {
        let stats = slf.get().read(slf.py(), |track| track.region(path))?;
        Some(RegionStats::new(stats, slf))
    }

    /// Its regions, with each parent before its children.
    fn regions(slf: &Bound<'_, Self>) -> Vec<RegionStats> {
        let regions = slf
            .get()
            .read(slf.py(), |track| track.regions())
            .into_iter();
        regions.map(|stats| RegionStats::new(stats, slf)).collect()
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        self.read(py, |track| {
            format!("<TrackStats {:?} on {}>", track.name(), track.device())
        })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Recipe<'py, (usize,)> {
        Ok((self.profile.bind(py).getattr("_track_at")?, (self.index,)))
    }
}
