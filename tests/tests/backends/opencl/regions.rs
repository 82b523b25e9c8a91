//! Attached commands, and out-of-order queues.

use std::time::Duration;

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE};
use timemark::{Profiler, Queue};
use timemark_tests::opencl::{Rig, own_time};

use crate::conformance::{MS, assert_passes_the_check};

cases! {
    busy_time_is_exactly_the_sum_of_the_attached_commands,
    recording_behind_held_work_does_not_wait_and_dropped_events_still_count,
    a_command_without_times_leaves_the_busy_time_unknown_and_says_why,
    on_an_out_of_order_queue_a_region_starts_after_earlier_work_and_the_profile_says_so,
    the_check_finds_either_kind_of_queue_sound,
}

fn busy_time_is_exactly_the_sum_of_the_attached_commands(rig: Rig) {
    let (profiler, spinner) = (Profiler::new(), rig.spinner());
    let track = profiler.track("compute", &Queue::wrap(&rig.queue).unwrap());
    let mut kernels = Vec::new();
    for count in [1, 200] {
        let mut region = track.region("attached");
        for _ in 0..count {
            let kernel = spinner.spin(&rig.queue, MS / 20);
            region.attach(&kernel);
            kernels.push(kernel);
        }
        spinner.spin(&rig.queue, MS);
        region.next("bare");
        spinner.spin(&rig.queue, MS);
    }
    let profile = profiler.finish();

    let attached = profile.region("attached").unwrap();
    assert_eq!(attached.busy(), Some(kernels.iter().map(own_time).sum()));
    assert_eq!(attached.busy_calls(), 2);
    assert!(attached.total() > attached.busy());
    assert_eq!(profile.region("bare").unwrap().busy(), None);
}

fn recording_behind_held_work_does_not_wait_and_dropped_events_still_count(rig: Rig) {
    let (profiler, spinner) = (Profiler::new(), rig.spinner());
    let track = profiler.track("compute", &Queue::wrap(&rig.queue).unwrap());
    let hold = rig.hold(&rig.queue);
    for _ in 0..20 {
        track
            .region("spin")
            .attach(&spinner.spin(&rig.queue, MS / 10));
        profiler.step();
    }
    let held = profiler.snapshot().region("spin").unwrap();
    assert_eq!((held.pending(), held.total()), (20, None));

    drop(hold);
    let spin = profiler.finish().region("spin").unwrap();
    assert_eq!((spin.timed(), spin.busy_calls()), (20, 20));
    assert!((Duration::from_micros(20)..spin.total().unwrap()).contains(&spin.busy().unwrap()));
}

fn a_command_without_times_leaves_the_busy_time_unknown_and_says_why(rig: Rig) {
    let (profiler, spinner) = (Profiler::new(), rig.spinner());
    let track = profiler.track("compute", &Queue::wrap(&rig.queue).unwrap());
    let untimed = rig.queue_with(0);
    let mut region = track.region("spin");
    for queue in [&rig.queue, &untimed] {
        region.attach(&spinner.spin(queue, MS));
        queue.finish().unwrap();
    }
    drop(region);

    let profile = profiler.finish();
    let spin = profile.region("spin").unwrap();
    assert_eq!((spin.timed(), spin.busy()), (1, None));
    let (error, _) = profile.errors().next().unwrap();
    assert!(error.contains("CL_QUEUE_PROFILING_ENABLE"), "{error}");
}

fn on_an_out_of_order_queue_a_region_starts_after_earlier_work_and_the_profile_says_so(rig: Rig) {
    let theirs = rig.queue_with(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let (profiler, spinners) = (Profiler::new(), [rig.spinner(), rig.spinner()]);
    let track = profiler.track("compute", &Queue::wrap(&theirs).unwrap());
    let earlier = spinners[0].spin(&theirs, 50 * MS);
    let own = track.time("own", || spinners[1].spin(&theirs, 10 * MS));
    let profile = profiler.finish();

    let span = profile.region("own").unwrap().total().unwrap();
    let room = profile.wall().mul_f64(1.01) - own_time(&earlier);
    assert!(
        (own_time(&own)..room).contains(&span),
        "{span:?} of {room:?}"
    );
    assert!(profile.track("compute").unwrap().is_ordered_by_marks());
}

fn the_check_finds_either_kind_of_queue_sound(rig: Rig) {
    for order in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
        let theirs = rig.queue_with(CL_QUEUE_PROFILING_ENABLE | order);
        assert_passes_the_check(&Queue::wrap(&theirs).unwrap());
    }
}
