//! What happens past each limit: it is counted and shown, and no call goes missing.

use std::time::Duration;

use timemark::{ErrorKind, Limits, Loss, Profile};

use crate::{Rig, errors, ms, paths, row, us};

fn passed(profile: &Profile) -> Vec<(&str, u64)> {
    profile.limits_passed().collect()
}

#[test]
fn later_paths_go_to_one_other_row() {
    let rig = Rig::with_limits(Limits::default().paths(2));
    (0..10).for_each(|name| rig.kernel(&name.to_string(), ms(1)));
    rig.kernel("1", ms(1));
    let profile = rig.profiler.finish();
    assert_eq!(paths(&profile), ["0", "1", "(other)"]);
    assert_eq!(row(&profile, "1").calls(), 2);
    assert_eq!(row(&profile, "(other)").total(), Some(ms(8)));
    assert_eq!(passed(&profile), [("paths", 8)]);
    assert!(profile.to_string().contains("paths"), "{profile}");
}

#[test]
fn deeper_regions_go_to_the_other_row() {
    let rig = Rig::new();
    let open: Vec<_> = (0..1000).map(|_| rig.track.region("r")).collect();
    open.into_iter().rev().for_each(drop);
    let profile = rig.profiler.finish();
    assert_eq!(paths(&profile).len(), 64 + 1);
    assert_eq!(row(&profile, "(other)").calls(), 1000 - 64);
    assert_eq!(passed(&profile)[0].0, "depth");
}

#[test]
fn a_long_name_is_cut_between_characters() {
    let rig = Rig::with_limits(Limits::default().name_bytes(7));
    rig.kernel("ééééé", ms(1));
    let profile = rig.profiler.finish();
    assert_eq!(paths(&profile), ["ééé"]);
    assert_eq!(passed(&profile), [("name_bytes", 1)]);
}

#[test]
fn the_regions_of_a_further_track_are_lost_until_one_is_dropped() {
    let rig = Rig::with_limits(Limits::default().tracks(2));
    let second = rig.beside("second", 0);
    rig.beside("third", 0).kernel("work", ms(1));
    drop(second);
    rig.beside("fourth", 0).kernel("work", ms(2));
    let profile = rig.profiler.finish();
    let work = row(&profile, "work");
    assert_eq!(
        (work.lost_to(Loss::TrackLimit), work.total()),
        (1, Some(ms(2)))
    );
    assert_eq!(passed(&profile), [("tracks", 1)]);
}

#[test]
fn a_stuck_queue_holds_a_bounded_number_of_marks() {
    let rig = Rig::with_limits(Limits::default().pending(10));
    rig.stream.launch(Duration::MAX);
    (0..1000).for_each(|_| rig.kernel("work", us(1)));
    let profile = rig.profiler.snapshot();
    let work = row(&profile, "work");
    assert_eq!((work.pending(), work.lost_to(Loss::Backlog)), (10, 990));
    assert_eq!(passed(&profile), [("pending", 990)]);
    assert!(rig.mock.live_marks() < 30);
}

#[test]
fn leaked_regions_are_bounded_too() {
    let rig = Rig::with_limits(Limits::default().open(10));
    (0..100).for_each(|_| std::mem::forget(rig.track.detached("leak")));
    let leak = row(&rig.profiler.finish(), "leak");
    assert_eq!((leak.open(), leak.lost_to(Loss::Backlog)), (10, 90));
}

#[test]
fn the_first_errors_are_kept_and_the_rest_counted() {
    let rig = Rig::with_limits(Limits::default().errors(1));
    for kind in [ErrorKind::Driver, ErrorKind::Driver, ErrorKind::Unsupported] {
        rig.mock.set_failure(Some(kind));
        rig.kernel("work", ms(1));
    }
    let profile = rig.profiler.finish();
    assert_eq!(errors(&profile).len(), 1);
    assert_eq!(profile.errors().next().unwrap().1, 2);
    assert_eq!(passed(&profile), [("errors", 1)]);
}

#[test]
fn the_timeline_and_the_step_totals_keep_the_latest() {
    let rig = Rig::with_limits(Limits::default().steps(3));
    rig.profiler.keep_timeline(2);
    for step in 0..10 {
        rig.kernel("work", ms(step));
        rig.profiler.step();
    }
    let profile = rig.profiler.finish();
    let work = row(&profile, "work");
    assert_eq!((work.kept_steps(), work.total()), (7..10, Some(ms(45))));
    let timeline = profile.timeline().unwrap();
    let kept = Vec::from_iter(timeline.iter().map(|span| span.time()));
    assert_eq!((kept, profile.timeline_dropped()), (vec![ms(8), ms(9)], 8));
}

#[test]
fn a_guard_that_is_replaced_in_a_loop_is_told_to_use_next() {
    let rig = Rig::new();
    let mut _phase = rig.track.region("phase");
    for _ in 0..100 {
        _phase = rig.track.region("phase");
    }
    let profile = rig.profiler.finish();
    assert!(errors(&profile)[0].contains("use `phase.next(..)`"));
    assert_eq!(passed(&profile), []);
}

#[test]
fn regions_that_leaked_before_a_reset_are_named_as_the_cause() {
    let rig = Rig::new();
    (0..65_536).for_each(|_| std::mem::forget(rig.track.detached("leak")));
    rig.profiler.reset();
    rig.kernel("work", ms(1));
    let profile = rig.profiler.finish();
    assert_eq!(row(&profile, "work").lost_to(Loss::Backlog), 1);
    assert!(errors(&profile)[0].contains("leaked"), "{profile}");
}
