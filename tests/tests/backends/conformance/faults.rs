//! What takes a driver that can be steered: one that fails, or whose clock is false.

use std::thread;

use timemark::backend::QueueBackend;
use timemark::check::{self, Outcome, Verdict};
use timemark::{Bench, BenchError, BenchWarning, Profiler, RegionTimer, Result};
use timemark_tests::{Sim, is_instrumented};

use super::{MS, Machine, US, checked};

/// Runs `scenario` with every call failing from its n-th on, for each n until a run ends before
/// its fault. A run must check its own results, and can fail only with the failed call's error.
pub(crate) fn sweep(scenario: impl Fn() -> Result<()> + Sync) {
    sweep_to(i64::MAX, scenario);
}

fn sweep_to(last: i64, scenario: impl Fn() -> Result<()> + Sync) {
    let sim = Sim::attach();
    // A driver that fails cannot restore a thread's device or context, so each run has a new one.
    let run = || thread::scope(|scope| scope.spawn(&scenario).join().unwrap());
    run().expect("it failed with no fault");
    let mut failures = 0;
    // So many calls in, a scenario is in a loop of samples, and each run repeats all before it.
    let points = (1..=last).filter(|n| *n < 1000 || n % 13 == 0);
    for n in points.step_by(if is_instrumented() { 23 } else { 1 }) {
        let first_fault = sim.count("calls") + n;
        sim.set("FAIL_FROM", first_fault as f64);
        let ran = run();
        sim.set("FAIL_FROM", f64::INFINITY);
        assert_eq!(sim.count("violations"), 0, "failing from call {n}");
        if sim.count("calls") < first_fault {
            ran.expect("it failed before its fault");
            break;
        }
        if let Err(error) = ran {
            assert!(error.call().is_some(), "failing from call {n}: {error}");
            failures += 1;
        }
    }
    // As a lost device would, since the runs have left work and captures behind.
    sim.fail_from_now();
    assert!(failures > 0, "no fault was reported");
}

pub(crate) fn marks_and_timers_report_a_fault_at_any_call(machine: &(impl Machine + Sync)) {
    sweep(|| {
        let queue = machine.queue()?;
        let mut timer = RegionTimer::new(&queue);
        for _ in 0..2 {
            let start = queue.mark()?;
            timer.open()?;
            machine.spin(&queue, 20 * US)?;
            timer.close()?;
            let times = [timer.wait()?, queue.mark()?.since(&start)?];
            assert!(times.iter().all(|&time| time >= machine.least(20 * US)));
        }
        Ok(())
    });
}

pub(crate) fn the_profiler_accounts_for_every_region_after_a_fault_at_any_call(
    machine: &(impl Machine + Sync),
) {
    sweep(|| {
        let (queue, profiler) = (machine.queue()?, Profiler::new());
        let track = profiler.track("compute", &queue);
        let mut launched = Ok(());
        for _ in 0..4 {
            let mut region = track.region("first");
            launched = launched.and(track.time("inner", || machine.spin(&queue, 10 * US)));
            region.next("second");
            drop(region);
            profiler.step();
        }
        let profile = profiler.finish();
        assert_eq!(profile.regions().len(), 3);
        for region in profile.regions() {
            assert_eq!((region.calls(), region.timed() + region.lost()), (4, 4));
            assert!(region.lost() == 0 || profile.errors().next().is_some());
        }
        launched.and(queue.mark().map(drop))
    });
}

pub(crate) fn a_whole_benchmark_reports_a_fault_at_any_call(machine: &(impl Machine + Sync)) {
    sweep(|| {
        let queue = machine.queue()?;
        let bench = Bench::new(&queue).warm_up(US).samples(3, 3);
        match bench.run("spin", || machine.spin(&queue, 20 * US)) {
            Ok(result) => {
                assert_eq!(result.samples(), 3, "{result}");
                assert!(result.raw() >= machine.least(20 * US), "{result}");
                let floorless = result.warnings().contains(&BenchWarning::NoFloor);
                assert!(!floorless || result.time() == result.raw(), "{result}");
                Ok(())
            }
            Err(BenchError::Work(error) | BenchError::Timing(error)) => Err(error),
            Err(other) => panic!("{other}"),
        }
    });
}

