//! Each rank's time in each region.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::time::Duration;

use super::cells::{RATE_HEADINGS, Scale, busy_cells, rate_cells};
use super::record::work_record;
use super::{LastingChange, Profile, RegionStats};
use crate::labels::Member;
use crate::table::{Record, Row, Table, ms};
use crate::tree;
use crate::units::{counted, grouped, prefixed, ratio};

const FIELDS: &str = "rank member region track steps calls timed estimate total_ms ms_per_step \
    over_median busy_ms_per_step idle bytes flops items bytes_per_second flops_per_second \
    items_per_second rate_clock change_step change_factor";

/// The most ranks side by side. Further ones follow below them.
const COLUMNS: usize = 8;
/// The most lasting changes that the notes list.
const LISTED: usize = 8;
/// The lines under a region, of which it has those that some rank fills.
const DETAILS: [&str; 8] = {
    let [bandwidth, compute, items] = RATE_HEADINGS;
    [
        "busy",
        "idle",
        "bytes a call",
        "flops a call",
        "items a call",
        bandwidth,
        compute,
        items,
    ]
};

/// The profiles of a job as a grid of ranks and regions. It displays as its
/// [`table`](Self::table).
///
/// Where [`Ranks`](crate::Ranks) sums a job up, this keeps a few figures of each rank in each
/// region. A process with one track name on several devices is a rank for each. Nothing blocks.
#[derive(Clone, Debug, Default)]
pub struct ByRank {
    fold: bool,
    /// In the order met, each parent before its children.
    regions: Vec<Listed>,
    index_of: HashMap<(Option<String>, String), usize>,
    /// By rising member.
    ranks: Vec<Rank>,
}

#[derive(Clone, Debug)]
struct Listed {
    track: Option<String>,
    path: String,
    name: String,
    depth: usize,
    parent: Option<usize>,
}

#[derive(Clone, Debug)]
struct Rank {
    member: Member,
    steps: u64,
    /// By region.
    cells: HashMap<usize, Cell>,
}

#[derive(Clone, Debug)]
struct Cell {
    calls: u64,
    timed: u64,
    total_ns: Option<u64>,
    inexact: bool,
    change: Option<LastingChange>,
    /// The texts of [`DETAILS`] and their fields, if it has a busy time or work.
    details: Option<Box<(Vec<String>, Record)>>,
}

impl ByRank {
    /// A grid with the regions of each track name apart.
    pub fn new() -> Self {
        Self::default()
    }

    /// A grid with one region for each path, fed by every track that has it.
    pub fn folded() -> Self {
        Self {
            fold: true,
            ..Self::default()
        }
    }

    /// Adds the profile of one process, named by its `rank` label, or else by its host and pid.
    pub fn add(&mut self, profile: &Profile) {
        self.add_member(&Member::of(&profile.data.labels), profile);
    }

    /// Adds a profile under a name of the caller's choice, such as its file's.
    pub fn add_named(&mut self, name: &str, profile: &Profile) {
        self.add_member(&Member::named(name), profile);
    }

    /// The names of the ranks, by rising number.
    pub fn ranks(&self) -> impl Iterator<Item = &str> {
        self.ranks.iter().map(|rank| &*rank.member.name)
    }

    /// Each region's track and path, with the time of each of the [`ranks`](Self::ranks): in a
    /// step or, if one has no steps, in all. It is `None` where a rank has no time for the region.
    /// Lost and pending calls are taken at the mean.
    pub fn times(&self) -> impl Iterator<Item = (Option<&str>, &str, Vec<Option<Duration>>)> {
        self.in_order().into_iter().map(|index| {
            let region = &self.regions[index];
            let times = self.times_ns(index).into_iter();
            let times = times.map(|ns| ns.map(Duration::from_nanos)).collect();
            (region.track.as_deref(), region.path.as_str(), times)
        })
    }

    /// The table, with a column for each rank and a record for each rank in each region.
    pub fn table(&self) -> Table {
        let order = self.in_order();
        let medians = Vec::from_iter(order.iter().map(|&index| median(self.times_ns(index))));
        let headings = |ranks: &[Rank]| {
            let names = ranks.iter().map(|rank| rank.member.name.to_string());
            Vec::from_iter(
                ["region", "median"]
                    .map(str::to_owned)
                    .into_iter()
                    .chain(names),
            )
        };
        let mut table = Table::new(
            headings(&self.ranks[..self.ranks.len().min(COLUMNS)]),
            FIELDS,
        );
        let stepped = self.is_stepped();
        let is_paged = self.ranks.len() > COLUMNS;
        for (page, ranks) in self.ranks.chunks(COLUMNS).enumerate() {
            // Each page's rows lie under its headings, so that sorting keeps them there.
            let heading = Row::remainder(headings(ranks));
            table
                .rows
                .extend(is_paged.then(|| if page == 0 { heading.unseen() } else { heading }));
            let mut track = None;
            for (&index, &median_ns) in order.iter().zip(&medians) {
                let region = &self.regions[index];
                if region.track != track {
                    track.clone_from(&region.track);
                    let heading = track.clone().map(Row::heading);
                    table
                        .rows
                        .extend(heading.map(|row| row.nested(0, is_paged.into())));
                }
                let indent = usize::from(is_paged) + usize::from(track.is_some());
                let rows = self
                    .rows(index, median_ns, ranks, stepped)
                    .into_iter()
                    .enumerate();
                let rows = rows.map(|(at, row)| row.nested(region.depth, indent + at.min(1)));
                table.rows.extend(rows);
            }
        }
        let unit = if stepped { "ms a step" } else { "totals" };
        table.title = vec![format!(
            "{}   {unit}",
            counted(self.ranks.len() as u64, "rank")
        )];
        table.about = vec![("profiles", self.ranks().collect())];
        table.notes = self.notes();
        table
    }

