//! What is read from given measurements: tables, traces and files.

mod gate;
mod kernel_names;
mod kernels;
mod notes;
mod sampling;
mod traced;
mod version_1;
mod versions;

use serde_json::Value;
use timemark_core::{Clock, DeviceInfo, DeviceKind};
use timemark_report::raw::{DeviceData, ProfileData, RowData, Sum, TrackData};
use timemark_report::{Profile, Table};

/// Ten calls of `span_us`, in each of which the `kernels` run once for so many microseconds.
fn row(name: &str, span_us: u64, kernels: &[(&str, u64)]) -> RowData {
    let sum = |us: u64| Sum {
        ns: 10_000 * us,
        calls: 10,
    };
    let mut row = RowData {
        name: name.to_owned(),
        ..RowData::default()
    };
    let tally = &mut row.tally;
    (0..10).for_each(|_| tally.times.record(1000 * span_us));
    for &(kernel, us) in kernels {
        tally.kernels.add(&kernel.into(), sum(us));
        tally.busy_ns += sum(us).ns;
    }
    if !kernels.is_empty() {
        (tally.busy_calls, tally.fully_seen) = (10, sum(span_us));
        tally.fully_seen_busy_ns = tally.busy_ns;
    }
    row
}

fn data(rows: Vec<RowData>) -> ProfileData {
    let device = DeviceData {
        info: DeviceInfo::new("gpu:0", "GPU", DeviceKind::Accelerator),
        clock: Clock::Span,
        covered_ns: Some(10_000_000),
        mark_cost_ns: Some(0),
        alignment_error_ns: Some(6_000_000),
    };
    let track = TrackData {
        name: "compute".to_owned(),
        ..TrackData::default()
    };
    ProfileData {
        wall_ns: 10_000_000,
        steps: 10,
        devices: vec![device],
        tracks: vec![track],
        rows,
        ..ProfileData::default()
    }
}

fn profile(row: RowData) -> Profile {
    data(vec![row]).into()
}

#[track_caller]
fn assert_shows(table: &Table, parts: &[&str]) {
    let text = Vec::from_iter(table.to_string().split_whitespace()).join(" ");
    for part in parts {
        assert!(text.contains(part), "no {part:?} in\n{table}");
    }
}

fn column(table: &Table, field: &str) -> Value {
    let json: Value = serde_json::from_str(&table.to_json()).expect("it is JSON");
    let rows = json["rows"].as_array().expect("it has rows");
    rows.iter().map(|row| row[field].clone()).collect()
}
