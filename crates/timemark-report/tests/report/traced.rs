//! Tracks on all queues, whose top rows and remainders add up to the wall time.

use std::time::Duration;

use serde_json::json;
use timemark_core::{DeviceInfo, DeviceKind};
use timemark_report::raw::{Block, ProfileData, RowData, StepTotals, Sum};
use timemark_report::{ByRank, Profile, Ranks, RegionMethod, Role, Sort, View};

use crate::{assert_shows, column, data, row};

/// Ten calls that are idle for `idle_us` and run `kernels`, all of it outside any child.
pub(crate) fn traced_row(name: &str, idle_us: u64, kernels: &[(&str, u64)]) -> RowData {
    let span_us = idle_us + kernels.iter().map(|(_, us)| us).sum::<u64>();
    let mut row = row(name, span_us, kernels);
    let tally = &mut row.tally;
    (tally.busy_calls, tally.fully_seen) = (
        10,
        Sum {
            ns: 10_000 * span_us,
            calls: 10,
        },
    );
    tally.host = Sum {
        ns: 1_000_000,
        calls: 10,
    };
    (tally.own_kernels, tally.own_busy_ns) = (tally.kernels.clone(), tally.busy_ns);
    tally.own_idle_ns = 10_000 * idle_us;
    let ns = 1000 * span_us;
    row.steps = StepTotals::new(0..10, (0..10).map(|step| (step, Some(ns))));
    (0..10).for_each(|step| {
        row.history.add(
            step,
            Block {
                ns,
                timed: 1,
                untimed: 0,
            },
        )
    });
    row
}

pub(crate) fn remainder(role: Role, row: RowData) -> RowData {
    let name = role.row_name().expect("it is no region").to_owned();
    RowData { role, name, ..row }
}

pub(crate) fn traced(rows: Vec<RowData>) -> ProfileData {
    let mut data = data(rows);
    data.tracks[0].traced = true;
    (
        data.devices[0].covered_ns,
        data.devices[0].alignment_error_ns,
    ) = (None, None);
    data
}

/// Steps of 1 ms. The kernels of `forward`'s children overlap, and so do those of `copy`.
pub(crate) fn training() -> ProfileData {
    let mut forward = traced_row("forward", 10, &[("gemm", 500), ("add", 100)]);
    let own = traced_row("", 4, &[("add", 100)]).tally;
    forward.tally.own_kernels = own.kernels;
    (forward.tally.own_busy_ns, forward.tally.own_idle_ns) = (own.busy_ns, own.own_idle_ns);
    let child = |name, idle_us| RowData {
        parent: Some(3),
        ..traced_row(name, idle_us, &[("gemm", 300)])
    };
    let mut right = child("right", 0);
    (right.tally.replayed, right.tally.host) = (10, Sum::default());
    traced(vec![
        remainder(Role::Overlap, row("", 100, &[])),
        remainder(Role::Outside, traced_row("", 10, &[("fill", 30)])),
        traced_row("data", 280, &[]),
        forward,
        child("left", 6),
        right,
        traced_row("copy", 0, &[("memcpy", 150)]),
        remainder(Role::Tracing, row("", 20, &[])),
    ])
}

#[test]
fn the_table_has_busy_idle_and_host_time_and_names_where_the_device_waited() {
    let table = Profile::from(training()).table();
    assert_shows(
        &table,
        &[
            "traced 10 steps of 1.00 ms wall 10.0 ms",
            "region calls ms/step busy idle host \
             data 10 0.280 0.000 100% 0.100 \
             forward 10 0.610 0.600 2% 0.100 \
             left 10 0.306 0.300 2% 0.100 > gemm 10 0.300 \
             right 10 0.300 0.300 0% > gemm 10 0.300 \
             (self) 0.104 0.100 4% > add 10 0.100 \
             copy 10 0.150 0.150 0% 0.100 > memcpy 10 0.150 \
             (outside) 0.040 0.030 25% > fill 10 0.030 \
             (timemark) 0.020 0.000 100% \
             (overlap) -0.100 -0.100 \
             The device waited for the host for 30% of the run, nearly all of it in data. (timemark)",
        ],
    );
    let sorted = table.with_depth(1).sorted(Sort::Name);
    let names = json!([
        "copy",
        "data",
        "forward",
        "(outside)",
        "(timemark)",
        "(overlap)"
    ]);
    assert_eq!(column(&sorted, "region"), names);
}

