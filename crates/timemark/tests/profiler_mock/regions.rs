//! Nesting, naming and statistics.

use std::thread;

use crate::{Rig, ms, paths, row, us};

#[test]
fn nested_and_occasional_regions_have_exact_statistics() {
    let rig = Rig::new();
    for step in 0..100 {
        let mut region = rig.track.region("forces");
        if step % 10 == 0 {
            rig.kernel("prune", us(50));
        }
        rig.stream.launch(us(200));
        region.next("integrate");
        rig.stream.launch(us(step + 1));
        drop(region);
        rig.profiler.step();
    }
    let profile = rig.profiler.finish();
    assert_eq!(paths(&profile), ["forces", "forces/prune", "integrate"]);
    assert_eq!(profile.steps(), 100);
    assert_eq!(row(&profile, "forces").total(), Some(us(20_500)));
    assert_eq!(row(&profile, "forces/prune").calls(), 10);

    let integrate = row(&profile, "integrate");
    assert_eq!(integrate.total(), Some(us(5050)));
    assert_eq!(integrate.mean(), Some(us(101) / 2));
    assert_eq!(
        (integrate.min(), integrate.max()),
        (Some(us(1)), Some(us(100)))
    );
    assert!(integrate.median().unwrap().abs_diff(us(50)) < us(1));
    assert!(integrate.p99().unwrap().abs_diff(us(99)) < us(1));
    let steps: Vec<_> = row(&profile, "forces/prune")
        .step_totals()
        .take(2)
        .collect();
    assert_eq!(steps, [(0, Some(us(50))), (10, Some(us(50)))]);
}

#[test]
fn inner_regions_never_wait_and_add_only_their_marks() {
    let rig = Rig::new();
    rig.mock.set_mark_cost(us(2));
    rig.track
        .time("plain", || (0..100).for_each(|_| rig.stream.launch(us(10))));
    rig.track.time("nested", || {
        (0..100).for_each(|_| rig.kernel("inner", us(10)))
    });
    assert_eq!((rig.mock.waits(), rig.mock.now()), (0, us(0)));

    let profile = rig.profiler.finish();
    let total = |path| row(&profile, path).total().unwrap();
    assert_eq!(total("nested") - total("plain"), 200 * us(2));
}

#[test]
fn next_shares_one_mark_between_neighbours() {
    let rig = Rig::new();
    rig.mock.set_mark_cost(us(1));
    let mut region = rig.track.region("a");
    region.next("b");
    region.next("c");
    drop(region);
    rig.stream.synchronize();
    assert_eq!(rig.mock.now(), us(4));
}

#[test]
fn a_renamed_region_counts_under_its_last_name() {
    let rig = Rig::new();
    let outer = rig.track.region("batch");
    let mut region = rig.track.region("unknown");
    rig.stream.launch(ms(1));
    region.rename("prefill");
    drop((region, outer));
    let profile = rig.profiler.finish();
    assert_eq!(paths(&profile), ["batch", "batch/prefill"]);
    assert_eq!(row(&profile, "batch/prefill").total(), Some(ms(1)));
}

#[test]
fn regions_dropped_out_of_order_keep_their_own_times() {
    let rig = Rig::new();
    let outer = rig.track.region("outer");
    rig.stream.launch(ms(1));
    let inner = rig.track.region("inner");
    rig.stream.launch(ms(2));
    drop(outer);
    rig.stream.launch(ms(4));
    drop(inner);
    rig.kernel("after", ms(8));
    let profile = rig.profiler.finish();
    let totals = ["outer", "outer/inner", "after"].map(|path| row(&profile, path).total());
    assert_eq!(totals, [Some(ms(3)), Some(ms(6)), Some(ms(8))]);
}

#[test]
fn a_parent_is_of_the_same_thread_and_track() {
    let rig = Rig::new();
    let copy = rig.beside("copy", 0);
    let outer = rig.track.region("outer");
    thread::scope(|scope| _ = scope.spawn(|| rig.kernel("other thread", us(1))));
    copy.kernel("other track", us(1));
    drop(outer);
    assert_eq!(
        paths(&rig.profiler.finish()),
        ["outer", "other thread", "other track"]
    );
}

