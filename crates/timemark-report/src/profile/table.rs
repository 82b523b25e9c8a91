//! A profile's table.

use std::time::Duration;

use super::cells::{
    RATE_HEADINGS, Scale, busy_cells, calls_cell, marked, rate_cells, signed, total_cell,
};
use super::record::{region_notes, region_record};
use super::section::{self, Section};
use super::title::with_title;
use super::view::View;
use super::{Profile, RegionMethod, RegionStats, TrackStats, family, footnotes, kernel_table};
use crate::KernelStats;
use crate::table::{Record, Row, Table, ms};
use crate::units::{fixed, grouped, percent, ratio, time_text};

const FIELDS: &str = "region track device clock calls timed skipped open pending lost estimate \
    total_ms self_ms ms_per_step wall_share mean_ms min_ms median_ms p99_ms max_ms busy_ms \
    busy_calls launch_bound overlapped overlap_known too_deep partial host_ms busy_ms_per_step \
    idle kernel_calls top_kernel elsewhere_ms bytes flops items bytes_per_second \
    flops_per_second items_per_second rate_clock change_step change_factor role method replayed \
    idle_ms self_busy_ms doubt";

pub(super) fn by_track(profile: &Profile, view: View) -> Table {
    let mut tracks = profile.tracks();
    tracks.retain(|track| !track.rows.is_empty());
    let mut tracks_of_device = vec![0; profile.data.devices.len()];
    for track in &tracks {
        tracks_of_device[track.data.device] += 1;
    }
    let regions = Vec::from_iter(tracks.iter().map(TrackStats::all_rows));
    let sections = tracks.iter().zip(&regions).map(|(track, regions)| {
        let heading = match profile.data.devices.len() {
            1 => track.name().to_owned(),
            _ => format!("{} ({})", track.name(), track.device().id()),
        };
        Section {
            // A lone traced track is the whole program.
            heading: (tracks.len() > 1 || !track.is_traced()).then_some(heading),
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
    let regions = profile.fold(0..profile.data.rows.len());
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
        let regions = section::regions(sections);
        let layout = Layout {
            profile,
            scale: Scale::of(profile.steps()),
            is_wide: !regions.iter().all(|region| region.is_traced()),
        };
        for (section, has_neighbours) in sections.iter().zip(neighbours) {
            table.rows.extend(section.heading_row());
            table.rows.extend(layout.rows(section, has_neighbours));
        }
        table.rows.extend(layout.unexplained_row());
        table.notes = footnotes::of(profile, &regions);
        table
    });
    table.notes.extend(footnotes::gaps(profile));
    with_title(table, profile)
}

/// Whether a parent is known to have under a thousandth of its time to itself.
fn is_negligible(self_ns: Option<u64>, parent: &RegionStats) -> bool {
    let times = self_ns.zip(parent.total_ns());
    times.is_some_and(|(self_ns, total_ns)| self_ns <= total_ns / 1000)
}

/// Lays out the rows of a profile's regions.
struct Layout<'a> {
    profile: &'a Profile,
    scale: Scale,
    /// Whether it has `% wall`, `median` and `p99`. Traced rows alone do without.
    is_wide: bool,
}