#[test]
fn the_top_records_add_up_to_the_wall_time_and_remainders_have_no_calls() {
    let table = Profile::from(training()).table().with_depth(1);
    assert_eq!(
        column(&table, "total_ms"),
        json!([2.8, 6.1, 1.5, 0.4, 0.2, -1.0])
    );
    assert_eq!(
        column(&table, "calls"),
        json!([10, 10, 10, null, null, null])
    );
    assert_eq!(
        column(&table, "host_ms"),
        json!([1.0, 1.0, 1.0, null, null, null])
    );
    assert_eq!(column(&table, "median_ms")[3], json!(null));
    assert_eq!(column(&table, "role")[5], "overlap");
    assert_eq!(column(&table, "method")[0], "traced");
    assert!(table.to_csv().contains(",-1,"), "{}", table.to_csv());
}

#[test]
fn remainders_are_no_regions_and_a_region_cannot_pass_for_one() {
    let mut data = training();
    data.rows.push(traced_row("(outside)", 1, &[]));
    let profile = Profile::from(data);
    assert!(
        profile
            .regions()
            .iter()
            .all(|row| row.role() == Role::Region)
    );
    assert_eq!(profile.regions()[5].path(), r"\(outside)");
    let roles = Vec::from_iter(
        profile.tracks()[0]
            .remainders()
            .iter()
            .map(|row| row.role()),
    );
    assert_eq!(roles, [Role::Outside, Role::Tracing, Role::Overlap]);

    let us = |us| Some(Duration::from_micros(us));
    assert_eq!(profile.region("(outside)").unwrap().total(), us(400));
    let forward = profile.region("forward").unwrap();
    assert_eq!(forward.method(), Some(RegionMethod::Traced));
    let times = [
        forward.idle_time(),
        forward.self_busy(),
        forward.self_idle_time(),
    ];
    assert_eq!(times, [100, 1000, 40].map(us));
    assert_eq!(forward.self_kernels()[0].name(), "add");
}

#[test]
fn the_sentence_names_the_innermost_region_that_holds_much_of_the_waiting() {
    let work = traced_row("work", 0, &[("gemm", 500)]);
    let step = |idle_us: &[u64]| {
        let children = idle_us.iter().enumerate().map(|(nth, &us)| RowData {
            parent: Some(0),
            ..traced_row(&format!("part{nth}"), us, &[])
        });
        [
            vec![traced_row("step", 500, &[]), work.clone()],
            children.collect(),
        ]
        .concat()
    };
    let outside = remainder(Role::Outside, traced_row("", 500, &[]));
    for (rows, sentence) in [
        (
            step(&[100, 300]),
            "50% of the run, 60% of it in step/part1.",
        ),
        (step(&[100; 5]), "50% of the run, all of it in step."),
        (step(&[200]), "50% of the run, all of it in step."),
        (
            vec![work.clone(), outside.clone()],
            "all of it outside any region.",
        ),
        (vec![work.clone()], "for 0% of the run."),
        (vec![outside], "No work of the device was seen"),
    ] {
        assert_shows(&Profile::from(traced(rows)).table(), &[sentence]);
    }
}

#[test]
fn remainders_without_a_time_are_not_listed() {
    let nothing = |role| remainder(role, traced_row("", 0, &[]));
    let profile = Profile::from(traced(
        [Role::Outside, Role::Tracing, Role::Overlap]
            .map(nothing)
            .into(),
    ));
    for table in [profile.table(), Ranks::from_iter([&profile]).table()] {
        assert_eq!(column(&table, "region"), json!(["(outside)"]));
    }
}

#[test]
fn a_track_that_found_no_tracer_is_titled_as_the_hosts() {
    let mut data = data(vec![row("forces", 100, &[])]);
    data.devices[0].info = DeviceInfo::new("host", "Host", DeviceKind::Host);
    data.tracks[0].untraced_because = Some("CUPTI was not found".to_owned());
    let profile = Profile::from_bytes(&Profile::from(data).to_bytes()).unwrap();
    assert_eq!(profile.regions()[0].method(), Some(RegionMethod::Host));
    for table in [profile.table(), Ranks::from_iter([&profile]).table()] {
        assert_shows(
            &table,
            &["are the host's, as no device is traced: CUPTI was not found"],
        );
    }
}

