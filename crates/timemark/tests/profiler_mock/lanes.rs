//! Regions on other queues than their track's, and many tracks on one queue.

use timemark::{ErrorKind, Loss, Queue};

use crate::{Rig, errors, ms, paths, row, us};

#[test]
fn a_region_on_another_queue_keeps_its_parent_and_overlaps_it() {
    let rig = Rig::new();
    let side = rig.mock.new_queue();
    let stencil = rig.track.region("stencil");
    rig.stream.launch(ms(5));
    let halo = rig.track.region_on(&Queue::wrap(&side).unwrap(), "halo");
    side.launch(ms(2));
    rig.kernel("pack", ms(1));
    halo.close();
    stencil.close();
    let profile = rig.profiler.finish();
    let halo = row(&profile, "stencil/halo");
    assert_eq!((halo.total(), halo.overlapped()), (Some(ms(2)), Some(1.0)));
    assert_eq!(row(&profile, "stencil/halo/pack").total(), Some(ms(1)));
    assert_eq!(row(&profile, "stencil").total(), Some(ms(6)));
}

#[test]
fn a_region_on_another_queue_makes_no_more_driver_calls_than_one_at_home() {
    let calls = |away: bool| {
        let rig = Rig::new();
        let side = rig.mock.new_queue();
        let home = rig.profiler.track("side", &Queue::wrap(&side).unwrap());
        for _ in 0..1000 {
            let _region = match away {
                true => rig.track.region_on(&Queue::wrap(&side).unwrap(), "work"),
                false => home.region("work"),
            };
            side.launch(us(10));
            rig.mock.advance(us(10));
        }
        assert_eq!(row(&rig.profiler.finish(), "work").total(), Some(ms(10)));
        rig.mock.calls()
    };
    assert_eq!(calls(true), calls(false));
}

#[test]
fn two_tracks_of_one_queue_do_not_overlap() {
    let rig = Rig::new();
    let same = (rig.profiler).track("requests", &Queue::wrap(&rig.stream).unwrap());
    same.time("request", || rig.kernel("work", ms(1)));
    let profile = rig.profiler.finish();
    let shares = ["request", "work"].map(|path| row(&profile, path).overlapped());
    assert_eq!(shares, [Some(0.0); 2]);
}

#[test]
fn a_track_for_each_request_costs_what_one_track_does() {
    let calls = |fresh: bool| {
        let rig = Rig::new();
        let queue = rig.track.queue();
        rig.stream.launch(ms(1000));
        for _ in 0..3000 {
            let track = match fresh {
                true => rig.profiler.track("compute", queue),
                false => rig.track.clone(),
            };
            track.time("request", || rig.stream.launch(us(100)));
            rig.mock.advance(us(10));
        }
        let request = row(&rig.profiler.finish(), "request");
        assert_eq!((request.timed(), request.total()), (3000, Some(ms(300))));
        rig.mock.calls()
    };
    assert!(calls(true) <= calls(false) * 11 / 10);
}

#[test]
fn forget_waits_for_a_queue_and_then_leaves_it_alone() {
    let rig = Rig::new();
    rig.kernel("work", ms(5));
    let left_open = rig.track.region("left open");
    rig.profiler.forget(rig.track.queue());
    assert!(rig.mock.now() >= ms(5));

    let calls = rig.mock.calls();
    drop(left_open);
    rig.kernel("late", ms(1));
    let profile = rig.profiler.finish();
    assert_eq!(rig.mock.calls(), calls);
    assert_eq!(row(&profile, "work").total(), Some(ms(5)));
    let lost = ["left open", "late"].map(|path| row(&profile, path).lost_to(Loss::Forgotten));
    assert_eq!(lost, [1, 1]);
    assert!(errors(&profile)[0].contains("after `forget`"), "{profile}");
    assert!(profile.error_kinds().eq([Some(ErrorKind::Misuse)]));
}

#[test]
fn a_queue_with_the_handle_of_a_forgotten_one_is_new() {
    let rig = Rig::new();
    let side = rig.mock.new_queue();
    for _ in 0..100 {
        let queue = Queue::wrap(&side).unwrap();
        let region = rig.track.region_on(&queue, "work");
        side.launch(ms(1));
        region.close();
        rig.profiler.forget(&queue);
    }
    let profile = rig.profiler.finish();
    assert_eq!(row(&profile, "work").total(), Some(ms(100)));
    assert_eq!(errors(&profile), [""; 0]);
}

#[test]
fn a_cancelled_region_leaves_only_its_children() {
    let rig = Rig::new();
    rig.track.region("nothing").cancel();
    let region = rig.track.region("attempt");
    rig.kernel("probe", ms(1));
    region.cancel();
    rig.kernel("after", ms(1));
    let profile = rig.profiler.finish();
    assert_eq!(paths(&profile), ["attempt", "attempt/probe", "after"]);
    let calls = ["attempt", "attempt/probe"].map(|path| row(&profile, path).calls());
    assert_eq!(calls, [0, 1]);
}
