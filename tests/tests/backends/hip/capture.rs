//! A program that captures a graph.

use timemark::backend::QueueBackend;
use timemark::{ErrorKind, Profiler};
use timemark_tests::{Process, is_child};

use super::{BOTH, Hip, V7, borrow, call, destroy, make, on, status, with};
use crate::conformance::simulated::{launch, open};
use crate::conformance::{MS, Machine};

/// Runs `calls` while `stream` captures, and panics if that spoils the capture.
fn capturing(stream: usize, calls: impl FnOnce()) {
    call("hipStreamBeginCapture", stream, 0);
    calls();
    call("hipStreamEndCapture", stream, 0_usize);
}

#[test]
fn a_capture_is_left_intact_and_its_regions_are_counted_as_skipped() {
    on(BOTH, |_| {
        let (queue, profiler) = (open("hip").unwrap(), Profiler::new());
        let track = profiler.track("compute", &queue);
        track.time("layer", || launch(&queue, 20 * MS));
        let before = queue.mark().unwrap();
        capturing(queue.as_raw().unwrap().addr(), || {
            track.time("layer", || ());
            profiler.collect();
            before.wait().unwrap();
            assert_eq!(queue.mark().unwrap_err().kind(), ErrorKind::Capturing);
        });
        let layer = profiler.finish().region("layer").unwrap();
        assert_eq!((layer.calls(), layer.timed(), layer.skipped()), (2, 1, 1));
    });
}

#[test]
fn the_null_stream_takes_no_mark_while_a_blocking_stream_captures() {
    on(BOTH, |_| {
        let (null, blocking) = (borrow(0), make("hipStreamCreateWithFlags", 0));
        capturing(blocking, || {
            assert_eq!(null.mark().unwrap_err().kind(), ErrorKind::Capturing);
        });
        null.mark().unwrap().wait().unwrap();
        destroy(blocking);
    });
}

#[test]
fn a_benchmarks_tools_are_made_and_dropped_beside_another_streams_capture() {
    on(BOTH, |_| {
        let (queue, other) = (open("hip").unwrap(), make("hipStreamCreateWithFlags", 1));
        let backend = Hip::named("hip").backend(&queue);
        capturing(other, || {
            backend.scratch(1024).unwrap().unwrap().fill().unwrap();
            backend.empty_kernel().unwrap().unwrap().own_time().unwrap();
        });
        destroy(other);
    });
}

#[test]
fn a_gate_a_fill_and_a_launch_stay_out_of_their_own_streams_capture() {
    on(BOTH, |_| {
        let queue = open("hip").unwrap();
        let backend = Hip::named("hip").backend(&queue);
        let mut scratch = backend.scratch(1024).unwrap().unwrap();
        let mut kernel = backend.empty_kernel().unwrap().unwrap();
        let gate = backend.gate().unwrap().unwrap();
        capturing(queue.as_raw().unwrap().addr(), || {
            let used = [gate.close(), scratch.fill(), kernel.launch()];
            assert_eq!(
                used.map(|used| used.unwrap_err().kind()),
                [ErrorKind::Capturing; 3]
            );
        });
    });
}

#[test]
fn the_stand_in_catches_a_query_during_a_capture_and_a_wait_after_the_streams_end() {
    if !is_child() {
        let child = with(V7, Process::this_test()).run();
        return assert_eq!(child.assert_success().count("violations"), 2);
    }
    let stream = make("hipStreamCreateWithFlags", 1);
    let event = make("hipEventCreateWithFlags", 0);
    call("hipEventRecord", event, stream);
    call("hipStreamBeginCapture", stream, 0);
    assert_eq!(status("hipEventQuery", event), 907);
    destroy(stream);
    assert_ne!(status("hipEventSynchronize", event), 0);
}
