//! Which run this process is part of.
//!
//! A launcher may say so in `TIMEMARK_RUN`. Else a run is named for its first process: the
//! outermost ancestor in this process group that was started with the same `TIMEMARK_SAVE`. Shells
//! are passed over, since a script that starts a program twice has run it twice.

use std::time::SystemTime;
use std::{env, fs, process};

/// The variable that gives all processes of one command their run's id.
const RUN: &str = "TIMEMARK_RUN";

/// How the id of a run begins that is one rank of a job, whose other ranks have ids of their own.
pub const ONE_RANK: &str = "rank-";

const SHELLS: [&str; 11] = [
    "sh", "ash", "dash", "bash", "zsh", "ksh", "csh", "tcsh", "fish", "make", "busybox",
];

/// What a process knows of its run.
#[derive(Clone, Debug)]
pub struct Run {
    /// The id of the whole run.
    pub(crate) id: String,
    /// The id of a run that is this process alone, unless a launcher gave the id.
    pub(crate) own_id: Option<String>,
    pub(crate) began_us: u64,
    is_worker: bool,
}

impl Run {
    /// Reads the environment, and on Linux `/proc`.
    pub fn find() -> Self {
        let began_us = now_us();
        let this = Process::read(process::id());
        let own_id = match &this {
            Some(this) => this.name(),
            None => format!("{began_us:x}-{}", process::id()),
        };
        let first = this.as_ref().and_then(Process::first_of_run);
        let given = given_id();
        Self {
            own_id: given.is_none().then(|| own_id.clone()),
            id: given.or(first.map(|first| first.name())).unwrap_or(own_id),
            began_us,
            is_worker: this.is_some_and(|this| this.is_worker()),
        }
    }

    /// Whether the process is a copy that its parent made to share out work.
    pub fn is_worker(&self) -> bool {
        self.is_worker
    }
}

pub(crate) fn given_id() -> Option<String> {
    Some(env::var_os(RUN)?.to_string_lossy().trim().to_owned()).filter(|id| !id.is_empty())
}

pub(crate) fn now_us() -> u64 {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_micros() as u64
}

/// A process as `/proc` shows it.
#[derive(Clone)]
struct Process {
    pid: u32,
    parent: u32,
    group: u32,
    start_ticks: u64,
}

impl Process {
    fn read(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The fields from the third on follow the command's name, which may hold anything.
        let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
        Some(Self {
            pid,
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            start_ticks: fields.get(19)?.parse().ok()?,
        })
    }

    /// No other process has it, on any host. A pid alone is used again, in each container at once.
    fn name(&self) -> String {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let boot = boot.split('-').next().unwrap_or_default();
        format!("{boot}-{}-{}", self.pid, self.start_ticks)
    }

    fn list(&self, file: &str) -> Vec<Vec<u8>> {
        let bytes = fs::read(format!("/proc/{}/{file}", self.pid)).unwrap_or_default();
        Vec::from_iter(bytes.split(|&byte| byte == 0).map(<[u8]>::to_vec))
    }

    fn is_shell(&self) -> bool {
        let program = fs::read_link(format!("/proc/{}/exe", self.pid)).unwrap_or_default();
        let name = program.file_stem().unwrap_or_default();
        SHELLS.iter().any(|&shell| name == shell)
    }

    /// A child of `fork` has its parent's arguments, and Python marks those that it spawns.
    fn is_worker(&self) -> bool {
        let arguments = self.list("cmdline");
        arguments.iter().any(|one| one == b"--multiprocessing-fork")
            || Self::read(self.parent).is_some_and(|parent| parent.list("cmdline") == arguments)
    }

    fn first_of_run(&self) -> Option<Self> {
        let path = env::var_os("TIMEMARK_SAVE")?;
        let variable = [b"TIMEMARK_SAVE=", path.as_encoded_bytes()].concat();
        let ancestors = std::iter::successors(Some(self.clone()), |child| {
            // `environ` lacks what a program sets for itself, and so for its workers.
            Self::read(child.parent).filter(|parent| {
                child.is_worker()
                    || parent.group == child.group && parent.list("environ").contains(&variable)
            })
        });
        ancestors.filter(|process| !process.is_shell()).last()
    }
}
