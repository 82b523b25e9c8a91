//! The methods that results have in common.

/// A `#[pymethods]` block. With a `table` it has the methods that show a result, and with `saved`
/// those that write and read that type. Each of its `properties` is the method of that name of
/// `self.0`, and the methods of `dicts` give pairs.
macro_rules! methods {
    (impl $class:ident {
        $(table: |$it:ident| $table:expr;)?
        $(saved: $saved:ty;)?
        $(properties { $($(#[$doc:meta])+ $name:ident,)+ })?
        dicts { $($(#[$dict_doc:meta])+ $dict:ident,)+ }
        $($rest:tt)*
    }) => {
        #[pymethods]
        impl $class {
            $($(
                $(#[$doc])+
                #[getter]
                fn $name(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
                    self.0.$name().convert(py)
                }
            )+)?
            $(
                $(#[$dict_doc])+
                #[getter]
                fn $dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
                    let dict = PyDict::new(py);
                    for (key, value) in self.0.$dict() {
                        dict.set_item(key.convert(py)?, value.convert(py)?)?;
                    }
                    Ok(dict)
                }
            )+
            $(
                /// The rows of its table, as dicts for `pandas.DataFrame`. See `Table.rows`.
                fn rows<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
                    let $it = self;
                    Table($table).rows(py)
                }

                fn _repr_html_(&self) -> String {
                    let $it = self;
                    $table.to_html()
                }

                fn __repr__(&self) -> String {
                    self.0.to_string()
                }
            )?
            $(
                /// Sets a label, such as a commit.
                fn set_label(&mut self, key: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
                    value.str().map(|text| self.0.set_label(key, text))
                }

                /// Writes it as JSON, whole or not at all, and returns the path written.
                ///
                /// `{rank}`, `{host}` and `{pid}` in `path` become those labels.
                fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<PathBuf> {
                    waiting(py, || self.0.save(path))
                }

                /// Reads a file that `save` wrote.
                #[classmethod]
                fn load(class: &Bound<'_, PyType>, path: PathBuf) -> PyResult<Self> {
                    waiting(class.py(), || <$saved>::load(path)).map(Self)
                }

                /// What `save` writes, for sending to another process.
                fn to_bytes(&self) -> Vec<u8> {
                    self.0.to_bytes()
                }

                /// Reads what `to_bytes` gave.
                #[classmethod]
                fn from_bytes(class: &Bound<'_, PyType>, data: PyBackedBytes) -> PyResult<Self> {
                    waiting(class.py(), || <$saved>::from_bytes(&data)).map(Self)
                }

                fn __reduce__<'py>(&self, py: Python<'py>) -> Recipe<'py, Vec<u8>> {
                    Ok((py.get_type::<Self>().getattr("from_bytes")?, (self.to_bytes(),)))
                }
            )?
            $($rest)*
        }
    };
}
pub(super) use methods;
