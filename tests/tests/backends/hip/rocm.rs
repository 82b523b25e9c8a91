//! AMD's own runtime, which with no GPU still shows its symbols, its version and its compiler.

use std::ptr;

use timemark_hip_sys as sys;
use timemark_tests::{Process, is_child};

#[test]
#[ignore = "needs libamdhip64"]
fn the_runtime_has_every_call_of_its_release() {
    // Debian's hiprtc and its PoCL cannot share a process: LLVM aborts it.
    if !is_child() {
        Process::this_test().run().assert_success();
        return;
    }
    let (hip, mut version) = (sys::load().unwrap(), 0);
    // SAFETY: the pointer is to a local.
    unsafe { hip.hipRuntimeGetVersion(&mut version) }.unwrap();
    assert!((50_200_000..100_000_000).contains(&version), "{version}");
    let came_later = |call| match call {
        "hipLaunchHostFunc" => version < 50_400_000,
        "hipStreamGetId" => version < 70_100_000,
        _ => false,
    };
    let absent = hip.absent();
    assert!(absent.iter().copied().all(came_later), "{absent:?}");

    let hiprtc = sys::load_compiler(version / 10_000_000, version / 100_000 % 100).unwrap();
    assert_eq!(hiprtc.absent(), [""; 0]);
    let (mut program, text, none) = (ptr::null_mut(), c"text".as_ptr(), ptr::null());
    // SAFETY: the texts are terminated, and there are no headers.
    unsafe { hiprtc.hiprtcCreateProgram(&mut program, text, text, 0, none, none) }.unwrap();
    // SAFETY: the program is ours.
    unsafe { hiprtc.hiprtcDestroyProgram(&mut program) }.unwrap();
}

#[test]
#[ignore = "needs libamdhip64"]
fn with_no_gpu_the_command_says_so_and_what_to_check() {
    // For a machine that does have one.
    let check = Process::timemark(&["check", "hip"]).env("HIP_VISIBLE_DEVICES", "-1");
    (check.run().assert_code(2)).assert_says("HIP found no device; check that `rocminfo` lists");
}
