//! Times, counts, words and plain values, on their way to and from Python.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use timemark::{DeviceInfo, KernelStats};
use timemark_report::raw::Named;

use crate::error::misuse;

pub(crate) fn seconds(time: Option<Duration>) -> Option<f64> {
    time.map(|time| time.as_secs_f64())
}

/// The argument `name`, which is any number.
pub(crate) fn number(name: &str, value: &Bound<'_, PyAny>) -> PyResult<f64> {
    value
        .extract()
        .map_err(|_| misuse(format!("{name} is {value:?}; give a number")))
}

/// The argument `name`, which is in seconds.
pub(crate) fn duration(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Duration> {
    match value.extract::<f64>() {
        Ok(seconds) if seconds >= 0.0 => {
            Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        _ => Err(misuse(format!(
            "{name} is {value:?}; give seconds, 0 or more"
        ))),
    }
}

/// The argument `name`, which counts something. People write `2e9` as readily as an integer.
pub(crate) fn count(name: &str, value: &Bound<'_, PyAny>) -> PyResult<u64> {
    value.extract().or_else(|_| match value.extract::<f64>() {
        Ok(number) if (0.0..u64::MAX as f64).contains(&number) => Ok(number.round() as u64),
        _ => Err(misuse(format!(
            "{name} is {value:?}; give a number from 0 to 2**64 - 1"
        ))),
    })
}

/// As [`count`], for a size.
pub(crate) fn size(name: &str, value: &Bound<'_, PyAny>) -> PyResult<usize> {
    Ok(count(name, value)?.try_into().unwrap_or(usize::MAX))
}

/// The argument `name`, which is one of the words in `choices`, in any letter case.
pub(crate) fn choice<T: Copy>(name: &str, word: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let found = choices
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(word.trim()));
    found.map(|&(_, value)| value).ok_or_else(|| {
        let words = Vec::from_iter(choices.iter().map(|&(known, _)| known)).join(", ");
        misuse(format!("{name} is {word:?}; give one of {words}"))
    })
}

pub(crate) fn dict<'py, K: IntoPyObject<'py>, V: IntoPyObject<'py>>(
    py: Python<'py>,
    pairs: impl Iterator<Item = (K, V)>,
) -> PyResult<Bound<'py, PyDict>> {
    pairs.into_py_dict(py)
}

/// An instance of a class of `_values.py`, as in `value!(py, Span { path: "a", tag: 1 })`.
macro_rules! value {
    ($py:expr, $class:ident { $($field:ident: $value:expr),+ $(,)? }) => {{
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(pyo3::intern!($py, stringify!($field)), $value)?;)+
        static CLASS: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        CLASS.import($py, "timemark._values", stringify!($class))?.call((), Some(&fields))
    }};
}
pub(crate) use value;

pub(crate) fn device<'py>(py: Python<'py>, device: &DeviceInfo) -> PyResult<Bound<'py, PyAny>> {
    value!(
        py,
        DeviceInfo {
            id: device.id(),
            name: device.name(),
            kind: device.kind().name(),
            memory_bytes: device.memory_bytes(),
            cache_bytes: device.cache_bytes(),
            driver: device.driver(),
            stable_id: device.stable_id(),
        }
    )
}

pub(crate) fn kernels<'py>(
    py: Python<'py>,
    kernels: &[KernelStats],
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let convert = |kernel: &KernelStats| {
        value!(
            py,
            KernelStats {
                name: kernel.name(),
                short_name: kernel.short_name(),
                calls: kernel.calls(),
                total: kernel.total().as_secs_f64(),
            }
        )
    };
    kernels.iter().map(convert).collect()
}
