//! Calls that follow the last at their depth. Any other test can send one the long way, so each result
//! holds on both.

use std::sync::mpsc;
use std::thread;

use timemark::Loss;

use super::all_queues::traced;
use super::*;

/// In a timed step, in a skipped one and between bursts, on one queue and on all.
fn each_rig(test: impl Fn(Rig)) {
    for new in [Rig::new, traced] {
        test(new());
        let rig = new();
        rig.profiler.sample_every(1000);
        test(rig);
        test(resting(new()));
    }
}

fn resting(rig: Rig) -> Rig {
    rig.mock.set_mark_cost(us(100));
    rig.mock.set_launch_cost(us(100));
    rig.profiler.limit_cost(0.001);
    let is_resting = (0..5000).any(|_| {
        rig.kernel("warm", us(1));
        rig.mock.advance(ms(2));
        rig.profiler.step();
        row(&finish(&rig), "warm").skipped() > 20
    });
    assert!(is_resting);
    rig
}

fn siblings(rig: &Rig, name: &str, count: u32) {
    (0..count).for_each(|_| rig.kernel(name, us(1)));
}

fn finish(rig: &Rig) -> Profile {
    rig.stream.synchronize();
    rig.profiler.finish()
}

fn calls_and_open(profile: &Profile, path: &str) -> (u64, u64) {
    let row = row(profile, path);
    (row.calls(), row.open())
}

#[test]
fn siblings_are_counted_under_their_own_parents() {
    each_rig(|rig| {
        for _ in 0..3 {
            for (outer, inner) in [("a", 2), ("b", 5)].repeat(20) {
                rig.track.time(outer, || siblings(&rig, "work", inner));
            }
            rig.profiler.step();
        }
        let profile = finish(&rig);
        for (path, calls) in [("a", 60), ("a/work", 120), ("b", 60), ("b/work", 300)] {
            let row = row(&profile, path);
            assert_eq!((row.calls(), row.timed() + row.skipped()), (calls, calls));
        }
    });
}

#[test]
fn siblings_between_bursts_are_only_counted() {
    for rig in [Rig::new(), traced()].map(resting) {
        siblings(&rig, "work", 100);
        let work = row(&finish(&rig), "work");
        assert_eq!((work.timed(), work.skipped()), (1, 99));
    }
}

#[test]
fn a_snapshot_sees_those_that_are_open_or_uncounted() {
    each_rig(|rig| {
        siblings(&rig, "work", 10);
        let open = rig.track.region("work");
        for _ in 0..2 {
            rig.stream.synchronize();
            assert_eq!(calls_and_open(&rig.profiler.snapshot(), "work").1, 1);
        }
        drop(open);
        siblings(&rig, "work", 10);
        assert_eq!(calls_and_open(&finish(&rig), "work"), (21, 0));
    });
}

#[test]
fn each_window_counts_its_own_calls() {
    each_rig(|rig| {
        for count in [10, 20, 30] {
            siblings(&rig, "work", count);
            _ = finish(&rig);
            let work = row(&rig.profiler.take(), "work");
            let counts = (work.calls(), work.timed() + work.skipped());
            assert_eq!(counts, (count.into(), count.into()), "{work:?}");
        }
    });
}

#[test]
fn a_take_carries_an_open_call() {
    each_rig(|rig| {
        siblings(&rig, "work", 10);
        let open = rig.track.region("work");
        rig.stream.synchronize();
        let first = row(&rig.profiler.take(), "work");
        drop(open);
        siblings(&rig, "work", 10);
        let second = row(&finish(&rig), "work");
        let done = |row: &RegionStats| row.timed() + row.skipped();
        assert_eq!(done(&first) + done(&second), 21);
    });
}

#[test]
fn a_reset_forgets_those_that_are_open_or_uncounted() {
    each_rig(|rig| {
        siblings(&rig, "work", 10);
        let open = rig.track.region("work");
        rig.profiler.reset();
        drop(open);
        siblings(&rig, "work", 7);
        assert_eq!(calls_and_open(&finish(&rig), "work"), (7, 0));
    });
}

