//! The table of regions through a run.

use super::cells::{Scale, marked, signed, total_cell};
use super::estimate::Estimate;
use super::section::Section;
use super::{RegionStats, StepBlock, for_role};
use crate::raw::Sum;
use crate::table::{Row, Table};
use crate::units::{counted, fixed, grouped};

const HEADINGS: [&str; 7] = [
    "region",
    "ms/step",
    "first",
    "last",
    "peak",
    "over time",
    "notes",
];
const FIELDS: &str = "region track device first_step steps ms_per_step calls timed estimate role";

/// The most characters of a sparkline.
const PARTS: usize = 32;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub(super) fn of(sections: &[Section<'_>]) -> Table {
    let mut table = Table::new(HEADINGS, FIELDS);
    let mut window = None;
    for section in sections {
        table.rows.extend(section.heading_row());
        for &(region, scale) in &section.regions {
            let blocks = region.history();
            if let Some((first, last)) = blocks.first().zip(blocks.last()) {
                window = Some(first.steps().start..last.steps().end);
            }
            let row = Row::of(region, cells(region, &blocks, scale), Vec::new());
            table.rows.push(row.nested(region.depth, section.indent()));
            for block in &blocks {
                let mut record = section.record(region);
                record.extend([
                    ("first_step", block.steps().start.into()),
                    ("steps", block.len().into()),
                    (
                        "ms_per_step",
                        ms_per_step(std::slice::from_ref(block), scale).into(),
                    ),
                    ("calls", block.calls().into()),
                    ("timed", block.timed().into()),
                    ("estimate", (block.timed() < block.calls()).into()),
                ]);
                let row = Row::record(for_role(region.role, record));
                table
                    .rows
                    .push(row.nested(region.depth, section.indent() + 1));
            }
        }
    }
    table.notes.push(match window {
        Some(steps) => format!(
            "Each line runs over {} from step {}, on a scale from 0 to its own peak. first, last \
             and peak are its bars, in ms a step.",
            counted(steps.end - steps.start, "step"),
            grouped(steps.start),
        ),
        None => {
            table.rows.clear();
            "There is no history. It needs steps that the program ended, profiles that begin \
             at the same step, and files of a release that keeps it."
                .to_owned()
        }
    });
    table
}

/// A block in which no call was timed is taken at the mean call of the others. Left out, it would
/// leave a rare region only its blocks with no call.
fn ms_per_step(blocks: &[StepBlock], scale: Scale) -> Option<f64> {
    let (mut known, mut others, mut steps) = (Sum::default(), 0_u64, 0);
    for block in blocks {
        match block.total() {
            Some(total) => known.merge(Sum {
                ns: total.as_nanos() as u64,
                calls: block.calls(),
            }),
            None if block.timed() == 0 && block.calls() > 0 => {
                others = others.saturating_add(block.calls());
            }
            None => continue,
        }
        steps += block.len();
    }
    let others_ns = Estimate::new(known, Sum::default(), 0).at_the_mean_ns(others)?;
    Scale { steps, ..scale }.ms_per_step(Some(known.ns.saturating_add(others_ns)))
}

fn cells(region: &RegionStats, blocks: &[StepBlock], scale: Scale) -> Vec<String> {
    let mut cells = vec![region.name.clone()];
    if region.calls() == 0 {
        return cells;
    }
    let count = PARTS.min(blocks.len());
    let edge = |part: usize| part * blocks.len() / count;
    let parts = (0..count).map(|part| ms_per_step(&blocks[edge(part)..edge(part + 1)], scale));
    let parts = Vec::from_iter(parts);
    let known = || parts.iter().flatten().copied();
    cells.push(total_cell(region, scale));
    let figures = [
        known().next(),
        known().next_back(),
        known().reduce(f64::max),
    ];
    let figures = figures.map(|ms| marked(ms.map(|ms| fixed(ms, 3)), region.is_inexact()));
    cells.extend(figures.map(|text| signed(region.role, text)));
    cells.push(sparkline(&parts));
    cells.extend(region.lasting_change().map(|change| change.to_string()));
    cells
}

/// A bar for each part: none where nothing ran, and `?` where the time is unknown.
fn sparkline(parts: &[Option<f64>]) -> String {
    // A warm-up would flatten all that follows, so the first bar may be cut off.
    let later = parts.iter().skip(1).flatten().copied().fold(0.0, f64::max);
    let bar = |part: &Option<f64>| match *part {
        None => '?',
        Some(0.0) => ' ',
        Some(ms) => BARS[((ms / later).min(1.0) * 8.0).round().max(1.0) as usize - 1],
    };
    parts.iter().map(bar).collect()
}