#[test]
fn a_detached_region_has_no_parent_and_is_none() {
    let rig = Rig::new();
    let outer = rig.track.region("outer");
    let request = rig.track.detached("request");
    rig.kernel("inner", ms(1));
    thread::spawn(move || drop(request)).join().unwrap();
    drop(outer);
    let profile = rig.profiler.finish();
    assert_eq!(paths(&profile), ["outer", "outer/inner", "request"]);
    assert_eq!(row(&profile, "request").total(), Some(ms(1)));
}

#[test]
fn tracks_of_one_name_and_device_share_their_rows() {
    let rig = Rig::new();
    rig.kernel("work", ms(1));
    rig.beside("compute", 0).kernel("work", ms(2));
    rig.beside("compute", 1).kernel("work", ms(4));
    let profile = rig.profiler.finish();
    let tracks = profile.tracks();
    let totals = tracks.iter().map(|track| track.region("work")?.total());
    assert_eq!(Vec::from_iter(totals), [Some(ms(3)), Some(ms(4))]);
    assert_eq!(row(&profile, "work").total(), Some(ms(7)));
}

#[test]
fn a_host_track_reads_the_hosts_clock() {
    let rig = Rig::new();
    let cpu = rig.profiler.track("cpu", &rig.mock.host());
    let mut region = cpu.region("bonded");
    rig.mock.advance(ms(3));
    region.next("search");
    rig.mock.advance(ms(5));
    drop(region);
    let profile = rig.profiler.snapshot();
    assert_eq!(row(&profile, "bonded").total(), Some(ms(3)));
    assert_eq!(row(&profile, "search").total(), Some(ms(5)));
    assert_eq!((profile.wall(), rig.mock.calls()), (ms(8), 0));
}

#[test]
fn a_profiler_that_is_off_makes_no_driver_call() {
    let rig = Rig::new();
    rig.profiler.set_enabled(false);
    let mut region = rig.track.region("a");
    region.next("b");
    drop(region);
    rig.profiler.step();
    rig.profiler.collect();
    assert!(paths(&rig.profiler.finish()).is_empty());
    assert_eq!(rig.mock.calls(), 0);

    rig.profiler.set_enabled(true);
    let region = rig.track.region("open at the switch");
    rig.stream.launch(ms(1));
    rig.profiler.set_enabled(false);
    drop(region);
    assert_eq!(
        row(&rig.profiler.finish(), "open at the switch").total(),
        Some(ms(1))
    );
}

#[test]
fn marks_are_reused_and_all_freed() {
    let rig = Rig::new();
    for _ in 0..10_000 {
        rig.kernel("work", us(100));
        rig.mock.advance(us(100));
    }
    // Two for each region of the last 10 ms, and the anchors.
    assert!(rig.mock.live_marks() < 216, "{}", rig.mock.live_marks());
    let mock = rig.mock.clone();
    drop(rig);
    assert_eq!(mock.live_marks(), 0);
}

#[test]
fn a_guard_that_moves_by_next_outlives_a_pause() {
    for (off, calls) in [(10..11, 99), (0..0, 100)] {
        let rig = Rig::new();
        rig.profiler.set_enabled(false);
        let mut phase = rig.track.region("start");
        for step in 0..100 {
            rig.profiler.set_enabled(!off.contains(&step));
            phase.next("work");
            rig.stream.launch(ms(1));
        }
        drop(phase);
        let work = row(&rig.profiler.finish(), "work");
        assert_eq!((work.calls(), work.total()), (calls, Some(ms(calls))));
    }
}

#[test]
fn a_row_keeps_the_hosts_time_and_its_work_beside_the_devices_time() {
    let rig = Rig::new();
    for _ in 0..10 {
        let mut region = rig.track.region("copy");
        region.add_bytes(1_000_000);
        region.add_bytes(1_000_000);
        rig.stream.launch(ms(1));
        rig.mock.advance(us(7));
    }
    let copy = row(&rig.profiler.finish(), "copy");
    assert_eq!((copy.host(), copy.total()), (Some(us(70)), Some(ms(10))));
    assert_eq!((copy.bytes(), copy.flops()), (Some(20_000_000), None));
    assert_eq!(copy.bytes_per_second(), Some(2e9));
}
