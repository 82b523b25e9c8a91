//! Which of the driver's calls the tracer hears.
//!
//! They are chosen by name from the loaded CUPTI's own list, so the variants that each release
//! adds are heard too. The runtime's calls all end in one of these.

use std::ffi::CStr;
use std::ptr;

use timemark_cuda_sys::cupti::{CUPTI_CB_DOMAIN_DRIVER_API, Cupti};

/// CUDA 13.0 has 806.
const MOST_CALLS: u32 = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Always leaves a record, unless it fails or is captured.
    Kernel,
    /// A copy or a fill, which leaves any number of records: an empty one has none.
    Other,
    Replay,
    BeginCapture,
    EndCapture,
    Instantiate,
    Update,
    DestroyExecutable,
    /// The program asks its profiler to start or to stop.
    Request(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Call {
    pub(super) action: Action,
    /// Whether the null stream means the per-thread one.
    pub(super) per_thread: bool,
}

impl Call {
    fn named(name: &str) -> Option<Self> {
        let stem = name.split('_').next()?;
        let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| stem.starts_with(prefix));
        let action = match stem {
            "cuProfilerStart" => Action::Request(true),
            "cuProfilerStop" => Action::Request(false),
            "cuGraphLaunch" => Action::Replay,
            "cuStreamBeginCapture" | "cuStreamBeginCaptureToGraph" => Action::BeginCapture,
            "cuStreamEndCapture" => Action::EndCapture,
            "cuGraphExecUpdate" => Action::Update,
            "cuGraphExecDestroy" => Action::DestroyExecutable,
            _ if begins(&["cuGraphInstantiate"]) => Action::Instantiate,
            _ if begins(&["cuLaunchHostFunc"]) => return None,
            _ if begins(&["cuLaunch"]) => Action::Kernel,
            _ if begins(&["cuMemcpy", "cuMemset"]) => Action::Other,
            _ => return None,
        };
        let per_thread = name.ends_with("_ptsz");
        Some(Self { action, per_thread })
    }
}

/// The calls to hear, each at the index of its callback's id.
pub(super) fn list(cupti: &Cupti) -> Vec<Option<Call>> {
    let call = |id| {
        let mut name = ptr::null();
        // SAFETY: the pointer is to a local, and an unknown id is an error.
        unsafe { cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &mut name) }.ok()?;
        // SAFETY: on success CUPTI gives a static, terminated string.
        let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
        Call::named(name.to_str().ok()?)
    };
    (0..MOST_CALLS).map(call).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_variant_of_a_launch_is_heard_and_no_call_that_only_sounds_like_one() {
        for (name, action) in [
            ("cuLaunchKernelEx_ptsz", Some(Action::Kernel)),
            ("cuLaunchCooperativeKernel", Some(Action::Kernel)),
            ("cuMemcpy3DBatchAsync_v2_ptsz", Some(Action::Other)),
            ("cuMemsetD2D16_v2_ptds", Some(Action::Other)),
            ("cuGraphLaunch_ptsz", Some(Action::Replay)),
            ("cuStreamBeginCapture_v2_ptsz", Some(Action::BeginCapture)),
            ("cuGraphInstantiateWithParams", Some(Action::Instantiate)),
            ("cuGraphExecUpdate_v2", Some(Action::Update)),
            ("cuLaunchHostFunc_ptsz", None),
            ("cuGraphAddMemcpyNode", None),
            ("cuGraphExecMemsetNodeSetParams", None),
        ] {
            assert_eq!(Call::named(name).map(|call| call.action), action, "{name}");
        }
    }
}
