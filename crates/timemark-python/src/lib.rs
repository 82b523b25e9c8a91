//! `timemark._native`: the compiled part of the Python package, over the `timemark` crate.
//!
//! Three rules keep it from deadlocking. A call that can wait for a driver or a file lets go of
//! the GIL. No Python code runs under a `Mutex` of ours. A forked child touches nothing that it
//! inherited.
//!
//! The doc comments of classes and methods are their docstrings, and `_native.pyi` gives their
//! types. What needs no speed and only knows the frameworks is in Python, in `python/timemark`.

mod arguments;
mod bench;
mod ending;
mod error;
mod figures;
mod fork;
mod profiler;
mod queue;
mod results;

use std::ffi::OsString;
use std::process::ExitCode;

use pyo3::prelude::*;

#[pyfunction]
fn _run_command(py: Python<'_>, arguments: Vec<OsString>) -> Option<u8> {
    let ending = py.detach(|| timemark_cli::run(arguments));
    // An `ExitCode` does not tell its number.
    (0..=u8::MAX).find(|&code| ExitCode::from(code) == ending)
}

/// The compiled part of timemark. Import its names from `timemark`.
#[pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        _run_command,
        bench::{Bench, bench_once},
        ending::{_before_hard_exit, _end},
        profiler::{
            _found_step, _notify, Hook, Profiler, Region, Track, global_profiler, open_region, step,
        },
        queue::{Mark, Queue},
        results::{
            BenchResult, Profile, RegionStats, Suite, Table, TrackStats, compare, load, ranks,
        },
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        // PyO3 lists the private names too. The package has the one list of what is public.
        module.delattr("__all__")
    }
}