#[test]
fn the_other_views_and_a_jobs_tables_take_the_overlap_off_too() {
    let (mut ranks, mut grid) = (Ranks::new(), ByRank::new());
    let mut profile = Profile::from(training());
    for rank in 0..2 {
        profile.set_label("rank", rank);
        ranks.add(&profile);
        grid.add(&profile);
    }
    assert_eq!((ranks.regions().len(), ranks.remainders().len()), (5, 3));
    assert_shows(
        &ranks.table(),
        &["2 x GPU traced", "(overlap) 2 -0.100 -0.100 -0.100"],
    );
    let top = ranks.table().with_depth(1);
    assert_eq!(
        column(&top, "member_mean_ms"),
        json!([2.8, 6.1, 1.5, 0.4, 0.2, -1.0])
    );
    assert_shows(&grid.table(), &["(overlap) -0.100 -0.100 -0.100"]);
    assert_shows(&profile.view(View::OverTime), &["(overlap) -0.100 ?"]);
    let kernels = profile.view(View::Kernels);
    assert_shows(&kernels, &["(outside) 0.040 0.030 25% > fill 10"]);
    assert_eq!(
        column(&kernels, "self_ms"),
        json!([0.0, 1.0, 3.0, 3.0, 1.5, 0.3])
    );
}

#[test]
fn a_long_start_or_end_is_told_from_the_steps() {
    let table = |first_ns, later_ns: u64| {
        let mut data = training();
        let (ns, calls) = (first_ns + 9 * later_ns, 10);
        (data.first_step_ns, data.timed_steps) = (Some(first_ns), Sum { ns, calls });
        data.skipped_steps = Sum::default();
        Profile::from(data).to_string()
    };
    assert!(table(5_500_000, 500_000).contains("After the first, a step took 500 us."));
    assert!(table(700_000, 700_000).contains("After the first, a step took 700 us."));
    assert!(!table(1_900_000, 900_000).contains("After the first"));
}

/// A row all of whose calls came after the ten steps.
fn after_the_steps(row: RowData) -> RowData {
    let steps = StepTotals::new(0..10, []);
    RowData { steps, ..row }
}

#[test]
fn a_teardown_does_not_hide_where_the_steps_waited() {
    let with = |last| {
        let steps = traced_row("forward", 100, &[("gemm", 300)]);
        Profile::from(traced(vec![steps, after_the_steps(last)])).table()
    };
    assert_shows(
        &with(traced_row("destroy", 600, &[])),
        &["25% of the run, all of it in forward. That leaves out 6.00 ms after the last step."],
    );
    let evaluating = with(traced_row("evaluate", 400, &[("gemm", 200)]));
    assert_shows(&evaluating, &["50% of the run, 80% of it in evaluate."]);
    assert!(!evaluating.to_string().contains("leaves out"));
}

#[test]
fn a_rare_row_that_the_device_hid_has_no_time_a_call() {
    let text = |idle_us| {
        let mut data = traced(vec![after_the_steps(traced_row("finalize", idle_us, &[]))]);
        data.steps = 100;
        Profile::from(data).to_string()
    };
    assert!(text(5).contains("5.00 us a call"), "{}", text(5));
    assert!(!text(0).contains("a call"), "{}", text(0));
}

#[test]
fn a_parent_with_no_time_of_its_own_has_no_row_for_it() {
    let text = |own_us: u64| {
        let mut parent = traced_row("model", 2000 + own_us, &[]);
        parent.tally.own_idle_ns = 10_000 * own_us;
        let child = RowData {
            parent: Some(0),
            ..traced_row("layer", 2000, &[])
        };
        Profile::from(traced(vec![parent, child])).to_string()
    };
    assert_eq!(
        [0, 1, 10].map(|us| text(us).contains("(self)")),
        [false, false, true]
    );
}

#[test]
fn only_the_programs_rows_have_a_lasting_change() {
    let change = |role| {
        let mut row = remainder(role, traced_row("", 100, &[]));
        row.history = Default::default();
        for step in 0..100 {
            let (ns, timed, untimed) = (if step < 50 { 1000 } else { 3000 }, 1, 0);
            row.history.add(step, Block { ns, timed, untimed });
        }
        let mut data = traced(vec![row]);
        data.steps = 100;
        Profile::from(data).to_string().contains("times slower")
    };
    assert_eq!([Role::Outside, Role::Overlap].map(change), [true, false]);
}
