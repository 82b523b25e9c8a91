//! Results: what they tell, how they are shown, saved, pickled and compared.

mod bench_result;
mod comparison;
mod job;
mod methods;
mod profile;
mod region_stats;
mod saved;
mod suite;
mod table;

pub(crate) use self::bench_result::BenchResult;
pub(crate) use self::comparison::compare;
pub(crate) use self::job::ranks;
pub(crate) use self::profile::{Profile, TrackStats};
pub(crate) use self::region_stats::RegionStats;
pub(crate) use self::saved::load;
pub(crate) use self::suite::Suite;
pub(crate) use self::table::Table;

use pyo3::prelude::*;

/// What `__reduce__` returns: a function, and the argument with which it makes the object again.
type Recipe<'py, Argument> = PyResult<(Bound<'py, PyAny>, (Argument,))>;
