//! What shows on a queue that can be held.

use std::thread;

use timemark::backend::{Gate, QueueBackend};
use timemark::{Mark, Profiler, Queue, RegionTimer};

use super::{MS, Machine, assert_no_errors};

pub(crate) fn a_gate_holds_its_queue_and_not_a_sibling_until_it_is_opened_or_dropped(
    machine: &impl Machine,
) {
    let queue = machine.queue().unwrap();
    let backend = machine.backend(&queue);
    let sibling = Queue::from_backend(backend.sibling().unwrap().unwrap());
    let gate = backend.gate().unwrap().unwrap();
    let held_mark = |gate: &dyn Gate| {
        gate.close().unwrap();
        let held = queue.mark().unwrap();
        let free = sibling.mark().unwrap();
        free.wait().unwrap();
        thread::sleep(2 * MS);
        assert_eq!(held.try_since(&free), Ok(None));
        (held, free)
    };

    // An opening with nothing closed is not kept for later.
    gate.open().unwrap();
    let (held, free) = held_mark(&*gate);
    thread::scope(|scope| drop(scope.spawn(|| gate.open().unwrap())));
    assert!(held.since(&free).unwrap() > MS);

    let (held, free) = held_mark(&*gate);
    drop(gate);
    assert!(held.since(&free).unwrap() > MS);
}

pub(crate) fn a_timer_behind_held_work_is_pending_and_then_counts_its_span_once(
    machine: &impl Machine,
) {
    let queue = machine.queue().unwrap();
    let mut timer = RegionTimer::new(&queue);
    let hold = machine.hold(&queue);
    timer.open().unwrap();
    machine.spin(&queue, 20 * MS).unwrap();
    timer.close().unwrap();
    assert_eq!(timer.poll(), Ok(None));
    hold.run();
    let time = timer.wait().unwrap();
    machine.assert_spun(time, 20 * MS);
    assert_eq!((timer.count(), timer.total()), (1, time));
}

pub(crate) fn of_many_marks_only_those_ahead_of_held_work_have_times(machine: &impl Machine) {
    let queue = machine.queue().unwrap();
    let marks = || Vec::from_iter((0..100).map(|_| queue.mark().unwrap()));
    // Spent marks leave NVIDIA's OpenCL old stamps to give.
    marks()[99].wait().unwrap();
    let ahead = marks();
    machine.synchronize(&queue).unwrap();
    let hold = machine.hold(&queue);
    let behind = marks();
    let timed = |marks: &[Mark]| {
        let times = marks.iter().map(|mark| mark.try_since(&ahead[0]).unwrap());
        times.flatten().count()
    };
    assert_eq!([timed(&ahead), timed(&behind)], [100, 0]);
    hold.run();
    machine.synchronize(&queue).unwrap();
    assert_eq!(timed(&behind), 100);
}

pub(crate) fn recording_behind_held_work_does_not_wait(machine: &impl Machine) {
    let (queue, profiler) = (machine.queue().unwrap(), Profiler::new());
    let track = profiler.track("compute", &queue);
    let hold = machine.hold(&queue);
    for _ in 0..20 {
        track.time("spin", || machine.spin(&queue, MS / 10).unwrap());
        profiler.step();
    }
    let held = profiler.snapshot().region("spin").unwrap();
    assert_eq!((held.pending(), held.total()), (20, None));

    hold.run();
    let profile = profiler.finish();
    assert_no_errors(&profile);
    let spin = profile.region("spin").unwrap();
    assert_eq!(spin.timed(), 20);
    machine.assert_spun(spin.min(), MS / 10);
}
