use std::collections::{BTreeMap, BTreeSet};
use std::sync::Barrier;
use std::thread;

use timemark::{ErrorKind, Profiler};
use timemark_tests::cuda::Gpu;

use crate::conformance::{MS, Machine, US, assert_no_errors};

cases! {
    regions_leave_a_capture_intact_while_older_ones_are_pending,
    regions_on_the_null_stream_leave_another_streams_capture_intact,
    inner_regions_wait_for_nothing_and_add_only_their_marks,
    a_small_kernel_beside_a_large_one_is_overlapped,
    four_threads_on_the_per_thread_stream_are_four_lanes,
}

fn regions_leave_a_capture_intact_while_older_ones_are_pending(gpu: &Gpu) {
    let (queue, other) = (gpu.queue(), gpu.queue());
    let profiler = Profiler::new();
    let track = profiler.track("compute", &queue);
    let hold = gpu.hold(&queue);
    track.time("older", || gpu.spin(&queue, MS)).unwrap();
    let graph = gpu.capture(&queue, || {
        for _ in 0..3 {
            track.time("captured", || gpu.spin(&queue, 10 * US))?;
        }
        assert_eq!(queue.mark().unwrap_err().kind(), ErrorKind::Capturing);
        // Enough polls for the backend to query its events, from this thread and from another.
        let poll = || (0..100).for_each(|_| profiler.collect());
        poll();
        thread::scope(|scope| _ = scope.spawn(poll));
        let beside = profiler.track("beside", &other);
        beside.time("beside", || gpu.spin(&other, MS))?;
        other.mark().unwrap().wait().unwrap();
        assert_eq!(profiler.snapshot().region("older").unwrap().pending(), 1);
        Ok(())
    });
    let graph = graph.unwrap();
    assert_eq!(graph.nodes(), 3);
    graph.launch(&queue, 1).unwrap();
    hold.run();

    let profile = profiler.finish();
    assert_no_errors(&profile);
    gpu.assert_spun(profile.region("older").unwrap().total(), MS);
    assert_eq!(profile.region("beside").unwrap().timed(), 1);
    let captured = profile.region("captured").unwrap();
    assert_eq!((captured.calls(), captured.skipped()), (3, 3));
}

fn regions_on_the_null_stream_leave_another_streams_capture_intact(gpu: &Gpu) {
    let (null, blocking) = (gpu.null_queue(), gpu.per_thread_queue());
    let profiler = Profiler::new();
    let track = profiler.track("null", &null);
    for time_graphs in [false, true] {
        profiler.time_graphs(time_graphs);
        let launch = || gpu.spin(&blocking, 10 * US);
        let graph = gpu.capture(&blocking, || track.time("around", launch));
        assert_eq!(graph.unwrap().nodes(), 1);
    }
    let around = profiler.finish().region("around").unwrap();
    assert_eq!((around.calls(), around.timed()), (2, 0));
}

fn inner_regions_wait_for_nothing_and_add_only_their_marks(gpu: &Gpu) {
    let queue = gpu.queue();
    let profiler = Profiler::new();
    let track = profiler.track("compute", &queue);
    let launch = || gpu.spin(&queue, 100 * US).unwrap();
    let hold = gpu.hold(&queue);
    track.time("plain", || (0..100).for_each(|_| launch()));
    track.time("split", || (0..100).for_each(|_| track.time("one", launch)));
    hold.run();

    let profile = profiler.finish();
    assert_no_errors(&profile);
    let total = |path| profile.region(path).unwrap().total().unwrap();
    let for_each_mark = total("split").abs_diff(total("plain")) / 200;
    assert!(for_each_mark < 4 * US, "{for_each_mark:?}");
    let inner = profile.region("split/one").unwrap();
    assert_eq!(inner.timed(), 100);
    assert!((99 * US..110 * US).contains(&inner.median().unwrap()));
    assert_eq!(inner.launch_bound(), Some(0.0));
}

fn a_small_kernel_beside_a_large_one_is_overlapped(gpu: &Gpu) {
    let (compute, side) = (gpu.queue(), gpu.queue());
    let profiler = Profiler::new();
    let tracks = [("compute", &compute), ("side", &side)];
    let [large, small] = tracks.map(|(name, queue)| profiler.track(name, queue));
    let launch_small = || gpu.spin(&side, 20 * US).unwrap();

    // The region stays open until the small kernel has run, however slow the host is.
    large.time("large", || {
        gpu.spin(&compute, 20 * MS).unwrap();
        thread::sleep(MS);
        small.time("beside", launch_small);
        gpu.wait(&side).unwrap();
    });
    gpu.wait(&compute).unwrap();
    thread::sleep(MS);
    small.time("alone", launch_small);

    let profile = profiler.finish();
    assert_no_errors(&profile);
    let overlapped = |path| profile.region(path).unwrap().overlapped();
    assert_eq!(overlapped("beside"), Some(1.0), "{profile}");
    assert_eq!(overlapped("alone"), Some(0.0), "{profile}");
}

fn four_threads_on_the_per_thread_stream_are_four_lanes(gpu: &Gpu) {
    let (queue, profiler, together) = (gpu.per_thread_queue(), Profiler::new(), Barrier::new(4));
    profiler.keep_timeline(1000);
    let track = profiler.track("compute", &queue);
    let serve = |worker| {
        for _ in 0..10 {
            let mut request = track.region("request");
            request.tag(worker);
            // Every request has begun before any ends, however slow the host is.
            for _ in 0..2 {
                track.time("layer", || gpu.spin(&queue, 2 * MS)).unwrap();
                gpu.wait(&queue).unwrap();
                together.wait();
            }
        }
    };
    thread::scope(|scope| (0..4).for_each(|worker| _ = scope.spawn(move || serve(worker))));

    let profile = profiler.finish();
    assert_no_errors(&profile);
    let request = profile.region("request").unwrap();
    assert_eq!((request.timed(), request.overlapped()), (40, Some(1.0)));
    let layer = profile.region("request/layer").unwrap();
    assert!(layer.timed() == 80 && layer.min() >= Some(1990 * US));
    let spans = profile.timeline().unwrap();
    let by_id = BTreeMap::from_iter(spans.iter().map(|span| (span.id(), span)));
    for layer in spans.iter().filter(|span| span.path() == "request/layer") {
        let request = by_id[&layer.parent()];
        assert_eq!(
            (request.thread(), request.tag()),
            (layer.thread(), layer.tag())
        );
    }
    let threads = BTreeSet::from_iter(spans.iter().map(|span| span.thread()));
    assert_eq!(threads.len(), 4);
}