    fn add_member(&mut self, process: &Member, profile: &Profile) {
        let data = &profile.data;
        let groups = match self.fold {
            true => vec![(None, Vec::from_iter(0..data.rows.len()))],
            false => {
                let named = profile.rows_by_track_name().into_iter();
                named.map(|(name, rows)| (Some(name), rows)).collect()
            }
        };
        let mut parts: BTreeMap<Member, HashMap<usize, Cell>> = BTreeMap::new();
        for (track, mut rows) in groups {
            // Folded tracks mostly lie on the host and one device, which are one rank.
            let device_of = |row: usize| track.map(|_| data.tracks[data.rows[row].track].device);
            rows.sort_by_key(|&row| device_of(row));
            for own in rows.chunk_by(|&a, &b| device_of(a) == device_of(b)) {
                let member = match device_of(own[0]).filter(|_| own.len() < rows.len()) {
                    Some(device) => process.on(data.devices[device].info.id()),
                    None => process.clone(),
                };
                let cells = parts.entry(member).or_default();
                for region in profile.fold(own.iter().copied()) {
                    let index = self.list(track, &region);
                    if region.calls() > 0 {
                        cells.insert(index, Cell::new(&region, profile.steps()));
                    }
                }
            }
        }
        if parts.is_empty() {
            parts.insert(process.clone(), HashMap::new());
        }
        for (member, cells) in parts {
            let at = self.ranks.partition_point(|rank| rank.member <= member);
            let steps = profile.steps();
            self.ranks.insert(
                at,
                Rank {
                    member,
                    steps,
                    cells,
                },
            );
        }
    }

    /// The index of `region`, whose parent is listed already.
    fn list(&mut self, track: Option<&str>, region: &RegionStats) -> usize {
        let key = |path: &str| (track.map(str::to_owned), path.to_owned());
        let next = self.regions.len();
        let index = *self.index_of.entry(key(region.path())).or_insert(next);
        if index == next {
            let (track, path) = key(region.path());
            let parent = region
                .parent_path()
                .and_then(|path| self.index_of.get(&key(path)));
            self.regions.push(Listed {
                track,
                path,
                name: region.name.clone(),
                depth: region.depth,
                parent: parent.copied(),
            });
        }
        index
    }

    /// The regions track by track, and depth first.
    fn in_order(&self) -> Vec<usize> {
        let parents = self.regions.iter().map(|region| region.parent);
        let mut order = tree::depth_first(parents.enumerate());
        let mut first = HashMap::new();
        for (index, region) in self.regions.iter().enumerate() {
            first.entry(&region.track).or_insert(index);
        }
        order.sort_by_cached_key(|&index| first[&self.regions[index].track]);
        order
    }

    fn is_stepped(&self) -> bool {
        self.ranks.iter().all(|rank| rank.steps > 0)
    }

    fn times_ns(&self, region: usize) -> Vec<Option<u64>> {
        let stepped = self.is_stepped();
        let ranks = self.ranks.iter();
        ranks.map(|rank| rank.time_ns(region, stepped)).collect()
    }

