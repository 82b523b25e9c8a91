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
/// them. What the processes of one run saved by themselves is one job, with ranks or without. Any
/// other profile with no `rank` is a job by itself.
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
///
/// Profiles between which nothing ran for over 5 s are of different jobs. That is 60 s across
/// hosts, whose clocks differ, and 10 minutes under one `job_id`.
///
/// # The labels
///
/// They come from the launcher, unless the program sets them.
///
/// | Launcher | `rank` | `world_size` | `job_id` |
/// |---|---|---|---|
/// | torchrun | `RANK` | `WORLD_SIZE`, which must be set | `TORCHELASTIC_RUN_ID` |
/// | Lightning | `LOCAL_RANK`; after the first node, `NODE_RANK`.`LOCAL_RANK` | `WORLD_SIZE`, which must be set | |
/// | Open MPI | `OMPI_COMM_WORLD_RANK` | `OMPI_COMM_WORLD_SIZE` | `PMIX_NAMESPACE`, `OMPI_MCA_ess_base_jobid` |
/// | MPICH | `PMI_RANK` | `PMI_SIZE` | `PMI_KVSNAME`, `PMI_JOBID` |
/// | PMIx | `PMIX_RANK` | `SLURM_STEP_NUM_TASKS` | `PMIX_NAMESPACE` |
/// | Slurm | `SLURM_PROCID` | `SLURM_STEP_NUM_TASKS`, `SLURM_NTASKS` | `SLURM_JOB_ID` and `SLURM_STEP_ID` |
///
/// `TIMEMARK_RUN` is the `job_id` where the launcher gives none. Launchers nest, so the first row
/// that is set counts, unless it is a `RANK` that MPI's or Slurm's processes all inherited. Of
/// these launchers, the tests run only Open MPI, and set the others' variables.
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

/// The first few of `ranks`, as `1, 2`.
pub fn listed(ranks: impl Iterator<Item = u64>) -> Option<String> {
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
    /// If it is not 0, `rank` counts from the first on this node.
    node: u64,
    run: Option<String>,
    size: Option<u64>,
    job_id: Option<String>,
    host: Option<String>,
    folder: Option<PathBuf>,
}

impl Identity {
    pub(crate) fn new(labels: &Labels, path: Option<&Path>) -> Self {
        let on_node = labels.get("rank").and_then(|rank| {
            let (node, rank) = rank.split_once('.')?;
            Some((node.parse().ok()?, Some(rank.parse().ok()?)))
        });
        let (node, rank) = on_node.unwrap_or((0, Member::of(labels).rank));
        let size = labels
            .get(WORLD_SIZE)
            .and_then(|size| size.trim().parse().ok());
        let path = path.and_then(|path| std::path::absolute(path).ok());
        Self {
            ran_ns: None,
            rank,
            node,
            run: None,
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
            run: data.run.as_ref().map(|run| run.id.clone()),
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
    let results = with_whole_ranks(results.into_iter().cloned().collect());
    let leaders = leaders(&results);
    let mut all: Group = results.iter().enumerate().collect();
    all.retain(|&(index, _)| leaders[index] == index);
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
    let mut followers: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (index, leader) in leaders.into_iter().enumerate() {
        followers.entry(leader).or_default().push(index);
    }
    for job in &mut jobs {
        let members = job.members.iter().flat_map(|leader| &followers[leader]);
        job.members = members.copied().collect();
        job.members.sort_unstable();
        if job.ranks.is_empty() && job.members.len() > 1 {
            job.name = format!("a job ({} profiles)", grouped(job.members.len() as u64));
        }
    }
    jobs.sort_by_key(|job| job.members[0]);
    jobs
}

/// Numbers the ranks that knew only their place on a node. All nodes of a job have as many.
fn with_whole_ranks(mut results: Vec<Identity>) -> Vec<Identity> {
    let mut last_on_a_node = BTreeMap::new();
    for result in results.iter().filter(|result| result.node > 0) {
        let last = last_on_a_node.entry(result.size).or_insert(0);
        *last = result.rank.unwrap_or(0).max(*last);
    }
    for result in results.iter_mut().filter(|result| result.node > 0) {
        let each = last_on_a_node[&result.size].saturating_add(1);
        let before = result.node.saturating_mul(each);
        result.rank = result.rank.map(|rank| rank.saturating_add(before));
    }
    results
}

/// For each result, the one that stands for it: the first of its run and rank, since a rank's
/// children inherit its number. One with no rank goes with any rank of its run.
fn leaders(results: &[Identity]) -> Vec<usize> {
    let mut runs: BTreeMap<_, BTreeMap<Option<u64>, usize>> = BTreeMap::new();
    for (index, result) in results.iter().enumerate() {
        if let Some(run) = &result.run {
            let ranks = runs.entry(run).or_default();
            ranks.entry(result.rank).or_insert(index);
        }
    }
    let leader = |result: &Identity| {
        let ranks = runs.get(result.run.as_ref()?)?;
        match result.rank {
            Some(_) => ranks.get(&result.rank),
            None => ranks.values().next_back(),
        }
    };
    let results = results.iter().enumerate();
    Vec::from_iter(results.map(|(index, result)| *leader(result).unwrap_or(&index)))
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
        let run = &group[0].1.run;
        let is_one_run = run.is_some() && group.iter().all(|(_, result)| result.run == *run);
        return Some(by_pauses(group)).filter(|parts| !is_one_run && several(parts));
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
    let members = Vec::from_iter(group.iter().map(|&(index, _)| index));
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
