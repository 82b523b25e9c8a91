//! A launch-bound loop in the manner of an eager language model: 450 nested `tracing` spans a step,
//! made as it loads, on the per-thread stream.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cudarc::driver::CudaEvent;
use timemark::{Profiler, Queue, TracingLayer};
use timemark_cuda_sys::CU_STREAM_PER_THREAD;
use timemark_tests::cuda::{Gpu, driver};
use tracing::span::Id;
use tracing::{Span, Subscriber, trace_span};
use tracing_subscriber::layer::{Context, Identity, Layer, SubscriberExt};
use tracing_subscriber::{Registry, registry};

use crate::methods::Lane;
use crate::rounds::{Rounds, at_most, finish, heading, verdict};
use crate::traced::{self, is_near};

const ROUNDS: usize = 120;
/// The first rival that is timemark.
const OURS: usize = 4;
const LAYERS: usize = 32;
const KERNELS_A_LEAF: usize = 2;
const KERNEL: Duration = Duration::from_micros(2);
/// What a framework spends on an operation before it launches.
const DISPATCH: Duration = Duration::from_micros(5);

/// A span, and those inside it. One with none launches kernels.
struct Module(Span, Vec<Module>);

impl Module {
    fn load() -> Self {
        let leaf = |span| Self(span, Vec::new());
        let layer = |_| {
            let attention = [
                trace_span!("q"),
                trace_span!("k"),
                trace_span!("v"),
                trace_span!("rotary"),
                trace_span!("scores"),
                trace_span!("out"),
            ];
            let mlp = [trace_span!("gate"), trace_span!("up"), trace_span!("down")];
            let parts = vec![
                leaf(trace_span!("norm")),
                Self(trace_span!("attn"), attention.map(leaf).into()),
                leaf(trace_span!("norm")),
                Self(trace_span!("mlp"), mlp.map(leaf).into()),
            ];
            Self(trace_span!("layer"), parts)
        };
        let parts = (0..LAYERS).map(layer).chain([leaf(trace_span!("head"))]);
        Self(trace_span!("decode"), parts.collect())
    }

    fn load_with(layer: impl Layer<Registry> + Send + Sync) -> Self {
        tracing::subscriber::with_default(registry().with(layer), Self::load)
    }

    fn forward(&self, launch: &impl Fn(), mark: &impl Fn()) {
        let _entered = self.0.enter();
        mark();
        self.1.iter().for_each(|part| part.forward(launch, mark));
        if self.1.is_empty() {
            (0..KERNELS_A_LEAF).for_each(|_| launch());
        }
        mark();
    }
}

/// Records an event at each end of a span, and never reads one.
struct BareRecords(Vec<CudaEvent>, AtomicUsize);

impl BareRecords {
    fn new(lane: &Lane) -> Self {
        Self((0..1024).map(|_| lane.event()).collect(), 0.into())
    }

    fn record(&self) {
        let event = self.0[self.1.fetch_add(1, Relaxed) % self.0.len()].cu_event();
        // SAFETY: the event is alive, and its context is current.
        unsafe { driver().cuEventRecord(event.cast(), CU_STREAM_PER_THREAD) }.unwrap();
    }
}

impl<S: Subscriber> Layer<S> for BareRecords {
    fn on_enter(&self, _: &Id, _: Context<'_, S>) {
        self.record();
    }

    fn on_exit(&self, _: &Id, _: Context<'_, S>) {
        self.record();
    }
}

fn launch(gpu: &Gpu, lane: &Lane) {
    let ready = Instant::now() + DISPATCH;
    while Instant::now() < ready {}
    gpu.spin(&lane.queue, KERNEL).unwrap();
}

