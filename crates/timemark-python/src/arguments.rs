//! Times, counts, words and options, as a caller gives them.

use std::fmt::Debug;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::misuse;

/// The error for the argument `name`, whose `value` will not do.
pub(crate) fn refuse(name: &str, value: impl Debug, wanted: &str) -> PyErr {
    misuse(format!("{name} is {value:?}; give {wanted}"))
}

/// The error for a keyword argument that is no `kind` of `owner`.
pub(crate) fn unknown(name: &str, kind: &str, owner: &str) -> PyErr {
    misuse(format!("{name} is no {kind}; see help(timemark.{owner})"))
}

/// The argument `name`, which is in seconds.
pub(crate) fn duration(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Duration> {
    match value.extract::<f64>() {
        Ok(seconds @ 0.0..) => Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        _ => Err(refuse(name, value, "seconds, 0 or more")),
    }
}

/// The argument `name`, which counts something. People write `2e9` as readily as an integer.
pub(crate) fn count(name: &str, value: &Bound<'_, PyAny>) -> PyResult<u64> {
    value.extract().or_else(|_| match value.extract::<f64>() {
        Ok(number) if (0.0..u64::MAX as f64).contains(&number) => Ok(number.round() as u64),
        _ => Err(refuse(name, value, "a number from 0 to 2**64 - 1")),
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
        refuse(name, word, &format!("one of {words}"))
    })
}

/// Has `apply` change `start` by each keyword argument. `None` leaves the default, so that callers
/// can pass on their own optional arguments.
pub(crate) fn keywords<T>(
    start: T,
    given: Option<&Bound<'_, PyDict>>,
    apply: fn(T, &str, &Bound<'_, PyAny>) -> PyResult<T>,
) -> PyResult<T> {
    let mut given = given.into_iter().flatten().filter(|it| !it.1.is_none());
    given.try_fold(start, |it, (name, value)| {
        apply(it, &name.to_string(), &value)
    })
}
