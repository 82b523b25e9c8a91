use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;

use super::{BenchResult, Recipe, Table};
use crate::convert::dict;
use crate::error::waiting;

/// Benchmark results that belong together: to show as one table, to save and to compare.
#[pyclass(eq, module = "timemark")]
#[derive(PartialEq)]
pub(crate) struct Suite(pub(super) timemark::Suite);

#[pymethods]
impl Suite {
    #[new]
    #[pyo3(signature = (results=None))]
    fn new(results: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let mut suite = Self(timemark::Suite::new());
        for result in results
            .map(PyAnyMethods::try_iter)
            .transpose()?
            .into_iter()
            .flatten()
        {
            suite.push(result?.cast::<BenchResult>()?.get());
        }
        Ok(suite)
    }

    /// Adds a result.
    fn push(&mut self, result: &BenchResult) {
        self.0.push(result.0.clone());
    }

    /// The results, in the order added.
    #[getter]
    fn results(&self) -> Vec<BenchResult> {
        self.0.results().iter().cloned().map(BenchResult).collect()
    }

    /// The labels: the user's, `host`, `pid` and, under a launcher, `rank`.
    #[getter]
    fn labels<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dict(py, self.0.labels())
    }

    /// The table, with a row for each result.
    fn table(&self) -> Table {
        Table(self.0.table())
    }

    /// The rows of its table, as dicts for `pandas.DataFrame`. See `Table.rows`.
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        self.table().rows(py)
    }

    fn _repr_html_(&self) -> String {
        self.table().0.to_html()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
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

    /// Reads a saved suite.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        waiting(py, || timemark::Suite::load(path)).map(Self)
    }

    /// What `save` writes, for sending to another process.
    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    /// Reads what `to_bytes` gave.
    #[staticmethod]
    fn from_bytes(py: Python<'_>, data: PyBackedBytes) -> PyResult<Self> {
        waiting(py, || timemark::Suite::from_bytes(&data)).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Recipe<'py, (Vec<u8>,)> {
        Ok((
            py.get_type::<Self>().getattr("from_bytes")?,
            (self.to_bytes(),),
        ))
    }
}
