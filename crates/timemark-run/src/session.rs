//! The one profile of the process.

use std::cell::Cell;
use std::env;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use timemark::process::{Birth, PerProcess, run};
use timemark::{Parent, Profiler, Region, Track};

use crate::{names, window};

/// The source of the steps that `--step` names.
const NAMED_STEPS: u64 = u64::MAX;

static SESSION: PerProcess<Option<Session>> = PerProcess::new();

pub(crate) struct Session {
    pub(crate) profiler: &'static Profiler,
    pub(crate) track: &'static Track,
    /// The region whose calls are the steps.
    step_name: Option<String>,
    /// Who ends steps, or 0. Were a second heard, each step would count twice.
    stepper: AtomicU64,
    has_started_up: AtomicBool,
    start_up_ns: AtomicU64,
}

/// Where in the tree a region opens.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    /// Inside the thread's innermost region.
    Nested,
    /// Inside this one or at the top, and the thread's later regions nest in it.
    Under(Option<Parent>),
    /// The same, and nothing nests in it.
    Detached(Option<Parent>),
}

/// An open region. Any thread may drop it, and so may the child of a `fork`.
pub(crate) struct Open {
    pub(crate) region: ManuallyDrop<Region>,
    birth: Birth,
    is_step: bool,
}

/// Runs `work` on the session, which it starts. No panic leaves it: that would abort the program.
#[inline]
pub(crate) fn with_session<T>(work: impl FnOnce(&'static Session) -> T) -> Option<T> {
    let run = || SESSION.get().or_else(start)?.as_ref().map(work);
    catch_unwind(AssertUnwindSafe(run)).ok().flatten()
}

#[cold]
fn start() -> Option<&'static Option<Session>> {
    thread_local!(static IS_STARTING: Cell<bool> = const { Cell::new(false) });
    // The tracer calls drivers as it starts, and they may call back.
    if IS_STARTING.replace(true) {
        return None;
    }
    let session = SESSION.get_or_init(|| catch_unwind(Session::new).ok().flatten());
    IS_STARTING.set(false);
    Some(session)
}

impl Session {
    fn new() -> Option<Self> {
        run::become_injected();
        #[cfg(feature = "cupti")]
        timemark::cuda::await_injection(env::var_os("CUDA_INJECTION64_PATH").is_some());
        let profiler = Profiler::global();
        let track = timemark::program_track()?;
        window::start(profiler);
        let step_name = env::var(run::STEP).ok();
        let step_name = step_name.map(|name| names::shared(&name).into_owned());
        Some(Self {
            profiler,
            track,
            stepper: step_name.as_ref().map_or(0, |_| NAMED_STEPS).into(),
            step_name,
            has_started_up: false.into(),
            start_up_ns: 0.into(),
        })
    }

    #[inline]
    pub(crate) fn open(&self, name: &str, place: Place) -> Open {
        let is_step = self
            .step_name
            .as_deref()
            .is_some_and(|step| names::is(name, step));
        if is_step && !self.has_started_up.load(Relaxed) {
            self.begin_steps(NAMED_STEPS);
        }
        let region = match place {
            Place::Nested => self.track.region(name),
            Place::Under(parent) => self.track.region_in(parent, name),
            Place::Detached(parent) => self.track.detached_under(parent, self.track.queue(), name),
        };
        Open {
            region: ManuallyDrop::new(region),
            birth: Birth::now(),
            is_step,
        }
    }

    /// Leaves all so far out of the profile, which keeps only its length and its number of steps.
    pub(crate) fn begin_steps(&self, source: u64) {
        if self.hears(source) && self.profiler.is_enabled() {
            self.has_started_up.store(true, Relaxed);
            let before = self.profiler.snapshot();
            let ns = before.wall().as_nanos() as u64;
            let seconds = (self.start_up_ns.fetch_add(ns, Relaxed) + ns) as f64 / 1e9;
            (self.profiler).label("start-up", format_args!("{seconds:.2}s"));
            if before.steps() > 0 {
                self.profiler.label("warm-up-steps", before.steps());
            }
            self.profiler.reset();
        }
    }

    pub(crate) fn step(&self, source: u64) {
        if self.hears(source) {
            self.has_started_up.store(true, Relaxed);
            self.profiler.step();
        }
    }

    fn hears(&self, source: u64) -> bool {
        let first = self.stepper.compare_exchange(0, source, Relaxed, Relaxed);
        first.is_ok() || first == Err(source)
    }
}

impl Open {
    /// Whether this process opened it, and not the one that it was forked from.
    pub(crate) fn is_here(&self) -> bool {
        self.birth.is_here()
    }

    /// As [`Region::hide_inside`].
    pub(crate) fn hide_inside(&mut self) -> bool {
        self.is_here() && self.region.hide_inside()
    }

    /// Closes it without counting it.
    pub(crate) fn cancel(self) {
        let mut open = ManuallyDrop::new(self);
        if open.is_here() {
            // SAFETY: `open` is not dropped, so nothing uses the region again.
            unsafe { ManuallyDrop::take(&mut open.region) }.cancel();
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if self.is_here() {
            with_session(|session| {
                let is_step = self.is_step && self.region.as_parent().is_some();
                // SAFETY: nothing uses the region again.
                unsafe { ManuallyDrop::drop(&mut self.region) };
                if is_step {
                    session.step(NAMED_STEPS);
                }
            });
        }
    }
}
