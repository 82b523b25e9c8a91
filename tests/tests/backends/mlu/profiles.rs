//! The profiler and the benchmark, which know nothing of the MLU.

use timemark::backend::QueueBackend;
use timemark::mlu::MluQueue;
use timemark::{Bench, CacheMode, Clock, ErrorKind, Profiler};

use super::{EVERY, MS, V6, is_same, launch, on, open};
use crate::conformance::unstalled;

#[test]
fn regions_are_recorded_without_a_wait_and_their_busy_time_is_their_work() {
    on(EVERY, |sim| {
        let (queue, profiler) = (open("mlu").unwrap(), Profiler::new());
        let track = profiler.track("compute", &queue);
        let waits = sim.count("waits");
        for _ in 0..10 {
            let _forces = track.region("forces");
            track.time("prune", || launch(&queue, MS));
            launch(&queue, MS * 2);
            profiler.step();
        }
        assert_eq!(sim.count("waits"), waits);

        let profile = profiler.finish();
        for (path, work) in [("forces", MS * 30), ("forces/prune", MS * 10)] {
            let region = profile.region(path).unwrap();
            let busy = match queue.info().clock() {
                Clock::Busy => region.total(),
                _ => region.busy(),
            };
            assert!(is_same(busy.unwrap(), work), "{profile}");
        }
        assert!(profile.to_string().contains("busy"), "{profile}");
    });
}

#[test]
fn a_cold_benchmark_leaves_out_its_flush() {
    on(&[V6], |_| {
        let queue = open("mlu").unwrap();
        let bench = || {
            Bench::new(&queue)
                .warm_up(MS)
                .samples(9, 9)
                .cache(CacheMode::Cold)
        };
        let result = unstalled(|| bench().run("kernel", || launch(&queue, MS)).unwrap());
        assert!(result.raw().abs_diff(MS) < MS / 100, "{result}");
    });
}

#[test]
fn a_capture_is_left_intact_and_its_regions_are_counted_as_skipped() {
    on(&[V6], |sim| {
        let queue = open("mlu").unwrap();
        let profiler = Profiler::new();
        let track = profiler.track("compute", &queue);
        track.time("layer", || launch(&queue, MS * 50));
        sim.set("CAPTURING", 1.0);
        track.time("layer", || ());
        profiler.collect();
        assert_eq!(queue.mark().unwrap_err().kind(), ErrorKind::Capturing);
        sim.set("CAPTURING", 0.0);
        let layer = profiler.finish().region("layer").unwrap();
        assert_eq!((layer.calls(), layer.timed(), layer.skipped()), (2, 1, 1));
    });
}

#[test]
fn a_gate_and_a_fill_stay_out_of_a_capture() {
    on(&[V6], |sim| {
        let queue = open("mlu").unwrap();
        let backend = queue.backend::<MluQueue>().unwrap();
        let gate = backend.gate().unwrap().unwrap();
        let mut scratch = backend.scratch(1024).unwrap().unwrap();
        sim.set("CAPTURING", 1.0);
        let refusals = [gate.close(), scratch.fill()].map(|used| used.unwrap_err().kind());
        assert_eq!(refusals, [ErrorKind::Capturing; 2]);
        sim.set("CAPTURING", 0.0);
    });
}

#[test]
fn a_benchmark_and_a_profile_leave_another_queues_capture_intact() {
    on(&[V6], |sim| {
        sim.set("CAPTURING_ELSEWHERE", 1.0);
        let (queue, profiler) = (open("mlu").unwrap(), Profiler::new());
        let bench = Bench::new(&queue).warm_up(MS).samples(3, 3);
        let cold = bench
            .cache(CacheMode::Cold)
            .run("kernel", || launch(&queue, MS));
        assert_eq!(cold.unwrap().cache(), CacheMode::Cold);
        profiler
            .track("compute", &queue)
            .time("kernel", || launch(&queue, MS));
        assert_eq!(profiler.finish().region("kernel").unwrap().timed(), 1);

        let mut mode = 0;
        // SAFETY: this is its type.
        let exchange = unsafe {
            sim.symbol::<extern "C" fn(&mut i32) -> i32>("cnrtThreadExchangeQueueCaptureMode")
        };
        assert_eq!((exchange(&mut mode), mode), (0, 0));
    });
}
