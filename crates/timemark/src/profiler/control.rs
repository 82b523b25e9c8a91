//! A program's handle of a profiler.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};
use std::time::Duration;

use timemark_report::{Loss, Profile};

use super::calls::{Phase, Stepper};
use super::devices::{Devices, Reading};
use super::limits::Limits;
use super::link::Kind;
use super::output::{self, Environment, Output, Source};
use super::route::Route;
use super::shared::Shared;
use super::slicer::Slicer;
use super::snapshot::Reader;
use super::span::Span;
use super::timers::Tracing;
use super::track::Track;
use super::wait;
use crate::process::check_budget;
use crate::process::run::{self, Injected};
use crate::{Queue, changes};

/// Times named, nested regions on any number of queues and devices.
///
/// Recording never waits for a device and never fails the program. Each call of a region ends up
/// timed, skipped, open, pending or lost, and the [`Profile`] says which and why. Memory is
/// bounded by [`Limits`]. A clone is another handle of the same profiler.
///
/// ```
/// use timemark::{Profiler, Queue};
///
/// let profiler = Profiler::new();
/// let track = profiler.track("compute", &Queue::host());
/// for _ in 0..10 {
///     let mut region = track.region("forces");
///     track.time("prune", || { /* launch */ });
///     region.next("integrate");
///     drop(region);
///     profiler.step();
/// }
/// let profile = profiler.finish();
/// assert_eq!(profile.region("forces/prune").unwrap().calls(), 10);
/// ```
#[derive(Clone)]
pub struct Profiler(Arc<Inner>);

struct Inner {
    shared: Arc<Shared>,
    devices: Arc<Devices>,
    reader: Arc<Reader>,
    output: Option<Arc<Output>>,
    stepper: Stepper,
    slicer: Once,
}

impl Profiler {
    /// A profiler with the default [`Limits`]. It is on, unless the variable `TIMEMARK` is `off`.
    pub fn new() -> Self {
        Self::with_limits(Limits::default())
    }

    /// As [`new`](Self::new), with other limits.
    pub fn with_limits(limits: Limits) -> Self {
        let mut environment = Environment::default();
        let profiler = Self(Arc::new(Inner::new(limits, &mut environment)));
        for error in environment.errors {
            profiler.0.shared.problems.note_lasting(error);
        }
        profiler
    }

    /// A profiler that whoever runs the program sets up. The program may still change a setting.
    ///
    /// | Variable | Does |
    /// |---|---|
    /// | `TIMEMARK=off` | Records, prints and saves nothing. |
    /// | `TIMEMARK_SAVE=out/run-{rank}.json` | Saves there as the run goes on, and at its end. |
    /// | `TIMEMARK_SAVE_EVERY=60s` | The longest time between two saves. 60 s is the default. |
    /// | `TIMEMARK_PRINT=on` | Prints the table on stderr at the end. |
    /// | `TIMEMARK_KERNELS=on` | [`time_kernels`](Self::time_kernels) |
    /// | `TIMEMARK_GRAPHS=on` | [`time_graphs`](Self::time_graphs) |
    /// | `TIMEMARK_SAMPLE=10` | [`sample_every`](Self::sample_every) |
    /// | `TIMEMARK_BUDGET=1%` | [`limit_cost`](Self::limit_cost) |
    /// | `TIMEMARK_TIMELINE=100000` | [`keep_timeline`](Self::keep_timeline) |
    /// | `TIMEMARK_DEPTH=2` | [`time_to_depth`](Self::time_to_depth) |
    ///
    /// The end is [`finish`](Self::finish), the drop of the last handle, the process's exit, or a
    /// signal that ends it. What goes out is all since the last [`reset`](Self::reset). A bad value
    /// or a failed save is reported once on stderr and in the profile, and the program goes on. The
    /// child of a `fork` neither prints nor saves its copy.
    pub fn from_env() -> Self {
        let mut environment = Environment::default();
        let mut inner = Inner::new(Limits::default(), &mut environment);
        let variables = &mut environment;
        if inner.shared.settings.is_enabled() {
            variables.check_names();
            inner.output = Output::start(variables, inner.reader.clone());
        }

        let profiler = Self(Arc::new(inner));
        profiler.time_kernels(variables.switch("TIMEMARK_KERNELS") == Some(true));
        profiler.time_graphs(variables.switch("TIMEMARK_GRAPHS") == Some(true));
        profiler.sample_every(variables.count("TIMEMARK_SAMPLE", "steps", 1).unwrap_or(1) as u64);
        profiler.limit_cost(variables.share("TIMEMARK_BUDGET").unwrap_or(1.0));
        profiler.keep_timeline(variables.timeline("TIMEMARK_TIMELINE").unwrap_or(0));
        let all = usize::MAX;
        profiler.time_to_depth(
            variables
                .count("TIMEMARK_DEPTH", "levels", all)
                .unwrap_or(all),
        );
        for error in environment.errors {
            output::report_once(&error);
            profiler.0.shared.problems.note_lasting(error);
        }
        profiler
    }

