//! Sorts results into jobs: the ranks that ran together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::Profile;
use crate::labels::{JOB_ID, Labels, Member, WORLD_SIZE};
use crate::units::{counted, grouped};

/// The most ranks that a sentence lists.
const LISTED: usize = 8;
const NS_PER_S: u64 = 1_000_000_000;

/// Sorts profiles into the jobs that they came from. It keeps no profile.
///
/// Profiles are of one job if their `job_id` and `world_size` labels agree, no rank repeats, and
/// they ran at one time. Where ranks repeat, the files' folders and then their start times part
/// them. A profile with no `rank` is a job by itself.
///
/// ```no_run
/// use timemark_report::{Jobs, Profile};
///
/// let mut jobs = Jobs::new();
/// for file in ["run-0.json", "run-1.json"] {
///     jobs.add(&Profile::load(file)?, Some(file.as_ref()));
/// }
/// for job in jobs.group() {
///     println!("{} lacks {:?}", job.name(), job.absent_ranks().next());
/// }
/// # Ok::<(), timemark_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Jobs(Vec<Identity>);

impl Jobs {
    /// No profile yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a profile, with the path that it was read from if it has one.
    pub fn add(&mut self, profile: &Profile, path: Option<&Path>) {
        self.0.push(Identity::of_profile(profile, path));
    }

    /// The jobs, in the order in which their first profiles were added.
    pub fn group(&self) -> Vec<Job> {
        group(&self.0)
    }
}

/// The profiles of one run of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    members: Vec<usize>,
    name: String,
    pub(crate) ranks: BTreeSet<u64>,
    /// How many ranks its files say that it had.
    pub(crate) size: Option<u64>,
}

impl Job {
    /// Its profiles, numbered from 0 in the order in which they were added.
    pub fn members(&self) -> &[usize] {
        &self.members
    }

    /// What tells it from others, such as `job 8812.0 (4 ranks)`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The ranks that gave no profile, rising. Where the files do not hold the job's size, only
    /// those below the highest of several can be known.
    pub fn absent_ranks(&self) -> impl Iterator<Item = u64> {
        let highest = self.ranks.last().filter(|_| self.ranks.len() > 1);
        let end = self.size.or(highest.copied()).unwrap_or(0);
        (0..end).filter(|rank| !self.ranks.contains(rank))
    }

    /// The first absent ranks, as `1, 2`.
    pub(crate) fn absent_text(&self) -> Option<String> {
        listed(self.absent_ranks())
    }
}

pub(crate) fn listed(ranks: impl Iterator<Item = u64>) -> Option<String> {
    let mut listed = Vec::from_iter(ranks.take(LISTED + 1).map(|rank| rank.to_string()));
    if let Some(last) = listed.get_mut(LISTED) {
        *last = "and more".to_owned();
    }
    (!listed.is_empty()).then(|| listed.join(", "))
}

/// What tells the job that a result came from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Identity {
    /// Its start and its end by the system's clock. A suite has none.
    ran_ns: Option<(u64, u64)>,
    rank: Option<u64>,
    size: Option<u64>,
    job_id: Option<String>,
    host: Option<String>,
    folder: Option<PathBuf>,
}

impl Identity {
    pub(crate) fn new(labels: &Labels, path: Option<&Path>) -> Self {
        let rank = Member::of(labels).rank;
        let size = labels
            .get(WORLD_SIZE)
            .and_then(|size| size.trim().parse().ok());
        let path = path.and_then(|path| std::path::absolute(path).ok());
        Self {
            ran_ns: None,
            rank,
            size: size.filter(|&size| rank.is_some_and(|rank| rank < size)),
            job_id: labels.get(JOB_ID).cloned(),
            host: labels.get("host").cloned(),
            folder: path.and_then(|path| Some(path.parent()?.to_owned())),
        }
    }

    pub(crate) fn of_profile(profile: &Profile, path: Option<&Path>) -> Self {
        let data = &profile.data;
        Self {
            ran_ns: data
                .start_unix_ns
                .map(|ns| (ns, ns.saturating_add(data.wall_ns))),
            ..Self::new(&data.labels, path)
        }
    }

    fn start_ns(&self) -> u64 {
        self.ran_ns.map_or(0, |(start_ns, _)| start_ns)
    }
}

/// Results with their numbers, by rising start.
type Group<'a> = Vec<(usize, &'a Identity)>;

