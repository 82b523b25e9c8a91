//! The table with a column for each rank.

use std::time::Duration;

use super::cell::DETAILS;
use super::{ByRank, Rank};
use crate::Role;
use crate::median::Median;
use crate::profile::cells::{Scale, signed};
use crate::profile::{ESTIMATE_NOTE, NO_REGION_NOTE, for_role};
use crate::raw::Named;
use crate::table::{Row, Table};
use crate::units::ratio;

const FIELDS: &str = "rank member region track steps calls timed estimate total_ms ms_per_step \
    over_median busy_ms_per_step idle bytes flops items bytes_per_second flops_per_second \
    items_per_second rate_clock change_step change_factor role";

/// The most ranks side by side. Further ones follow below them.
const COLUMNS: usize = 8;

pub(super) fn of(grid: &ByRank) -> Table {
    let regions = grid.in_order().into_iter();
    let regions = Vec::from_iter(regions.map(|index| (index, median(grid.times_ns(index)))));
    let mut pages = grid.ranks.chunks(COLUMNS).peekable();
    let mut table = Table::new(headings(pages.peek().copied().unwrap_or_default()), FIELDS);
    let (stepped, paging) = (grid.is_stepped(), usize::from(pages.len() > 1));
    for (page, ranks) in pages.enumerate() {
        // Each page's rows lie under its headings, so that sorting keeps them there.
        match page {
            0 if paging == 0 => {}
            0 => table.rows.push(Row::default()),
            _ => table.rows.push(Row::remainder(headings(ranks))),
        }
        let mut track = None;
        for &(index, median_ns) in &regions {
            let region = &grid.regions[index];
            if let Some(name) = region.track.as_ref().filter(|&name| Some(name) != track) {
                track = Some(name);
                table
                    .rows
                    .push(Row::heading(name.clone()).nested(0, paging));
            }
            let line = Line {
                grid,
                index,
                median_ns,
                stepped,
            };
            let (depth, indent) = (region.depth, paging + usize::from(track.is_some()));
            table.rows.push(line.times(ranks).nested(depth, indent));
            let below = line.details(ranks).chain(line.records(ranks));
            table
                .rows
                .extend(below.map(|row| row.nested(depth, indent + 1)));
        }
    }
    table.title = grid.roll.title();
    table.about = grid.roll.about();
    table.notes = notes(grid);
    table
}

fn headings(ranks: &[Rank]) -> Vec<String> {
    let names = ranks.iter().map(|rank| &*rank.member.name);
    let all = ["region", "median"].into_iter().chain(names);
    all.map(str::to_owned).collect()
}

/// One region across the ranks.
struct Line<'a> {
    grid: &'a ByRank,
    index: usize,
    median_ns: Option<u64>,
    stepped: bool,
}

impl Line<'_> {
    fn times(&self, ranks: &[Rank]) -> Row {
        let (index, scale) = (self.index, Scale::of(self.stepped.into()));
        let role = self.grid.regions[index].role;
        let text = |ns, inexact| signed(role, scale.cell(ns, inexact));
        let median = self.median_ns.map(|ns| text(Some(ns), false));
        let mut cells = vec![
            self.grid.regions[index].name.clone(),
            median.unwrap_or_default(),
        ];
        let mut most_calls = 0;
        for rank in ranks {
            cells.push(rank.cells.get(&index).map_or("-".to_owned(), |cell| {
                most_calls = most_calls.max(cell.calls);
                text(rank.time_ns(index, self.stepped), cell.inexact)
            }));
        }
        let time = self.median_ns.map(Duration::from_nanos);
        let row = Row::new(cells, Vec::new(), time, most_calls);
        if role == Role::Region {
            row
        } else {
            row.last()
        }
    }

    fn details(&self, ranks: &[Rank]) -> impl Iterator<Item = Row> {
        DETAILS.iter().enumerate().filter_map(move |(line, name)| {
            let cells = ranks.iter().map(|rank| rank.cells.get(&self.index));
            let texts = cells.map(|cell| cell.map_or("", |cell| cell.detail(line)));
            texts.clone().any(|text| !text.is_empty()).then(|| {
                let cells = [format!("> {name}"), String::new()].into_iter();
                Row::remainder(cells.chain(texts.map(str::to_owned)).collect())
            })
        })
    }

    fn records(&self, ranks: &[Rank]) -> impl Iterator<Item = Row> {
        let region = &self.grid.regions[self.index];
        ranks.iter().filter_map(move |rank| {
            let mut record = rank.cells.get(&self.index)?.record(rank.steps);
            let times = rank.time_ns(self.index, self.stepped).zip(self.median_ns);
            let over_median = times.and_then(|(ns, median_ns)| ratio(ns, median_ns));
            record.extend([
                ("rank", rank.member.rank.into()),
                ("member", (*rank.member.name).into()),
                ("region", region.path.as_str().into()),
                ("track", region.track.as_deref().into()),
                ("over_median", over_median.into()),
                ("role", region.role.name().into()),
            ]);
            Some(Row::record(for_role(region.role, record)))
        })
    }
}

fn notes(grid: &ByRank) -> Vec<String> {
    let cells = || grid.ranks.iter().flat_map(|rank| rank.cells.values());
    let legend = match grid.is_stepped() {
        _ if grid.regions.is_empty() => NO_REGION_NOTE,
        true => "Times are ms a step.",
        false => "Times are totals.",
    };
    let mut notes = vec![legend.to_owned()];
    if cells().any(|cell| cell.sampled) {
        notes.push(ESTIMATE_NOTE.to_owned());
    }
    if cells().any(|cell| cell.inexact && !cell.sampled) {
        notes.push("~ marks an estimate: calls with no time are taken at the mean.".to_owned());
    }
    notes.extend(grid.change_notes());
    notes.extend(grid.roll.notes());
    notes
}

fn median(times_ns: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    let mut known = Vec::from_iter(times_ns.flatten());
    known.sort_unstable();
    Median::of_sorted(&known).map(|median| median.ns)
}