    /// The row of one region for some `ranks`, and then the rows that lie under it.
    fn rows(
        &self,
        index: usize,
        median_ns: Option<u64>,
        ranks: &[Rank],
        stepped: bool,
    ) -> Vec<Row> {
        let (region, scale) = (&self.regions[index], Scale::of(stepped.into()));
        let own = Vec::from_iter(ranks.iter().map(|rank| (rank, rank.cells.get(&index))));
        let times = own.iter().map(|(rank, cell)| match cell {
            Some(cell) => scale.cell(rank.time_ns(index, stepped), cell.inexact),
            None => "-".to_owned(),
        });
        let median = median_ns.map_or_else(String::new, |ns| scale.cell(Some(ns), false));
        let cells = [region.name.clone(), median].into_iter().chain(times);
        let calls = own
            .iter()
            .filter_map(|(_, cell)| Some((*cell)?.calls))
            .max();
        let time = median_ns.map(Duration::from_nanos);
        let mut rows = vec![Row::new(
            cells.collect(),
            Vec::new(),
            time,
            calls.unwrap_or(0),
        )];
        for (line, name) in DETAILS.iter().enumerate() {
            let details = own
                .iter()
                .map(|(_, cell)| cell.and_then(|cell| cell.details.as_ref()));
            let texts = details.map(|details| details.map_or("", |details| &details.0[line]));
            if texts.clone().any(|text| !text.is_empty()) {
                let cells = [format!("> {name}"), String::new()].into_iter();
                rows.push(Row::remainder(
                    cells.chain(texts.map(str::to_owned)).collect(),
                ));
            }
        }
        for (rank, cell) in own {
            let Some(cell) = cell else { continue };
            let times = rank.time_ns(index, stepped).zip(median_ns);
            let over_median = times.and_then(|(ns, median_ns)| ratio(ns, median_ns));
            let mut record = vec![
                ("rank", rank.member.rank.into()),
                ("member", (*rank.member.name).into()),
                ("region", region.path.as_str().into()),
                ("track", region.track.as_deref().into()),
                ("steps", rank.steps.into()),
                ("calls", cell.calls.into()),
                ("timed", cell.timed.into()),
                ("estimate", cell.inexact.into()),
                ("total_ms", ms(cell.total_ns.map(Duration::from_nanos))),
                (
                    "ms_per_step",
                    Scale::of(rank.steps).ms_per_step(cell.total_ns).into(),
                ),
                ("over_median", over_median.into()),
                (
                    "change_step",
                    cell.change.map(|change| change.step()).into(),
                ),
                (
                    "change_factor",
                    cell.change.map(|change| change.factor()).into(),
                ),
            ];
            record.extend(
                cell.details
                    .iter()
                    .flat_map(|details| details.1.iter().cloned()),
            );
            rows.push(Row::record(record));
        }
        rows
    }

    fn notes(&self) -> Vec<String> {
        let cells = || {
            let ranks = self.ranks.iter().enumerate();
            ranks.flat_map(|(at, rank)| {
                rank.cells
                    .iter()
                    .map(move |(&index, cell)| (at, index, cell))
            })
        };
        let mut notes = Vec::new();
        if cells().any(|(_, _, cell)| cell.inexact) {
            notes.push("~ marks an estimate: calls with no time are taken at the mean.".to_owned());
        }
        let changed = cells().filter(|(_, _, cell)| cell.change.is_some());
        let changed = BTreeSet::from_iter(
            changed.map(|(at, index, cell)| (Reverse(cell.total_ns), at, index)),
        );
        notes.extend(changed.iter().take(LISTED).filter_map(|&(_, at, index)| {
            let (rank, path) = (&self.ranks[at], &self.regions[index].path);
            let change = rank.cells[&index].change?;
            Some(format!("On {}, {path} is {change}.", rank.member.name))
        }));
        if changed.len() > LISTED {
            let more = grouped((changed.len() - LISTED) as u64);
            notes.push(format!("CSV and JSON have {more} more such changes."));
        }
        notes
    }
}

impl fmt::Display for ByRank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table().fmt(f)
    }
}

impl Rank {
    fn time_ns(&self, region: usize, stepped: bool) -> Option<u64> {
        let total_ns = self.cells.get(&region)?.total_ns?;
        Some(if stepped {
            total_ns / self.steps
        } else {
            total_ns
        })
    }
}

impl Cell {
    fn new(region: &RegionStats, steps: u64) -> Self {
        let amounts = [
            (region.bytes(), "B"),
            (region.flops(), "FLOP"),
            (region.items(), ""),
        ];
        let has_details =
            region.busy().is_some() || amounts.iter().any(|(amount, _)| amount.is_some());
        let details = has_details.then(|| {
            let closed = (region.calls() - region.open()).max(1);
            let amounts = amounts.map(|(amount, unit)| {
                amount.map_or_else(String::new, |amount| {
                    prefixed(amount as f64 / closed as f64, unit)
                })
            });
            let scale = Scale::of(steps);
            let texts = busy_cells(region, scale).into_iter().chain(amounts);
            let mut record = Vec::from(work_record(region));
            record.extend([
                (
                    "busy_ms_per_step",
                    scale.ms_per_step(region.whole_busy_ns()).into(),
                ),
                ("idle", region.idle().into()),
            ]);
            Box::new((texts.chain(rate_cells(region)).collect(), record))
        });
        Self {
            calls: region.calls(),
            timed: region.timed(),
            total_ns: region.whole_ns(),
            inexact: region.is_inexact(),
            change: region.lasting_change(),
            details,
        }
    }
}

fn median(times_ns: Vec<Option<u64>>) -> Option<u64> {
    let mut known = Vec::from_iter(times_ns.into_iter().flatten());
    known.sort_unstable();
    Some(
        known
            .get(known.len() / 2)?
            .midpoint(known[(known.len() - 1) / 2]),
    )
}
