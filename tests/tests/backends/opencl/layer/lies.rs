//! Drivers whose stamps are false.

use std::thread;
use std::time::{Duration, Instant};

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE};
use timemark::check::Verdict;
use timemark::{Device, ErrorKind, Loss, Profiler, Queue};
use timemark_tests::Process;
use timemark_tests::opencl::{POCL, Rig, own_time};

use super::{layered, on_each};
use crate::conformance::{MS, checked};

const FILLS: &str = "calls.clEnqueueFillBuffer";

/// Drivers with some kind of mark that reads true.
const USABLE: &[&[(&str, f64)]] = &[
    &[],
    &[("EARLY_MARKERS", 1.0)],
    &[("ZERO_MARKERS", 1.0)],
    &[("STALE_MARKERS", 1.0)],
    &[("UNSTAMPED_MARKERS", 1.0)],
    &[("UNSTAMPED_FILLS", 1.0)],
    &[("ZERO_BARRIERS", 1.0)],
    &[("NO_REFUSALS", 1.0)],
    &[("NEEDS_FLUSH", 1.0)],
];

/// Drivers with none.
const FALSE_CLOCKS: &[&[(&str, f64)]] = &[
    &[("CLOCK_RATE", 1.0 / 42.0)],
    &[("CLOCK_RATE", 0.001)],
    &[("CLOCK_RATE", 1000.0)],
    &[("CLOCK_RATE", 0.0)],
    &[("FAKE_STAMPS", 1.0)],
    &[("CLOCK_RATE", 1.0 / 42.0), ("ZERO_MARKERS", 1.0)],
    &[("UNSTAMPED_MARKERS", 1.0), ("UNSTAMPED_FILLS", 1.0)],
];

#[test]
#[ignore = "needs PoCL"]
fn polling_alone_gives_a_span_that_holds_its_work() {
    on_each(USABLE, |_| {
        let rig = Rig::new(POCL);
        let spinner = rig.spinner();
        for order in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
            let theirs = rig.queue_with(CL_QUEUE_PROFILING_ENABLE | order);
            let queue = Queue::wrap(&theirs).unwrap();
            let (began, hold) = (Instant::now(), rig.hold(&theirs));
            let start = queue.mark().unwrap();
            let kernel = spinner.spin(&theirs, 5 * MS);
            let end = queue.mark().unwrap();
            assert_eq!(end.try_since(&start), Ok(None));
            drop(hold);
            let span = loop {
                match end.try_since(&start).unwrap() {
                    Some(span) => break span,
                    None => thread::sleep(MS),
                }
            };
            let host = began.elapsed().mul_f64(1.01);
            assert!((own_time(&kernel)..host).contains(&span), "{span:?}");
        }
    });
}

#[test]
#[ignore = "needs PoCL"]
fn a_span_holds_no_idle_time_from_before_its_start() {
    on_each(&[&[], &[("STALE_MARKERS", 1.0)]], |_| {
        let rig = Rig::new(POCL);
        let (queue, spinner) = (Queue::wrap(&rig.queue).unwrap(), rig.spinner());
        spinner.spin(&rig.queue, Duration::ZERO);
        thread::sleep(300 * MS);
        let began = Instant::now();
        let start = queue.mark().unwrap();
        spinner.spin(&rig.queue, MS);
        let span = queue.mark().unwrap().since(&start).unwrap();
        assert!(span < began.elapsed().mul_f64(1.01), "{span:?}");
    });
}

#[test]
#[ignore = "needs PoCL"]
fn a_false_clock_is_an_error_that_names_it_and_the_driver() {
    on_each(FALSE_CLOCKS, |_| {
        let wrapped = Queue::wrap(&Rig::new(POCL).queue);
        let opened = Device::open("opencl:0").unwrap().new_queue();
        for error in [wrapped.unwrap_err(), opened.unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::BadClock);
            let message = error.to_string();
            assert!(
                message.contains("clock of opencl:0") && message.contains(POCL),
                "{message}"
            );
        }
    });
}

