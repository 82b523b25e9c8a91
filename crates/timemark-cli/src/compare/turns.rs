//! `timemark compare --run`: runs two commands in turns until the verdict is sure.

use std::error::Error;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use timemark::{Compare, Comparison, Profile};
use timemark_report::raw::{self, Turn, Turns};

use super::Running;
use crate::run::launch::{self, Ended, Injector};
use crate::{Outcome, output};

const SIDES: [&str; 2] = ["old", "new"];
const MOST_ROUNDS: usize = 50;
const MOST_TIME: Duration = Duration::from_secs(600);
/// How much of a failed command's output is shown.
const TAIL_BYTES: u64 = 2_000;

/// Why a round was not finished.
enum Stop {
    Interrupted,
    /// The command of this side, with the end of what it wrote.
    Failed(usize, ExitStatus, String),
    Error(Box<dyn Error>),
}

impl<E: Into<Box<dyn Error>>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

struct Runner<'a> {
    commands: [&'a OsStr; 2],
    options: &'a Running,
    injector: Injector,
    /// Whether any run was seen to use a device or a region. If none does, none is traced again.
    is_traced: bool,
}

/// Takes turns, and gives the comparison to `report`.
pub(super) fn run(
    commands: [&OsStr; 2],
    compare: Compare,
    options: &Running,
    report: impl FnOnce(&Comparison) -> Outcome,
) -> Outcome {
    if commands
        .iter()
        .any(|it| it.as_encoded_bytes().trim_ascii().is_empty())
    {
        return Err("a command is empty; give two, as in --run './old input' './new input'".into());
    }
    let mut turns = Turns::new(compare)?;
    let folders = options.save.as_deref().map(folders).transpose()?;
    let mut runner = Runner {
        commands,
        options,
        injector: Injector::new()?,
        is_traced: true,
    };
    match runner.take_turns(&mut turns, folders.as_ref()) {
        Ok(Some(sure)) => report(&sure),
        Ok(None) => {
            let (rounds, outcome) = (turns.rounds(), report(&turns.finish()?));
            output::note(format_args!(
                "a limit was reached in round {rounds}; --max-rounds and --max-time allow more"
            ));
            outcome
        }
        Err(Stop::Interrupted) => {
            if turns.rounds() > 0 {
                report(&turns.finish()?)?;
            }
            output::note("interrupted before the verdict was sure");
            Ok(ExitCode::from(130))
        }
        Err(Stop::Failed(side, status, tail)) => {
            let (name, command) = (SIDES[side], commands[side]);
            let failure = format!("the {name} command {command:?} failed ({status}){tail}");
            // A shell's statuses for what it cannot run.
            if side == 0 || matches!(status.code(), Some(126 | 127)) {
                return Err(failure.into());
            }
            output::note(failure);
            Ok(ExitCode::FAILURE)
        }
        Err(Stop::Error(error)) => Err(error),
    }
}

/// Those of the two sides. Earlier runs in them would later be compared with these.
fn folders(save: &Path) -> Result<[PathBuf; 2], String> {
    let folders = SIDES.map(|side| raw::at_home(save).join(side));
    for folder in &folders {
        let files = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder));
        let mut files = files.map_err(|why| format!("cannot save in {folder:?}: {why}"))?;
        if files.next().is_some() {
            return Err(format!("{folder:?} is not empty; give --save a new folder"));
        }
    }
    Ok(folders)
}

impl Runner<'_> {
    /// `None` if a limit came first.
    fn take_turns(
        &mut self,
        turns: &mut Turns,
        folders: Option<&[PathBuf; 2]>,
    ) -> Result<Option<Comparison>, Stop> {
        let (began, most_time) = (Instant::now(), self.options.max_time.unwrap_or(MOST_TIME));
        let most_rounds = self.options.max_rounds.map_or(MOST_ROUNDS, usize::from);
        let style =
            ProgressStyle::with_template("{bar:30} round {pos} of at most {len}, {elapsed}");
        let bar = ProgressBar::new(most_rounds as u64).with_style(style?);
        let bar = bar.with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_secs(1));

        // These fill caches, and do not count.
        let warm = [self.traced(0, None)?, self.traced(1, None)?];
        self.is_traced = warm.iter().any(|(_, profiles)| !profiles.is_empty());
        loop {
            bar.inc(1);
            let round_began = Instant::now();
            let name = format!("round{:03}-{{rank}}.json", turns.rounds() + 1);
            let files = folders.map(|both| both.each_ref().map(|folder| folder.join(&name)));
            turns.add(self.round(files)?)?;
            let has_time = began.elapsed() + round_began.elapsed() <= most_time;
            if let sure @ Some(_) = turns.if_sure()? {
                return Ok(sure);
            }
            if turns.rounds() >= most_rounds || !has_time {
                return Ok(None);
            }
        }
    }

    fn round(&self, files: Option<[PathBuf; 2]>) -> Result<[Turn; 2], Stop> {
        let mut round = <[Turn; 2]>::default();
        // The runs of a pair are neighbours, so that the host has little time to drift.
        for side in shuffled() {
            let (mut command, output) = self.command(side)?;
            round[side].untraced = check(side, &launch::untraced(&mut command)?, output)?;
        }
        for side in shuffled().into_iter().filter(|_| self.is_traced) {
            let file = files.as_ref().map(|files| &*files[side]);
            (round[side].traced, round[side].profiles) = self.traced(side, file)?;
        }
        Ok(round)
    }

    fn traced(&self, side: usize, save: Option<&Path>) -> Result<(Duration, Vec<Profile>), Stop> {
        let (mut command, output) = self.command(side)?;
        let (ended, saved) = (self.injector).traced(&mut command, &self.options.recording, save)?;
        let wall = check(side, &ended, output)?;
        let profiles: timemark::Result<_> = saved.files.iter().map(Profile::load).collect();
        Ok((wall, profiles?))
    }

    /// With the file that takes all of its output.
    fn command(&self, side: usize) -> std::io::Result<(Command, File)> {
        let (mut command, output) = (Command::new("/bin/sh"), tempfile::tempfile()?);
        command
            .arg("-c")
            .arg(self.commands[side])
            .stdin(Stdio::null());
        command
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?);
        Ok((command, output))
    }
}

fn shuffled() -> [usize; 2] {
    if fastrand::bool() { [0, 1] } else { [1, 0] }
}

/// The wall time of a run that ended well.
fn check(side: usize, ended: &Ended, mut output: File) -> Result<Duration, Stop> {
    if ended.was_stopped {
        return Err(Stop::Interrupted);
    }
    if ended.status.success() {
        return Ok(ended.wall);
    }
    let (length, mut tail) = (output.metadata()?.len(), Vec::new());
    output.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES)))?;
    output.take(TAIL_BYTES).read_to_end(&mut tail)?;
    let tail = match String::from_utf8_lossy(&tail).trim_end() {
        "" => String::new(),
        text => format!("; its output ends:\n{text}"),
    };
    Err(Stop::Failed(side, ended.status, tail))
}
