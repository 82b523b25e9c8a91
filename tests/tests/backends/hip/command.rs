//! `timemark devices` and `timemark check`, which load the library by themselves.

use timemark_tests::Process;

use super::{BOTH, Release, V5, V7, compiler, runtime, with};

fn timemark(release: Release, arguments: &[&str]) -> Process {
    with(release, Process::timemark(arguments))
}

#[test]
fn check_passes_both_releases() {
    for (release, name) in [(V5, "HIP 5.2.21153"), (V7, "HIP 7.1.25424")] {
        (timemark(release, &["check", "hip"]).run_until_it_can_tell())
            .assert_success()
            .assert_clean()
            .assert_says(name)
            .assert_says("timeline, gate, cache flush, empty kernel")
            .assert_says("hip:0: sound");
    }
}

#[test]
fn check_fails_a_clock_that_is_a_thousand_times_off() {
    for &release in BOTH {
        for (rate, words) in [(0.001, "times too small"), (1000.0, "times too large")] {
            let check = timemark(release, &["check", "hip"]).setting("CLOCK_RATE", rate);
            (check.run_until_it_can_tell().assert_code(1).assert_clean())
                .assert_says("scale FAILED")
                .assert_says(words);
        }
    }
}

#[test]
fn check_cannot_run_on_a_runtime_that_fails_as_it_starts() {
    for n in 1..=4 {
        let outcome = timemark(V7, &["check", "hip"])
            .setting("FAIL_FROM", n)
            .run();
        outcome
            .assert_code(2)
            .assert_no_violation()
            .assert_says("hip: hip");
    }
}

#[test]
fn devices_lists_each_card_and_opens_none() {
    for &release in BOTH {
        let outcome = timemark(release, &["devices"]).run();
        outcome
            .assert_success()
            .assert_says("hip:1 Stand-in AMD GPU 1");
        assert_eq!(
            ["selections", "live"].map(|name| outcome.count(name)),
            [0; 2]
        );
    }
}

#[test]
fn devices_says_what_to_do_about_no_card_and_an_old_release() {
    for (setting, value, cure) in [
        ("DEVICES", 0, "rocminfo"),
        ("VERSION", 50_120_531, "HIP 5.1.20531 is too old"),
    ] {
        let outcome = timemark(V5, &["devices"]).setting(setting, value).run();
        outcome.assert_success().assert_says(cure);
    }
}

#[test]
fn the_library_is_sought_in_the_process_then_in_rocm_path_then_on_the_system_path() {
    let (old, new) = (runtime(V5), runtime(V7));
    let devices = || Process::timemark(&["devices"]).env("LD_LIBRARY_PATH", new.lib_dir());
    let preloaded = devices().env("ROCM_PATH", new.home());
    (preloaded.env("LD_PRELOAD", old.library()).run()).assert_says("HIP 5");
    (devices().env("ROCM_PATH", old.home()).run()).assert_says("HIP 5");
    (devices().env("ROCM_PATH", "absent").run()).assert_says("HIP 7");
}

#[test]
fn a_library_that_is_not_hips_is_named_with_the_call_that_it_lacks() {
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join("lib")).unwrap();
    std::fs::copy(
        compiler().library(),
        home.path().join("lib/libamdhip64.so.6"),
    )
    .unwrap();
    let check = Process::timemark(&["check", "hip"]).env("ROCM_PATH", home.path());
    (check.run().assert_code(2)).assert_says("libamdhip64.so.6 has no hipGetErrorString");
}
