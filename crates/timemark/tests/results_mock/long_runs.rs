//! What tables tell of a long run: rates, the host's time, history, and each rank's share.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use timemark::{ByRank, Limits, Profile, Ranks, Table, View};

use crate::tables::column;
use crate::{Process, ms, us};

#[track_caller]
fn assert_shows(table: &Table, parts: &[&str]) {
    let text = Vec::from_iter(table.to_string().split_whitespace()).join(" ");
    for part in parts {
        assert!(text.contains(part), "no {part:?} in\n{table}");
    }
}

/// Steps of 1 ms with noise of 10%, which take three times as long in the steps `slow`.
fn noisy(seed: u64, steps: u64, slow: Range<u64>) -> impl Iterator<Item = Duration> {
    let mut rng = Rng::with_seed(seed);
    (0..steps).map(move |step| {
        // The standard deviation of uniform noise is its half width over the root of 3.
        us(rng.u64(827..=1173)) * if slow.contains(&step) { 3 } else { 1 }
    })
}

#[test]
fn a_slowdown_is_placed_in_a_run_and_in_its_file_sampled_or_not() {
    for every in [1, 10] {
        let process = Process::new();
        process.profiler.sample_every(every);
        let profile = process.run(noisy(1, 5000, 2000..5000));
        let profile = Profile::from_bytes(&profile.to_bytes()).unwrap();
        let change = profile.region("work").unwrap().lasting_change().unwrap();
        assert!(change.step().abs_diff(2000) <= 100, "{change}");
        assert!((change.factor() - 3.0).abs() < 0.1, "{change}");
        for view in [View::Regions, View::OverTime] {
            let table = profile.view(view);
            assert_shows(&table, &[&change.to_string()]);
            assert_eq!(table.to_string().contains("marks an estimate"), every > 1);
        }
    }
}

#[test]
fn steady_runs_with_noise_get_no_note() {
    let runs = (0..100).map(|seed| Process::new().run(noisy(seed, 300, 0..0)));
    let noted = runs.filter(|run| run.region("work").unwrap().lasting_change().is_some());
    assert!(noted.count() <= 1);
}

#[test]
fn the_history_has_a_sparkline_and_records_that_cover_the_run() {
    let times = (0..256).map(|step| if step < 128 { ms(1) } else { ms(4) });
    let table = Process::new().run(times).view(View::OverTime);
    let line = "\u{2582}".repeat(16) + &"\u{2588}".repeat(16);
    let row = format!("work 2.500 1.000 4.000 4.000 {line} 4.0 times slower from step 128");
    assert_shows(&table, &[&row]);
    let firsts = (0..256).step_by(2).map(|step| step.to_string());
    assert_eq!(column(&table, "first_step"), Vec::from_iter(firsts));
    assert_eq!(column(&table, "steps"), ["2"; 128]);
    assert_eq!(
        column(&table, "ms_per_step"),
        [["1"; 64], ["4"; 64]].concat()
    );
}

#[test]
fn a_rare_regions_untimed_calls_are_never_drawn_as_none() {
    let process = Process::new();
    process.profiler.sample_every(10);
    let lane = process.lane("compute", 0);
    for step in 0..4096 {
        if step % 64 == 0 {
            lane.kernel("prune", ms(64));
        }
        process.profiler.step();
    }
    let table = process.profiler.finish().view(View::OverTime).to_string();
    let row = table.lines().find(|line| line.contains("prune")).unwrap();
    let cells = Vec::from_iter(row.split_whitespace());
    assert_eq!(cells[1..5], ["~1.000"; 4], "{row}");
    assert_eq!(cells[5].matches(['?', '\u{2588}']).count(), 32, "{row}");
}

#[test]
fn a_view_with_nothing_to_show_names_what_it_needs() {
    let process = Process::new();
    process.lane("compute", 0).kernel("work", ms(1));
    let profile = process.profiler.finish();
    assert_shows(&profile.view(View::OverTime), &["It needs steps"]);
    assert_shows(&profile.view(View::Kernels), &["TIMEMARK_KERNELS"]);
}

#[test]
fn a_rare_row_gives_its_time_a_call_and_each_row_the_hosts_time() {
    let process = Process::new();
    let lane = process.lane("compute", 0);
    lane.kernel("prefill", ms(36));
    for _ in 0..32 {
        let decode = lane.track.region("decode");
        lane.stream.launch(ms(2));
        process.mock.advance(us(500));
        drop(decode);
        process.profiler.step();
    }
    let profile = process.profiler.finish();
    assert_eq!(profile.region("decode").unwrap().host(), Some(ms(16)));
    let table = profile.table();
    assert_shows(&table, &["36.0 ms a call", "2.00 ms 2.00 ms 0.500"]);
    assert_eq!(table.to_string().matches(" a call").count(), 1, "{table}");
}

