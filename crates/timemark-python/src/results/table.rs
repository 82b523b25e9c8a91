use pyo3::prelude::*;
use pyo3::types::PyDict;
use timemark::Sort;

use crate::arguments::{choice, size};

/// A result laid out in rows. It shows as text, and in a notebook as HTML.
#[pyclass(frozen, module = "timemark")]
pub(crate) struct Table(pub(super) timemark::Table);

#[pymethods]
impl Table {
    /// A copy with the rows in order of `name`, `time` or `calls`, children under their parents.
    fn sorted(&self, by: &str) -> PyResult<Self> {
        let orders = [
            ("name", Sort::Name),
            ("time", Sort::Time),
            ("calls", Sort::Calls),
        ];
        Ok(Self(self.0.clone().sorted(choice("by", by, &orders)?)))
    }

    /// A copy with `levels` levels of regions: 1 keeps those that have no parent.
    fn with_depth(&self, levels: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(self.0.clone().with_depth(size("levels", levels)?)))
    }

    /// A dict for each row, for `pandas.DataFrame`.
    ///
    /// The keys are the fields of `to_csv`, which carry their units, as `total_ms` does.
    pub(super) fn rows<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let json = py.import("json")?;
        let records = json.call_method1("loads", (self.0.to_json(),))?;
        let records: Vec<Bound<'py, PyAny>> = records.get_item("rows")?.extract()?;
        let in_order = |record: Bound<'py, PyAny>| {
            let row = PyDict::new(py);
            for field in self.0.fields() {
                row.set_item(field, record.get_item(field)?)?;
            }
            Ok(row)
        };
        records.into_iter().map(in_order).collect()
    }

    /// The table in GitHub's Markdown.
    fn to_markdown(&self) -> String {
        self.0.to_markdown()
    }

    /// A header and a record for each row, with more columns than the text has.
    fn to_csv(&self) -> String {
        self.0.to_csv()
    }

    /// The records of `to_csv` as `rows`, beside the title's facts and the `notes`.
    fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// The table as a fragment of HTML.
    fn to_html(&self) -> String {
        self.0.to_html()
    }

    fn _repr_html_(&self) -> String {
        self.to_html()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}