impl Layout<'_> {
    fn rows(&self, section: &Section<'_>, has_neighbours: bool) -> Vec<Row> {
        let indent = section.indent();
        let regions = Vec::from_iter(section.regions.iter().map(|&(region, _)| region));
        let mut rows = Vec::new();
        // The rows of `(self)` that wait for the last of their parents' descendants, last first.
        let mut waiting: Vec<Row> = Vec::new();
        for (region, mut children) in regions.iter().zip(family::children(&regions)) {
            while let Some(row) = waiting.pop_if(|row| row.depth > region.depth) {
                rows.push(row);
            }
            let self_ns = family::self_ns(region, &children);
            let cells = self.cells(region, has_neighbours);
            let row = Row::of(region, cells, self.record(region, section, self_ns));
            rows.push(row.nested(region.depth, indent));

            children.retain(|child| {
                family::is_within_parent(child) && child.tally.too_deep < child.calls()
            });
            let all_are_own = children
                .iter()
                .all(|child| child.tally.kernels.named.is_empty());
            if all_are_own {
                let kernels = self.kernel_rows(&region.kernels(), region);
                rows.extend(kernels.map(|row| row.nested(region.depth, indent + 1)));
            }
            if !children.is_empty() && region.timed() > 0 {
                let own = if all_are_own {
                    Vec::new()
                } else {
                    region.self_kernels()
                };
                if own.is_empty() && is_negligible(self_ns, region) {
                    continue;
                }
                let kernels = self.kernel_rows(&own, region).rev();
                waiting.extend(kernels.map(|row| row.nested(region.depth + 1, indent + 1)));
                let row = self.self_row(region, &children, self_ns);
                waiting.push(row.nested(region.depth + 1, indent));
            }
        }
        rows.extend(waiting.into_iter().rev());
        rows
    }

    fn cells(&self, region: &RegionStats, has_neighbours: bool) -> Vec<String> {
        let mut cells = vec![region.name.clone(), calls_cell(region)];
        if region.calls() == 0 {
            return cells;
        }
        let inexact = region.is_inexact();
        cells.push(total_cell(region, self.scale));
        cells.extend(busy_cells(region, self.scale));
        cells.push(signed(
            region.role,
            self.wall_cell(region.total_ns(), inexact),
        ));
        cells.extend(match self.is_wide && region.is_region() {
            true => [region.median(), region.p99()].map(time_text),
            false => Default::default(),
        });
        // On the host's own track it would repeat the total.
        let has_host = region.method != Some(RegionMethod::Host) && region.tally.host.calls > 0;
        let host = has_host.then(|| self.scale.cell(region.host.total_ns(), inexact));
        cells.push(host.unwrap_or_default());
        cells.extend(rate_cells(region));
        let mut notes = region_notes(region, has_neighbours);
        let is_over = footnotes::passes_the_wall(self.profile, region);
        notes.extend(is_over.then(|| footnotes::SIDE_BY_SIDE.to_owned()));
        cells.push(notes.join(", "));
        cells
    }

    fn record(&self, region: &RegionStats, section: &Section<'_>, self_ns: Option<u64>) -> Record {
        let per_step = |ns| self.scale.ms_per_step(ns).into();
        let mut record = region_record(region);
        record.extend([
            ("track", section.track.into()),
            ("device", section.device.into()),
            ("self_ms", ms(self_ns.map(Duration::from_nanos))),
            ("ms_per_step", per_step(region.total_ns())),
            ("busy_ms_per_step", per_step(region.whole_busy_ns())),
            ("wall_share", self.wall_share(region.total_ns()).into()),
        ]);
        record
    }

    fn kernel_rows(
        &self,
        kernels: &[KernelStats],
        region: &RegionStats,
    ) -> impl DoubleEndedIterator<Item = Row> + use<> {
        let scale = self.scale;
        kernel_table::summary(kernels, region)
            .into_iter()
            .map(move |line| {
                let busy = scale.cell(line.whole_ns, line.inexact);
                Row::remainder(vec![line.name, grouped(line.calls), String::new(), busy])
            })
    }

    fn self_row(&self, region: &RegionStats, children: &[&RegionStats], ns: Option<u64>) -> Row {
        let inexact = region.is_inexact()
            || region.tally.carried.calls > 0
            || children.iter().any(|child| child.is_estimate());
        let busy_ns = region.self_busy_ns();
        let busy_inexact = inexact || region.busy_calls() < region.timed();
        let busy = busy_ns.map(|_| self.scale.cell(busy_ns, busy_inexact));
        let busy_share = busy_ns.zip(ns).and_then(|(busy_ns, ns)| ratio(busy_ns, ns));
        let idle = busy_share.map(|share| percent((1.0 - share).max(0.0)));
        Row::remainder(vec![
            "(self)".to_owned(),
            String::new(),
            self.scale.cell(ns, inexact),
            busy.unwrap_or_default(),
            idle.unwrap_or_default(),
            self.wall_cell(ns, inexact),
        ])
    }

    /// The row of the time that the timed steps do not explain, where a note tells of it.
    fn unexplained_row(&self) -> Option<Row> {
        footnotes::unexplained(self.profile)?;
        let ns = u64::try_from(self.profile.unexplained()?.as_nanos()).ok();
        let (total, wall) = (self.scale.cell(ns, true), self.wall_cell(ns, true));
        let (name, blank) = ("(unexplained)".to_owned(), String::new);
        Some(Row::remainder(vec![
            name,
            blank(),
            total,
            blank(),
            blank(),
            wall,
        ]))
    }

    fn wall_share(&self, ns: Option<u64>) -> Option<f64> {
        ratio(ns?, self.profile.data.wall_ns)
    }

    fn wall_cell(&self, ns: Option<u64>, inexact: bool) -> String {
        let text = self.wall_share(ns).map(|share| fixed(share * 100.0, 1));
        let cell = self.is_wide.then(|| marked(text, inexact));
        cell.unwrap_or_default()
    }
}