pub(crate) fn run(gpu: &Gpu) {
    let lane = Lane::on(|context| context.per_thread_stream());
    let profilers = [(); 3].map(|()| Profiler::new());
    profilers[1].time_to_depth(2);
    profilers[2].sample_every(10);
    let [all, shallow, sampled] = profilers.each_ref().map(|profiler| {
        Module::load_with(TracingLayer::new(&profiler.track("compute", &lane.queue)))
    });
    let (records, layered) = (BareRecords::new(&lane), BareRecords::new(&lane));
    let rivals = [
        ("no timing", Module::load()),
        ("bare event records", Module::load()),
        (
            "`tracing` with no layer",
            Module::load_with(Identity::new()),
        ),
        ("bare records from a layer", Module::load_with(layered)),
        ("timemark", all),
        ("timemark, `time_to_depth(2)`", shallow),
        ("timemark, `sample_every(10)`", sampled),
    ];
    let launch = || launch(gpu, &lane);
    let step = |rival: usize| {
        let started = Instant::now();
        match rival {
            1 => rivals[rival].1.forward(&launch, &|| records.record()),
            _ => rivals[rival].1.forward(&launch, &|| {}),
        }
        lane.drain();
        if let Some(profiler) = rival.checked_sub(OURS) {
            profilers[profiler].step();
        }
        started.elapsed().as_secs_f64() * 1e3
    };
    // Making the first events is no cost of a step.
    for rival in (0..rivals.len()).cycle().take(3 * rivals.len()) {
        step(rival);
    }
    profilers.iter().for_each(Profiler::reset);
    let rounds = Rounds::take(ROUNDS, rivals.len(), step);

    let columns = ["method", "ms a step", "% slower", "over bare", "target"];
    heading("450 nested spans a step, launch-bound", &columns);
    // Sampling slows few steps, so a median would miss them.
    let ms = Vec::from_iter((0..rivals.len()).map(|rival| rounds.mean_of(rival)));
    for (rival, (name, _)) in rivals.iter().enumerate() {
        let (added, bare) = (ms[rival] - ms[0], ms[1] - ms[0]);
        let (percent, ratio) = (100.0 * added / ms[0], added / bare);
        let verdict = at_most(ratio, (rival == OURS).then_some(1.4));
        let ms = ms[rival];
        println!("| {name} | {ms:.3} | {percent:.1} | {ratio:.2} | {verdict} |");
    }

    let profile = finish(&profilers[0]);
    let told = profile.devices()[0].mark_cost().unwrap().as_secs_f64() * 1e3;
    let (told, added) = (told / profile.steps() as f64, ms[OURS] - ms[0]);
    let verdict = verdict((told / added - 1.0).abs() <= 0.25, "within 25%");
    println!("\nThe table tells {told:.3} ms a step of the {added:.3} added; {verdict}");
}

/// Traced in every step, against CUPTI alone.
pub(crate) fn run_traced(gpu: &Gpu) {
    let lane = Lane::on(|it| it.per_thread_stream());
    traced::compare("450 nested spans a step", Module::load, |model| {
        model.forward(&|| launch(gpu, &lane), &|| {});
        lane.drain();
    });
}

/// Traced on a budget of 1%, against the same spans with no layer.
pub(crate) fn run_on_a_budget(gpu: &Gpu) {
    // They come to 30 s a side.
    const TURNS: usize = 1200;
    const TURN: Duration = Duration::from_millis(22);
    /// A step's end takes longer only if it loads CUPTI.
    const QUICK: Duration = Duration::from_micros(500);
    let (lane, profiler) = (Lane::on(|it| it.per_thread_stream()), Profiler::new());
    let track = profiler.track("program", &Queue::all());
    let layer = TracingLayer::new(&track);
    let models = [Module::load_with(Identity::new()), Module::load_with(layer)];
    let step = |rival: usize| {
        models[rival].forward(&|| launch(gpu, &lane), &|| {});
        lane.drain();
    };
    // The first loads CUPTI.
    step(1);
    profiler.limit_cost(0.01);
    (0..3).for_each(|_| (step(1), profiler.step()).1);
    profiler.reset();
    // A first call is timed, and so could never tell of a gap.
    track.detached("probe").close();
    // A turn of ours ends only between bursts, or CUPTI would slow the rival. That one then runs as
    // many steps, so that each turn weighs by its length.
    let (mut steps, mut quiet) = (0_u32, 0);
    let rounds = Rounds::take_all(TURNS, 2, |rival| {
        profiler.set_enabled(rival == 0);
        let (started, mut took) = (Instant::now(), Duration::ZERO);
        if rival == 1 {
            (0..std::mem::take(&mut steps)).for_each(|_| step(0));
            return started.elapsed().as_secs_f64() * 1e3;
        }
        while took < TURN || quiet < 3 {
            let started = Instant::now();
            step(1);
            let ending = Instant::now();
            profiler.step();
            let is_quick = ending.elapsed() < QUICK;
            (took, steps) = (took + started.elapsed(), steps + 1);
            let mut probe = track.detached("probe");
            quiet = if probe.hide_inside() && is_quick {
                quiet + 1
            } else {
                0
            };
            probe.cancel();
        }
        took.as_secs_f64() * 1e3
    });
    let plain_ms = rounds.mean_of(1);
    let (percent, doubt) = rounds.mean_and_doubt(|round| 100.0 * (round[0] - round[1]) / plain_ms);
    let profile = finish(&profiler);
    let told = 1e5 * profile.cost().unwrap().as_secs_f64() / (plain_ms * TURNS as f64);
    println!("\n### The same on a budget of 1%\n\n```text\n{profile}```");
    let (seconds, verdict) = (plain_ms * TURNS as f64 / 1e3, at_most(percent, Some(1.5)));
    println!("\nOver {seconds:.0} s it is slower by {percent:.2}% +- {doubt:.2}; {verdict}");
    println!("The table tells {told:.2}%; {}", is_near(told, percent));
}
