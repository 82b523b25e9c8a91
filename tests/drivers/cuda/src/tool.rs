//! What the driver does for a tool that is injected into the program.

use std::env;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::Once;

use libloading::Library;
use timemark_sim::violation;

use crate::cupti::heard;
use crate::status::exports;

/// Loads the tool and starts it, inside the first `cuInit`.
pub(crate) fn inject() {
    static INJECTED: Once = Once::new();
    let Some(path) = env::var_os("CUDA_INJECTION64_PATH") else {
        return;
    };
    // SAFETY: the variable names a tool, whose entry point has this type. It is never closed.
    let start = || unsafe {
        let tool = ManuallyDrop::new(Library::new(&path).ok()?);
        let start = tool.get::<extern "C" fn() -> c_int>(c"InitializeInjection");
        Some(start.ok()?())
    };
    INJECTED.call_once(|| {
        if start() != Some(1) {
            violation(format_args!("the tool at {path:?} did not start"));
        }
    });
}

exports! {
    fn cuProfilerStart() {
        heard(c"cuProfilerStart", &[], || Ok(()))
    }

    fn cuProfilerStop() {
        heard(c"cuProfilerStop", &[], || Ok(()))
    }
}
