use std::pin::pin;
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use timemark::mock::{Mock, MockQueue};
use timemark::{Profile, Profiler, Queue, TracingLayer};
use tracing::{Instrument, dispatcher, info_span};
use tracing_subscriber::prelude::*;

const MS: Duration = Duration::from_millis(1);

fn traced(set_up: fn(TracingLayer) -> TracingLayer, work: impl FnOnce(&MockQueue)) -> Profile {
    let (stream, profiler) = (Mock::new().new_queue(), Profiler::new());
    let track = profiler.track("compute", &Queue::from_backend(stream.clone()));
    let subscriber = tracing_subscriber::registry().with(set_up(TracingLayer::new(&track)));
    tracing::subscriber::with_default(subscriber, || work(&stream));
    profiler.finish()
}

#[test]
fn each_entry_of_a_span_is_a_nested_region_with_the_devices_time() {
    let profile = traced(
        |layer| layer,
        |stream| {
            let attention = info_span!("attention");
            let _layer = info_span!("layer").entered();
            for millis in [1, 2] {
                attention.in_scope(|| stream.launch(millis * MS));
                stream.launch(10 * MS);
            }
        },
    );
    let attention = profile.region("layer/attention").unwrap();
    assert_eq!((attention.calls(), attention.total()), (2, Some(3 * MS)));
    assert_eq!(profile.region("layer").unwrap().total(), Some(23 * MS));
}

#[test]
fn spans_keep_their_names_however_many_there_are() {
    let profile = traced(
        |layer| layer,
        |_| {
            let old = Vec::from_iter((0..3000).map(|_| info_span!("old")));
            let new = Vec::from_iter((0..2000).map(|_| info_span!("new")));
            old.iter().chain(&new).for_each(|span| span.in_scope(|| ()));
        },
    );
    let calls = ["old", "new"].map(|name| profile.region(name).unwrap().calls());
    assert_eq!(calls, [3000, 2000]);
}

#[test]
fn a_guard_dropped_on_another_thread_leaves_later_spans_at_the_top() {
    let profile = traced(
        |layer| layer,
        |_| {
            let (span, dispatch) = (info_span!("sent"), dispatcher::get_default(Clone::clone));
            let id = span.id().unwrap();
            dispatch.enter(&id);
            thread::scope(|scope| _ = scope.spawn(|| dispatch.exit(&id)));
            info_span!("later").in_scope(|| {});
        },
    );
    let calls = ["sent", "later"].map(|path| profile.region(path).unwrap().timed());
    assert_eq!(calls, [1, 1]);
}

#[test]
fn a_future_is_one_call_with_the_option_and_two_without() {
    let run = |stream: &MockQueue| {
        let step = async { stream.launch(MS) }.instrument(info_span!("step"));
        let request = pin!(step.instrument(info_span!("request")));
        assert!(
            request
                .poll(&mut Context::from_waker(Waker::noop()))
                .is_ready()
        );
    };
    let seen = |profile: Profile| {
        let request = profile.region("request").unwrap();
        (request.calls(), request.total())
    };
    assert_eq!(
        seen(traced(TracingLayer::once_per_span, run)),
        (1, Some(MS))
    );
    assert_eq!(seen(traced(|layer| layer, run)), (2, Some(MS)));
}

#[test]
fn tasks_that_take_turns_nest_as_their_spans_do() {
    let profile = traced(TracingLayer::once_per_span, |stream| {
        let requests = [info_span!("a"), info_span!("b")];
        requests.iter().for_each(|span| span.in_scope(|| {}));
        for request in &requests {
            request.in_scope(|| info_span!("step").in_scope(|| stream.launch(MS)));
        }
    });
    let totals = ["a/step", "b/step"].map(|path| profile.region(path).unwrap().total());
    assert_eq!(totals, [Some(MS); 2]);
}

#[test]
fn a_route_chooses_a_spans_name_track_and_queue() {
    let (mock, profiler) = (Mock::new(), Profiler::new());
    let streams = [mock.new_queue(), mock.new_queue()];
    let [main, side] = streams.each_ref().map(|one| Queue::wrap(one).unwrap());
    let cpu = profiler.track("cpu", &mock.host());
    let layer = TracingLayer::new(&profiler.track("compute", &main)).route(move |span| match span
        .metadata()
        .name()
    {
        "copy" => span.set_queue(&side),
        "sample" => span.set_track(&cpu),
        name => span.set_name(format!("{name} {}", span.field("index").unwrap())),
    });
    tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), || {
        for index in [0, 31] {
            let _layer = info_span!("layer", index).entered();
            info_span!("copy").in_scope(|| streams[1].launch(MS));
        }
        info_span!("sample").in_scope(|| mock.advance(5 * MS));
    });
    let profile = profiler.finish();
    let total = |track, path| profile.track(track)?.region(path)?.total();
    assert_eq!(total("compute", "layer 0/copy"), Some(MS));
    assert_eq!(total("compute", "layer 31/copy"), Some(MS));
    assert_eq!(total("cpu", "sample"), Some(5 * MS));
}