pub(crate) fn the_gate_the_scratch_and_the_empty_kernel_report_a_fault_at_any_call(
    machine: &(impl Machine + Sync),
) {
    sweep(|| {
        let queue = machine.queue()?;
        let backend = machine.backend(&queue);
        let mut scratch = backend.scratch(1 << 20)?.unwrap();
        let mut kernel = backend.empty_kernel()?;
        // Made last, so that it is dropped, and so opened, before what waits for the queue.
        let gate = backend.gate()?;
        gate.iter().try_for_each(|gate| gate.close())?;
        scratch.fill()?;
        kernel.iter_mut().try_for_each(|kernel| kernel.launch())?;
        gate.iter().try_for_each(|gate| gate.open())?;
        (kernel.iter_mut()).try_for_each(|kernel| kernel.own_time().map(drop))
    });
}

/// The check makes thousands of calls, which after these repeat.
pub(crate) fn the_check_cannot_tell_after_a_fault_at_any_early_call(
    machine: &(impl Machine + Sync),
) {
    sweep_to(150, || {
        let report = check::run(&machine.queue()?);
        assert_ne!(report.verdict(), Verdict::Unsound, "{report}");
        let is_failing = machine.queue().is_err();
        assert!(
            !is_failing || report.verdict() != Verdict::Sound,
            "{report}"
        );
        Ok(())
    });
}

pub(crate) fn a_fault_under_three_open_regions_keeps_the_earlier_results(machine: &impl Machine) {
    let (queue, profiler) = (machine.queue().unwrap(), Profiler::new());
    let track = profiler.track("compute", &queue);
    track.time("earlier", || machine.spin(&queue, MS).unwrap());
    let earlier = profiler.finish().region("earlier").unwrap().total();
    assert!(earlier >= Some(machine.least(MS)));

    let open = ["a", "b", "c"].map(|name| track.region(name));
    Sim::attach().fail_from_now();
    let backend = queue.mark().unwrap_err().backend().unwrap().to_owned();
    drop((open, track, queue));

    let profile = profiler.finish();
    assert_eq!(profile.region("earlier").unwrap().total(), earlier);
    for path in ["a", "a/b", "a/b/c"] {
        let row = profile.region(path).unwrap();
        assert_eq!((row.lost(), row.total()), (1, None), "{profile}");
    }
    let (first, _) = profile.errors().next().unwrap();
    assert!(first.contains(&format!("{backend}: ")) && first.contains(" returned "));
}

pub(crate) fn a_clock_at_a_wrong_rate_fails_the_check(machine: &impl Machine) {
    let queue = machine.queue().unwrap();
    for rate in [0.001, 1.0 / 42.0, 1000.0] {
        Sim::attach().set("CLOCK_RATE", rate);
        let report = checked(&queue);
        assert_eq!(report.verdict(), Verdict::Unsound, "{report}");
        let mut findings = report.findings().iter();
        let scale = findings.find(|finding| finding.name() == "scale").unwrap();
        assert_eq!(scale.outcome(), Outcome::Failed, "{report}");
    }
}

pub(crate) fn a_profiler_that_is_off_makes_no_driver_call(machine: &impl Machine) {
    let (queue, profiler) = (machine.queue().unwrap(), Profiler::new());
    profiler.set_enabled(false);
    let calls = Sim::attach().count("calls");
    let track = profiler.track("compute", &queue);
    track.region("first").next("second");
    profiler.step();
    assert!(profiler.finish().regions().is_empty());
    assert_eq!(Sim::attach().count("calls"), calls);
}