    /// Creates a track on `queue`. Tracks of one name and device share their rows, and tracks of
    /// one queue its marks, so a track for each request costs little.
    ///
    /// On [`Queue::all`] it starts a tracer, which blocks while that loads.
    pub fn track(&self, name: &str, queue: &Queue) -> Track {
        // A mock steers the wall time too.
        if self.0.shared.follow(queue.host_time()) {
            self.0.reader.restart_clock();
        }
        self.0.output().inspect(|output| output.visit());
        let route = Route::home(&self.0.devices, name, queue);
        self.0.reader.stacks.add(&route);
        Track(Arc::new(route))
    }

    /// Blocks until the regions closed so far on `queue` have run, and then leaves it alone, so
    /// that a borrowed stream may be destroyed. It gives up as [`finish`](Self::finish) does.
    ///
    /// Regions that are still open on it, and later ones of its tracks, are counted as lost. A later
    /// queue with the same handle is a new one.
    pub fn forget(&self, queue: &Queue) {
        let Inner {
            shared, devices, ..
        } = &*self.0;
        let Some(link) = devices.of(queue).unlink(queue) else {
            return;
        };
        let lanes = || {
            devices
                .lanes()
                .filter(|(_, lane)| Arc::ptr_eq(&lane.link, &link))
        };
        wait::wait_for(lanes(), shared, &|_| false);
        if link.kind == Kind::All {
            lanes().for_each(|(_, lane)| lane.tracing.stop());
        }
        link.forget();
        lanes().for_each(|(_, lane)| lane.abandon_pending(Loss::Forgotten));
        devices.tidy();
    }

    /// Turns recording on or off. While it is off, new regions, steps and graphs' replays are not
    /// counted and make no driver call; regions that were already open or pending are still timed.
    /// `TIMEMARK=off` overrides it.
    pub fn set_enabled(&self, enabled: bool) {
        let settings = &self.0.shared.settings;
        let enabled = enabled && !settings.forced_off;
        if settings.enabled.swap(enabled, Relaxed) != enabled {
            for (_, lane) in self.0.devices.lanes() {
                lane.follow_switch();
            }
            self.0.reader.follow_switch();
            self.0.devices.each_tracing(Tracing::follow);
        }
    }

    /// Whether regions are being recorded.
    pub fn is_enabled(&self) -> bool {
        self.0.shared.settings.is_enabled()
    }

    /// Times one step in each `steps`; 0 and 1 time them all. Calls stay exact, and totals become
    /// estimates.
    ///
    /// The step is chosen at random, so that it cannot fall in with periodic work, and from a
    /// fixed seed, so that every rank chooses the same one. A region is timed whole, with all inside
    /// it, unless its own thread ends a step in it. Each region's first call is always timed, and
    /// stays out of the mean that estimates the rest.
    pub fn sample_every(&self, steps: u64) {
        self.0.shared.sampler.sample_every(steps);
        self.0.devices.each_tracing(Tracing::follow);
    }

    /// Keeps what timing costs under `share` of the wall time, such as 0.01, in place of
    /// [`sample_every`](Self::sample_every). 1 lifts the limit. A share that is not above 0 and at
    /// most 1 is ignored, and the profile says so.
    ///
    /// After a warm-up it times short bursts of steps, and measures them against the steps between.
    /// There it only counts regions, and leaves CUPTI if that is safe, which holds one launch for
    /// some milliseconds. A program that ends no step in 5 s gets bursts of time, from a thread.
    pub fn limit_cost(&self, share: f64) {
        let shared = &self.0.shared;
        match check_budget(share) {
            Ok(share) => shared.sampler.limit_cost((share < 1.0).then_some(share)),
            Err(error) => return shared.problems.note_lasting(error),
        }
        if share < 1.0 && shared.sampler.step() == 0 && !shared.settings.forced_off {
            self.0.slicer.call_once(|| Slicer::start(&self.0.reader));
        }
        self.0.devices.each_tracing(Tracing::follow);
    }

