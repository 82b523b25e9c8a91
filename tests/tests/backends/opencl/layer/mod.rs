//! The OpenCL backend on drivers that lie or fail, as a layer over PoCL imitates them.

mod contexts;
mod faults;
mod lies;

use timemark_tests::{Process, Sim, StandIn, is_child};

/// Puts the layer, with `settings`, between `process` and PoCL.
fn layered(process: Process, settings: &[(&str, f64)]) -> Process {
    let layer = StandIn::build("opencl-layer", &[], &["libopencl_layer.so"]);
    process
        .stand_in(&layer)
        .env("OPENCL_DYLIB_PATH", layer.library())
        .env("OCL_ICD_VENDORS", "pocl.icd")
        .settings(settings)
}

/// Runs `test` in a child for each of `drivers`, none of which may be misused or left a reference.
fn on_each(drivers: &[&[(&str, f64)]], test: impl FnOnce(Sim)) {
    if is_child() {
        return test(Sim::attach());
    }
    for settings in drivers {
        println!("with {settings:?}");
        layered(Process::this_test(), settings)
            .run()
            .assert_success()
            .assert_clean();
    }
}
