//! How Python reads what the library tells: a time is seconds, one of a few kinds is a word, and a
//! record is a plain value of `_values.py`.

use std::time::Duration;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use timemark::{BenchMethod, BenchStop, CacheMode, Change, Clock, Conditions, DeviceInfo};
use timemark::{DeviceKind, KernelStats, Loss, RegionMethod, Role, Span, Throttle, Verdict};
use timemark_report::raw::Named;

pub(crate) trait Figure {
    fn convert(&self, py: Python<'_>) -> PyResult<Py<PyAny>>;
}

/// An instance of a class of `_values.py`. Each field is the method of that name of `$source`, but
/// for those after a `;`, which are given.
macro_rules! value {
    ($py:ident, $source:ident => $class:ident { $($own:ident),+ $(; $($key:ident: $given:expr,)+)? }) => {{
        let fields = PyDict::new($py);
        $(fields.set_item(pyo3::intern!($py, stringify!($own)), $source.$own().convert($py)?)?;)+
        $($(fields.set_item(stringify!($key), $given)?;)+)?
        static CLASS: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        CLASS.import($py, "timemark._values", stringify!($class))?.call((), Some(&fields))
    }};
}
pub(crate) use value;

macro_rules! figures {
    ($($($type:ty),+ => |$it:ident, $py:ident| $value:expr;)+) => {$($(
        impl Figure for $type {
            fn convert(&self, $py: Python<'_>) -> PyResult<Py<PyAny>> {
                let $it = self;
                $value.into_py_any($py)
            }
        }
    )+)+};
}

figures! {
    bool, u32, u64, u128, usize, i64, f64, str, String => |it, py| it;
    Duration => |it, py| it.as_secs_f64();
    Verdict => |it, py| it.to_string();
    BenchMethod, BenchStop, CacheMode, Clock, DeviceKind, Loss, RegionMethod, Role, Throttle
        => |it, py| it.name();
    KernelStats => |it, py| value!(py, it => KernelStats { name, short_name, calls, total })?;
    Conditions => |it, py| value!(py, it => Conditions { clock_mhz, throttles, other_processes })?;
    DeviceInfo => |it, py| value!(py, it => DeviceInfo {
        id, name, kind, memory_bytes, cache_bytes, driver, stable_id
    })?;
    Span => |it, py| value!(py, it => Span {
        path, track, device, time, busy, host, launch_bound, step, tag, id, parent, thread, start_ns
    })?;
    Change => |it, py| value!(py, it => Change {
        name, track, rank, verdict, fails, old_time, new_time, relative, noise, busy_verdict,
        kernel, notes
    })?;
}

impl<T: Figure + ?Sized> Figure for &T {
    fn convert(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        T::convert(self, py)
    }
}

impl<T: Figure> Figure for Option<T> {
    fn convert(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.as_ref().map_or(Ok(py.None()), |it| it.convert(py))
    }
}

impl<T: Figure> Figure for [T] {
    fn convert(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let items: PyResult<Vec<_>> = self.iter().map(|it| it.convert(py)).collect();
        items?.into_py_any(py)
    }
}