    /// Times only the outermost `levels` of nesting. Deeper regions are counted as skipped, and
    /// place no marks. By default every level is timed.
    pub fn time_to_depth(&self, levels: usize) {
        self.0.shared.settings.depth.store(levels, Relaxed);
        changes::note();
    }

    /// Keeps the latest `spans` spans of each device for a trace, at about 150 bytes each. The
    /// default, 0, keeps no timeline.
    pub fn keep_timeline(&self, spans: usize) {
        self.0.shared.settings.timeline_spans.store(spans, Relaxed);
    }

    /// Makes regions opened during a CUDA graph's capture add two small kernels to the graph, so
    /// that each replay is a timed call. By default they add nothing and are counted as skipped.
    /// A track on [`Queue::all`] needs none of this.
    ///
    /// The first capture of each region allocates pinned memory, which may block. That memory is
    /// never freed, because the graph may outlive the profiler.
    ///
    /// - Open and close a region within one capture. Two of its replays that run at once are lost,
    ///   so give graphs that run side by side a track each.
    /// - The kernels stay in the graph under sampling and with the profiler off.
    /// - They read `%globaltimer`, which steps by 32 ns on Hopper and reportedly by about 1 us on
    ///   some other GPUs. `timemark check` does not test it.
    pub fn time_graphs(&self, on: bool) {
        self.0.shared.settings.time_graphs.store(on, Relaxed);
        changes::note();
    }

    /// Records what each region's queue executed: its [`busy`](crate::RegionStats::busy) time,
    /// its [`idle`](crate::RegionStats::idle) share and its
    /// [`kernels`](crate::RegionStats::kernels). It is off by default, since it slows every launch.
    ///
    /// On CUDA it needs the feature `cupti`, and holds CUPTI from the next region on, which blocks
    /// while that loads. If it cannot, spans go on and the profile says why. Other vendors are
    /// left as they are. Under sampling only the sampled steps are recorded.
    ///
    /// Turning it off lets go of CUPTI. That does not wait for a device, so the calls still in
    /// flight get no busy time.
    pub fn time_kernels(&self, on: bool) {
        self.0.shared.settings.time_kernels.store(on, Relaxed);
        (self.0.devices.iter()).for_each(|device| device.tracing.follow_kernel_times());
    }

    /// Hands each timed call to `callback`, in place of any earlier callback.
    ///
    /// It runs, with no lock held, on whichever thread finds the span finished: one that closes a
    /// later region, or that calls [`collect`](Self::collect) or reads a profile. Regions that
    /// it opens itself are counted, and are not handed to it.
    pub fn on_span(&self, callback: impl Fn(&Span) + Send + Sync + 'static) {
        self.0.shared.callback.set(Arc::new(callback));
    }

    /// Labels every profile from now on. The label `rank` names this process in a job.
    pub fn label(&self, key: &str, value: impl fmt::Display) {
        self.0.reader.label(key.to_owned(), value.to_string());
    }

    /// Puts `message` among the errors of every profile from now on. It is not public API.
    #[doc(hidden)]
    pub fn note(&self, message: impl fmt::Display) {
        let error = crate::Error::new(crate::ErrorKind::Unsupported, message.to_string());
        self.0.shared.problems.note_lasting(error);
    }

    /// Ends one step of the program's main loop, and reads any graphs' replays. Waits for no device,
    /// nor for a save or another thread's snapshot.
    pub fn step(&self) {
        if self.0.stepper.hears_program() {
            self.end_step();
        }
    }

    /// Ends a step that hooks found, unless the program ends its own. It is not public API.
    #[doc(hidden)]
    pub fn found_step(&self) {
        if self.0.stepper.hears_hooks() {
            self.end_step();
        }
    }

