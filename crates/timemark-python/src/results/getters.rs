//! A result's properties, each of which is the library's method of that name.

use std::time::Duration;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use timemark::{BenchMethod, BenchStop, CacheMode, Clock, DeviceInfo, KernelStats};
use timemark::{RegionMethod, Role};
use timemark_report::raw::Named;

use crate::convert;

/// How Python reads a figure: a time is seconds, and one of a few kinds is a word.
pub(super) trait Figure {
    fn convert(&self, py: Python<'_>) -> PyResult<Py<PyAny>>;
}

macro_rules! figures {
    ($(|$it:ident, $py:ident| $value:expr => $($type:ty),+;)+) => {$($(
        impl Figure for $type {
            fn convert(&self, $py: Python<'_>) -> PyResult<Py<PyAny>> {
                let $it = self;
                $value.into_py_any($py)
            }
        }
    )+)+};
}

figures! {
    |it, py| it => bool, u64, u128, usize, f64, str;
    |it, py| it.as_secs_f64() => Duration;
    |it, py| it.name() => BenchMethod, BenchStop, CacheMode, Clock, RegionMethod, Role;
    |it, py| convert::device(py, it)? => DeviceInfo;
    |it, py| convert::kernels(py, it)? => [KernelStats];
}

impl<T: Figure> Figure for Option<T> {
    fn convert(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.as_ref().map_or(Ok(py.None()), |it| it.convert(py))
    }
}

/// A `#[pymethods]` block that opens with a list of properties of `self.0`.
macro_rules! methods {
    (impl $class:ident { properties { $($(#[$doc:meta])+ $name:ident,)+ } $($rest:tt)* }) => {
        #[pymethods]
        impl $class {
            $(
                $(#[$doc])+
                #[getter]
                fn $name(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
                    self.0.$name().convert(py)
                }
            )+
            $($rest)*
        }
    };
}
pub(super) use methods;
