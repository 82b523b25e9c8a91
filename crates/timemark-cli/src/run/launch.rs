//! Starts a command, traced or not, and gathers its profiles. It prints nothing.

use std::error::Error;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fmt, fs, io};

use tempfile::{NamedTempFile, TempDir};
use timemark::process::run as variables;
use timemark_report::raw;

use super::args::Recording;
use super::carried::Unpacked;
use super::signals;

/// The variables by which a library takes its one tool.
const TOOL_VARIABLES: [&str; 5] = [
    variables::LIBRARY,
    "CUDA_INJECTION64_PATH",
    "NVTX_INJECTION64_PATH",
    "KOKKOS_TOOLS_LIBS",
    // Before Kokkos 3.7.
    "KOKKOS_PROFILE_LIBRARY",
];
/// The name of the profiles in a folder.
const NAME: &str = "run-{rank}.json";

/// How a command ended.
#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) status: ExitStatus,
    pub(crate) wall: Duration,
    /// Whether we got Ctrl-C or the like while it ran, whatever it made of that.
    pub(crate) was_stopped: bool,
}

/// The files of the processes of one command that recorded anything.
#[derive(Debug)]
pub(crate) struct Profiles {
    pub(crate) files: Vec<PathBuf>,
    /// Whether we are one rank of a launcher's, so that these are only that rank's.
    pub(crate) is_one_rank: bool,
    /// Holds them until this is dropped, unless they are saved.
    _scratch: Option<TempDir>,
}

/// A command could not be started.
#[derive(Debug)]
pub(crate) struct NotStarted(pub(crate) OsString, pub(crate) io::Error);

/// Runs `command` as it is, with our signals passed on to it.
pub(crate) fn untraced(command: &mut Command) -> Result<Ended, NotStarted> {
    let began = Instant::now();
    let (status, was_stopped) =
        signals::run(command).map_err(|why| NotStarted(command.get_program().into(), why))?;
    Ok(Ended {
        status,
        wall: began.elapsed(),
        was_stopped,
    })
}

/// Runs commands with the library injected.
#[derive(Debug)]
pub(crate) struct Injector(Unpacked);

impl Injector {
    /// Unpacks the library. It refuses if another tool is injected.
    pub(crate) fn new() -> Result<Self, String> {
        let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
        match TOOL_VARIABLES.into_iter().find(is_set) {
            Some(variables::LIBRARY) => {
                Err("this is already inside `timemark run`; leave out one of the two".into())
            }
            Some(name) => Err(format!(
                "{name} names another tool, such as Nsight, and a program takes only one; run \
                 outside that tool, or unset {name}"
            )),
            None => Unpacked::new().map(Self),
        }
    }

    /// Runs `command` as one run. It saves in `save`, which is a folder or a `.json` file.
    pub(crate) fn traced(
        &self,
        command: &mut Command,
        recording: &Recording,
        save: Option<&Path>,
    ) -> Result<(Ended, Profiles), Box<dyn Error>> {
        let (path, scratch) = match save {
            Some(save) => (prepare(save)?, None),
            None => {
                let scratch = self.0.scratch()?;
                (scratch.path().join(NAME), Some(scratch))
            }
        };
        let rank = raw::rank_among_others();
        let id = format!("{:016x}", RandomState::new().hash_one(SystemTime::now()));
        let id = rank.as_ref().map_or("", |_| raw::ONE_RANK).to_owned() + &id;
        command.env("TIMEMARK_RUN", &id).env(variables::SAVE, &path);
        self.inject(command);
        choose(command, recording);
        let ended = untraced(command)?;
        let profiles = Profiles {
            files: raw::files_of_run(&path, &id, rank.as_deref())?,
            is_one_rank: rank.is_some(),
            _scratch: scratch,
        };
        Ok((ended, profiles))
    }

    fn inject(&self, command: &mut Command) {
        command.envs(TOOL_VARIABLES.map(|name| (name, self.0.library())));
        #[cfg(feature = "opencl")]
        for name in timemark::opencl::LOADER_VARIABLES {
            // Last, since some loaders cut the list down to its first path for the program's children.
            command.env(name, joined([env::var_os(name), Some(self.0.library().into())]));
        }
        let python = [Some(self.0.python().into()), env::var_os("PYTHONPATH")];
        command.env("PYTHONPATH", joined(python));
    }
}

/// One list of the paths in those of `lists` that are set.
fn joined(lists: [Option<OsString>; 2]) -> OsString {
    let lists = lists.into_iter().flatten().filter(|list| !list.is_empty());
    Vec::from_iter(lists).join(":".as_ref())
}

fn choose(command: &mut Command, recording: &Recording) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let from = now.saturating_add(recording.delay.unwrap_or_default());
    let until = recording.duration.map(|length| from.saturating_add(length));
    let ns = |moment: Duration| moment.as_nanos().min(u64::MAX.into()).to_string();
    let percent = |share: f64| format!("{}%", 100.0 * share);
    let on = |is_on: bool| is_on.then(|| "on".to_owned());
    for (name, value) in [
        (variables::STEP, recording.step.clone()),
        (variables::FROM, recording.delay.map(|_| ns(from))),
        (variables::UNTIL, until.map(ns)),
        ("TIMEMARK_BUDGET", recording.budget.map(percent)),
        ("TIMEMARK_DEPTH", recording.depth.map(|it| it.to_string())),
        (variables::ON_REQUEST, on(recording.on_request)),
        (variables::OPERATORS, on(recording.operators)),
        ("TIMEMARK_TIMELINE", on(recording.timeline)),
    ] {
        command.envs(value.map(|value| (name, value)));
    }
}

/// The path that profiles are saved under. A folder that will not do is refused before the run.
fn prepare(save: &Path) -> Result<PathBuf, String> {
    let refuse = |why: &dyn fmt::Display| format!("cannot save in {save:?}: {why}");
    let mut path = path::absolute(raw::at_home(save)).map_err(|why| refuse(&why))?;
    let is_json = |end: &std::ffi::OsStr| end.eq_ignore_ascii_case("json");
    if path.is_dir() || !path.extension().is_some_and(is_json) {
        path.push(NAME);
    }
    let folder = path.parent().unwrap_or(&path);
    if raw::has_a_key(folder) {
        return Err(refuse(&"only a file's name may hold {rank}, {host} or {pid}"));
    }
    let made = fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder));
    made.map_err(|why| refuse(&format_args!("{}; name a folder that you may write", why.kind())))?;
    Ok(path)
}

impl fmt::Display for NotStarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(program, why) = self;
        let is_missing = why.kind() == io::ErrorKind::NotFound;
        let is_bare = !program.as_encoded_bytes().contains(&b'/');
        write!(f, "cannot run {program:?}: ")?;
        let is_file = Path::new(program).is_file();
        if is_file && Path::new(program).extension() == Some("py".as_ref()) {
            return write!(f, "to run a script, put `python` before it");
        }
        match (is_missing, is_bare, is_file) {
            (true, true, true) => write!(f, "it is not on the PATH; put ./ before it"),
            (true, false, true) => write!(f, "its interpreter was not found"),
            (true, ..) => write!(f, "not found"),
            _ => write!(f, "{why}"),
        }
    }
}

impl Error for NotStarted {}
