//! `on_span`.

use std::sync::mpsc;

use crate::{Rig, errors, ms, row};

#[test]
fn each_span_is_handed_over_once_in_the_order_it_closed() {
    let (rig, (sender, spans)) = (Rig::new(), mpsc::channel());
    rig.profiler
        .on_span(move |span| sender.send(span.clone()).unwrap());
    let mut region = rig.track.region("request");
    region.tag(7);
    rig.kernel("q/k", ms(1));
    region.next("reply");
    rig.stream.launch(ms(2));
    drop(region);
    let profile = rig.profiler.finish();
    _ = rig.profiler.finish();

    let spans = Vec::from_iter(spans.try_iter());
    let seen = Vec::from_iter(
        spans
            .iter()
            .map(|span| (span.path(), span.time(), span.tag())),
    );
    let expected = [
        (r"request/q\/k", ms(1), Some(7)),
        ("request", ms(1), Some(7)),
        ("reply", ms(2), None),
    ];
    assert_eq!(seen, expected);
    assert_eq!(
        (spans[0].track(), spans[0].device().id()),
        ("compute", "mock:0")
    );
    assert_eq!(row(&profile, spans[0].path()).calls(), 1);
}

#[test]
fn the_callback_may_use_the_profiler() {
    let rig = Rig::new();
    let inner = rig.clone();
    rig.profiler.on_span(move |span| {
        if span.path() == "work" {
            inner.kernel("from the callback", ms(1));
            _ = inner.profiler.snapshot();
        }
    });
    for _ in 0..3 {
        rig.kernel("work", ms(1));
        rig.stream.synchronize();
    }
    rig.profiler.collect();
    assert_eq!(row(&rig.profiler.finish(), "from the callback").timed(), 3);
}

#[test]
fn a_callback_that_panics_is_reported_and_loses_nothing() {
    let rig = Rig::new();
    rig.profiler.on_span(|_| panic!("the exporter is down"));
    rig.kernel("work", ms(1));
    let profile = rig.profiler.finish();
    assert_eq!(row(&profile, "work").total(), Some(ms(1)));
    assert!(
        errors(&profile)[0].contains("`on_span` callback panicked"),
        "{profile}"
    );
}

#[test]
fn a_callback_that_opens_a_host_region_does_not_recurse() {
    let (rig, (sender, spans)) = (Rig::new(), mpsc::channel());
    let cpu = rig.profiler.track("cpu", &rig.mock.host());
    let inner = cpu.clone();
    rig.profiler.on_span(move |span| {
        inner.time("export", || sender.send(span.path().to_owned()).unwrap());
    });
    cpu.time("work", || rig.mock.advance(ms(1)));
    let profile = rig.profiler.finish();
    assert_eq!(Vec::from_iter(spans.try_iter()), ["work"]);
    let calls = ["work", "export"].map(|path| row(&profile, path).calls());
    assert_eq!(calls, [1, 1]);
}

#[test]
fn a_span_has_a_start_a_thread_and_a_parent() {
    let (rig, (sender, spans)) = (Rig::new(), mpsc::channel());
    rig.profiler
        .on_span(move |span| sender.send(span.clone()).unwrap());
    rig.mock.advance(ms(2));
    rig.track.time("outer", || {
        rig.stream.launch(ms(3));
        rig.kernel("inner", ms(1));
    });
    _ = rig.profiler.finish();
    let (inner, outer) = (spans.recv().unwrap(), spans.recv().unwrap());
    let starts = [outer.start_ns(), inner.start_ns()];
    assert_eq!(starts, [Some(2_000_000), Some(5_000_000)]);
    assert_eq!((inner.parent(), outer.parent()), (outer.id(), None));
    assert!(outer.id().is_some() && outer.thread().is_some());
    assert_eq!(inner.thread(), outer.thread());
}
