//! Parents that are passed by value, and regions with no guard.

use std::sync::{Arc, Mutex};
use std::thread;

use timemark::Queue;

use crate::{Rig, errors, ms, paths, row, us};

#[test]
fn a_parent_outlives_its_call_and_goes_to_other_threads() {
    let rig = Rig::new();
    let mut request = rig.track.region("request");
    request.tag(7);
    let parent = rig.track.current();
    drop(request);
    rig.profiler.keep_timeline(10);
    let work = || {
        let _part = rig.track.region_in(parent, "part");
        rig.kernel("inner", ms(1));
    };
    thread::scope(|scope| _ = scope.spawn(work));
    let profile = rig.profiler.finish();
    assert_eq!(row(&profile, "request/part/inner").total(), Some(ms(1)));
    let timeline = profile.timeline().unwrap();
    assert!(timeline.iter().all(|span| span.tag() == Some(7)));
}

#[test]
fn a_parent_of_another_name_or_profiler_does_not_count() {
    let (rig, foreign) = (Rig::new(), Rig::new());
    (0..5).for_each(|name| foreign.kernel(&name.to_string(), us(1)));
    let far = foreign.track.region("far");
    let near = rig.beside("copy", 0).track.region("near");
    for parent in [&far, &near] {
        rig.track.region_in(parent.as_parent(), "work").close();
    }
    assert_eq!(row(&rig.profiler.finish(), "work").calls(), 2);
}

#[test]
fn begun_regions_nest_with_guards_and_pair_across_a_pause() {
    let rig = Rig::new();
    rig.track.begin(None, "outer");
    rig.profiler.set_enabled(false);
    rig.track.begin(None, "unseen");
    rig.profiler.set_enabled(true);
    assert!(rig.track.end());
    rig.kernel("inner", ms(1));
    rig.track.with_begun(|region| region.next("after"));
    rig.stream.launch(ms(2));
    assert_eq!([rig.track.end(), rig.track.end()], [true, false]);
    let profile = rig.profiler.finish();
    assert_eq!(paths(&profile), ["outer", "outer/inner", "after"]);
    assert_eq!(row(&profile, "after").total(), Some(ms(2)));
    assert_eq!(errors(&profile), [""; 0]);
}

#[test]
fn a_begin_with_no_end_is_named() {
    let rig = Rig::new();
    rig.track.begin(None, "step");
    rig.track.begin(None, "returns early");
    rig.track.end();
    let _guarded = rig.track.detached("main");
    let profile = rig.profiler.finish();
    assert_eq!(errors(&profile).len(), 1);
    assert!(errors(&profile)[0].contains("a begin of \"step\" had no end"));
}

#[test]
fn a_begin_that_opens_only_after_a_pause_is_named_too() {
    let rig = Rig::new();
    rig.profiler.set_enabled(false);
    rig.track.begin(None, "unseen");
    rig.profiler.set_enabled(true);
    rig.track.with_begun(|region| region.next("seen"));
    assert!(errors(&rig.profiler.finish())[0].contains("a begin of \"seen\" had no end"));
}

#[test]
fn begins_past_the_limit_still_pair_with_their_ends() {
    let rig = Rig::new();
    rig.profiler.set_enabled(false);
    (0..70_000).for_each(|_| rig.track.begin(None, "deep"));
    assert_eq!((0..).take_while(|_| rig.track.end()).count(), 70_000);
}

#[test]
fn twenty_thousand_tasks_may_have_a_region_open() {
    let rig = Rig::new();
    let cpu = rig.profiler.track("cpu", &rig.mock.host());
    drop(Vec::from_iter((0..20_000).map(|_| cpu.detached("task"))));
    assert_eq!(row(&rig.profiler.finish(), "task").timed(), 20_000);
}

#[test]
fn opening_on_a_new_queue_runs_no_callback() {
    let (rig, parent) = (Rig::new(), Arc::new(Mutex::new(0)));
    let shared = parent.clone();
    (rig.profiler).on_span(move |_| *shared.try_lock().expect("it ran under the lock") += 1);
    for _ in 0..600 {
        let side = rig.mock.new_queue();
        let held = parent.lock().unwrap();
        let region = rig.track.region_on(&Queue::wrap(&side).unwrap(), "work");
        drop(held);
        drop(region);
        rig.mock.advance(ms(20));
    }
    assert_eq!(errors(&rig.profiler.finish()), [""; 0]);
    assert_eq!(*parent.lock().unwrap(), 600);
}
