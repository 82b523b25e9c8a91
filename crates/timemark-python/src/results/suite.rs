use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyType};

use super::methods::methods;
use super::{BenchResult, Recipe, Table};
use crate::error::waiting;
use crate::figures::Figure;

/// Benchmark results that belong together: to show as one table, to save and to compare.
#[pyclass(eq, module = "timemark")]
#[derive(PartialEq)]
pub(crate) struct Suite(pub(super) timemark::Suite);

methods! { impl Suite {
    table: |it| it.0.table();
    saved: timemark::Suite;
    dicts {
        /// The labels: the user's, `host`, `pid` and, under a launcher, `rank`.
        labels,
    }

    #[new]
    #[pyo3(signature = (results=None))]
    fn new(results: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let mut suite = Self(timemark::Suite::new());
        for result in results.map(PyAnyMethods::try_iter).transpose()?.into_iter().flatten() {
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

    /// The table, with a row for each result.
    fn table(&self) -> Table {
        Table(self.0.table())
    }
}}
