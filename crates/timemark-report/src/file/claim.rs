//! The file that one profiler saves to again and again, among others that were given its path.
//!
//! It takes the first of `run.json`, `run.2.json`, ... that is free or an earlier run's. Its owner
//! holds a shared lock on a file, and whoever is about to replace one holds an exclusive lock.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use timemark_core::Result;

use super::head::Head;
use super::{disk, encode_profile, template};
use crate::labels::{Labels, WORLD_SIZE};
use crate::raw::{ProfileData, RunData};
use crate::run::{Run, now_us};

/// How often it looks again at a name that another process is taking, before it tries the next.
const RETRIES: u32 = 200;
const PAUSE: Duration = Duration::from_millis(10);

/// Where a profiler saves.
#[derive(Debug)]
pub struct Claim {
    template: PathBuf,
    run: Run,
    held: Option<Held>,
}

#[derive(Debug)]
struct Held {
    /// The first choice of a name, which changes if the process learns its rank late.
    wanted: PathBuf,
    path: PathBuf,
    replaced_us: Option<u64>,
    lock: Option<File>,
}

/// What stands under a name.
enum Standing {
    Nothing,
    /// An earlier run's file, with our lock on it and when it was saved.
    Earlier(Option<File>, Option<u64>),
    /// The file of a process of this run, or of one that runs beside it.
    Taken(Option<RunData>),
    Changing,
}

impl Claim {
    /// Touches no file yet.
    pub fn new(template: PathBuf, mut run: Run) -> Self {
        // Whoever asks for a file for each process may be collecting runs.
        if let Some(id) = run
            .own_id
            .as_ref()
            .filter(|_| template::has_key(&template, "pid"))
        {
            run.id.clone_from(id);
        }
        let held = None;
        Self {
            template,
            run,
            held,
        }
    }

    /// Whether it is a pipe or a device, to which each save would add a profile.
    pub fn is_stream(&self) -> bool {
        disk::is_stream(&self.template)
    }

