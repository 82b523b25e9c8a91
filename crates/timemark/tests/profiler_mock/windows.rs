//! `snapshot`, `take`, `reset` and `finish`.

use std::time::Duration;

use crate::{Rig, errors, ms, paths, row};

#[test]
fn a_snapshot_shows_unfinished_calls_and_gives_them_no_time() {
    let rig = Rig::new();
    rig.kernel("work", ms(200));
    let region = rig.track.region("work");
    let profile = rig.profiler.snapshot();
    let work = row(&profile, "work");
    assert_eq!((work.calls(), work.pending(), work.open()), (2, 1, 1));
    assert_eq!((work.total(), work.median()), (None, None));
    assert_eq!(rig.mock.now(), ms(0));

    drop(region);
    let work = row(&rig.profiler.finish(), "work");
    assert_eq!(
        (work.calls(), work.timed(), work.total()),
        (2, 2, Some(ms(200)))
    );
}

#[test]
fn take_loses_nothing_pending() {
    let rig = Rig::new();
    rig.kernel("work", ms(1));
    rig.kernel("work", ms(10));
    rig.profiler.step();
    rig.mock.advance(ms(2));
    let first = rig.profiler.take();
    let second = rig.profiler.finish();
    let seen = |profile| {
        let work = row(profile, "work");
        (work.calls(), work.total(), profile.steps())
    };
    assert_eq!(seen(&first), (1, Some(ms(1)), 1));
    assert_eq!(seen(&second), (1, Some(ms(10)), 0));
    assert_eq!(first.wall(), ms(2));
}

#[test]
fn reset_discards_what_was_opened_before_it() {
    let rig = Rig::new();
    rig.kernel("done", ms(1));
    rig.profiler.step();
    rig.mock.advance(ms(1));
    rig.kernel("pending", ms(1));
    let open = rig.track.region("open");
    rig.profiler.reset();
    drop(open);
    rig.kernel("later", ms(4));
    let profile = rig.profiler.finish();
    assert_eq!(paths(&profile), ["later"]);
    assert_eq!(
        (row(&profile, "later").total(), profile.steps()),
        (Some(ms(4)), 0)
    );
}

#[test]
fn a_dropped_track_still_hands_in_its_pending_regions() {
    let rig = Rig::new();
    rig.beside("request", 0).kernel("work", ms(5));
    rig.profiler.collect();
    assert_eq!(row(&rig.profiler.finish(), "work").total(), Some(ms(5)));
}

#[test]
fn finish_waits_as_long_as_the_device_makes_progress() {
    let rig = Rig::new();
    (0..3).for_each(|_| rig.kernel("slow", ms(8000)));
    let profile = rig.profiler.finish();
    assert_eq!(row(&profile, "slow").total(), Some(ms(24_000)));
    assert_eq!(errors(&profile), [""; 0]);
}

#[test]
fn finish_gives_up_on_a_stuck_device_and_names_the_region() {
    let rig = Rig::new();
    rig.kernel("fine", ms(1));
    rig.track
        .time("step", || rig.kernel("hangs", Duration::MAX));
    let profile = rig.profiler.finish();
    assert!((ms(600_000)..ms(600_100)).contains(&rig.mock.now()));
    assert_eq!(row(&profile, "fine").total(), Some(ms(1)));
    assert_eq!(row(&profile, "step/hangs").pending(), 1);
    assert!(errors(&profile)[0].contains("\"step/hangs\""), "{profile}");
    assert!(
        profile.to_string().contains("made no progress"),
        "{profile}"
    );
}
