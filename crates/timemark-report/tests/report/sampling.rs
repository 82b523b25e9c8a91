//! Sampled totals beside the wall times of the steps that were timed, and of the others.

use timemark_report::raw::{Block, BudgetData, ProfileData, RowData, Sum};
use timemark_report::{Compare, Profile, Ranks, Role, Verdict};

use crate::traced::{remainder, traced, traced_row};
use crate::{assert_shows, data, row};

/// Adds 90 skipped steps of `skipped_us` to ten timed ones of `timed_us`.
fn sampled(mut data: ProfileData, timed_us: u64, skipped_us: u64) -> ProfileData {
    let steps = |calls, us| Sum {
        ns: calls * us * 1000,
        calls,
    };
    (data.timed_steps, data.skipped_steps) = (steps(10, timed_us), steps(90, skipped_us));
    (data.steps, data.wall_ns) = (100, data.timed_steps.ns + data.skipped_steps.ns);
    data.devices[0].covered_ns = None;
    data.rows
        .iter_mut()
        .for_each(|row| row.tally.unsampled = 90);
    data
}

/// The total and the busy time of `path`, in microseconds.
fn times_us(data: &ProfileData, path: &str) -> [Option<u128>; 2] {
    let region = Profile::from(data.clone())
        .region(path)
        .expect("it has a row");
    [region.total(), region.busy()].map(|time| Some(time?.as_micros()))
}

#[test]
fn rows_that_timing_made_longer_fit_the_wall_time() {
    let child = RowData {
        parent: Some(0),
        ..row("inner", 100, &[])
    };
    let data = sampled(
        data(vec![row("a", 300, &[]), child, row("b", 100, &[])]),
        400,
        100,
    );
    assert_eq!(data.wall_ns, 13_000_000);
    let totals = ["a", "a/inner", "b"].map(|path| times_us(&data, path)[0]);
    assert_eq!(totals, [9750, 3250, 3250].map(Some));
}

#[test]
fn a_region_around_the_loop_does_not_hide_the_sampled_ones() {
    let child = RowData {
        parent: Some(0),
        ..row("work", 400, &[])
    };
    let mut data = sampled(data(vec![row("run", 1300, &[]), child]), 400, 100);
    data.rows[0].tally.unsampled = 0;
    assert_eq!(times_us(&data, "run/work")[0], Some(13_000));
}

#[test]
fn a_row_that_fills_part_of_a_step_loses_no_more_than_the_profiler_cost() {
    // In the second run, the timed steps were longer for a stall.
    for (cost_us, total_us) in [(100, 1000 + 4500), (2, 1000 + 90 * 98)] {
        let mut data = sampled(data(vec![row("work", 100, &[])]), 400, 200);
        data.devices[0].mark_cost_ns = Some(10_000 * cost_us);
        assert_eq!(times_us(&data, "work")[0], Some(total_us));
    }
}

#[test]
fn a_host_that_runs_ahead_and_threads_side_by_side_keep_their_totals() {
    let mut ahead = sampled(data(vec![row("work", 1000, &[])]), 20, 5);
    ahead.wall_ns = 100_000_000;
    let mut threads = sampled(data(vec![row("work", 1000, &[])]), 250, 250);
    threads.rows[0].tally.host = Sum {
        ns: 10_000_000,
        calls: 10,
    };
    for data in [ahead, threads] {
        assert_eq!(times_us(&data, "work")[0], Some(100_000));
    }
}

#[test]
fn a_traced_track_keeps_its_busy_time_and_pays_for_tracing_only_in_timed_steps() {
    let rows = vec![
        traced_row("work", 300, &[("gemm", 500)]),
        remainder(Role::Outside, traced_row("", 100, &[])),
        remainder(Role::Tracing, row("", 100, &[])),
    ];
    let data = sampled(traced(rows), 1000, 700);
    assert_eq!(times_us(&data, "work"), [8000 + 90 * 650, 50_000].map(Some));
    assert_eq!(times_us(&data, "(outside)")[0], Some(1000 + 90 * 50));
    assert_eq!(times_us(&data, "(timemark)")[0], Some(1000));
    let profile = Profile::from(data);
    assert_eq!(
        profile.region("work").unwrap().idle(),
        Some(1.0 - 50.0 / 66.5)
    );
    assert!(profile.unexplained().unwrap().is_zero());
}

#[test]
fn a_host_that_runs_ahead_in_skipped_steps_takes_nothing_from_busy_time() {
    let mut data = sampled(data(vec![row("work", 1000, &[("gemm", 1000)])]), 1000, 10);
    data.devices[0].mark_cost_ns = Some(5_000_000);
    data.wall_ns = 100_000_000;
    assert_eq!(times_us(&data, "work"), [Some(100_000); 2]);
}

#[test]
fn stalls_in_the_skipped_steps_show_as_unexplained() {
    let mut data = sampled(data(vec![row("work", 3000, &[])]), 3300, 3300);
    assert!(!Profile::from(data.clone()).to_string().contains("explain"));
    data.skipped_steps.ns += 1_500_000_000;
    data.wall_ns += 1_500_000_000;
    let profile = Profile::from_bytes(&Profile::from(data).to_bytes()).unwrap();
    let note = "not timed took 1.50 s (82% of the wall time) more than the timed ones explain";
    assert_shows(
        &profile.table(),
        &["work 100 ~3.000", "(unexplained) ~15.000 ~82.0", note],
    );
    assert_shows(&Ranks::from_iter([&profile]).table(), &[note]);
}

/// A run on a budget, in which each of four bursts has 250 calls of one length.
fn in_bursts(bursts_us: [u64; 4]) -> Profile {
    let mut row = RowData {
        name: "solve".to_owned(),
        ..RowData::default()
    };
    for step in 0..32_768 {
        let timed = u64::from(step % 8192 < 250);
        let (ns, untimed) = (timed * 1000 * bursts_us[step as usize / 8192], 1 - timed);
        row.history.add(step, Block { ns, timed, untimed });
        row.tally.unsampled += untimed;
        (0..timed).for_each(|_| row.tally.times.record(ns));
    }
    let mut data = data(vec![row]);
    (data.steps, data.wall_ns) = (32_768, 100_000_000_000);
    data.budget = Some(BudgetData::default());
    data.into()
}

#[test]
fn bursts_that_disagree_fail_no_gate_and_bursts_that_agree_do() {
    let verdict = |old, new| {
        let comparison = Compare::new().profiles([&in_bursts(old)], [&in_bursts(new)]);
        comparison.expect("they were measured alike").changes()[0].verdict()
    };
    let varied = verdict([800, 1200, 800, 1200], [1200, 1200, 800, 1400]);
    assert_eq!(varied, Verdict::TooNoisy);
    assert_eq!(verdict([1000; 4], [1150; 4]), Verdict::Slower);
}

#[test]
fn an_interval_that_passes_zero_is_told_by_its_upper_end() {
    assert_shows(&in_bursts([800, 1200, 800, 1200]).table(), &["+-36%"]);
    let table = in_bursts([10, 10, 10, 4000]).table();
    assert_shows(&table, &["may be 4.1 times as long"]);
    assert!(!table.to_string().contains("+-"), "{table}");
}
