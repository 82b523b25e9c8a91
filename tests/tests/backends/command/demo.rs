//! `timemark demo` where it needs no driver.

use std::path::Path;

use timemark::Profile;
use timemark_tests::{Outcome, Process, StandIn};

/// The demo on a small grid, on a machine that seems to have no GPU and no OpenCL.
fn demo(arguments: &[&str]) -> Process {
    Process::timemark(&["demo", "--size", "32"])
        .args(arguments)
        .env("CUDA_VISIBLE_DEVICES", "")
        .env("HIP_VISIBLE_DEVICES", "-1")
        .env("OCL_ICD_VENDORS", "/dev/null")
        .env("OCL_ICD_FILENAMES", "")
}

fn text(path: &Path) -> &str {
    path.to_str().expect("the path is not text")
}

#[track_caller]
fn assert_refused(outcome: Outcome, cause: &str) {
    outcome.assert_code(2);
    assert!(outcome.stderr.contains(cause), "{outcome:?}");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn with_no_device_it_runs_on_the_host_and_keeps_stdout_for_the_table() {
    let outcome = demo(&[]).run();
    outcome.assert_success();
    assert!(outcome.stdout.starts_with("host "), "{outcome:?}");
    assert!(outcome.stderr.contains("on host "), "{outcome:?}");
    // No progress bar, since stderr is no terminal.
    assert!(!outcome.stderr.contains(['\r', '\x1b']), "{outcome:?}");
}

#[test]
fn the_saved_profile_has_every_call_and_prints_the_same_table() {
    let folder = tempfile::tempdir().unwrap();
    let template = folder.path().join("run {rank}.json");
    for (steps, frames) in [(1, 1), (10, 1), (11, 2), (30, 3)] {
        let outcome = demo(&["--steps", &steps.to_string(), "--save", text(&template)])
            .env("OMPI_COMM_WORLD_RANK", "3")
            .run();
        outcome.assert_success();
        let profile = Profile::load(folder.path().join("run 3.json")).unwrap();
        assert_eq!(format!("{profile}\n"), outcome.stdout);
        assert_eq!(profile.steps(), steps);
        let timed = [
            "upload",
            "height",
            "flux",
            "boundaries",
            "output/energy",
            "download",
        ]
        .map(|path| profile.region(path).unwrap().timed());
        assert_eq!(timed, [1, steps, steps, steps, frames, frames]);
    }
}

#[test]
fn kernels_on_a_device_without_records_gives_the_plain_table_and_says_why() {
    let outcome = demo(&["--steps", "1", "--kernels"]).run();
    outcome.assert_success();
    assert!(outcome.stdout.starts_with("host "), "{outcome:?}");
    assert!(
        outcome.stderr.contains("needs a CUDA device"),
        "{outcome:?}"
    );
}

#[test]
fn the_trace_has_an_event_for_every_call() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    demo(&["--steps", "20", "--trace", text(&path)])
        .run()
        .assert_success();
    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let count = |name| events.iter().filter(|event| event["name"] == name).count();
    assert_eq!([count("flux"), count("download")], [20, 2]);
}

#[test]
fn a_file_that_cannot_be_written_costs_neither_the_table_nor_the_other_file() {
    let folder = tempfile::tempdir().unwrap();
    let [good, bad] = ["good.json", "a file/bad.json"].map(|name| folder.path().join(name));
    std::fs::write(bad.parent().unwrap(), "").unwrap();
    for [save, trace] in [[&good, &bad], [&bad, &good]] {
        let outcome = demo(&["--steps", "5", "--save", text(save), "--trace", text(trace)]).run();
        outcome.assert_code(2);
        assert!(outcome.stderr.contains("a file/bad.json"), "{outcome:?}");
        assert!(outcome.stdout.contains("flux"), "{outcome:?}");
        std::fs::remove_file(&good).unwrap();
    }
}

#[test]
fn one_file_for_both_the_profile_and_the_trace_is_refused() {
    let outcome = demo(&["--save", "run.json", "--trace", "./run.json"]).run();
    assert_refused(outcome, "the same file");
}

#[test]
fn a_bad_number_is_refused_with_its_option() {
    let huge = "99999999999999999999";
    let sizes = ["0", "15", "8193", "-1", "1.5", "big", "", huge].map(|bad| ("--size", bad));
    let steps = ["0", "-5", "1e3", huge].map(|bad| ("--steps", bad));
    for (option, bad) in sizes.into_iter().chain(steps) {
        let outcome = Process::timemark(&["demo", option, bad]).run();
        assert_refused(outcome, &format!("for '{option} <N>'"));
    }
}

#[test]
fn a_device_name_may_have_any_case_and_spaces_around_it() {
    let outcome = demo(&["--steps", "1", "--device", " HOST\r\n"]).run();
    assert!(outcome.assert_success().stdout.starts_with("host "));
}

#[test]
fn a_named_device_that_is_not_there_is_an_error_and_no_fallback() {
    for (name, cause) in [
        ("gpu", "not a device name"),
        ("", "not a device name"),
        ("cuda:-1", "not a device name"),
        ("host:1", "no device 1"),
        ("opencl", "install"),
    ] {
        assert_refused(demo(&["--device", name]).run(), cause);
    }
    let outcome = demo(&[]).env("TIMEMARK_DEVICE", "gpu").run();
    assert_refused(outcome, "TIMEMARK_DEVICE");
}

#[test]
fn a_device_without_kernels_is_passed_over_unless_it_was_named() {
    let mlu = StandIn::build("cnrt-stand-in", &["recent"], &["libcnrt.so"]);
    let demo = |arguments| demo(arguments).env("NEUWARE_HOME", mlu.home());
    let outcome = demo(&["--steps", "1"]).run();
    assert!(outcome.assert_success().stdout.starts_with("host "));
    assert!(outcome.stderr.contains("Passing over mlu:0"), "{outcome:?}");

    assert_refused(demo(&["--device", "mlu"]).run(), "--device host");
    let outcome = demo(&[]).env("TIMEMARK_DEVICE", "mlu").run();
    assert_refused(outcome, "--device host");
}
