//! Each rank's time in each region.

mod cell;
mod changes;
mod table;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;
use std::time::Duration;

use cell::Cell;

use super::roll::Roll;
use crate::labels::Member;
use crate::{Profile, RegionStats, Role, Table, tree};

/// The profiles of a job as a grid of ranks and regions. It displays as its
/// [`table`](Self::table).
///
/// Where [`Ranks`](crate::Ranks) sums a job up, this keeps a few figures of each rank in each
/// region. A process with one track name on several devices is a rank for each. Nothing blocks.
#[derive(Clone, Debug, Default)]
pub struct ByRank {
    roll: Roll,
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
    role: Role,
    parent: Option<usize>,
}

#[derive(Clone, Debug)]
struct Rank {
    member: Member,
    steps: u64,
    /// By region.
    cells: BTreeMap<usize, Cell>,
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
        self.add_member(&Member::of(&profile.data.labels), profile, None);
    }

    /// Adds a profile that was read from `path`, which names it if it has no `rank` label.
    pub fn add_file(&mut self, path: &Path, profile: &Profile) {
        self.add_member(&super::member_in(path, profile), profile, Some(path));
    }

    /// The names of the ranks, by rising number.
    pub fn ranks(&self) -> impl Iterator<Item = &str> {
        self.ranks.iter().map(|rank| &*rank.member.name)
    }

    /// Each region's track and path, with the time of each of the [`ranks`](Self::ranks): in a
    /// step or, if one has no steps, in all. It is `None` where a rank has no time for the region.
    /// Lost and pending calls are taken at the mean. Traced tracks' [remainders](Profile::remainders)
    /// are left out.
    pub fn times(&self) -> impl Iterator<Item = (Option<&str>, &str, Vec<Option<Duration>>)> {
        let rows = self.in_order().into_iter();
        let regions = rows.filter(|&index| self.regions[index].role == Role::Region);
        regions.map(|index| {
            let region = &self.regions[index];
            let times = self.times_ns(index).map(|ns| ns.map(Duration::from_nanos));
            (region.track.as_deref(), &*region.path, times.collect())
        })
    }

    /// A sentence for each region that changed for good on some rank, of the eight longest. The
    /// table has them too, and its records have every change.
    pub fn change_notes(&self) -> Vec<String> {
        changes::notes(self)
    }

    /// The table, with a column for each rank and a record for each rank in each region.
    pub fn table(&self) -> Table {
        table::of(self)
    }

    fn add_member(&mut self, process: &Member, profile: &Profile, path: Option<&Path>) {
        self.roll.add(process, profile, path);
        let data = &profile.data;
        let groups = match self.fold {
            true => vec![(None, Vec::from_iter(0..data.rows.len()))],
            false => {
                let named = profile.rows_by_track_name().into_iter();
                named.map(|(name, rows)| (Some(name), rows)).collect()
            }
        };
        let mut parts: BTreeMap<Member, BTreeMap<usize, Cell>> = BTreeMap::new();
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
            parts.insert(process.clone(), BTreeMap::new());
        }
        for (member, cells) in parts {
            let at = self.ranks.partition_point(|rank| rank.member <= member);
            let rank = Rank {
                member,
                steps: profile.steps(),
                cells,
            };
            self.ranks.insert(at, rank);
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
                name: region.name().to_owned(),
                depth: region.depth(),
                role: region.role(),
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
        order.sort_by_cached_key(|&index| {
            (first[&self.regions[index].track], self.regions[index].role)
        });
        order
    }

    fn is_stepped(&self) -> bool {
        self.ranks.iter().all(|rank| rank.steps > 0)
    }

    fn times_ns(&self, region: usize) -> impl Iterator<Item = Option<u64>> {
        let stepped = self.is_stepped();
        let ranks = self.ranks.iter();
        ranks.map(move |rank| rank.time_ns(region, stepped))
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
        Some(total_ns / if stepped { self.steps } else { 1 })
    }
}
