//! Kernels as rows under their regions.

use std::time::Duration;

use super::cells::{Scale, busy_cells, calls_cell, total_cell};
use super::section::Section;
use super::{RegionStats, share_of};
use crate::KernelStats;
use crate::raw::Sum;
use crate::table::{Row, Table, ms};
use crate::units::{counted, grouped, percent, ratio, time_text};

const FIELDS: &str = "region track device kernel calls total_ms mean_ms ms_per_step busy_share \
    estimate recorded_calls role short_name self_calls self_ms";

/// The table of regions names at most so many kernels under a row.
const NAMED: usize = 3;

/// Some runs of kernels, with their time over all the calls of their region.
pub(super) struct Line {
    pub(super) name: String,
    pub(super) calls: u64,
    pub(super) whole_ns: Option<u64>,
    pub(super) inexact: bool,
}

impl Line {
    fn new(name: &str, runs: Sum, region: &RegionStats) -> Self {
        let fully_seen = &region.tally.fully_seen;
        let busy_ns = region.tally.fully_seen_busy_ns.max(1);
        Self {
            name: format!("> {name}"),
            calls: runs.calls,
            whole_ns: region
                .whole_busy_ns()
                .map(|ns| share_of(runs.ns, ns, busy_ns)),
            inexact: region.is_inexact() || fully_seen.calls < region.timed(),
        }
    }
}

fn busy_share(kernel: &KernelStats, region: &RegionStats) -> Option<f64> {
    ratio(kernel.runs.ns, region.tally.fully_seen_busy_ns)
}

/// The longest of some `kernels` of `region`, and the others as one.
pub(super) fn summary(kernels: &[KernelStats], region: &RegionStats) -> Vec<Line> {
    // One other takes a line in any case.
    let named = match kernels.len() {
        count if count > NAMED + 1 => NAMED,
        count => count,
    };
    let (named, others) = kernels.split_at(named);
    let line = |kernel: &KernelStats| Line::new(&kernel.short_name(), kernel.runs, region);
    let mut lines = Vec::from_iter(named.iter().map(line));
    if let Some(last) = others.last() {
        let mut runs = Sum::default();
        others.iter().for_each(|kernel| runs.merge(kernel.runs));
        let name = match last.name {
            Some(_) => counted(others.len() as u64, "other kernel"),
            None => format!("{} or more other kernels", others.len()),
        };
        lines.push(Line::new(&name, runs, region));
    }
    lines
}

/// The runs of `kernel` that `region` launched outside its children.
fn self_runs(kernel: &KernelStats, region: &RegionStats) -> Option<Sum> {
    let own = &region.tally.own_kernels;
    match own.named.get(kernel.name.as_ref()?) {
        Some(&runs) => Some(runs),
        None => (region.knows_own_kernels && own.rest.calls == 0).then(Sum::default),
    }
}

/// Every kernel of every region.
pub(super) fn of(sections: &[Section<'_>]) -> Table {
    let all = || sections.iter().flat_map(|section| &section.regions);
    let total = all().next().map_or("total", |(_, scale)| scale.heading());
    let headings = ["region", "calls", total, "busy", "idle", "of busy", "mean"];
    let mut table = Table::new(headings, FIELDS);
    let has_kernels = |&(region, _): &(&RegionStats, Scale)| !region.kernels().is_empty();
    for section in sections {
        if section.regions.iter().any(has_kernels) {
            table.rows.extend(section.heading_row());
            for &(region, scale) in &section.regions {
                add_rows(&mut table, section, region, scale);
            }
        }
    }
    let note = match table.rows.is_empty() {
        true => {
            "No kernel was recorded. That takes CUDA or OpenCL, and `timemark run` or a track on \
             all queues. For a track on one CUDA stream, set TIMEMARK_KERNELS=on."
        }
        false => "A region's kernels include its children's, as its time does.",
    };
    table.notes.push(note.to_owned());
    table
        .notes
        .extend(scaling_note(all().map(|&(region, _)| region)));
    table
}

/// Says that kernels' calls and times are of different calls, where they are.
pub(super) fn scaling_note<'a>(
    mut regions: impl Iterator<Item = &'a RegionStats>,
) -> Option<String> {
    let scaled = regions.any(|region| {
        let recorded = region.tally.fully_seen.calls;
        !region.tally.kernels.named.is_empty()
            && (region.is_estimate() || recorded < region.timed())
    });
    let note = "Kernels were recorded in only some calls: their counts are of those, and their times (~) of all.";
    scaled.then(|| note.to_owned())
}

fn add_rows(table: &mut Table, section: &Section<'_>, region: &RegionStats, scale: Scale) {
    let mut cells = vec![region.name.clone(), calls_cell(region)];
    if region.calls() > 0 {
        cells.push(total_cell(region, scale));
        cells.extend(busy_cells(region, scale));
    }
    let row = Row::of(region, cells, Vec::new());
    table.rows.push(row.nested(region.depth, section.indent()));
    let recorded = region.is_region().then_some(region.tally.fully_seen.calls);
    for kernel in region.kernels() {
        let line = Line::new(&kernel.short_name(), kernel.runs, region);
        let mean = kernel
            .runs
            .ns
            .checked_div(kernel.calls())
            .map(Duration::from_nanos);
        let share = busy_share(&kernel, region);
        let cells = vec![
            line.name,
            grouped(line.calls),
            String::new(),
            scale.cell(line.whole_ns, line.inexact),
            String::new(),
            share.map(percent).unwrap_or_default(),
            time_text(mean),
        ];
        let own = self_runs(&kernel, region);
        let mut record = section.record(region);
        record.extend([
            ("kernel", kernel.name().into()),
            ("calls", kernel.calls().into()),
            ("total_ms", ms(kernel.total())),
            ("mean_ms", ms(mean)),
            ("ms_per_step", scale.ms_per_step(line.whole_ns).into()),
            ("busy_share", share.into()),
            ("estimate", line.inexact.into()),
            ("recorded_calls", recorded.into()),
            ("short_name", kernel.short_name().into()),
            ("self_calls", own.map(|runs| runs.calls).into()),
            ("self_ms", ms(own.map(|runs| Duration::from_nanos(runs.ns)))),
        ]);
        let row = Row::new(cells, record, Some(kernel.total()), kernel.calls());
        table
            .rows
            .push(row.nested(region.depth, section.indent() + 1));
    }
}