#[test]
fn children_that_an_earlier_window_took_are_not_their_parents_own_time() {
    let process = Process::new();
    let lane = process.lane("compute", 0);
    let parent = lane.track.region("parent");
    for child in 0..100 {
        if child == 90 {
            drop(process.profiler.take());
        }
        lane.kernel("child", ms(1));
        lane.stream.synchronize();
    }
    drop(parent);
    let table = process.profiler.finish().table();
    assert_eq!(column(&table, "self_ms"), ["", "10"]);
    assert_shows(&table, &["(self) ? ?", "1 from an earlier window"]);
}

#[test]
fn a_total_that_lacks_calls_is_marked_in_every_table() {
    let process = Process::with_limits(Limits::default().graph_ring(64));
    process.profiler.time_graphs(true);
    let lane = process.lane("compute", 0);
    let graph = lane.stream.capture(|| lane.kernel("layer", ms(1)));
    (0..100).for_each(|_| lane.stream.replay(&graph));
    lane.stream.synchronize();
    let profile = process.profiler.finish();
    let parts = [
        "layer 100 ~64.0 ms",
        "36 lost",
        "~ marks a total that lacks",
    ];
    assert_shows(&profile.table(), &parts);
    assert_eq!(column(&profile.table(), "partial"), ["true"]);
    let mut grid = ByRank::new();
    grid.add(&profile);
    for table in [Ranks::from_iter([&profile]).table(), grid.table()] {
        assert_shows(&table, &["~100 ms", "at the mean"]);
    }
}

/// Each of 100 steps moves `megabytes` in the time that `millis` gives for it.
fn rank(rank: usize, megabytes: u64, millis: impl Fn(u64) -> u64) -> Profile {
    let process = Process::new();
    process.profiler.label("rank", rank);
    let lane = process.lane("compute", 0);
    for step in 0..100 {
        let mut stencil = lane.track.region("stencil");
        stencil.add_bytes(megabytes * 1_000_000);
        stencil.add_flops(4_000_000_000);
        stencil.add_items(1000);
        lane.stream.launch(ms(millis(step)));
        drop(stencil);
        process.profiler.step();
    }
    process.profiler.finish()
}

#[test]
fn stated_work_gives_rates_and_the_table_names_their_clock() {
    let table = rank(0, 100, |_| 2).table();
    let parts = ["50.0 GB/s 2.00 TFLOP/s 500 k", "Rates are over the span"];
    assert_shows(&table, &parts);
    assert_eq!(column(&table, "bytes_per_second"), ["50000000000"]);
}

#[test]
fn ranks_side_by_side_tell_more_work_from_a_slower_device() {
    let mut grid = ByRank::new();
    grid.add(&rank(2, 100, |step| if step < 50 { 1 } else { 3 }));
    grid.add(&rank(0, 100, |_| 1));
    grid.add(&rank(1, 200, |_| 2));
    let table = grid.table();
    let parts = [
        "region median rank 0 rank 1 rank 2 compute stencil 2.000 1.000 2.000 2.000",
        "> bytes a call 100 MB 200 MB 100 MB",
        "> bandwidth 100 GB/s 100 GB/s 50.0 GB/s",
        "On rank 2, stencil is 3.0 times slower from step 50.",
    ];
    assert_shows(&table, &parts);
    assert_eq!(column(&table, "over_median"), ["0.5", "1", "1"]);
    assert_eq!(column(&table, "change_step"), ["", "", "50"]);
}

#[test]
fn many_ranks_come_in_pages_with_a_record_each_and_an_absent_one_is_named() {
    let (mut grid, mut ranks) = (ByRank::new(), Ranks::new());
    for number in (0..11).filter(|&number| number != 3) {
        let profile = rank(number, 1, |_| 1 + number as u64 / 10 * 10);
        grid.add(&profile);
        ranks.add(&profile);
    }
    let table = grid.table().sorted(timemark::Sort::Time);
    let page = "median rank 9 rank 10 compute stencil 1.000 1.000 11.000";
    assert_shows(&table, &[page, "No profile was given for rank 3."]);
    assert_eq!(column(&table, "rank").join(" "), "0 1 2 4 5 6 7 8 9 10");
    let over_time = ranks.view(View::OverTime);
    assert_eq!(column(&over_time, "ms_per_step"), ["2"; 100]);
}