    fn end_step(&self) {
        let Inner {
            shared,
            devices,
            reader,
            ..
        } = &*self.0;
        let is_resting = self.is_enabled() && shared.sampler.phase() == Phase::Rest;
        let began_ns = is_resting.then(|| shared.now_ns());
        if self.is_enabled() {
            let was_sliced = shared.sampler.goes_by_time();
            reader.end_step();
            // Slices of time and steps cannot stand for each other.
            if was_sliced {
                let length = self.restart().as_secs_f64();
                self.label("start-up", format_args!("{length:.2}s"));
            }
            Injected::get().inspect(|injected| injected.step(&*self.0));
        }
        self.0.devices.each_tracing(Tracing::follow);
        if let Some(began_ns) = began_ns {
            (shared.sampler).add_cost((shared.now_ns() - began_ns).max(0) as u64);
        }
        // While it is off too, or those replays would overwrite the ones that count.
        if shared.settings.times_graphs() {
            for (device, lane) in devices.lanes() {
                device.pass_on(&lane, lane.try_collect_replays());
            }
        }
        self.0.output().inspect(|output| output.visit());
    }

    /// Counts the regions that have finished, and lets go of the queues of dropped tracks.
    /// Recording does this by itself; call it when a program goes quiet. Does not wait for a device.
    pub fn collect(&self) {
        for (device, lane) in self.0.devices.lanes() {
            device.collect(&lane);
        }
        self.0.devices.tidy();
    }

    /// The profile so far, with unfinished calls shown as open or pending. Does not wait for a
    /// device.
    #[must_use]
    pub fn snapshot(&self) -> Profile {
        let data = self.0.reader.read_and(Reading::Snapshot);
        self.0.devices.tidy();
        data.into()
    }

    /// The calls that finished since the last `take` or `reset`. Open and pending ones go to the
    /// next window, so windows add up to the whole. Does not wait for a device.
    #[must_use]
    pub fn take(&self) -> Profile {
        let take = || self.0.reader.read_and(Reading::Take);
        let data = match self.0.output() {
            Some(output) => output.keep(&*self.0.reader, take),
            None => take(),
        };
        self.0.devices.tidy();
        data.into()
    }

    /// Discards every call opened so far, and restarts the wall time: for the end of a warm-up.
    /// Does not wait for a device, so graph replays still in flight count afterwards.
    pub fn reset(&self) {
        self.0.stepper.reset();
        self.restart();
    }

    /// Returns the wall time that it discards.
    fn restart(&self) -> Duration {
        let mut wall_ns = 0;
        let mut reset = || wall_ns = self.0.reader.read_and(Reading::Reset).wall_ns;
        match self.0.output() {
            Some(output) => output.reset(reset),
            None => reset(),
        }
        self.0.devices.tidy();
        Duration::from_nanos(wall_ns)
    }

    /// Blocks until the regions closed so far have run, and returns the profile. Recording may
    /// go on afterwards.
    ///
    /// After 10 minutes without progress it gives up, and the profile names the region that is stuck.
    /// A profiler [`from_env`](Self::from_env) prints and saves here, if anything has happened since
    /// it last did.
    #[must_use]
    pub fn finish(&self) -> Profile {
        let has_waited = self.0.reader.wait(&|_| false);
        let mut data = self.0.reader.read();
        self.0.devices.tidy();
        if let Some(output) = self.0.output().filter(|_| has_waited) {
            output.finish();
            // With that of a save that failed.
            data.errors = self.0.shared.problems.errors(false);
        }
        data.into()
    }
}

impl Inner {
    fn new(limits: Limits, environment: &mut Environment) -> Self {
        let forced_off = environment.switch("TIMEMARK") == Some(false) && !run::is_injected();
        let shared = Arc::new(Shared::new(limits, forced_off));
        let devices = Arc::new(Devices::new(shared.clone()));
        Self {
            reader: Arc::new(Reader::new(devices.clone())),
            output: None,
            stepper: Stepper::default(),
            slicer: Once::new(),
            devices,
            shared,
        }
    }

    #[inline]
    fn output(&self) -> Option<&Output> {
        self.output.as_deref().filter(|output| output.is_here())
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(output) = self.output() {
            output.close(std::thread::panicking().then(|| "a panic".to_owned()));
            self.devices.tidy();
        }
    }
}

impl Default for Profiler {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Profiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profiler")
            .field("enabled", &self.is_enabled())
            .finish_non_exhaustive()
    }
}