    /// Saves `data`. Returns the path if this save took it in place of one that another has.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn save(&mut self, mut data: ProfileData) -> Result<Option<&Path>> {
        let path = disk::target(&self.template, &data.labels)?;
        if self.is_stream() {
            return disk::put_result(&path, &encode_profile(&data), true).map(|()| None);
        }
        let wanted = self.with_rank(path, &data.labels);
        if let Some(mut held) = self.held.take_if(|held| held.wanted == wanted) {
            let written = self.write(&mut held, &mut data, true);
            self.held = Some(held);
            return written.map(|()| None);
        }
        let held = self.take_name(wanted, &mut data)?;
        if let Some(before) = self.held.take() {
            // Its own file, all of which the new one holds.
            _ = fs::remove_file(before.path);
        }
        let held = self.held.insert(held);
        Ok((held.path != held.wanted).then_some(&held.path))
    }

    /// Adds to the file that it last saved that the run failed.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn mark_failed(&mut self, failure: &str) -> Result<()> {
        let saved = self
            .held
            .as_ref()
            .map(|held| crate::Profile::load(&held.path));
        // The program may have moved it away.
        let Some(Ok(mut saved)) = saved else {
            return Ok(());
        };
        saved.data.failure = Some(failure.to_owned());
        self.save(*saved.data).map(drop)
    }

    /// Closes the file. The run's id in it still keeps this run from replacing it.
    pub fn close(&mut self) {
        self.held.iter_mut().for_each(|held| held.lock = None);
    }

    fn take_name(&mut self, wanted: PathBuf, data: &mut ProfileData) -> Result<Held> {
        let (mut number, mut retries) = (1, 0);
        loop {
            let path = match number {
                1 => wanted.clone(),
                _ => with_suffix(&wanted, &number.to_string()),
            };
            let (replaces, _lock, replaced_us) = match self.standing(&path) {
                Standing::Nothing => (false, None, None),
                Standing::Earlier(lock, saved_us) => (true, lock, saved_us),
                Standing::Changing if retries < RETRIES => {
                    retries += 1;
                    thread::sleep(PAUSE);
                    continue;
                }
                other => {
                    if let Standing::Taken(Some(run)) = other {
                        self.join(run);
                    }
                    (number, retries) = (number + 1, 0);
                    continue;
                }
            };
            let mut held = Held {
                wanted: wanted.clone(),
                path,
                replaced_us,
                lock: None,
            };
            let written = self.write(&mut held, data, replaces);
            let exists = |error: &timemark_core::Error| {
                error.io_kind() == Some(io::ErrorKind::AlreadyExists) && held.path.exists()
            };
            // Else another process came first.
            if replaces || !written.as_ref().is_err_and(exists) {
                return written.map(|()| held);
            }
        }
    }

    fn standing(&self, path: &Path) -> Standing {
        if path.symlink_metadata().is_err() {
            return Standing::Nothing;
        }
        // NFS gives an exclusive lock only to a writer. With no locks, the ids and times decide.
        let file = File::options().read(true).write(true).open(path).ok();
        let is_held = |file: &&File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        let held = file.as_ref().filter(is_held);
        if held.is_some_and(|file| file.try_lock_shared().is_err()) {
            return Standing::Changing;
        }
        // By its name and after the lock, since it may just have been replaced.
        let run = match Head::read(path) {
            Head::Profile(_, run) => run,
            _ => None,
        };
        let is_of_now = |run: &RunData| {
            run.id == self.run.id || (self.run.began_us..=now_us()).contains(&run.saved_us)
        };
        if held.is_some() || run.as_ref().is_some_and(is_of_now) {
            return Standing::Taken(run);
        }
        Standing::Earlier(file, run.map(|run| run.saved_us))
    }

    /// Processes that share a path at one time are one run, unless a launcher says otherwise.
    fn join(&mut self, other: RunData) {
        if self.run.own_id.is_some() && self.held.is_none() {
            self.run.id = other.id;
            self.run.began_us = self.run.began_us.min(other.began_us);
        }
    }

    fn write(&self, held: &mut Held, data: &mut ProfileData, replaces: bool) -> Result<()> {
        let name_of = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
        let mut labels = data.labels.clone();
        labels.insert("rank".to_owned(), "{rank}".to_owned());
        data.run = Some(RunData {
            id: self.run.id.clone(),
            began_us: self.run.began_us,
            saved_us: now_us(),
            replaced_us: held.replaced_us,
            series: name_of(&template::expand(&self.template, &labels)),
            name: name_of(&held.path),
        });
        disk::put_result(&held.path, &encode_profile(data), replaces)?;
        held.lock = File::open(&held.path).ok();
        _ = held.lock.as_ref().map(File::try_lock_shared);
        Ok(())
    }

    /// Gives each rank but the first a name of its own, unless the path does. So ranks never
    /// contend, which across hosts they could not safely do.
    fn with_rank(&self, path: PathBuf, labels: &Labels) -> PathBuf {
        let rank = labels.get("rank").map_or("0", |rank| rank.trim());
        let keys = ["rank", "pid"];
        // As in `run-$SLURM_PROCID.json`.
        let is_rank = |digits: &str| digits.trim_start_matches('0') == rank;
        let spells_rank = self.template.iter().rev().take(2).any(|part| {
            let part = part.to_string_lossy();
            part.split(|letter: char| !letter.is_ascii_digit())
                .any(is_rank)
        });
        // A number in the path may be there by chance, as in `exp1/`: then two ranks meet here.
        let is_anothers = || match Head::read(&path) {
            Head::Profile(theirs, _) => {
                let ranks = labels.get("rank").zip(theirs.get("rank"));
                ranks.is_some_and(|(ours, theirs)| ours != theirs)
                    && labels.get(WORLD_SIZE) == theirs.get(WORLD_SIZE)
                    && self.held.as_ref().is_none_or(|held| held.path != path)
            }
            _ => false,
        };
        let has_key = |key: &&str| template::has_key(&self.template, key);
        if keys.iter().any(has_key) || (rank == "0" || spells_rank) && !is_anothers() {
            return path;
        }
        with_suffix(&path, &format!("rank{}", template::as_name(rank)))
    }
}

/// `run.json` as `run.SUFFIX.json`.
fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    for part in [suffix.as_ref()].into_iter().chain(path.extension()) {
        name.push(".");
        name.push(part);
    }
    path.with_file_name(name)
}
