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
