//! `timemark devices` and `timemark check`, which load the library by themselves.

use timemark_tests::{Outcome, Process};

use super::{EVERY, Release, V4, V5, V6, driver, with};

fn checking(release: Release, name: &str) -> Process {
    with(release, Process::timemark(&["check", name]))
}

fn check(release: Release, settings: &[(&str, f64)]) -> Outcome {
    checking(release, "mlu")
        .settings(settings)
        .run_until_it_can_tell()
}

#[test]
fn check_passes_every_generation_and_names_its_clock() {
    for (release, words) in [
        (V4, "CNRT 4.10.4 clock busy"),
        (V5, "CNRT 5.2.0 clock span"),
        (V6, "CNRT 6.14.1 clock span"),
    ] {
        let outcome = check(release, &[]);
        outcome.assert_success().assert_clean();
        outcome.assert_says(words);
        outcome.assert_says("pending passed");
        outcome.assert_says("mlu:0: sound");
    }
}

#[test]
fn check_passes_without_host_functions_and_with_the_older_status_for_running() {
    let settings = [("NO_HOST_FUNCTIONS", 1.0), ("OLD_BUSY_CODE", 1.0)];
    for release in [V4, V6] {
        let outcome = check(release, &settings);
        outcome
            .assert_success()
            .assert_clean()
            .assert_says("mark behind work");
    }
}

fn assert_fails_at(rate: f64, words: &str) {
    for release in [V4, V6] {
        let outcome = check(release, &[("CLOCK_RATE", rate)]);
        outcome.assert_code(1).assert_clean();
        outcome.assert_says("scale FAILED");
        outcome.assert_says(words);
    }
}

#[test]
fn check_fails_times_that_are_a_thousand_times_too_small() {
    assert_fails_at(0.001, "times too small");
}

#[test]
fn check_fails_times_that_are_a_thousand_times_too_large() {
    assert_fails_at(1000.0, "times too large");
}

#[test]
fn check_fails_times_that_are_42_times_too_small() {
    assert_fails_at(1.0 / 42.0, "times too small");
}

#[test]
fn check_fails_a_false_busy_clock_beside_a_true_span() {
    let outcome = check(V6, &[("BUSY_RATE", 0.001)]);
    outcome.assert_code(1).assert_says("busy time FAILED");
    outcome.assert_says("scale passed");
}

#[test]
fn check_cannot_tell_when_the_only_clock_does_not_count_fills() {
    let outcome = checking(V4, "mlu").setting("FILLS_ARE_IDLE", 1).run();
    outcome.assert_code(2).assert_clean();
    outcome.assert_says("scale cannot tell fills read 0");
    outcome.assert_says("mlu:0: cannot tell");
}

#[test]
fn check_passes_a_span_whose_busy_clock_does_not_count_fills() {
    let outcome = check(V6, &[("FILLS_ARE_IDLE", 1.0)]);
    outcome
        .assert_success()
        .assert_says("busy time skipped fills read 0");
}

#[test]
fn check_cannot_run_on_a_driver_that_fails_as_it_starts() {
    for release in [V4, V6] {
        for n in 1..=8 {
            let outcome = checking(release, "mlu").setting("FAIL_FROM", n).run();
            outcome
                .assert_code(2)
                .assert_no_violation()
                .assert_says("mlu: cnrt");
        }
    }
}

#[test]
fn with_no_device_named_check_takes_them_all_and_the_worst_decides() {
    let outcome = with(V6, Process::timemark(&["check"]))
        .env("OCL_ICD_VENDORS", env!("CARGO_MANIFEST_DIR"))
        .env("CUDA_VISIBLE_DEVICES", "")
        .env("HIP_VISIBLE_DEVICES", "-1")
        .setting("CLOCK_RATE", 1000)
        .run();
    outcome.assert_code(1);
    for words in ["mlu:0: NOT SOUND", "mlu:1: NOT SOUND", "host: "] {
        outcome.assert_says(words);
    }
    outcome.assert_says("not checked: opencl");
}

#[test]
fn check_takes_a_name_as_people_type_it_and_lists_the_choices_for_a_wrong_one() {
    let outcome = checking(V6, " MLU:1\r\n").run_until_it_can_tell();
    outcome.assert_success().assert_says("mlu:1: sound");
    assert_eq!(outcome.count("created_on.0"), 0);
    let outcome = checking(V6, "mlu:2").run();
    outcome.assert_code(2).assert_says("mlu:1 Stand-in MLU 1");
}

#[test]
fn devices_lists_each_card_and_opens_none() {
    for release in EVERY {
        let outcome = with(release, Process::timemark(&["devices"])).run();
        outcome.assert_success().assert_says("mlu:1 Stand-in MLU 1");
        let opened = ["selections", "live"];
        assert_eq!(opened.map(|name| outcome.count(name)), [0; 2]);
    }
}

#[test]
fn devices_says_what_to_check_when_there_is_no_card() {
    for release in [V4, V6] {
        let process = with(release, Process::timemark(&["devices"]));
        let outcome = process.setting("DEVICES", 0).run();
        outcome.assert_success().assert_says("cnmon");
    }
}

#[test]
fn the_library_is_sought_in_the_process_then_in_neuware_home_then_on_the_system_path() {
    let (home, path, loaded) = (driver(V4), driver(V5), driver(V6));
    let devices = |home: &std::path::Path| {
        Process::timemark(&["devices"])
            .env("NEUWARE_HOME", home)
            .env("LD_LIBRARY_PATH", path.lib_dir())
    };
    let preloaded = devices(home.home()).env("LD_PRELOAD", loaded.library());
    preloaded.run().assert_says("CNRT 6");
    devices(home.home()).run().assert_says("CNRT 4");
    devices("absent".as_ref()).run().assert_says("CNRT 5");
}
