//! The MLU backend on stand-ins for each generation of CNRT.

#![cfg(target_os = "linux")]

mod command;
mod faults;
mod marks;
mod profiles;

use std::time::Duration;

use timemark::mlu::MluQueue;
use timemark_tests::{Process, Sim, StandIn, is_child};

use crate::conformance::MS;
use crate::conformance::simulated::{Simulated, launch, open};

/// The stand-in's features for one release of CNRT.
type Release = &'static [&'static str];

const V4: Release = &["legacy"];
/// It has the names of both generations.
const V5: Release = &["legacy", "modern"];
const V6: Release = &["recent"];
const EVERY: &[Release] = &[V4, V5, V6];

type Mlu = Simulated<MluQueue>;

mod conformance {
    use super::*;

    fn on_every_release(case: fn(&Mlu)) {
        on(EVERY, |_| case(&Mlu::named("mlu")));
    }

    fn with_host_functions(case: fn(&Mlu)) {
        on(&[V6], |_| case(&Mlu::named("mlu")));
    }

    /// A driver that fails cannot take its handles back.
    fn with_faults(case: fn(&Mlu)) {
        if is_child() {
            return case(&Mlu::named("mlu"));
        }
        for release in [V4, V6] {
            let child = with(release, Process::this_test()).run();
            child.assert_success().assert_no_violation();
        }
    }

    conformance!(on_every_release: marks, regions, steered);
    conformance!(with_host_functions: gates, bench);
    conformance!(with_faults: faults);
}

fn driver(release: Release) -> StandIn {
    StandIn::build("cnrt-stand-in", release, &["libcnrt.so"])
}

/// Gives `process` a stand-in that only `NEUWARE_HOME` leads to.
fn with(release: Release, process: Process) -> Process {
    let driver = driver(release);
    process
        .stand_in(&driver)
        .env("LD_LIBRARY_PATH", "")
        .env("NEUWARE_HOME", driver.home())
}

/// Runs `test` in a child for each release. The driver must not be misused, or left a handle.
fn on(releases: &[Release], test: impl FnOnce(Sim)) {
    if is_child() {
        return test(Sim::attach());
    }
    for release in releases {
        println!("on {release:?}");
        let child = with(release, Process::this_test()).run();
        child.assert_success().assert_clean();
    }
}

/// Whether two times are the same, but for the rounding of `f32`.
fn is_same(time: Duration, other: Duration) -> bool {
    time.abs_diff(other) <= other / 1_000_000
}