pub(crate) fn group<'a>(results: impl IntoIterator<Item = &'a Identity>) -> Vec<Job> {
    let mut all: Group = results.into_iter().enumerate().collect();
    all.sort_by_key(|(_, result)| result.start_ns());
    let mut unsorted = part_by(all, |index, result| match result.rank {
        Some(_) => Ok((&result.job_id, result.size)),
        None => Err(index),
    });
    let mut jobs = Vec::new();
    while let Some(group) = unsorted.pop() {
        match split(&group) {
            Some(parts) => unsorted.extend(parts),
            None => jobs.push(job(&group)),
        }
    }
    jobs.sort_by_key(|job| job.members[0]);
    jobs
}

fn part_by<'a, K: Ord>(
    group: Group<'a>,
    mut key: impl FnMut(usize, &'a Identity) -> K,
) -> Vec<Group<'a>> {
    let mut parts: BTreeMap<K, Group> = BTreeMap::new();
    for (index, result) in group {
        parts
            .entry(key(index, result))
            .or_default()
            .push((index, result));
    }
    parts.into_values().collect()
}

/// Parts `group` by the best evidence that it is of several jobs. `None` if it is of one.
fn split<'a>(group: &Group<'a>) -> Option<Vec<Group<'a>>> {
    let by_rank = part_by(group.clone(), |_, result| result.rank);
    let several = |parts: &Vec<Group>| parts.len() > 1;
    if by_rank.len() == group.len() {
        return Some(by_pauses(group)).filter(several);
    }
    // A folder may hold a job, or else the files of one rank or one host.
    let by_folder = part_by(group.clone(), |_, result| &result.folder);
    let moves = |own: &Group| {
        own.iter()
            .any(|(_, result)| result.folder != own[0].1.folder)
    };
    let shared = |own: &Group| own.iter().any(|(_, result)| result.rank != own[0].1.rank);
    if by_rank.iter().any(moves) && by_folder.iter().any(shared) {
        return Some(by_folder);
    }
    if by_rank.iter().all(|own| own.len() == by_rank[0].len()) {
        // The first result of each rank is of the first job, and so on.
        let mut seen: BTreeMap<_, usize> = BTreeMap::new();
        return Some(part_by(group.clone(), |_, result| {
            *seen
                .entry(result.rank)
                .and_modify(|count| *count += 1)
                .or_default()
        }));
    }
    // A job began between the first two results of some rank: at the longest pause, or else last.
    let mut seen = BTreeMap::new();
    let mut places = group.iter().enumerate();
    let between = places.find_map(|(at, (_, result))| Some(seen.insert(result.rank, at)? + 1..=at));
    let pause_s = |&at: &usize| (group[at].1.start_ns() - group[at - 1].1.start_ns()) / NS_PER_S;
    let (earlier, later) = group.split_at(between?.max_by_key(pause_s)?);
    Some(vec![earlier.to_vec(), later.to_vec()])
}

/// Parts `group` wherever nothing ran for longer than the start of a job, and its clocks, explain.
fn by_pauses<'a>(group: &Group<'a>) -> Vec<Group<'a>> {
    let first = group[0].1;
    let slack_s = match first.job_id {
        // Some launchers give every job the same id.
        Some(_) => 600,
        None if group.iter().any(|(_, result)| result.host != first.host) => 60,
        None => 5,
    };
    let (mut part, mut latest_ns) = (0, None::<u64>);
    part_by(group.clone(), |_, result| {
        if let Some((start_ns, end_ns)) = result.ran_ns {
            let pause_ns = latest_ns.map_or(0, |latest_ns| start_ns.saturating_sub(latest_ns));
            part += usize::from(pause_ns > slack_s * NS_PER_S);
            latest_ns = latest_ns.max(Some(end_ns));
        }
        part
    })
}

fn job(group: &Group) -> Job {
    let first = group[0].1;
    let ranks = BTreeSet::from_iter(group.iter().filter_map(|(_, result)| result.rank));
    let mut members = Vec::from_iter(group.iter().map(|&(index, _)| index));
    members.sort_unstable();
    let id = first
        .job_id
        .as_ref()
        .map_or("a job".to_owned(), |id| format!("job {id}"));
    let given = ranks.len() as u64;
    let extent = match (first.size, listed(ranks.iter().copied())) {
        (Some(size), _) if size == given => counted(size, "rank"),
        (Some(size), Some(ranks)) => format!("rank {ranks} of {}", grouped(size)),
        (None, Some(ranks)) => format!("rank {ranks}"),
        (_, None) => "one process".to_owned(),
    };
    Job {
        members,
        name: format!("{id} ({extent})"),
        ranks,
        size: first.size,
    }
}
