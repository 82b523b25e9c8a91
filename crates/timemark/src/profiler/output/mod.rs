//! What a profiler from the environment prints and saves by itself.
//!
//! It sees the profiler only as a [`Source`]. Locks are taken in this order: the state, the earlier
//! windows, and then the profiler's own.

mod environment;
mod schedule;
mod windows;

use std::collections::BTreeMap;
use std::env;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use timemark_core::{DeviceKind, Error, ErrorKind, Result};
use timemark_report::raw::{self, Claim, ProfileData, Role, Run};

pub(crate) use self::environment::Environment;
use self::schedule::Schedule;
use self::windows::Windows;
use crate::lock::lock;
use crate::process::{self, Birth, Duty, Ending, Keeper, PerProcess, run};

/// How long an exit waits for a device that makes no progress. Without us it would not wait at all.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(60);
/// How long in all a run that failed or was told to stop waits for its devices.
const SUDDEN_WAIT: Duration = Duration::from_secs(1);

/// A profiler as its output sees it. On the keeper's thread no method runs the user's code.
pub(super) trait Source: Send + Sync {
    /// The current window so far. Waits for no device, and runs none of the user's code.
    fn read(&self) -> ProfileData;

    /// Waits until the calls closed so far have their times, or `gives_up`, which is told how long
    /// nothing has moved. False if the user interrupted it.
    fn wait(&self, gives_up: &dyn Fn(Duration) -> bool) -> bool;

    /// From now on no thread's region calls a driver, since the drivers are about to shut down.
    fn leave_devices(&self);

    /// How many spans the timeline keeps for each device.
    fn timeline_spans(&self) -> usize;

    /// Keeps `error` for the profile.
    fn note(&self, error: Error);
}

pub(super) struct Output {
    prints: bool,
    /// A child of `fork` has a copy of the profile, which is not its own to print or save.
    birth: Birth,
    is_worker: bool,
    /// Held while saving, so that an older profile never replaces a newer.
    state: Mutex<State>,
    earlier: Mutex<Windows>,
    schedule: Mutex<Schedule>,
    /// The process's. The keeper may not read the environment, which the program may be changing.
    labels: Mutex<BTreeMap<String, String>>,
    visits: AtomicU64,
}

struct State {
    /// `None` once the profiler is dropped, or has left its devices.
    source: Option<Arc<dyn Source>>,
    claim: Option<Claim>,
    saved: Option<Saved>,
    printed: Option<News>,
    has_ended: bool,
}

struct Saved {
    news: News,
    is_interim: bool,
    is_failed: bool,
}

/// The parts of a profile that change only when the program or a device does something.
#[derive(Clone, PartialEq)]
struct News {
    labels: BTreeMap<String, String>,
    steps: (u64, u64),
    start_unix_ns: Option<u64>,
    /// Each region's calls, and how many are open, are pending and have a busy time. Of what lies
    /// outside regions only work counts, since mere time is no news.
    rows: Vec<[u64; 4]>,
    /// Under `timemark run`, where one may be all that tells why there are no rows.
    errors: usize,
}

impl News {
    fn of(data: &ProfileData) -> Self {
        let rows = data
            .rows
            .iter()
            .filter_map(|row| match (row.role, &row.tally) {
                (Role::Region, all) => Some([all.calls(), all.open, all.pending, all.busy_calls]),
                (_, all) => (all.busy_ns > 0).then_some([all.busy_ns; 4]),
            });
        Self {
            labels: data.labels.clone(),
            steps: (data.first_step, data.steps),
            start_unix_ns: data.start_unix_ns,
            rows: rows.collect(),
            errors: data.errors.len() * usize::from(run::is_injected()),
        }
    }

    fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.steps.1 == 0 && self.errors == 0
    }
}

impl Output {
    /// Whether the variables ask for a print or a save. One with a bad value does, so that it is
    /// reported.
    pub(super) fn is_asked_for() -> bool {
        let variables = &mut Environment::default();
        variables.path("TIMEMARK_SAVE").is_some()
            || variables.switch("TIMEMARK_PRINT") == Some(true)
            || !variables.errors.is_empty()
    }

