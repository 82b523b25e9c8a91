//! Keyword arguments as the options of a `Bench`.

use pyo3::prelude::*;
use pyo3::types::PyMapping;
use timemark::{Bench, CacheMode};

use crate::arguments::{choice, count, duration, refuse, size, unknown};

pub(super) fn apply(bench: Bench, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Bench> {
    let switch = |turn: fn(&Bench) -> Bench| match value.is_truthy()? {
        true => PyResult::Ok(turn(&bench)),
        false => Ok(bench.clone()),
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
            let wanted = "a count, or the least and the most, as (5, 1000)";
            let [least, most]: [Bound<'_, PyAny>; 2] =
                value.extract().map_err(|_| refuse(name, value, wanted))?;
            bench.samples(size(name, &least)?, size(name, &most)?)
        }
        "params" => {
            let wanted = r#"names and values, as {"n": 1024}"#;
            let params = (value.cast::<PyMapping>()).map_err(|_| refuse(name, value, wanted))?;
            let params: Vec<(Bound<'_, PyAny>, Bound<'_, PyAny>)> = params.items()?.extract()?;
            params.iter().fold(bench, |bench, (name, value)| {
                bench.param(&name.to_string(), value)
            })
        }
        _ => return Err(unknown(name, "option", "Bench")),
    })
}
