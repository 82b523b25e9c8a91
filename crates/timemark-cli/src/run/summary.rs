//! Runs the command, and says on stderr what its processes recorded.

use std::collections::BTreeSet;
use std::error::Error;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use timemark::{DeviceKind, Jobs, Profile, Ranks, View};
use timemark_report::raw::{self, Scaled};

use super::args::Args;
use super::launch::{Ended, Injector, NotStarted, Profiles};
use super::signals;
use crate::format::Format;
use crate::{Outcome, output};

/// The rows of a table that fits a screen.
const MOST_ROWS: usize = 40;
const HOST_ONLY: &str = "of HIP and the MLU, `run` sees only the host";

pub(crate) fn run(args: Args) -> Outcome {
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    let traced = Injector::new()
        .map_err(Box::from)
        .and_then(|it| it.traced(&mut command, &args.recording, args.save.as_deref()));
    let (ended, profiles) = match traced {
        Ok(traced) => traced,
        Err(error) => {
            output::note(format_args!("error: {error}"));
            // As `time` and `env` have them.
            let status = match error.downcast_ref() {
                Some(NotStarted(_, why)) if why.kind() == ErrorKind::NotFound => 127,
                Some(_) => 126,
                None => 125,
            };
            return Ok(ExitCode::from(status));
        }
    };
    // The status stays the command's.
    match summary(&args, &ended, &profiles) {
        Ok(lines) => output::note(lines.join("\n")),
        Err(error) => output::note(format_args!("error: {error}")),
    }
    drop(profiles);
    Ok(signals::end_as(ended.status))
}

/// What is kept of each profile, so that a large job needs little memory.
struct Process<'a> {
    file: &'a PathBuf,
    rank: Option<String>,
    used_a_device: bool,
    has_regions: bool,
    has_steps: bool,
}

fn summary(args: &Args, ended: &Ended, profiles: &Profiles) -> Result<Vec<String>, Box<dyn Error>> {
    let (mut jobs, mut processes, mut causes) = (Jobs::new(), Vec::new(), BTreeSet::new());
    for file in &profiles.files {
        let profile = Profile::load(file)?;
        jobs.add(&profile, Some(file));
        let (used_a_device, has_regions) = (used_a_device(&profile), !profile.regions().is_empty());
        if !used_a_device && !has_regions {
            causes.extend(profile.errors().map(|(why, _)| format!("timemark: {why}")));
            continue;
        }
        processes.push(Process {
            file,
            rank: profile.label("rank").map(str::to_owned),
            used_a_device,
            has_regions,
            has_steps: profile.steps() > 0,
        });
    }
    if processes.is_empty() {
        let nothing = causes.is_empty().then(|| nothing(args, ended));
        return Ok(Vec::from_iter(causes.into_iter().chain(nothing)));
    }

    // A launcher or a loader of data is no peer of the processes that use devices.
    let with_devices = processes.iter().filter(|it| it.used_a_device);
    let with_devices = BTreeSet::from_iter(with_devices.map(|it| &it.rank));
    let (shown, helpers): (Vec<_>, Vec<_>) = processes.iter().partition(|it| {
        let is_own_rank = it.rank.is_some() && !with_devices.contains(&it.rank);
        it.used_a_device || is_own_rank || with_devices.is_empty()
    });
    let mut lines = vec![table(args, &shown)?];
    lines.extend(causes);
    let mut note = |note: String| lines.push(format!("timemark: {note}"));
    if with_devices.is_empty() {
        // The table says that it has no device's time.
        note(format!("only CUDA and OpenCL are traced; {HOST_ONLY}"));
    }
    if !helpers.is_empty() {
        let count = helpers.len();
        note(format!("processes that used no device are left out: {count}"));
    }
    if let Some(step) = &args.recording.step
        && !shown.iter().any(|it| it.has_steps)
    {
        note(format!("no region named {step:?} ran, so there are no steps"));
    }
    let jobs = jobs.group();
    let absent = jobs.iter().filter_map(|job| raw::listed(job.absent_ranks()));
    for ranks in absent.filter(|_| !profiles.is_one_rank) {
        note(format!(
            "rank {ranks} gave no profile; to reach other nodes, put `timemark run --save FOLDER` \
             inside the launcher, with a folder that they share, and then `timemark show FOLDER`"
        ));
    }
    Ok(lines)
}

fn used_a_device(profile: &Profile) -> bool {
    let is_real = |info: &timemark::DeviceInfo| info.kind() != DeviceKind::Host && info.id() != "all";
    profile.devices().iter().any(|it| is_real(it.info()))
}

fn table(args: &Args, shown: &[&Process<'_>]) -> timemark::Result<String> {
    let view = match !args.kernels && shown.iter().any(|it| it.has_regions) {
        true => View::Regions,
        false => View::Kernels,
    };
    let table = match shown {
        [only] => Profile::load(only.file)?.view(view),
        _ => {
            let mut ranks = Ranks::new();
            for process in shown {
                // Not by its file, which may be about to be deleted.
                ranks.add(&Profile::load(process.file)?);
            }
            ranks.view(view)
        }
    };
    Ok(match args.format {
        Format::Table if !args.kernels => {
            let cure = match args.save {
                Some(_) => "`timemark show` has them all",
                None => "--kernels has them all, and so does `timemark show` after --save",
            };
            // Deeper rows have no time.
            let levels = args.recording.depth.map_or(usize::MAX, usize::from);
            raw::abridged(table.with_depth(levels), MOST_ROWS, cure).to_string()
        }
        format => format.text(&table),
    })
}

/// The one line for a command that left no profile.
fn nothing(args: &Args, ended: &Ended) -> String {
    let (recording, wall) = (&args.recording, Scaled(ended.wall));
    let when = match (recording.delay, recording.duration) {
        (Some(delay), _) if delay >= ended.wall => {
            return format!("timemark: the command ended after {wall}, before --delay was over");
        }
        _ if recording.on_request => "after a cudaProfilerStart".to_owned(),
        (None, None) => format!("in {wall}"),
        _ => "in the chosen window".to_owned(),
    };
    match ended.status.signal() {
        Some(signal) if !ended.was_stopped => {
            format!("timemark: signal {signal} ended the command after {wall}, with nothing saved")
        }
        _ => format!("timemark: no work of CUDA or OpenCL and no region was seen {when}; {HOST_ONLY}"),
    }
}
