//! Drivers that fail, and the references that we owe them.

use timemark::backend::QueueBackend;
use timemark::opencl::OpenClQueue;
use timemark::{Bench, BenchWarning, Device, ErrorKind, Loss, Profiler, Queue, Result};
use timemark_tests::Sim;
use timemark_tests::opencl::{POCL, Rig};

use super::on_each;
use crate::opencl::long_run;

/// Uses every capability of the backend.
fn use_everything() -> Result<()> {
    let ours = OpenClQueue::open(0)?;
    // SAFETY: `ours` holds the queue.
    let backend = unsafe { OpenClQueue::from_raw(ours.as_raw().expect("no handle")) }?;
    let sibling = Queue::from_backend(backend.sibling()?.expect("no sibling"));
    let mut scratch = backend.scratch(1024)?.expect("no scratch");
    let queue = Queue::from_backend(backend);

    let anchor = sibling.mark()?;
    anchor.wait()?;
    // Made last, so that an error opens it before the rest is released.
    let backend = queue.backend::<OpenClQueue>().expect("another backend");
    let gate = backend.gate()?.expect("no gate");
    gate.close()?;
    let start = queue.mark()?;
    scratch.fill()?;
    let end = queue.mark()?;
    end.try_since(&start)?;
    gate.open()?;
    end.since(&start)?;
    end.since(&anchor)?;
    ours.empty_kernel()?.expect("no kernel").own_time()?;
    Ok(())
}

/// Runs `work` with every call failing from its `n`-th on. Says whether it got through.
fn survives(sim: Sim, n: i64, work: fn() -> Result<()>) -> bool {
    sim.set("FAIL_FROM", (sim.count("calls") + n) as f64);
    let outcome = work();
    assert_eq!(
        (sim.count("live"), sim.count("violations")),
        (0, 0),
        "from call {n}"
    );
    if let Err(error) = &outcome {
        assert_eq!(
            (error.kind(), error.code()),
            (ErrorKind::Driver, Some(-6)),
            "from call {n}: {error}"
        );
    }
    outcome.is_ok()
}

#[test]
#[ignore = "needs PoCL"]
fn whichever_call_is_the_first_to_fail_the_error_is_its_own_and_every_reference_is_released() {
    let strict = ("STRICT_GATES", 1.0);
    on_each(&[&[strict], &[strict, ("EARLY_MARKERS", 1.0)]], |sim| {
        // A passed trial is not run again, so its calls get their turn first.
        let open = || OpenClQueue::open(0).map(drop);
        let calls = (1..).find(|&n| survives(sim, n, open));
        assert!(calls > Some(40), "the trial made {calls:?} calls");

        let failures = (1..=200).filter(|&n| !survives(sim, n, use_everything));
        let failures = failures.count();
        assert!((80..200).contains(&failures), "{failures} runs failed");
    });
}

#[test]
#[ignore = "needs PoCL"]
fn a_driver_that_dies_under_open_regions_loses_those_and_keeps_earlier_results() {
    on_each(&[&[]], |sim| {
        let queue = Device::open("opencl:0").unwrap().new_queue().unwrap();
        let profiler = Profiler::new();
        let track = profiler.track("compute", &queue);
        track.time("early", || ());
        let early = profiler.finish().region("early").unwrap().total().unwrap();

        let open = ["a", "b", "c"].map(|name| track.detached(name));
        sim.fail_from_now();
        drop(open);
        let profile = profiler.finish();
        assert_eq!(profile.region("early").unwrap().total(), Some(early));
        for name in ["a", "b", "c"] {
            assert_eq!(profile.region(name).unwrap().lost_to(Loss::Driver), 1);
        }
        let (first, _) = profile.errors().next().unwrap();
        assert!(first.contains("CL_OUT_OF_HOST_MEMORY"), "{first}");
    });
}

#[test]
#[ignore = "needs PoCL"]
fn an_old_driver_is_refused_before_it_is_given_a_mark() {
    on_each(&[&[("OLD_VERSION", 1.0)]], |sim| {
        let error = Queue::wrap(&Rig::new(POCL).queue).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DriverMissing);
        assert!(error.to_string().contains("1.2 or later"), "{error}");
        assert_eq!(sim.count("calls.clEnqueueMarkerWithWaitList"), 0);
    });
}

#[test]
#[ignore = "needs PoCL"]
fn with_no_compiler_a_benchmark_keeps_its_samples_and_says_it_has_no_floor() {
    on_each(&[&[("NO_COMPILER", 1.0)]], |_| {
        let backend = OpenClQueue::open(0).unwrap();
        let mut scratch = backend.scratch(1 << 20).unwrap().unwrap();
        let queue = Queue::from_backend(backend);
        let result = Bench::new(&queue).run("fill", || scratch.fill()).unwrap();
        assert!(result.warnings().contains(&BenchWarning::NoFloor));
        assert_eq!((result.floor(), result.time()), (None, result.raw()));
        assert!(!result.raw().is_zero(), "{result}");
    });
}

#[test]
#[ignore = "needs PoCL"]
fn a_long_run_holds_few_events_and_releases_each() {
    on_each(&[&[]], |sim| {
        long_run::record(10_000, |done| {
            let live = sim.count("live.event");
            // A mark and a command for each of the 256 regions that may await collection.
            assert!(
                live < 512 + 10 * long_run::BATCH as i64,
                "{live} after {done}"
            );
        });
        // One for each command, and one for each 32 marks.
        assert_eq!(sim.count("calls.clRetainEvent"), 10_000 + 10_001 / 32);
    });
}

#[test]
#[ignore = "needs PoCL"]
fn one_status_serves_many_finished_marks() {
    on_each(&[&[]], |sim| {
        let rig = Rig::new(POCL);
        let queue = Queue::wrap(&rig.queue).unwrap();
        let marks = Vec::from_iter((0..321).map(|_| queue.mark().unwrap()));
        rig.queue.finish().unwrap();
        let before = sim.count("calls.clGetEventInfo");
        for pair in marks.windows(2) {
            assert!(pair[1].try_since(&pair[0]).unwrap().is_some());
        }
        assert_eq!(sim.count("calls.clGetEventInfo") - before, 11);
    });
}
