//! The command on a machine with no driver, built so that any panic aborts it.

use std::fs;

use timemark_tests::{Process, cargo, target_dir};

#[test]
fn each_missing_backend_has_a_reason_and_nothing_panics() {
    // The last crate chooses the panic runtime for them all, so the others need no rebuild.
    let target = target_dir();
    cargo(
        &target,
        &[
            "rustc",
            "-p",
            "timemark-cli",
            "--bins",
            "--",
            "-Cpanic=abort",
        ],
    );
    let program = target.join("debug/timemark");
    let bytes = fs::read(&program).unwrap();
    assert!(String::from_utf8_lossy(&bytes).contains("panic_abort"));

    let run = |arguments: &[&str]| {
        Process::new(&program)
            .args(arguments)
            .env("OCL_ICD_VENDORS", env!("CARGO_MANIFEST_DIR"))
            .env("NEUWARE_HOME", "absent")
            .env("LD_LIBRARY_PATH", "")
            // For a machine that does have them.
            .env("CUDA_VISIBLE_DEVICES", "")
            .env("HIP_VISIBLE_DEVICES", "-1")
            .env("MLU_VISIBLE_DEVICES", "")
            .run()
    };
    let devices = run(&["devices"]);
    let (found, missing) = devices
        .assert_success()
        .stdout
        .split_once("Missing:")
        .unwrap();
    assert!(found.contains("\nhost "), "{found}");
    for backend in ["cuda", "hip", "opencl", "mlu"] {
        let check = run(&["check", backend]);
        let reason = check.assert_code(2).stderr.strip_prefix("error: ").unwrap();
        assert!(
            reason.starts_with(backend) && reason.contains(';'),
            "{reason}"
        );
        assert!(missing.contains(reason), "{missing}");
    }
    run(&["check"]).assert_success();
}
