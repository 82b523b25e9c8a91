use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread;

use timemark::{Profile, Queue, Span};

use crate::{Gpu, row};

#[test]
#[ignore = "needs an adapter"]
fn every_frame_is_timed_in_a_few_query_sets_with_no_submit_of_ours() {
    let (gpu, profiler, timer) = Gpu::timed();
    #[expect(clippy::mutable_key_type, reason = "a set hashes by its address")]
    let mut sets = HashSet::new();
    for _ in 0..30 {
        let passes = Vec::from_iter((0..60).map(|_| timer.pass("a")));
        sets.extend(
            passes
                .iter()
                .map(|it| it.compute().unwrap().query_set.clone()),
        );
        gpu.run(&timer, gpu.encode(passes));
        profiler.step();
        profiler.collect();
    }
    let profile = profiler.snapshot();
    assert_eq!(
        (row(&profile, "a").timed(), profile.errors().count()),
        (1800, 0)
    );
    assert!(sets.len() <= 2);
}

#[test]
#[ignore = "needs an adapter"]
fn a_parent_encloses_its_passes_across_encoders_and_threads() {
    let (gpu, profiler, timer) = Gpu::timed();
    let spans = Arc::new(Mutex::new(Vec::<Span>::new()));
    let seen = spans.clone();
    profiler.on_span(move |span| seen.lock().unwrap().push(span.clone()));
    let frame = timer.region("frame");
    let first = gpu.encode([timer.pass("first")]);
    let worker =
        || gpu.encode([timer.pass_of(timer.track().region_in(frame.as_parent(), "worker"))]);
    let second = thread::scope(|scope| scope.spawn(worker).join().unwrap());
    drop(frame);
    // The order of the submits decides, not that of the names.
    gpu.queue.submit([second.finish()]);
    gpu.wait();
    gpu.run(&timer, first);
    profiler.collect();

    let spans = spans.lock().unwrap();
    let [frame, worker, first] = ["frame", "frame/worker", "frame/first"].map(|path| {
        let span = spans.iter().find(|span| span.path() == path).unwrap();
        let start_ns = span.start_ns().unwrap();
        (start_ns, start_ns + span.time().as_nanos() as i64)
    });
    assert_eq!((frame.0, frame.1), (worker.0, first.1));
    assert!(worker.0 < worker.1 && worker.1 <= first.0 && first.0 < first.1);
}

#[test]
#[ignore = "needs an adapter"]
fn a_pass_that_is_submitted_after_its_resolve_is_fetched_by_the_next() {
    let (gpu, profiler, timer) = Gpu::timed();
    let late = gpu.encode([timer.pass("late")]);
    gpu.run(&timer, gpu.encode([timer.pass("early")]));
    let profile = profiler.snapshot();
    assert_eq!(
        (
            row(&profile, "early").timed(),
            row(&profile, "late").pending()
        ),
        (1, 1)
    );
    gpu.run(&timer, late);
    assert_eq!(row(&profiler.snapshot(), "late").timed(), 1);
}

#[test]
#[ignore = "needs an adapter"]
fn threads_may_share_a_timer_and_submit_as_they_like() {
    let (gpu, profiler, timer) = Gpu::timed();
    thread::scope(|scope| {
        for name in ["a", "b", "c"] {
            let (gpu, timer) = (&gpu, timer.clone());
            scope.spawn(move || {
                (0..20).for_each(|_| gpu.run(&timer, gpu.encode([timer.pass(name)])))
            });
        }
    });
    let profile = profiler.finish();
    for region in ["a", "b", "c"].map(|name| row(&profile, name)) {
        // A thread that the machine holds up for seconds loses that pass.
        assert_eq!(region.timed() + region.lost(), 20);
        assert!(region.timed() > 10, "{profile}");
    }
}

#[test]
#[ignore = "needs an adapter"]
fn no_stamps_are_given_while_off_or_to_a_region_of_another_track() {
    let (_gpu, profiler, timer) = Gpu::timed();
    let host = profiler.track("cpu", &Queue::host());
    assert!(timer.pass_of(host.region("a")).compute().is_none());
    profiler.set_enabled(false);
    assert!(timer.pass("b").render().is_none());
    assert!(profiler.finish().region("b").is_none());
}

#[test]
#[ignore = "needs an adapter"]
fn its_rows_are_saved_and_traced_as_any_others() {
    let (gpu, profiler, timer) = Gpu::timed();
    profiler.keep_timeline(100);
    let mut region = timer.region("blur");
    region.add_bytes(256);
    drop(timer.pass("dropped"));
    drop(region);
    gpu.run(&timer, gpu.encode([timer.pass("sharpen")]));
    let (profile, folder) = (profiler.finish(), tempfile::tempdir().unwrap());
    let path = profile.save(folder.path().join("run.json")).unwrap();
    assert_eq!(
        Profile::load(path).unwrap().to_string(),
        profile.to_string()
    );
    let trace = profile
        .save_trace(folder.path().join("trace.json"))
        .unwrap();
    assert!(std::fs::read_to_string(trace).unwrap().contains("sharpen"));
}