#[test]
#[ignore = "needs PoCL"]
fn a_queue_without_profiling_is_refused_where_the_driver_would_answer() {
    on_each(&[&[("NO_REFUSALS", 1.0)], &[("FAKE_STAMPS", 1.0)]], |_| {
        let error = Queue::wrap(&Rig::new(POCL).queue_with(0)).unwrap_err();
        assert!(error.to_string().contains("CL_QUEUE_PROFILING_ENABLE"));
    });
}

#[test]
#[ignore = "needs PoCL"]
fn a_failed_trial_is_run_again_and_a_passed_one_is_not() {
    on_each(&[&[("CLOCK_RATE", 0.001)]], |sim| {
        let rig = Rig::new(POCL);
        assert_eq!(
            Queue::wrap(&rig.queue).unwrap_err().kind(),
            ErrorKind::BadClock
        );
        sim.set("CLOCK_RATE", 1.0);
        Queue::wrap(&rig.queue).unwrap();

        // No trial in another context, and on a sound driver a mark is no fill.
        let fills = sim.count(FILLS);
        let queue = Device::open("opencl:0").unwrap().new_queue().unwrap();
        queue.mark().unwrap().wait().unwrap();
        assert_eq!(sim.count(FILLS), fills);
    });
}

#[test]
#[ignore = "needs PoCL"]
fn a_finished_mark_is_read_from_the_driver_once() {
    on_each(&[&[]], |sim| {
        let queue = Device::open("opencl:0").unwrap().new_queue().unwrap();
        let (start, end) = (queue.mark().unwrap(), queue.mark().unwrap());
        let span = end.since(&start).unwrap();
        let calls = sim.count("calls");
        assert_eq!(end.since(&start), Ok(span));
        assert_eq!(sim.count("calls"), calls);
    });
}

#[test]
#[ignore = "needs PoCL"]
fn a_reversed_a_wrapped_and_an_unwritten_stamp_are_counted_and_left_out() {
    on_each(&[&[]], |sim| {
        let rig = Rig::new(POCL);
        let (profiler, spinner) = (Profiler::new(), rig.spinner());
        let track = profiler.track("compute", &Queue::wrap(&rig.queue).unwrap());
        let mut shortest = Duration::MAX;
        for sample in 0..100 {
            let region = track.region("kernel");
            shortest = shortest.min(own_time(&spinner.spin(&rig.queue, MS / 10)));
            let spoil = match sample {
                20 => "REVERSE",
                50 => "WRAP",
                80 => "FORGET",
                _ => continue,
            };
            sim.set(spoil, rig.queue.get().addr() as f64);
            drop(region);
            sim.set(spoil, 0.0);
        }
        let profile = profiler.finish();
        let kernel = profile.region("kernel").unwrap();
        assert_eq!((kernel.timed(), kernel.lost_to(Loss::Invalid)), (97, 3));
        assert!(kernel.min().unwrap() >= shortest);
        assert!(kernel.total().unwrap() <= profile.wall());
    });
}

#[test]
#[ignore = "needs PoCL"]
fn the_command_passes_each_usable_driver_and_fails_each_false_clock() {
    let check = |settings| {
        layered(Process::timemark(&["check", "opencl"]), settings).run_until_it_can_tell()
    };
    for settings in USABLE {
        println!("with {settings:?}");
        check(settings).assert_success().assert_clean();
    }
    for settings in FALSE_CLOCKS {
        println!("with {settings:?}");
        let outcome = check(settings);
        outcome.assert_code(1).assert_clean();
        assert!(outcome.stdout.contains("clock of opencl:0"), "{outcome:?}");
    }
}

#[test]
#[ignore = "needs PoCL"]
fn the_check_finds_a_clock_that_goes_false_after_its_trial() {
    on_each(&[&[]], |sim| {
        let queue = Queue::wrap(&Rig::new(POCL).queue).unwrap();
        for rate in [1.0 / 42.0, 0.001, 1000.0] {
            sim.set("CLOCK_RATE", rate);
            let report = checked(&queue);
            assert_eq!(report.verdict(), Verdict::Unsound, "{report}");
        }
    });
}
