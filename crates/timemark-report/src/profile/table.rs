//! A profile's table.

use std::time::Duration;

use serde_json::json;

use super::cells::{RATE_HEADINGS, Scale, busy_cells, marked, rate_cells};
use super::record::{region_notes, region_record};
use super::view::{self, Section, View};
use super::{Profile, RegionStats, TrackStats, family, footnotes, kernel_table};
use crate::labels;
use crate::table::{Row, Table, ms};
use crate::units::{Scaled, counted, fixed, grouped, ratio, time_text};

const FIELDS: &str = "region track device clock calls timed skipped open pending lost estimate \
    total_ms self_ms ms_per_step wall_share mean_ms min_ms median_ms p99_ms max_ms busy_ms \
    busy_calls launch_bound overlapped overlap_known too_deep partial host_ms busy_ms_per_step \
    idle kernel_calls top_kernel elsewhere_ms bytes flops items bytes_per_second \
    flops_per_second items_per_second rate_clock change_step change_factor";

pub(super) fn by_track(profile: &Profile, view: View) -> Table {
    let mut tracks = profile.tracks();
    tracks.retain(|track| !track.rows.is_empty());
    let mut tracks_of_device = vec![0; profile.data.devices.len()];
    for track in &tracks {
        tracks_of_device[track.data.device] += 1;
    }
    let regions = Vec::from_iter(tracks.iter().map(TrackStats::regions));
    let sections = tracks.iter().zip(&regions).map(|(track, regions)| {
        let heading = match profile.data.devices.len() {
            1 => track.name().to_owned(),
            _ => format!("{} ({})", track.name(), track.device().id()),
        };
        Section {
            heading: Some(heading),
            track: Some(track.name()),
            device: Some(track.device().id()),
            ..section(profile, regions)
        }
    });
    let neighbours = tracks
        .iter()
        .map(|track| tracks_of_device[track.data.device] > 1);
    table(profile, &Vec::from_iter(sections), neighbours, view)
}

pub(super) fn folded(profile: &Profile, view: View) -> Table {
    let regions = profile.regions();
    let has_neighbours = profile.data.tracks.len() > profile.data.devices.len();
    table(
        profile,
        &[section(profile, &regions)],
        [has_neighbours],
        view,
    )
}

fn section<'a>(profile: &Profile, regions: &'a [RegionStats]) -> Section<'a> {
    let scale = Scale::of(profile.steps());
    Section {
        heading: None,
        track: None,
        device: None,
        regions: regions.iter().map(|region| (region, scale)).collect(),
    }
}

/// `neighbours` tells of each section whether another track shares its device.
fn table(
    profile: &Profile,
    sections: &[Section<'_>],
    neighbours: impl IntoIterator<Item = bool>,
    view: View,
) -> Table {
    let mut table = view.table(sections).unwrap_or_else(|| {
        let total = Scale::of(profile.steps()).heading();
        let times = [
            "region", "calls", total, "busy", "idle", "% wall", "median", "p99", "host",
        ];
        let headings = times.into_iter().chain(RATE_HEADINGS).chain(["notes"]);
        let mut table = Table::new(headings, FIELDS);
        for (section, has_neighbours) in sections.iter().zip(neighbours) {
            table.rows.extend(section.heading_row());
            table.rows.extend(rows(profile, section, has_neighbours));
        }
        table.notes = footnotes::of(profile, &view::regions(sections));
        table
    });
    table.notes.extend(footnotes::gaps(profile));
    with_title(table, profile)
}

fn with_title(mut table: Table, profile: &Profile) -> Table {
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
        ("interim", profile.is_interim().into()),
        ("failure", profile.failure().into()),
    ];
    table
}

fn rows(profile: &Profile, section: &Section<'_>, has_neighbours: bool) -> Vec<Row> {
    let (scale, indent) = (Scale::of(profile.steps()), section.indent());
    let wall_share = |ns: Option<u64>| ratio(ns?, profile.data.wall_ns);
    let wall_cell =
        |ns, inexact| marked(wall_share(ns).map(|share| fixed(share * 100.0, 1)), inexact);
    let regions = Vec::from_iter(section.regions.iter().map(|&(region, _)| region));
    let mut rows = Vec::new();
    // The `(self)` rows that wait for the last of their parents' descendants.
    let mut remainders: Vec<Row> = Vec::new();
    for (region, mut children) in regions.iter().zip(family::children(&regions)) {
        while let Some(row) = remainders.pop_if(|row| row.depth > region.depth) {
            rows.push(row);
        }
        let (total_ns, inexact) = (region.total_ns(), region.is_inexact());
        let self_ns = family::self_ns(region, &children);
        let mut cells = vec![region.name.clone(), grouped(region.calls())];
        if region.calls() > 0 {
            cells.push(scale.cell(total_ns, inexact));
            cells.extend(busy_cells(region, scale));
            cells.push(wall_cell(total_ns, inexact));
            cells.extend([region.median(), region.p99()].map(time_text));
            // On the host's own track it would repeat the total.
            cells.push(match region.queued && region.tally.host.calls > 0 {
                true => scale.cell(region.host.total_ns(), inexact),
                false => String::new(),
            });
            cells.extend(rate_cells(region));
            cells.push(region_notes(region, has_neighbours).join(", "));
        }
        let mut record = region_record(region);
        record.extend([
            ("track", section.track.into()),
            ("device", section.device.into()),
            ("self_ms", ms(self_ns.map(Duration::from_nanos))),
            ("ms_per_step", scale.ms_per_step(total_ns).into()),
            (
                "busy_ms_per_step",
                scale.ms_per_step(region.whole_busy_ns()).into(),
            ),
            ("wall_share", wall_share(total_ns).into()),
        ]);
        let row = Row::new(cells, record, region.total(), region.calls());
        rows.push(row.nested(region.depth, indent));

        children.retain(|child| {
            family::is_within_parent(child) && child.tally.too_deep < child.calls()
        });
        let blank = String::new;
        if children
            .iter()
            .all(|child| child.tally.kernels.named.is_empty())
        {
            rows.extend(kernel_table::summary(region).into_iter().map(|line| {
                let busy = scale.cell(line.whole_ns, line.inexact);
                let cells = vec![line.name, grouped(line.calls), blank(), busy];
                Row::remainder(cells).nested(region.depth, indent + 1)
            }));
        }
        if !children.is_empty() && region.timed() > 0 {
            let inexact = inexact
                || region.tally.carried.calls > 0
                || children.iter().any(|child| child.is_estimate());
            let (total, wall) = (scale.cell(self_ns, inexact), wall_cell(self_ns, inexact));
            let cells = vec!["(self)".to_owned(), blank(), total, blank(), blank(), wall];
            remainders.push(Row::remainder(cells).nested(region.depth + 1, indent));
        }
    }
    rows.extend(remainders.into_iter().rev());
    rows
}