    /// The output that the variables ask for, if any.
    pub(super) fn start(variables: &mut Environment, source: Arc<dyn Source>) -> Option<Arc<Self>> {
        static RUN: PerProcess<Run> = PerProcess::new();
        // The command prints for its injected copy, and leaves these two to the program's own.
        let (path, prints) = match run::is_injected() {
            true => (env::var_os(run::SAVE).map(PathBuf::from), false),
            false => (
                variables.path("TIMEMARK_SAVE"),
                variables.switch("TIMEMARK_PRINT") == Some(true),
            ),
        };
        let every = variables.interval("TIMEMARK_SAVE_EVERY");
        if path.is_none() && !prints {
            return None;
        }
        let run = RUN.get_or_init(Run::find);
        let claim = path.map(|path| Claim::new(path, run.clone()));
        let is_periodic = claim.as_ref().is_some_and(|claim| !claim.is_stream());
        let output = Arc::new(Self {
            prints,
            birth: Birth::now(),
            is_worker: run.is_worker(),
            state: Mutex::new(State {
                source: Some(source),
                claim,
                saved: None,
                printed: None,
                has_ended: false,
            }),
            earlier: Mutex::default(),
            schedule: Mutex::new(Schedule::new(every.filter(|_| is_periodic))),
            labels: Mutex::default(),
            visits: 0.into(),
        });
        output.read_labels();
        if let Err(error) = process::adopt(output.clone()) {
            let message = format!("cannot start a thread ({error}), so only `finish` will save");
            variables.errors.push(Error::new(ErrorKind::Io, message));
        }
        Some(output)
    }

    pub(super) fn is_here(&self) -> bool {
        self.birth.is_here()
    }

    /// For each new track and each step. Ever more rarely, it does what needs the program's thread.
    #[inline]
    pub(super) fn visit(&self) {
        if (self.visits.fetch_add(1, Relaxed) + 1).is_power_of_two() {
            self.read_labels();
            process::stay_first();
        }
    }

    /// Keeps the window that `take` ends.
    pub(super) fn keep(
        &self,
        source: &dyn Source,
        take: impl FnOnce() -> ProfileData,
    ) -> ProfileData {
        let mut earlier = lock(&self.earlier);
        let window = take();
        earlier.add(window.clone(), source.timeline_spans());
        window
    }

    /// Forgets the windows so far, while `reset` discards the current one.
    pub(super) fn reset(&self, reset: impl FnOnce()) {
        let mut earlier = lock(&self.earlier);
        reset();
        *earlier = Windows::default();
        if lock(&self.schedule).restart() {
            Keeper::get().inspect(|keeper| keeper.wake());
        }
    }

    /// Prints and saves the run so far, unless nothing has happened since it last did.
    pub(super) fn finish(&self) {
        self.read_labels();
        self.put_out(&mut lock(&self.state), None, true);
    }

    /// For the drop of the profiler.
    pub(super) fn close(&self, failure: Option<String>) {
        let Some(source) = lock(&self.state).source.clone() else {
            return;
        };
        let began = Instant::now();
        source.wait(&|_| failure.is_some() && began.elapsed() >= SUDDEN_WAIT);
        self.read_labels();
        let state = &mut *lock(&self.state);
        self.put_out(state, failure, false);
        state.claim.iter_mut().for_each(Claim::close);
        (state.source, state.printed) = (None, None);
        *lock(&self.earlier) = Windows::default();
    }

    fn read_labels(&self) {
        let mut labels = BTreeMap::new();
        raw::add_process(&mut labels);
        *lock(&self.labels) = labels;
    }

    /// All since the last `reset`.
    fn read(&self, source: &dyn Source) -> ProfileData {
        let mut data = {
            let earlier = lock(&self.earlier);
            let window = process::without_fork(|| source.read());
            earlier.with(window, source.timeline_spans())
        };
        for (key, value) in lock(&self.labels).clone() {
            data.labels.entry(key).or_insert(value);
        }
        data
    }

