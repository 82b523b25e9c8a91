//! Profiles of ranks and devices that work side by side.

mod by_rank;
mod roll;
mod spread;
mod table;
mod views;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;

pub use by_rank::ByRank;
use roll::Roll;
pub use spread::Spread;

use crate::labels::Member;
use crate::{Profile, RegionStats, Table, View, path, tree};

/// The profiles of a job's processes, taken together. It displays as its [`table`](Self::table).
///
/// Each device of each process is a member of a region's [`Spread`]. No profile is kept, so a
/// thousand can be added one by one, and their order makes no difference. Nothing here blocks.
///
/// ```no_run
/// use timemark_report::{Profile, Ranks};
///
/// let mut ranks = Ranks::new();
/// for rank in 0..4 {
///     ranks.add(&Profile::load(format!("run-{rank}.json"))?);
/// }
/// if let Some(forces) = ranks.region("forces") {
///     println!("{:?} took {:?}", forces.slowest(), forces.max());
/// }
/// # Ok::<(), timemark_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranks {
    roll: Roll,
    folded: Group,
    tracks: BTreeMap<String, Group>,
}

/// Regions by their paths.
#[derive(Clone, Debug, Default, PartialEq)]
struct Group(HashMap<String, Listed>);

#[derive(Clone, Debug, PartialEq)]
struct Listed {
    spread: Spread,
    /// The first process that has it, and the index of its first row there.
    place: (Member, usize),
}

impl Ranks {
    /// A job with no profile yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the profile of one process, named by its `rank` label, or else by its host and pid.
    pub fn add(&mut self, profile: &Profile) {
        self.add_member(Member::of(&profile.data.labels), profile, None);
    }

    /// Adds a profile that was read from `path`, which names it if it has no `rank` label.
    pub fn add_file(&mut self, path: &Path, profile: &Profile) {
        self.add_member(member_in(path, profile), profile, Some(path));
    }

    /// The region at `path`, with each device's tracks folded.
    pub fn region(&self, path: &str) -> Option<Spread> {
        let path = path::resolve(self.folded.0.keys().map(String::as_str), path)?;
        Some(self.folded.0[path].spread.clone())
    }

    /// Every region, with each device's tracks folded. They come in the first rank's order, with
    /// each parent before its children.
    pub fn regions(&self) -> Vec<Spread> {
        self.folded_where(RegionStats::is_region)
    }

    /// The [`remainders`](Profile::remainders) of traced tracks, with each device's tracks folded.
    pub fn remainders(&self) -> Vec<Spread> {
        self.folded_where(|stats| !stats.is_region())
    }

    /// The table with the rows of each track name apart.
    pub fn table(&self) -> Table {
        self.view(View::Regions)
    }

    /// The table with one row for each path, fed by every track that has it.
    pub fn folded_table(&self) -> Table {
        self.folded_view(View::Regions)
    }

    /// A table of the regions, their kernels or their history, with the rows of each track name
    /// apart. Kernels and history are means over the ranks.
    pub fn view(&self, view: View) -> Table {
        let mut tracks = Vec::from_iter(&self.tracks);
        tracks.sort_by_cached_key(|(_, group)| group.0.values().map(|row| &row.place).min());
        let tracks = tracks.into_iter();
        let groups = tracks.map(|(name, group)| (Some(name.as_str()), group.in_order()));
        views::of(&self.roll, groups.collect(), view)
    }

    /// As [`view`](Self::view), with one row for each path.
    pub fn folded_view(&self, view: View) -> Table {
        views::of(&self.roll, vec![(None, self.folded.in_order())], view)
    }

    /// How many steps each profile has. `None` if they differ, or have none.
    pub fn steps(&self) -> Option<u64> {
        self.roll.steps()
    }

    fn folded_where(&self, test: fn(&RegionStats) -> bool) -> Vec<Spread> {
        let all = self.folded.in_order().into_iter();
        all.filter(|spread| test(spread.stats())).cloned().collect()
    }

    fn add_member(&mut self, process: Member, profile: &Profile, path: Option<&Path>) {
        self.roll.add(&process, profile, path);
        let all = Vec::from_iter(0..profile.data.rows.len());
        self.folded.add(&process, profile, &all);
        for (name, rows) in profile.rows_by_track_name() {
            let group = self.tracks.entry(name.to_owned()).or_default();
            group.add(&process, profile, &rows);
        }
    }
}

/// The process of a profile that was read from `path`.
fn member_in(path: &Path, profile: &Profile) -> Member {
    match profile.label("rank") {
        Some(_) => Member::of(&profile.data.labels),
        None => Member::named(&path.to_string_lossy()),
    }
}

impl Group {
    fn add(&mut self, process: &Member, profile: &Profile, rows: &[usize]) {
        let device_of = |row: usize| profile.data.tracks[profile.data.rows[row].track].device;
        let mut by_path: HashMap<&str, Vec<usize>> = HashMap::with_capacity(rows.len());
        for &row in rows {
            by_path.entry(&profile.paths[row]).or_default().push(row);
        }
        for (path, mut rows) in by_path {
            let place = (process.clone(), rows[0]);
            rows.sort_by_key(|&row| device_of(row));
            let mut is_counted = false;
            for own in rows.chunk_by(|&a, &b| device_of(a) == device_of(b)) {
                let member = if own.len() == rows.len() {
                    process.clone()
                } else {
                    process.on(profile.data.devices[device_of(own[0])].info.id())
                };
                let Some(stats) = profile.sum(own.iter().copied()) else {
                    continue;
                };
                let mut spread = Spread::new(&member, stats, profile.window());
                spread.processes = u64::from(spread.members() > 0 && !is_counted);
                is_counted |= spread.members() > 0;
                self.insert(path, spread, place.clone());
            }
        }
    }

    fn insert(&mut self, path: &str, spread: Spread, place: (Member, usize)) {
        match self.0.entry(path.to_owned()) {
            Entry::Vacant(entry) => _ = entry.insert(Listed { spread, place }),
            Entry::Occupied(entry) => {
                let listed = entry.into_mut();
                listed.spread.merge(spread);
                if place < listed.place {
                    listed.place = place;
                }
            }
        }
    }

    fn in_order(&self) -> Vec<&Spread> {
        let mut listed = Vec::from_iter(&self.0);
        listed.retain(|(_, row)| row.spread.stats().is_listed());
        listed.sort_by_key(|&(path, row)| (row.spread.stats().role(), &row.place, path));
        let stats: Vec<&RegionStats> = listed.iter().map(|(_, row)| row.spread.stats()).collect();
        let index_of: HashMap<_, _> = stats.iter().map(|stats| stats.path()).zip(0..).collect();
        let parent = |stats: &&RegionStats| index_of.get(stats.parent_path()?).copied();
        let order = tree::depth_first(stats.iter().map(parent).enumerate());
        order.into_iter().map(|at| &listed[at].1.spread).collect()
    }
}

impl<'a> FromIterator<&'a Profile> for Ranks {
    fn from_iter<I: IntoIterator<Item = &'a Profile>>(profiles: I) -> Self {
        let mut ranks = Self::new();
        profiles.into_iter().for_each(|profile| ranks.add(profile));
        ranks
    }
}

impl fmt::Display for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table().fmt(f)
    }
}
