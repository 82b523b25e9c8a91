//! Kernel times where CUPTI is absent, taken, failing or flooded, which takes the stand-in.

use timemark::{Profile, Profiler};
use timemark_tests::{Sim, is_instrumented, peak_memory_mib};

use super::kernels::{assert_ran, watching};
use super::*;
use crate::conformance::assert_no_errors;

const NEW: &[&str] = &["recent"];

/// Adds a call of the region `name`, around `kernels` of 10 us.
fn run(gpu: &Gpu, profiler: &Profiler, name: &str, kernels: u32) -> Profile {
    let queue = gpu.queue();
    let launch = || (0..kernels).for_each(|_| gpu.spin(&queue, 10 * US).unwrap());
    profiler.track("compute", &queue).time(name, launch);
    profiler.finish()
}

#[track_caller]
fn assert_spans_alone(profile: &Profile, path: &str, reason: &str) {
    let region = profile.region(path).unwrap();
    assert_eq!((region.timed(), region.busy()), (1, None), "{profile}");
    let says = |(message, _): (&str, u64)| message.contains(reason);
    assert!(profile.errors().any(says), "{profile}");
}

#[test]
fn with_no_cupti_spans_go_on_and_the_profile_says_how_to_get_one() {
    // The stand-in's CUPTI is for 13, which this driver cannot serve.
    in_child(NEW, &[("VERSION", 12_040.0)], || {
        let profile = run(&Gpu::open(0), &watching(), "work", 1);
        assert_spans_alone(&profile, "work", "CUPTI");
    });
}

#[test]
fn another_tool_is_left_alone_and_gets_cupti_back() {
    in_child(NEW, &[("OTHER_TOOL", 1.0)], || {
        let (gpu, profiler, sim) = (Gpu::open(0), watching(), Sim::attach());
        assert_spans_alone(&run(&gpu, &profiler, "beside", 1), "beside", "Nsight");
        assert_eq!(sim.count("calls.cuptiActivityDisable"), 0);
        sim.set("OTHER_TOOL", 0.0);
        profiler.time_kernels(true);
        assert_ran(&run(&gpu, &profiler, "alone", 1), "alone", 1, 10 * US);
        profiler.time_kernels(false);
        run(&gpu, &profiler, "off", 1);
        assert_eq!([sim.count("live.subscriber"), sim.count("records")], [0, 1]);
    });
}

#[test]
fn under_sampling_records_stop_once_a_graphs_have_come_back() {
    in_child(NEW, &[], || {
        let (gpu, profiler) = (Gpu::open(0), watching());
        let queue = gpu.queue();
        let graph = gpu.capture(&queue, || gpu.spin(&queue, US)).unwrap();
        profiler.sample_every(10);
        let track = profiler.track("compute", &queue);
        for _ in 0..100 {
            track.time("graph", || graph.launch(&queue, 1)).unwrap();
            gpu.wait(&queue).unwrap();
            _ = profiler.snapshot();
            profiler.step();
        }
        assert_eq!(Sim::attach().count("records"), 10);
    });
}

#[test]
fn cupti_is_not_touched_until_kernel_times_are_on() {
    in_child(NEW, &[], || {
        run(&Gpu::open(0), &Profiler::new(), "work", 1);
        assert_eq!(Sim::attach().count("calls.cuptiSubscribe"), 0);
    });
}

#[test]
fn the_variable_turns_them_on() {
    if is_child() {
        let profile = run(&Gpu::open(0), &Profiler::from_env(), "work", 2);
        return assert_ran(&profile, "work", 2, 10 * US);
    }
    let child = Process::this_test().stand_in(&stand_in(NEW));
    child
        .env("TIMEMARK_KERNELS", "On")
        .run()
        .assert_success()
        .assert_clean();
}

#[test]
fn dropped_records_cost_only_the_calls_around_them() {
    in_child(NEW, &[("DROP_RECORDS", 1.0)], || {
        let (gpu, profiler) = (Gpu::open(0), watching());
        assert_spans_alone(&run(&gpu, &profiler, "lossy", 3), "lossy", "dropped 3");
        Sim::attach().set("DROP_RECORDS", 0.0);
        assert_ran(&run(&gpu, &profiler, "sound", 3), "sound", 3, 10 * US);
    });
}

#[test]
fn a_failure_of_any_call_is_told_and_gives_no_busy_time() {
    in_child(NEW, &[], || {
        let (gpu, sim) = (Gpu::open(0), Sim::attach());
        for call in [
            "cuptiSubscribe",
            "cuptiEnableCallback",
            "cuptiActivityRegisterCallbacks",
            "cuptiActivityEnable",
            "cuptiGetTimestamp",
            "cuptiGetStreamIdEx",
            "cuptiActivityGetNumDroppedRecords",
            "cuptiActivityFlushAll",
        ] {
            sim.set(&format!("FAIL_{call}"), 0.0);
            assert_spans_alone(&run(&gpu, &watching(), "work", 1), "work", call);
            sim.set(&format!("FAIL_{call}"), f64::INFINITY);
        }
    });
}

#[test]
fn ten_million_records_in_one_region_stay_under_64_mib() {
    let settings = [("RECORDS_PER_KERNEL", 10_000.0)];
    // A tool such as valgrind has memory of its own, and would take an hour.
    let launches = if is_instrumented() { 2 } else { 1000 };
    in_child(NEW, &settings, || {
        let profiler = watching();
        profiler.keep_timeline(10_000);
        let profile = run(&Gpu::open(0), &profiler, "work", launches);
        assert_no_errors(&profile);
        let work = profile.region("work").unwrap();
        assert_eq!(work.kernels()[0].calls(), u64::from(launches) * 10_000);
        assert_eq!(work.busy(), Some(launches * 10 * US));
        let peak_mib = peak_memory_mib();
        println!("the peak was {peak_mib:.1} MiB");
        assert!(peak_mib < 64.0 || is_instrumented());
    })
    .inspect(|outcome| print!("{}", outcome.stdout));
}