#[test]
fn a_change_to_one_call_leaves_its_siblings_alone() {
    each_rig(|rig| {
        let changes: [fn(timemark::Region); 4] = [
            |region| region.cancel(),
            |mut region| region.rename("renamed"),
            |mut region| region.next("next"),
            |mut region| region.add_bytes(8),
        ];
        for change in changes {
            siblings(&rig, "work", 10);
            change(rig.track.region("work"));
        }
        siblings(&rig, "work", 10);
        let profile = finish(&rig);
        let calls = ["work", "renamed", "next"].map(|path| row(&profile, path).calls());
        assert_eq!(calls, [52, 1, 1]);
        assert_eq!(row(&profile, "work").bytes(), Some(8));
    });
}

#[test]
fn traced_siblings_have_their_own_parents_and_tags() {
    let (rig, (sender, spans)) = (traced(), mpsc::channel());
    for turn in 0..10 {
        let mut outer = rig.track.region("outer");
        if turn == 5 {
            outer.tag(5);
        }
        siblings(&rig, "work", 3);
    }
    // Only now, since no call is usual while there is a callback.
    (rig.profiler).on_span(move |span| sender.send(span.clone()).unwrap());
    assert_eq!(row(&finish(&rig), "outer/work").total(), Some(us(30)));
    let spans = Vec::from_iter(spans.try_iter());
    let outers = Vec::from_iter(spans.iter().filter(|span| span.path() == "outer"));
    let tags = Vec::from_iter(outers.iter().filter_map(|span| span.tag()));
    assert_eq!((outers.len(), tags), (10, vec![5]));
    for outer in outers {
        let inside = spans.iter().filter(|span| span.parent() == outer.id());
        assert!(inside.map(|span| span.tag()).eq([outer.tag(); 3]));
    }
}

#[test]
fn a_setting_holds_from_the_next_sibling() {
    for rig in [Rig::new(), traced()] {
        siblings(&rig, "work", 10);
        rig.profiler.sample_every(1000);
        siblings(&rig, "work", 20);
        rig.profiler.sample_every(1);
        siblings(&rig, "work", 10);
        rig.profiler.set_enabled(false);
        siblings(&rig, "work", 10);
        rig.profiler.set_enabled(true);
        rig.profiler.time_to_depth(0);
        siblings(&rig, "work", 40);
        let work = row(&finish(&rig), "work");
        assert_eq!((work.calls(), work.timed()), (80, 20));
    }
}

#[test]
fn a_dropped_track_and_an_ended_thread_leave_their_counts() {
    let rig = Rig::new();
    rig.profiler.sample_every(1000);
    for _ in 0..3 {
        let other = rig.beside("request", 0);
        siblings(&other, "work", 10);
        thread::scope(|scope| _ = scope.spawn(|| siblings(&other, "work", 10)));
    }
    assert_eq!(calls_and_open(&finish(&rig), "work"), (60, 0));
}

#[test]
fn one_may_close_on_another_thread() {
    each_rig(|rig| {
        for _ in 0..3 {
            siblings(&rig, "work", 10);
            let open = rig.track.region("work");
            thread::spawn(|| drop(open)).join().unwrap();
        }
        assert_eq!(calls_and_open(&finish(&rig), "work"), (33, 0));
    });
}

#[test]
fn the_limit_on_open_calls_holds() {
    let rig = Rig::with_limits(Limits::default().open(4));
    rig.profiler.sample_every(1000);
    for _ in 0..5 {
        let open = Vec::from_iter((0..6).map(|_| rig.track.region("r")));
        open.into_iter().rev().for_each(drop);
    }
    let profile = finish(&rig);
    assert_eq!(row(&profile, "r/r/r/r").lost_to(Loss::Backlog), 0);
    assert_eq!(row(&profile, "r/r/r/r/r").lost_to(Loss::Backlog), 10);
}
