//! What CUDA's driver calls, by `CUDA_INJECTION64_PATH`.

use std::ffi::c_int;

use crate::session::with_session;

/// The driver calls it inside `cuInit`.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    with_session(|_| timemark::process::stay_first());
    1
}
