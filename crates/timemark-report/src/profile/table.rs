//! A profile's table.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Profile, RegionStats, TrackStats, footnotes};
use crate::table::{Record, Row, Table, ms};
use crate::units::{
    Scaled, counted, fixed, grouped, millis, or_unknown, percent, ratio, time_text,
};
use crate::{labels, tree};

const HEADINGS: [&str; 9] = [
    "region",
    "calls",
    "total",
    "ms/step",
    "% wall",
    "median",
    "p99",
    "mean busy",
    "notes",
];

const FIELDS: &str = "region track device clock calls timed skipped open pending lost estimate \
    total_ms self_ms ms_per_step wall_share mean_ms min_ms median_ms p99_ms max_ms busy_ms \
    busy_calls launch_bound overlapped";

pub(super) fn by_track(profile: &Profile) -> Table {
    let mut table = frame(profile);
    let mut tracks_of_device = vec![0; profile.data.devices.len()];
    let mut tracks = profile.tracks();
    tracks.retain(|track| !track.rows.is_empty());
    for track in &tracks {
        tracks_of_device[track.data.device] += 1;
    }
    let mut all = Vec::new();
    for track in &tracks {
        table
            .rows
            .push(Row::heading(match profile.data.devices.len() {
                1 => track.name().to_owned(),
                _ => format!("{} ({})", track.name(), track.device().id()),
            }));
        let regions = track.regions();
        let has_neighbours = tracks_of_device[track.data.device] > 1;
        table
            .rows
            .extend(rows(profile, &regions, Some(track), has_neighbours));
        all.extend(regions);
    }
    table.notes = footnotes::of(profile, &all);
    table
}

pub(super) fn folded(profile: &Profile) -> Table {
    let mut table = frame(profile);
    let regions = profile.regions();
    let has_neighbours = profile.data.tracks.len() > profile.data.devices.len();
    table.rows = rows(profile, &regions, None, has_neighbours);
    table.notes = footnotes::of(profile, &regions);
    table
}

fn frame(profile: &Profile) -> Table {
    let mut table = Table::new(HEADINGS, FIELDS);
    let devices = profile.devices();
    let named = devices
        .iter()
        .map(|device| format!("{}   {} clock", device.info(), device.clock()));
    let mut window = format!("wall {}", Scaled(profile.wall()));
    if profile.steps() > 0 {
        window = format!("{}   {window}", counted(profile.steps(), "step"));
    }
    table.title = named.chain([window]).collect();
    if devices.len() == 1 {
        table.title = vec![table.title.join("   ")];
    }
    table.title.extend(labels::summary(&profile.data.labels));

    let devices = devices.iter().map(|device| {
        json!({
            "id": device.info().id(),
            "name": device.info().name(),
            "driver": device.info().driver(),
            "clock": device.clock().to_string(),
            "covered_ms": ms(device.covered()),
            "mark_cost_ms": ms(device.mark_cost()),
            "alignment_error_ms": ms(device.alignment_error()),
        })
    });
    table.about = vec![
        ("labels", json!(profile.data.labels)),
        ("devices", devices.collect()),
        ("steps", profile.steps().into()),
        ("wall_ms", ms(profile.wall())),
    ];
    table
}

fn rows(
    profile: &Profile,
    regions: &[RegionStats],
    track: Option<&TrackStats<'_>>,
    has_neighbours: bool,
) -> Vec<Row> {
    let indent = usize::from(track.is_some());
    let mut children = vec![Vec::new(); regions.len()];
    let parents = tree::parents(regions.iter().map(RegionStats::depth));
    for (region, parent) in regions.iter().zip(parents) {
        if let Some(parent) = parent {
            children[parent].push(region);
        }
    }
    let mut rows = Vec::new();
    // The `(self)` rows that wait for the last of their parents' descendants.
    let mut remainders: Vec<Row> = Vec::new();
    for (region, children) in regions.iter().zip(&children) {
        while let Some(row) = remainders.pop_if(|row| row.depth > region.depth) {
            rows.push(row);
        }
        let self_ns = self_ns(region, children);
        let total_ns = region.total_ns();
        let mut cells = vec![region.name.clone(), grouped(region.calls())];
        if region.calls() > 0 {
            cells.extend(total_cells(profile, total_ns, region.is_estimate()));
            cells.extend([region.median(), region.p99()].map(time_text));
            let busy_ns = region.tally.busy_ns.checked_div(region.busy_calls());
            cells.push(busy_ns.map_or_else(String::new, |ns| {
                Scaled(Duration::from_nanos(ns)).to_string()
            }));
            cells.push(region_notes(region, has_neighbours).join(", "));
        }
        let mut record = region_record(region);
        record.extend([
            ("track", track.map(TrackStats::name).into()),
            ("device", track.map(|track| track.device().id()).into()),
            ("self_ms", ms(self_ns.map(Duration::from_nanos))),
            (
                "ms_per_step",
                total_ns.and_then(|ns| ms_per_step(profile, ns)).into(),
            ),
            (
                "wall_share",
                total_ns
                    .and_then(|ns| ratio(ns, profile.data.wall_ns))
                    .into(),
            ),
        ]);
        rows.push(
            Row::new(cells, record, region.total(), region.calls()).nested(region.depth, indent),
        );
        if !children.is_empty() && region.timed() > 0 {
            let estimate = region.is_estimate() || children.iter().any(|child| child.is_estimate());
            let mut cells = vec!["(self)".to_owned(), String::new()];
            cells.extend(total_cells(profile, self_ns, estimate));
            remainders.push(Row::remainder(cells).nested(region.depth + 1, indent));
        }
    }
    rows.extend(remainders.into_iter().rev());
    rows
}

