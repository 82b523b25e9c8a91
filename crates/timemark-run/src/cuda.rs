//! What CUDA's driver calls, by `CUDA_INJECTION64_PATH`.

use std::ffi::c_int;

use crate::session::with_session;

/// The driver calls it inside `cuInit`.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    with_session(|session| {
        timemark::process::stay_first();
        // Only now is a missing tracer a loss. A program with no regions would hear of it nowhere.
        if let Err(why) = can_trace() {
            (session.profiler).note(format_args!("the program's CUDA work is not seen: {why}"));
        }
    });
    1
}

#[cfg(not(feature = "cupti"))]
fn can_trace() -> Result<(), &'static str> {
    Err("this command was built without the feature `cupti`; install it with that")
}

/// A second tracer shares the subscription of the session's, and fails as that did.
#[cfg(feature = "cupti")]
fn can_trace() -> timemark::Result<()> {
    use timemark::backend::{Activity, Moment, TraceSink};

    struct Nobody;

    impl TraceSink for Nobody {
        fn add(&self, _: &[Activity]) {}
        fn complete_before(&self, _: Moment) {}
        fn lose(&self, _: timemark::Error) {}
    }

    timemark::cuda::await_injection(false);
    timemark::cuda::trace(std::sync::Arc::new(Nobody)).map(drop)
}