    /// Prints and saves what is new, as of an ended run. Returns whether the run used a device.
    fn put_out(&self, state: &mut State, failure: Option<String>, was_asked: bool) -> bool {
        let Some(source) = state.source.clone() else {
            return false;
        };
        let mut data = self.read(&*source);
        data.failure = failure;
        let news = News::of(&data);
        let used_a_device = (data.devices.iter()).any(|used| used.info.kind() != DeviceKind::Host);
        let is_news = state.printed.as_ref() != Some(&news) && (was_asked || !news.is_empty());
        if self.prints && is_news && (was_asked || !state.has_ended) {
            state.printed = Some(news.clone());
            say(raw::labelled_profile(data.clone()));
        }
        state.save(data, news, &*source);
        used_a_device
    }
}

impl State {
    fn save(&mut self, data: ProfileData, news: News, source: &dyn Source) {
        let (is_interim, is_failed) = (data.interim, data.failure.is_some());
        let is_needed = self.saved.as_ref().map_or(!news.is_empty(), |saved| {
            saved.news != news || saved.is_interim && !is_interim || is_failed && !saved.is_failed
        });
        let Some(claim) = self.claim.as_mut().filter(|_| is_needed) else {
            return;
        };
        match reported(process::on_disk(|| claim.save(data))) {
            Err(error) => return source.note(error),
            Ok(Some(path)) if !run::is_injected() => say(format_args!(
                "timemark: another profiler of this run has the file that TIMEMARK_SAVE names, so \
                 this one saves to {path:?}; `timemark show` takes the folder"
            )),
            Ok(_) => {}
        }
        self.saved = Some(Saved {
            news,
            is_interim,
            is_failed,
        });
    }

    /// For a run that fails after its profiler has ended.
    fn mark_failed(&mut self, failure: &str) {
        if let (Some(claim), Some(saved)) = (&mut self.claim, &mut self.saved)
            && !std::mem::replace(&mut saved.is_failed, true)
        {
            _ = reported(process::on_disk(|| claim.mark_failed(failure)));
        }
    }
}

impl Duty for Output {
    fn tend(&self) -> Option<Instant> {
        let due = lock(&self.schedule).due()?;
        if due > Instant::now() {
            return Some(due);
        }
        let state = &mut *lock(&self.state);
        let source = state.source.clone().filter(|_| !state.has_ended)?;
        let mut data = self.read(&*source);
        data.interim = true;
        let news = News::of(&data);
        let has_begun = !news.is_empty();
        state.save(data, news, &*source);
        lock(&self.schedule).advance(has_begun)
    }

    fn end(&self, ending: &Ending) {
        let source = lock(&self.state).source.clone();
        if let Some(source) = &source {
            let began = Instant::now();
            source.wait(&|stalled| {
                stalled >= PATIENCE_AT_EXIT || began.elapsed() >= SUDDEN_WAIT && ending.is_sudden()
            });
        }
        if !process::is_keeper() {
            self.read_labels();
        }
        let (state, failure) = (&mut *lock(&self.state), ending.failure(self.is_worker));
        // A profiler of the host alone goes on, for regions in later handlers and destructors.
        if self.put_out(state, failure.clone(), false) {
            state.source.take().inspect(|source| source.leave_devices());
        }
        state.has_ended = true;
        failure.inspect(|failure| state.mark_failed(failure));
    }
}

fn reported<T>(saved: Result<T>) -> Result<T> {
    let context = match run::is_injected() {
        true => "`timemark run` saves there, and the run goes on",
        false => "TIMEMARK_SAVE names it, and the run goes on",
    };
    let named = |error: Error| error.with_context(context);
    saved.map_err(named).inspect_err(report_once)
}

/// Writes an error to stderr, once in the process, since nobody may look at the profile.
pub(super) fn report_once(error: &Error) {
    static REPORTED: PerProcess<Mutex<Vec<Error>>> = PerProcess::new();
    let mut reported = lock(REPORTED.get_or_init(Mutex::default));
    if reported.len() < 16 && !reported.contains(error) {
        reported.push(error.clone());
        say(format_args!("timemark: {error}"));
    }
}

/// In one write, so that the lines of several processes do not mix.
fn say(text: impl Display) {
    let text = format!("{text}\n");
    process::without_fork(|| _ = io::stderr().write_all(text.as_bytes()));
}
