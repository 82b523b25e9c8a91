//! Draws a running job's table again whenever it saves.

use std::error::Error;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use timemark::{Folder, Profile, Progress};

use super::Args;
use crate::{inputs, output};

const POLL: Duration = Duration::from_millis(200);
/// Twice the default time between saves.
const SILENCE: Duration = Duration::from_secs(120);
/// To the top left corner of a cleared screen.
const CLEAR: &str = "\x1b[H\x1b[2J";

/// Goes on until every process has saved for the last time, or is known to be gone.
pub(super) fn run(args: &Args) -> Result<(), Box<dyn Error>> {
    if args.files.iter().any(|path| path.as_os_str() == "-") {
        return Err("--follow cannot read stdin again; give it files or a folder".into());
    }
    let is_terminal = io::stdout().is_terminal();
    let (mut seen, mut earlier) = (None, None);
    let mut writers = Vec::new();
    loop {
        // Asked first, since a process that ends saves before it goes.
        let are_gone = !writers.is_empty() && writers.iter().all(Writer::is_gone);
        let now = Some(stamps(&args.files));
        if now == seen && are_gone {
            output::note(
                "timemark: the job is gone, and a process was killed before its last save",
            );
            return Ok(());
        }
        if now == seen {
            thread::sleep(POLL);
            continue;
        }
        writers.clear();
        let is_first = std::mem::replace(&mut seen, now).is_none();
        if let Some(path) = args.files.iter().find(|path| is_yet_to_come(path)) {
            if is_first {
                output::note(format_args!("timemark: waiting for {path:?} to be saved"));
            }
            continue;
        }
        let (files, mut progress) = (inputs::files(&args.files)?, Progress::default());
        for file in &files {
            let profile = Profile::load(file)?;
            progress.add(&profile);
            writers.extend(profile.is_interim().then(|| Writer::of(&profile, file)));
        }
        let table = progress.beside(super::table(&files, args)?.0, earlier.as_ref());
        match is_terminal {
            true => output::print(format_args!("{CLEAR}{table}"))?,
            false => output::print(format_args!("{table}\n"))?,
        }
        if !progress.is_running() {
            return Ok(());
        }
        earlier = Some(progress);
    }
}

/// The process that is to save a file again.
struct Writer {
    /// Its folder in `/proc`, if it is of this host.
    process: Option<PathBuf>,
    was_seen: bool,
    saved: Option<SystemTime>,
}

impl Writer {
    fn of(profile: &Profile, file: &Path) -> Self {
        let host = fs::read_to_string("/proc/sys/kernel/hostname");
        let is_here = host.is_ok_and(|host| Some(host.trim()) == profile.label("host"));
        let pid = profile.label("pid").and_then(|pid| pid.parse::<u32>().ok());
        let process = pid
            .filter(|_| is_here)
            .map(|pid| PathBuf::from(format!("/proc/{pid}")));
        Self {
            was_seen: process.as_deref().is_some_and(Path::exists),
            process,
            saved: fs::metadata(file).and_then(|about| about.modified()).ok(),
        }
    }

    /// One that was never seen may be in a container with our host's name, and go on saving.
    fn is_gone(&self) -> bool {
        let silence = self.saved.and_then(|saved| saved.elapsed().ok());
        let is_absent = self.process.as_deref().is_some_and(|it| !it.exists());
        is_absent && (self.was_seen || silence > Some(SILENCE))
    }
}

fn is_yet_to_come(path: &Path) -> bool {
    !path.exists() || path.is_dir() && Folder::read(path).is_ok_and(|it| it.results().is_empty())
}

/// What changes when a file is saved. One that is still being written has another ending.
fn stamps(paths: &[PathBuf]) -> Vec<(PathBuf, u64, SystemTime)> {
    let files = paths.iter().flat_map(|path| match fs::read_dir(path) {
        Ok(entries) => {
            let inside = entries.flatten().map(|entry| entry.path());
            let is_json = |end: &std::ffi::OsStr| end.eq_ignore_ascii_case("json");
            Vec::from_iter(inside.filter(|path| path.extension().is_some_and(is_json)))
        }
        Err(_) => vec![path.clone()],
    });
    let mut stamps = Vec::from_iter(files.filter_map(|file| {
        let about = fs::metadata(&file).ok()?;
        Some((file, about.len(), about.modified().ok()?))
    }));
    stamps.sort();
    stamps
}
