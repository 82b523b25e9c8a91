//! The host's time for a region on OpenCL, against bare markers.

use std::collections::VecDeque;
use std::hint::black_box;

use opencl3::command_queue::CommandQueue;
use timemark::{Profiler, Queue};
use timemark_tests::opencl::{NVIDIA, Rig};

use crate::methods::{self, Method};
use crate::rounds::{BATCH, Rounds, finish, host_ns};

/// The limit: two markers, whose stamps are read a batch later with no query of their status.
fn bare(queue: &CommandQueue) -> Method<'_> {
    // SAFETY: the list of events is empty.
    let marker = || unsafe { queue.enqueue_marker_with_wait_list(&[]) }.unwrap();
    let mut pending = VecDeque::new();
    Box::new(move |work| {
        let start = marker();
        work();
        pending.push_back([start, marker()]);
        if pending.len() > BATCH {
            let pair = pending.pop_front().unwrap();
            black_box(pair.map(|event| event.profiling_command_end().unwrap()));
        }
    })
}

pub(crate) fn run(platform: &'static str) {
    let rig = Rig::new(platform);
    let queue = Queue::wrap(&rig.queue).unwrap();
    let profilers = [Profiler::new(), Profiler::new()];
    let mut methods = [
        bare(&rig.queue),
        methods::region(&profilers[0], &queue),
        methods::next(&profilers[1], &queue),
    ];
    let drain = || rig.queue.finish().unwrap();
    let rounds = Rounds::take(41, methods.len(), |rival| {
        host_ns(8, || methods[rival](&|| {}), drain)
    });
    for profiler in &profilers {
        finish(profiler);
    }
    let rivals = [
        ("bare markers", None),
        ("timemark, `time`", (platform == NVIDIA).then_some(1.1)),
        ("timemark, `next`", None),
    ];
    rounds.print_costs(&format!("Host cost, {}", queue.info().device()), &rivals);
}
