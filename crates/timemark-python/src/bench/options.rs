//! Keyword arguments as the options of a `Bench`.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping};
use timemark::{Bench, CacheMode};

use crate::convert::{choice, count, duration, size};
use crate::error::misuse;

pub(super) fn apply(bench: Bench, options: &Bound<'_, PyDict>) -> PyResult<Bench> {
    // `None` leaves the default, so that callers can pass on their own optional arguments.
    let mut given = options.iter().filter(|(_, value)| !value.is_none());
    given.try_fold(bench, |bench, (name, value)| {
        with(bench, &name.to_string(), &value)
    })
}

fn with(bench: Bench, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Bench> {
    let switch = |turn: fn(&Bench) -> Bench| {
        PyResult::Ok(if value.is_truthy()? {
            turn(&bench)
        } else {
            bench.clone()
        })
    };
    Ok(match name {
        "bytes" => bench.bytes(count(name, value)?),
        "flops" => bench.flops(count(name, value)?),
        "budget" => bench.budget(duration(name, value)?),
        "warm_up" => bench.warm_up(duration(name, value)?),
        "ungated" => switch(Bench::ungated)?,
        "own_queue_only" => switch(Bench::own_queue_only)?,
        "sustained" => switch(Bench::sustained)?,
        "time_kernels" => switch(Bench::time_kernels)?,
        "show_progress" => switch(Bench::show_progress)?,
        "cache" => {
            let modes = [("warm", CacheMode::Warm), ("cold", CacheMode::Cold)];
            bench.cache(choice(name, &value.to_string(), &modes)?)
        }
        "samples" if value.len().is_err() => {
            let count = size(name, value)?;
            bench.samples(count, count)
        }
        "samples" => {
            let [least, most]: [Bound<'_, PyAny>; 2] = value.extract().map_err(|_| {
                misuse(format!(
                    "samples is {value:?}; give a count, or the least and the most, as (5, 1000)"
                ))
            })?;
            bench.samples(size(name, &least)?, size(name, &most)?)
        }
        "params" => {
            let params = value.cast::<PyMapping>().map_err(|_| {
                misuse(format!(
                    "params is {value:?}; give names and values, as {{\"n\": 1024}}"
                ))
            })?;
            let params: Vec<(Bound<'_, PyAny>, Bound<'_, PyAny>)> = params.items()?.extract()?;
            params.iter().fold(bench, |bench, (name, value)| {
                bench.param(&name.to_string(), value)
            })
        }
        _ => {
            return Err(misuse(format!(
                "{name} is no option; see help(timemark.Bench)"
            )));
        }
    })
}
