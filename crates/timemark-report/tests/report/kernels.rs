//! Busy time and kernels in tables and traces.

use std::time::Duration;

use serde_json::{Value, json};
use timemark_report::raw::{KernelSlice, RowData, Share, SpanData, TimelineData};
use timemark_report::{ByRank, Profile, Ranks, Trace, View};

use crate::{assert_shows, column, data, profile, row};

const CAST: &str = "void ops::cast<float>(float const*, int)";

fn attention() -> RowData {
    row(
        "attn",
        1000,
        &[("gemm", 250), (CAST, 120), ("a", 20), ("b", 6), ("c", 4)],
    )
}

#[test]
fn a_row_gives_its_busy_time_its_idle_share_and_its_main_kernels() {
    let profile = profile(attention());
    let attn = profile.region("attn").unwrap();
    assert_eq!(attn.busy(), Some(Duration::from_millis(4)));
    assert_eq!(attn.idle(), Some(0.6));
    let rows = "attn 10 1.000 0.400 60% 100.0 1.00 ms 1.00 ms \
        > gemm 10 0.250 > cast<float> 10 0.120 > a 10 0.020 > 2 other kernels 20 0.010";
    assert_shows(&profile.table(), &[rows, "but are 60% idle"]);
    assert!(profile.table().to_html().contains("cast&lt;float&gt;"));

    let kernels = profile.view(View::Kernels);
    assert_shows(&kernels, &["> cast<float> 10 0.120 30% 120 us > a 10"]);
    assert_eq!(
        column(&kernels, "kernel"),
        json!(["gemm", CAST, "a", "b", "c"])
    );
    assert_eq!(
        column(&kernels, "total_ms"),
        json!([2.5, 1.2, 0.2, 0.06, 0.04])
    );
}

#[test]
fn a_parents_own_kernels_stand_under_self() {
    let mut parent = row("layer", 1000, &[("gemm", 400), ("add", 100)]);
    let mut child = row("mlp", 600, &[("gemm", 400)]);
    let own = row("", 0, &[("add", 100)]).tally;
    (parent.tally.own_kernels, parent.tally.own_busy_ns) = (own.kernels, own.busy_ns);
    child.parent = Some(0);
    let table = Profile::from(data(vec![parent, child, row("after", 1, &[])])).table();
    let rows = "> gemm 10 0.400 (self) 0.400 0.100 75% 40.0 > add 10 0.100 after";
    assert_shows(&table, &[rows]);
}

#[test]
fn the_host_is_blamed_only_if_the_idle_queue_also_ran_dry() {
    for (mut row, dry, advice) in [
        (attention(), 10, "nothing for 60% of attn, and ran dry"),
        (attention(), 0, "look for a wait on another queue"),
        (row("attn", 1000, &[]), 10, "it ends in a wait, or launches"),
    ] {
        let is_guess = row.tally.busy_calls == 0;
        row.tally.launch_bound = Share {
            yes: dry,
            known: 10,
        };
        let table = profile(row).table();
        assert_shows(&table, &[advice]);
        assert_eq!(table.to_string().contains("launch-bound 100%"), is_guess);
        assert_eq!(column(&table, "launch_bound"), json!([dry as f64 / 10.0]));
    }
}

#[test]
fn the_host_is_blamed_for_a_region_whose_inner_parts_ran_dry() {
    let names = [("forward", 1000, 0), ("model", 990, 0), ("layer", 900, 10)];
    let rows = names.iter().enumerate().map(|(depth, &(name, us, dry))| {
        let mut row = row(name, us, &[("gemm", 200)]);
        (row.parent, row.tally.launch_bound.yes) = (depth.checked_sub(1), dry);
        row.tally.launch_bound.known = 10;
        row
    });
    let table = Profile::from(data(rows.collect())).table();
    assert_shows(&table, &["nothing for 80% of forward, and ran dry"]);
}

#[test]
fn attached_events_give_a_busy_time_and_a_rate_but_no_idle_share() {
    let mut row = row("copy", 1000, &[]);
    (row.tally.busy_ns, row.tally.busy_calls) = (4_000_000, 10);
    row.tally.work.bytes = 8_000_000;
    (row.tally.timed_work, row.tally.busy_work) = (row.tally.work, row.tally.work);
    let profile = profile(row);
    assert_eq!(profile.region("copy").unwrap().idle(), None);
    let parts = ["copy 10 1.000 0.400 100.0", "2.00 GB/s", "over busy time."];
    assert_shows(&profile.table(), &parts);
}