/// The region's time outside its children. A difference is true only if no call is missing.
fn self_ns(region: &RegionStats, children: &[&RegionStats]) -> Option<u64> {
    let whole =
        |region: &RegionStats| region.open() == 0 && region.pending() == 0 && region.lost() == 0;
    let mut called = children.iter().filter(|child| child.calls() > 0);
    called.try_fold(region.total_ns()?, |rest, child| {
        rest.checked_sub(child.total_ns()?)
            .filter(|_| whole(region) && whole(child))
    })
}

fn ms_per_step(profile: &Profile, total_ns: u64) -> Option<f64> {
    (profile.steps() > 0).then(|| millis(Duration::from_nanos(total_ns)) / profile.steps() as f64)
}

/// The cells `total`, `ms/step` and `% wall`. The first is for profiles that have no steps.
fn total_cells(profile: &Profile, total_ns: Option<u64>, estimate: bool) -> [String; 3] {
    let mark = if estimate { "~" } else { "" };
    let cell = |text: Option<String>| or_unknown(text.map(|text| format!("{mark}{text}")));
    let share = total_ns.and_then(|ns| ratio(ns, profile.data.wall_ns));
    let share = cell(share.map(|share| fixed(share * 100.0, 1)));
    if profile.steps() == 0 {
        let total = total_ns.map(|ns| Scaled(Duration::from_nanos(ns)).to_string());
        [cell(total), String::new(), share]
    } else {
        let per_step = total_ns.and_then(|ns| ms_per_step(profile, ns));
        [String::new(), cell(per_step.map(|ms| fixed(ms, 3))), share]
    }
}

/// What may make a region's times mislead. Only a track that `has_neighbours` can be overlapped.
pub(crate) fn region_notes(region: &RegionStats, has_neighbours: bool) -> Vec<String> {
    let mut notes = Vec::new();
    for (name, share, possible) in [
        ("launch-bound", region.launch_bound(), region.queued),
        (
            "overlapped",
            region.overlapped(),
            region.queued && has_neighbours,
        ),
    ] {
        match share {
            Some(share) if share > 0.005 => notes.push(format!("{name} {}", percent(share))),
            None if possible && region.timed() > 0 => notes.push(format!("{name} ?")),
            _ => {}
        }
    }
    let losses = region
        .losses()
        .filter(|&(reason, _)| reason != crate::Loss::Other)
        .map(|(reason, count)| (count, format!("lost ({reason})")));
    let words = region.tally.other_losses.iter();
    let losses = losses.chain(words.map(|(word, &count)| (count, format!("lost ({word})"))));
    let others = [
        (region.tally.captured, "skipped in capture"),
        (region.open(), "open"),
        (region.pending(), "pending"),
    ];
    let counts = losses.chain(others.map(|(count, what)| (count, what.to_owned())));
    notes.extend(
        counts
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{} {what}", grouped(count))),
    );
    if region.clock.is_none() {
        notes.push("mixed clocks".to_owned());
    }
    notes
}

/// The fields that every table of regions can give.
pub(crate) fn region_record(region: &RegionStats) -> Record {
    let clock = region
        .clock
        .map_or("mixed".to_owned(), |clock| clock.to_string());
    vec![
        ("region", Value::from(region.path())),
        ("clock", clock.into()),
        ("calls", region.calls().into()),
        ("timed", region.timed().into()),
        ("skipped", region.skipped().into()),
        ("open", region.open().into()),
        ("pending", region.pending().into()),
        ("lost", region.lost().into()),
        ("estimate", region.is_estimate().into()),
        ("total_ms", ms(region.total())),
        ("mean_ms", ms(region.mean())),
        ("min_ms", ms(region.min())),
        ("median_ms", ms(region.median())),
        ("p99_ms", ms(region.p99())),
        ("max_ms", ms(region.max())),
        ("busy_ms", ms(region.busy())),
        ("busy_calls", region.busy_calls().into()),
        ("launch_bound", region.launch_bound().into()),
        ("overlapped", region.overlapped().into()),
    ]
}
