//! The gate on rows with kernel records.

use timemark_report::raw::{Block, RowData};
use timemark_report::{Compare, Comparison, Profile, Role, Verdict};

use crate::{column, data, profile, row};

fn compare(old: &Profile, new: &Profile) -> Comparison {
    let comparison = Compare::new().profiles([old], [new]);
    comparison.expect("they were measured alike")
}

fn remainder(role: Role, span_us: u64) -> RowData {
    let mut row = RowData {
        role,
        ..idle("", span_us)
    };
    let (ns, timed, untimed) = (1000 * span_us, 1, 0);
    (0..10).for_each(|step| row.history.add(step, Block { ns, timed, untimed }));
    row
}

fn idle(name: &str, span_us: u64) -> RowData {
    row(name, span_us, &[("none", 0)])
}

/// A traced track, whose top rows add up to the wall time.
fn traced(rows: Vec<RowData>) -> Profile {
    let mut data = data(rows);
    let signed = data.rows.iter().map(|row| match row.role {
        Role::Overlap => -(row.tally.fully_seen.ns as i64),
        _ => row.tally.fully_seen.ns as i64,
    });
    data.wall_ns = signed.sum::<i64>() as u64;
    data.tracks[0].traced = true;
    data.into()
}

fn forward() -> RowData {
    row("forward", 1000, &[("gemm", 1000)])
}

#[test]
fn the_kernel_that_changed_is_named() {
    let run = |softmax_us| {
        let kernels = [("gemm", 600), ("void ops::softmax(float*)", softmax_us)];
        profile(row("forward", 610 + softmax_us, &kernels))
    };
    let slower = compare(&run(100), &run(300));
    assert_eq!(
        slower.changes()[0].kernel(),
        Some("void ops::softmax(float*)")
    );
    assert_eq!(slower.changes()[0].notes(), ["200 us more in softmax"]);
    let faster = compare(&run(300), &run(100));
    assert_eq!(faster.changes()[0].notes(), ["200 us less in softmax"]);
    assert_eq!(compare(&run(100), &run(101)).changes()[0].kernel(), None);
}

#[test]
fn rows_that_were_measured_in_different_ways_are_refused() {
    let ways = [
        (profile(row("forward", 1000, &[])), "kernel times off"),
        (profile(forward()), "kernel times on"),
        (traced(vec![forward()]), "traced"),
    ];
    for (old, new) in [(0, 1), (1, 0), (1, 2), (2, 0)].map(|(a, b)| (&ways[a], &ways[b])) {
        let error = Compare::new().profiles([&old.0], [&new.0]).unwrap_err();
        let reason = format!("the method differs ({}, against {})", old.1, new.1);
        assert!(error.to_string().contains(&reason), "{error}");
    }
}

#[test]
fn idle_time_is_the_hosts_and_busy_time_the_devices() {
    let run = |span_us, busy_us| traced(vec![row("decode", span_us, &[("gemm", busy_us)])]);
    let slower_host = compare(&run(8000, 900), &run(9500, 900));
    assert!(!slower_host.failed(), "{slower_host}");
    for (old, new) in [
        (run(1000, 990), run(1100, 1090)),
        (run(8000, 900), run(9000, 1900)),
    ] {
        assert_eq!(compare(&old, &new).changes()[0].verdict(), Verdict::Slower);
    }
}

#[test]
fn tracing_and_overlap_never_fail() {
    let run = |tracing_us, overlap_us| {
        let copy = row("copy", 100, &[("memcpy", 100)]);
        let ours = remainder(Role::Tracing, tracing_us);
        traced(vec![
            forward(),
            copy,
            ours,
            remainder(Role::Overlap, overlap_us),
        ])
    };
    for (old, new) in [(run(10, 10), run(5000, 30)), (run(5000, 30), run(0, 0))] {
        let comparison = Compare::new()
            .strict(true)
            .profiles([&old], [&new])
            .unwrap();
        assert!(!comparison.failed(), "{comparison}");
        let names = column(&comparison.table(), "name");
        assert_eq!(
            names,
            serde_json::json!(["forward", "copy", "(whole step)"])
        );
    }
}

#[test]
fn time_outside_the_regions_fails_only_with_the_whole() {
    let run = |outside_us| traced(vec![forward(), remainder(Role::Outside, outside_us)]);
    assert!(!compare(&run(1), &run(20)).failed());
    let slower = compare(&run(1), &run(2000));
    assert!(slower.changes()[1].fails() && slower.whole().unwrap().fails());
}

#[test]
fn a_slow_start_is_no_part_of_a_traced_step() {
    let run = |start_ms: u64| {
        let (mut outside, ns) = (remainder(Role::Outside, 10), start_ms * 1_000_000);
        outside.history.add(
            0,
            Block {
                ns,
                ..Block::default()
            },
        );
        outside.tally.times.record(ns);
        outside.tally.fully_seen.record(ns);
        traced(vec![forward(), outside])
    };
    let comparison = compare(&run(2000), &run(9000));
    assert!(!comparison.failed(), "{comparison}");
    assert_eq!(comparison.whole().unwrap().relative(), Some(0.0));
}