#[test]
fn work_on_other_queues_points_to_the_tracks_stream() {
    let mut row = row("attn", 1000, &[("fill", 1)]);
    row.tally.elsewhere.record(990_000);
    let table = profile(row).table();
    assert_shows(&table, &["work elsewhere 99%", "on the right stream?"]);
    assert!(!table.to_string().contains("ran nothing"), "{table}");
}

#[test]
fn sampled_kernel_times_are_scaled_and_marked() {
    let mut data = data(vec![attention()]);
    (data.steps, data.rows[0].tally.unsampled) = (100, 90);
    let profile = Profile::from(data);
    for view in [View::Regions, View::Kernels] {
        let parts = ["~1.000 ~0.400 60%", "> gemm 10 ~0.250", "marks an estimate"];
        assert_shows(&profile.view(view), &parts);
    }
}

#[test]
fn a_job_gives_the_mean_of_its_ranks_kernels_and_each_ranks_idle_share() {
    let (mut ranks, mut grid) = (Ranks::new(), ByRank::new());
    for (rank, us) in [200, 600].into_iter().enumerate() {
        let mut profile = profile(row("attn", 1000, &[("gemm", us)]));
        profile.set_label("rank", rank);
        ranks.add(&profile);
        grid.add(&profile);
    }
    let parts = ["attn 20 1.000 0.400 60% > gemm 20 0.400 100%"];
    assert_shows(&ranks.view(View::Kernels), &parts);
    assert_shows(&grid.table(), &["> busy 0.200 0.600 > idle 80% 40%"]);
}

/// The name and the lane of each slice on the device, by start.
fn drawn(timeline: TimelineData) -> Vec<(String, u64)> {
    let mut data = data(vec![attention()]);
    data.timeline = Some(timeline);
    let (profile, mut trace, mut bytes) = (Profile::from(data), Trace::new(), Vec::new());
    trace.add(&profile).expect("it has a timeline");
    trace.write(&mut bytes).expect("memory takes it");
    let trace: Value = serde_json::from_slice(&bytes).expect("it is JSON");
    let events = trace["traceEvents"].as_array().expect("it lists events");
    let slices = events
        .iter()
        .filter(|event| event["ph"] == "X" && event["flow_out"] != true);
    let named = slices.filter_map(|event| Some((event["name"].as_str()?, event["tid"].as_u64()?)));
    named.map(|(name, lane)| (name.to_owned(), lane)).collect()
}

#[test]
fn kernels_are_slices_and_a_graphs_branches_lie_side_by_side() {
    let kernels = [("gemm", 0), (CAST, 50), ("a", 200)].map(|(name, start_ns)| KernelSlice {
        name: name.into(),
        row: 0,
        lane: 0,
        start_ns,
        duration_ns: 100,
    });
    let drawn = drawn(TimelineData {
        kernels: kernels.to_vec(),
        ..TimelineData::default()
    });
    let lane = drawn[0].1;
    let expected = [("gemm", lane), ("cast<float>", lane + 1), ("a", lane)];
    assert_eq!(drawn, expected.map(|(name, lane)| (name.to_owned(), lane)));
}

#[test]
fn calls_chained_on_one_queue_keep_one_lane_however_loosely_they_are_placed() {
    // A file of the first release names no queue.
    for lane in [Some(0), None] {
        let spans = (0..40).map(|call| SpanData {
            start_ns: 10_000_000
                + call * 1_000_000
                + [3_000_000, -3_000_000][call as usize / 5 % 2],
            duration_ns: 1_000_000,
            enqueued_ns: Some((call * 1000, (call + 1) * 1000)),
            id: lane.map(|_| call as u64),
            lane,
            ..SpanData::default()
        });
        let drawn = drawn(TimelineData {
            spans: spans.collect(),
            ..TimelineData::default()
        });
        assert_eq!(drawn, vec![drawn[0].clone(); 40]);
    }
}
