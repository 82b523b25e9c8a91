//! The profiler and the benchmark, on any queue.

use std::thread;

use timemark::backend::QueueBackend;
use timemark::{Bench, Clock, Profiler};

use super::{MS, Machine, assert_no_errors, unstalled};

pub(crate) fn nested_regions_hold_their_work_and_name_their_clock(machine: &impl Machine) {
    let (queue, profiler) = (machine.queue().unwrap(), Profiler::new());
    profiler.keep_timeline(100);
    let track = profiler.track("compute", &queue);
    let spin = |time| machine.spin(&queue, time).unwrap();
    for _ in 0..10 {
        let mut region = track.region("forces");
        track.time("prune", || spin(MS));
        spin(2 * MS);
        region.next("integrate");
        spin(MS / 2);
        drop(region);
        profiler.step();
    }

    let (profile, clock) = (profiler.finish(), queue.info().clock());
    assert_no_errors(&profile);
    for (path, work_ms) in [("forces", 30), ("forces/prune", 10), ("integrate", 5)] {
        let region = profile.region(path).unwrap();
        assert_eq!((region.timed(), region.clock()), (10, Some(clock)));
        let bounds = machine.least(work_ms * MS)..profile.wall().mul_f64(1.01);
        assert!(bounds.contains(&region.total().unwrap()), "{profile}");
    }
    let spans = profile.timeline().map_or(0, |timeline| timeline.len());
    assert_eq!(spans, if clock == Clock::Span { 30 } else { 0 });
}

pub(crate) fn threads_share_a_profiler_and_lose_no_call(machine: &impl Machine) {
    let (queue, profiler) = (machine.queue().unwrap(), Profiler::new());
    let track = profiler.track("compute", &queue);
    let record = || {
        for _ in 0..100 {
            track.time("outer", || track.time("inner", || ()));
            profiler.collect();
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(record)));
    let profile = profiler.finish();
    assert_no_errors(&profile);
    let timed = ["outer", "outer/inner"].map(|path| profile.region(path).unwrap().timed());
    assert_eq!(timed, [400, 400], "{profile}");
}

pub(crate) fn a_benchmark_is_gated_where_the_queue_has_a_gate(machine: &impl Machine) {
    let queue = machine.queue().unwrap();
    let has_gate = machine.backend(&queue).gate().unwrap().is_some();
    let spin = || machine.spin(&queue, MS / 2);
    let bench = || Bench::new(&queue).warm_up(MS).samples(9, 9);
    let result = unstalled(|| bench().run("spin", spin).unwrap());
    assert_eq!(result.gated(), has_gate, "{result}");
    assert_eq!(result.clock(), queue.info().clock());
    assert!(result.raw() >= machine.least(MS / 2), "{result}");
    if has_gate {
        machine.assert_spun(result.raw(), MS / 2);
    }
}
