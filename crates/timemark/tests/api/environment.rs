//! The variables that timemark reads. Each case runs in a process of its own.

use timemark::mock::Mock;
use timemark::{Device, Profiler, Queue};

use crate::child::{child, stderr_of};

/// What `report` returns in a process where `variable` is `value`.
fn report_with(variable: &str, value: &str, report: fn() -> String) -> String {
    stderr_of(child(|| eprint!("{}", report())).env(variable, value))
}

#[test]
fn timemark_off_overrides_the_program() {
    let with = |value| {
        report_with("TIMEMARK", value, || {
            let profiler = Profiler::new();
            profiler.set_enabled(true);
            profiler.reset();
            profiler.track("cpu", &Queue::host()).time("work", || {});
            let profile = profiler.finish();
            format!(
                "{} {:?}",
                profile.regions().len(),
                Vec::from_iter(profile.errors())
            )
        })
    };
    assert_eq!(
        ["off", " OFF\r\n", "on", ""].map(with),
        ["0 []", "0 []", "1 []", "1 []"]
    );
    let typo = with("of");
    assert!(
        typo.starts_with('1') && typo.contains("set it to on or off"),
        "{typo}"
    );
}

#[test]
fn auto_reads_timemark_device_and_never_falls_back_from_it() {
    let with = |value| {
        report_with("TIMEMARK_DEVICE", value, || match Device::open("auto") {
            Ok(device) => device.info().id().to_owned(),
            Err(error) => error.to_string(),
        })
    };
    assert_eq!(with(" Host "), "host");
    let missing = with("host:3");
    assert!(
        missing.contains("TIMEMARK_DEVICE") && missing.contains("no device 3"),
        "{missing}"
    );
}

#[test]
fn each_variable_sets_its_setting_and_a_bad_value_is_reported_once() {
    let with = |variable, value| {
        report_with(variable, value, || {
            let (stream, profiler) = (Mock::new().new_queue(), Profiler::from_env());
            drop(Profiler::from_env());
            let track = profiler.track("compute", &Queue::wrap(&stream).unwrap());
            let graph = stream.capture(|| track.time("captured", || {}));
            for _ in 0..100 {
                track.time("outer", || track.time("inner", || {}));
                profiler.step();
            }
            let profile = profiler.finish();
            let timed = ["outer", "outer/inner"].map(|path| profile.region(path).unwrap().timed());
            let spans = profile.timeline().map(|spans| spans.len());
            format!("{timed:?} {spans:?} {}", graph.nodes())
        })
    };
    let plain = "[100, 100] None 0";
    assert_eq!(with("TIMEMARK_SAMPLE", " 10\r\n"), "[11, 11] None 0");
    assert_eq!(with("TIMEMARK_DEPTH", "1"), "[100, 0] None 0");
    assert_eq!(with("TIMEMARK_DEPTH", "Off"), plain);
    assert_eq!(with("TIMEMARK_TIMELINE", "7"), "[100, 100] Some(7) 0");
    assert_eq!(with("TIMEMARK_TIMELINE", "1"), "[100, 100] Some(200) 0");
    for (typo, cure) in [
        ("TIMEMARK_KERNEL", "mean TIMEMARK_KERNELS?"),
        ("timemark_save", "mean TIMEMARK_SAVE?"),
        ("TIMEMARK_OUT", "may come SAVE,"),
    ] {
        assert_eq!(with(typo, "on").matches(cure).count(), 1);
    }
    assert_eq!(with("TIMEMARK_GRAPHS", " ON "), "[100, 100] None 2");
    assert_eq!(with("TIMEMARK_GRAPHS", ""), plain);
    assert_eq!(
        with("TIMEMARK_SAMPLE", "ten"),
        format!(
            "timemark: TIMEMARK_SAMPLE is \"ten\", so it is ignored; set it to a whole number of \
             steps, or off\n{plain}"
        )
    );
}
