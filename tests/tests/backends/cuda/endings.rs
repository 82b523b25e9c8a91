//! A program that resets its device, destroys a context or a stream, or runs under a sanitizer.

use std::ptr;

use timemark::cuda::CudaQueue;
use timemark::{Bench, CacheMode, ErrorKind, Loss, Profiler, Queue};
use timemark_tests::cuda::{Gpu, OwnContext, stand_in};
use timemark_tests::{Process, is_child};

use crate::conformance::{MS, Machine, US, alone};

/// Makes each `fn(Gpu)` a test in a process of its own, on the stand-in and on a GPU.
macro_rules! endings {
    ($($name:ident),* $(,)?) => {
        mod stand_in {$(
            #[test]
            fn $name() {
                super::apart(Some(&["recent"]), super::$name);
            }
        )*}
        mod hardware {$(
            #[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn $name() {
                super::apart(None, super::$name);
            }
        )*}
    };
}

endings!(
    a_reset_keeps_what_was_read_and_loses_the_rest,
    a_queue_from_after_a_reset_works_beside_those_from_before,
    a_bench_and_a_timed_graph_may_outlive_a_reset,
    a_destroyed_context_gives_errors,
    a_region_that_outlives_its_forgotten_stream_is_lost,
    a_region_that_outlives_its_stream_is_lost_where_a_tracer_tells,
    a_bench_may_outlive_its_stream,
    a_default_stream_is_of_the_current_context_of_its_device,
);

/// The stand-in takes any use of what has ended for a violation, where a driver crashes.
fn apart(features: Option<&[&str]>, case: fn(Gpu)) {
    if is_child() {
        return case(Gpu::open(0));
    }
    let _alone = features.is_none().then(alone);
    let outcome = match features {
        Some(features) => Process::this_test().stand_in(&stand_in(features)).run(),
        None => Process::this_test().run(),
    };
    outcome.assert_success();
    if features.is_some() {
        outcome.assert_no_violation();
    }
}

fn borrowed(queue: &Queue) -> Queue {
    // SAFETY: the tests place no mark once the stream is gone.
    Queue::from_backend(unsafe { CudaQueue::from_raw(queue.as_raw().unwrap()) }.unwrap())
}

fn null_queue(device: Option<usize>) -> Queue {
    // SAFETY: it is a default stream.
    Queue::from_backend(unsafe { CudaQueue::from_raw_on(ptr::null_mut(), device) }.unwrap())
}

fn a_reset_keeps_what_was_read_and_loses_the_rest(gpu: Gpu) {
    let profiler = Profiler::new();
    profiler.keep_timeline(16);
    let (queue, null, forgotten) = (gpu.queue(), gpu.null_queue(), gpu.queue());
    let tracks = [&queue, &null, &forgotten].map(|queue| profiler.track("compute", queue));
    tracks[0].time("read", || gpu.spin(&queue, MS)).unwrap();
    tracks[2].time("read", || gpu.spin(&forgotten, MS)).unwrap();
    profiler.forget(&forgotten);
    _ = profiler.finish();
    drop(tracks[0].region("unread"));
    let open = tracks[1].region("open");
    gpu.reset();
    drop(open);
    drop(tracks[0].region("late"));
    profiler.step();

    let profile = profiler.finish();
    let read = profile.region("read").unwrap();
    assert!(
        read.timed() == 2 && read.total() >= Some(2 * MS),
        "{profile}"
    );
    for path in ["unread", "open", "late"] {
        assert_eq!(profile.region(path).unwrap().lost_to(Loss::DeviceLost), 1);
    }
    assert!(profile.to_string().contains("was reset"), "{profile}");
}

#[test]
fn an_old_driver_tells_of_a_reset_too() {
    apart(Some(&[]), a_reset_keeps_what_was_read_and_loses_the_rest);
}

fn a_queue_from_after_a_reset_works_beside_those_from_before(gpu: Gpu) {
    let (profiler, old) = (Profiler::new(), null_queue(Some(0)));
    let (old_track, old_mark) = (profiler.track("old", &old), old.mark().unwrap());
    gpu.reset();
    let (gpu, new) = (Gpu::open(0), null_queue(Some(0)));
    drop(old_track.region("before"));
    let track = profiler.track("new", &new);
    track.time("after", || gpu.spin(&new, MS)).unwrap();

    let profile = profiler.finish();
    assert_eq!(profile.region("before").unwrap().timed(), 0);
    assert_eq!(profile.region("after").unwrap().timed(), 1);
    assert_eq!(old_mark.wait().unwrap_err().kind(), ErrorKind::DeviceLost);
    assert!(new.mark().unwrap().since(&old_mark).is_err());
}

fn a_bench_and_a_timed_graph_may_outlive_a_reset(gpu: Gpu) {
    let (queue, profiler) = (gpu.queue(), Profiler::new());
    let bench = Bench::new(&queue).cache(CacheMode::Cold).warm_up(MS);
    let spin = || gpu.spin(&queue, 10 * US);
    bench.samples(3, 3).run("spin", spin).unwrap();
    profiler.time_graphs(true);
    let track = profiler.track("decode", &queue);
    let graph = gpu.capture(&queue, || track.time("layer", spin)).unwrap();
    graph.launch(&queue, 3).unwrap();
    _ = profiler.finish();
    std::mem::forget(graph);
    gpu.reset();

    assert_eq!(profiler.finish().region("layer").unwrap().timed(), 3);
    let error = timemark::Error::from(bench.run("late", || ()).unwrap_err());
    assert_eq!(error.kind(), ErrorKind::DeviceLost);
}

