//! The results in a folder, among whatever else lies there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use timemark_core::{Error, ErrorKind, Result};

use super::head::Head;
use super::{disk, template};
use crate::labels::{JOB_ID, Labels, WORLD_SIZE};
use crate::raw::RunData;

/// The saved results in a folder, by name. Hidden files, traces and other JSON are passed over.
///
/// ```no_run
/// use timemark_report::{Folder, Profile, Ranks};
///
/// let mut ranks = Ranks::new();
/// for file in Folder::read("out")?.results() {
///     ranks.add_file(file, &Profile::load(file)?);
/// }
/// # Ok::<(), timemark_core::Error>(())
/// ```
///
/// # How a run's files are named
///
/// Each profiler of one run keeps a file, though `TIMEMARK_SAVE` gave them all `run.json`. The
/// first to save, or rank 0, takes that name. Rank 3 takes `run.rank3.json`, and any other whose
/// name is taken `run.2.json`, and so on. A later run replaces what stands under its own names, and
/// deletes nothing.
///
/// Processes are of one run if they have the same `TIMEMARK_RUN`. Without it, they are if they save
/// to one path at one time. On Linux they also are if one started the others, or if a third started
/// them all and had the same `TIMEMARK_SAVE` or forked them. A shell or `make` does not count, so a
/// script that starts a program twice has run it twice.
#[derive(Clone, Debug)]
pub struct Folder {
    results: Vec<PathBuf>,
    left_out: Vec<PathBuf>,
}

impl Folder {
    /// Looks into each file. Blocks.
    ///
    /// # Errors
    ///
    /// If the folder cannot be read.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let files = entries(path.as_ref())?;
        let found = Vec::from_iter(files.into_iter().filter_map(Found::read));
        let replaced = replaced_runs(&found);
        let has_profile = (found.iter()).any(|file| matches!(file.head, Head::Profile(..)));
        let (left_out, results): (Vec<_>, _) = found.iter().partition(|file| match file.head {
            Head::Suite => has_profile,
            _ => (file.as_saved()).is_some_and(|(_, run)| replaced.contains(&*run.id)),
        });
        let paths = |files: Vec<&Found>| files.iter().map(|file| file.path.clone()).collect();
        Ok(Self {
            results: paths(results),
            left_out: paths(left_out),
        })
    }

    /// Its profiles, or its suites if it has none. A damaged one is among them, and does not load.
    pub fn results(&self) -> &[PathBuf] {
        &self.results
    }

    /// What is left of runs that a later one replaced, and suites that lie among profiles.
    pub fn left_out(&self) -> &[PathBuf] {
        &self.left_out
    }
}

/// The results that a user means by naming a folder, and a warning if that leaves any out.
///
/// # Errors
///
/// If the folder cannot be read, or has none.
pub fn results_in(path: &Path) -> Result<(Vec<PathBuf>, Option<String>)> {
    let Folder { results, left_out } = Folder::read(path)?;
    if results.is_empty() {
        let message = format!("the folder {path:?} holds no .json file with a result");
        return Err(Error::new(ErrorKind::Misuse, message));
    }
    let warning = left_out.split_first().map(|(first, more)| {
        let more = match more.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        format!(
            "timemark: left out {first:?}{more}: a folder stands for the profiles of the latest run \
             under each path; name a file to read it"
        )
    });
    Ok((results, warning))
}

/// The files that the run `id` has saved under the path `template`. Given its one `rank`, it does not
/// open the files that are named for others.
///
/// # Errors
///
/// If the folder cannot be read.
pub fn files_of_run(template: &Path, id: &str, rank: Option<&str>) -> Result<Vec<PathBuf>> {
    let name = Path::new(template.file_name().unwrap_or_default());
    let name = template::fill(name, "rank", rank.unwrap_or("{"));
    let name = name.to_string_lossy();
    // Up to where a label or a number may follow.
    let stem = name.split(['{', '.']).next().unwrap_or_default();
    let mut files = entries(template.parent().unwrap_or(template))?;
    files
        .retain(|file| (file.file_name()).is_some_and(|it| it.to_string_lossy().starts_with(stem)));
    let found = files.into_iter().filter_map(Found::read);
    let own = found.filter(|file| file.as_saved().is_some_and(|(_, run)| run.id == id));
    Ok(own.map(|file| file.path).collect())
}

fn entries(path: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> =
        entries.map_err(|error| disk::at("read", path, &disk::io_error(error)))?;
    files.sort();
    Ok(files)
}

struct Found {
    path: PathBuf,
    head: Head,
}

impl Found {
    fn read(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        let is_json = name.ends_with(".json");
        // macOS puts hidden files of its own beside a copy.
        if name.starts_with('.') || !path.is_file() || !(is_json || disk::begins_an_object(&path)) {
            return None;
        }
        let head = Head::read(&path);
        let found = Self { path, head };
        let counts = is_json && !matches!(found.head, Head::Other) || found.as_saved().is_some();
        counts.then_some(found)
    }

    /// Its labels and its run, if it still has the name that `TIMEMARK_SAVE` gave it.
    fn as_saved(&self) -> Option<(&Labels, &RunData)> {
        let Head::Profile(labels, Some(run)) = &self.head else {
            return None;
        };
        (self.path.file_name()?.to_string_lossy() == run.name).then_some((labels, run))
    }
}

/// The ids of the runs that had ended when another began to save under the same path.
fn replaced_runs(found: &[Found]) -> BTreeSet<&str> {
    // The files of each run under each path.
    let mut series: BTreeMap<&str, BTreeMap<&str, Vec<_>>> = BTreeMap::new();
    for (labels, run) in found.iter().filter_map(Found::as_saved) {
        let runs = series.entry(&run.series).or_default();
        runs.entry(&run.id).or_default().push((labels, run));
    }
    let mut replaced = BTreeSet::new();
    for runs in series.values() {
        for (&id, files) in runs {
            let last = files.iter().max_by_key(|(_, run)| run.saved_us);
            let others = runs.iter().filter(|(other, _)| **other != id);
            let mut others = others.flat_map(|(_, files)| files);
            if last.is_some_and(|last| others.any(|other| replaces(*other, *last))) {
                replaced.insert(id);
            }
        }
    }
    replaced
}

fn replaces((labels, run): (&Labels, &RunData), (old_labels, old): (&Labels, &RunData)) -> bool {
    // Ranks that no one process started have ids of their own, and need not run at one time. But
    // none began before the job whose file another of them replaced had ended.
    let may_be_of_one_job = || {
        let same = |key| labels.get(key) == old_labels.get(key);
        !same("rank")
            && same(WORLD_SIZE)
            && same(JOB_ID)
            && run
                .replaced_us
                .is_none_or(|saved_us| saved_us < old.began_us)
    };
    old.saved_us < run.began_us && !may_be_of_one_job()
}
