//! A long run of regions, with commands whose events the program drops at once.

use timemark::{Profiler, Queue};
use timemark_tests::opencl::{POCL, Rig};

/// The regions in flight. PoCL ties a marker to each unfinished command, so more are far slower.
pub(crate) const BATCH: u64 = 20;

/// Records `regions`, and hands `watch` the number so far whenever the queue is empty.
pub(crate) fn record(regions: u64, mut watch: impl FnMut(u64)) {
    let rig = Rig::new(POCL);
    let profiler = Profiler::new();
    let track = profiler.track("compute", &Queue::wrap(&rig.queue).expect("no queue"));
    let mut region = track.region("command");
    for done in 1..=regions {
        // SAFETY: the wait list is empty.
        region.attach(&unsafe { rig.queue.enqueue_marker_with_wait_list(&[]) }.expect("no marker"));
        region.next("command");
        if done % BATCH == 0 {
            rig.queue.finish().expect("a command failed");
            profiler.step();
            watch(done);
        }
    }
    drop(region);
    let command = profiler.finish().region("command").expect("no row");
    assert_eq!((command.busy_calls(), command.lost()), (regions, 0));
}