fn a_destroyed_context_gives_errors(_gpu: Gpu) {
    let (context, profiler) = (OwnContext::push(), Profiler::new());
    let queue = null_queue(None);
    drop(profiler.track("compute", &queue).region("unread"));
    drop(context);
    assert_eq!(queue.mark().unwrap_err().kind(), ErrorKind::DeviceLost);
    let profile = profiler.finish();
    assert_eq!(
        profile.region("unread").unwrap().lost_to(Loss::DeviceLost),
        1
    );
}

fn a_region_that_outlives_its_forgotten_stream_is_lost(gpu: Gpu) {
    let (stream, profiler) = (gpu.queue(), Profiler::new());
    let queue = borrowed(&stream);
    let track = profiler.track("compute", &queue);
    let open = track.region("open");
    profiler.forget(&queue);
    drop(stream);
    drop(track.region("inside"));
    drop(open);
    profiler.step();
    let profile = profiler.finish();
    assert_eq!(profile.region("open").unwrap().lost_to(Loss::Forgotten), 1);
}

fn a_region_that_outlives_its_stream_is_lost_where_a_tracer_tells(gpu: Gpu) {
    let (stream, profiler) = (gpu.queue(), Profiler::new());
    profiler.time_kernels(true);
    let track = profiler.track("compute", &borrowed(&stream));
    let open = track.region("open");
    drop(stream);
    drop(track.region("inside"));
    drop(open);
    let profile = profiler.finish();
    assert_eq!(profile.region("open").unwrap().lost(), 1, "{profile}");
    assert!(profile.to_string().contains("the stream was destroyed"));
}

fn a_bench_may_outlive_its_stream(gpu: Gpu) {
    let stream = gpu.queue();
    let bench = Bench::new(&borrowed(&stream)).cache(CacheMode::Cold);
    let bench = bench.warm_up(MS).samples(3, 3);
    let result = bench.run("spin", || gpu.spin(&stream, MS)).unwrap();
    assert!(result.raw() >= MS);
    drop(stream);
    drop(bench);
    gpu.assert_times_a_kernel(&gpu.queue());
}

fn a_default_stream_is_of_the_current_context_of_its_device(gpu: Gpu) {
    let is_up_to_date = |queue: &Queue| queue.backend::<CudaQueue>().unwrap().is_up_to_date();
    let primary = null_queue(Some(0));
    let context = OwnContext::push();
    let own = null_queue(Some(0));
    assert_ne!(own.info().context(), primary.info().context());
    assert_eq!(own.info(), null_queue(None).info());
    assert!(is_up_to_date(&own) && !is_up_to_date(&primary));
    drop(context);
    assert!(!is_up_to_date(&own) && is_up_to_date(&primary));
    assert_eq!(primary.info(), gpu.null_queue().info());
}

fn poll_pending_marks_and_reset(gpu: Gpu) {
    let (queue, profiler) = (gpu.queue(), Profiler::new());
    profiler.keep_timeline(16);
    let track = profiler.track("compute", &queue);
    let start = queue.mark().unwrap();
    track.time("spin", || gpu.spin(&queue, 200 * MS)).unwrap();
    let end = queue.mark().unwrap();
    _ = profiler.snapshot();
    while end.try_since(&start).unwrap().is_none() {}
    assert_eq!(profiler.finish().region("spin").unwrap().timed(), 1);
    let bench = Bench::new(&queue).warm_up(MS).samples(3, 3).ungated();
    // Under valgrind, two ungated marks alone read about 1 ms.
    bench.run("spin", || gpu.spin(&queue, 20 * MS)).unwrap();
    gpu.reset();
}

#[test]
fn no_call_fails_under_a_sanitizer() {
    if is_child() {
        return poll_pending_marks_and_reset(Gpu::open(0));
    }
    for features in [&[][..], &["recent"]] {
        let child = Process::this_test().stand_in(&stand_in(features));
        let child = child.env("NV_SANITIZER_INJECTION_PORT_BASE", "49152");
        let outcome = child.setting("SANITIZER", 1).run();
        outcome.assert_success().assert_no_violation();
    }
}

mod sanitized {
    mod hardware {
        use super::super::*;

        #[test]
        #[ignore = "needs an NVIDIA GPU and compute-sanitizer"]
        fn compute_sanitizer_finds_no_error() {
            if is_child() {
                return poll_pending_marks_and_reset(Gpu::open(0));
            }
            let _alone = alone();
            let child = Process::this_test_under(&["compute-sanitizer", "--error-exitcode=9"]);
            child.run().assert_success();
        }
    }
}

#[test]
fn a_track_on_stream_0_says_what_its_marks_do() {
    super::in_child(&["recent"], &[], || {
        let gpu = Gpu::open(0);
        let table_of = |queue: Queue| {
            let profiler = Profiler::new();
            drop(profiler.track("compute", &queue).region("step"));
            profiler.finish().to_string()
        };
        assert!(table_of(gpu.null_queue()).contains("compute is on stream 0"));
        assert!(!table_of(gpu.queue()).contains("stream 0"));
    });
}
