//! Leaving CUPTI between bursts. The stand-in blames any order that has lost a job.

use std::sync::mpsc;
use std::time::Instant;

use timemark::Profiler;
use timemark::backend::Rest;
use timemark::process::notify;
use timemark_tests::cuda::Graph;
use timemark_tests::{Hold, Sim, peak_memory_mib};

use super::*;
use crate::conformance::assert_no_errors;

processes!(
    it_comes_and_goes_among_replays_and_captures,
    it_stays_once_a_second_thread_launches_kernels,
    it_stays_once_a_second_thread_launches_graphs,
    it_comes_and_goes_between_backward_passes,
    it_stays_once_a_backward_pass_launches_graphs,
    it_stays_once_a_backward_pass_starts_a_thread_that_launches,
    it_stays_after_a_replay_with_records_off,
    it_waits_out_a_capture_that_began_while_it_was_away,
    it_stays_while_another_tracer_records,
    it_stays_while_the_device_never_catches_up,
    a_budget_estimates_the_regions_of_a_graph,
);

/// Repeats a `burst`: a few times on the stand-in, and for 20 s on a GPU.
fn bursts(mut burst: impl FnMut()) {
    let (began, mut count, mut first_mib) = (Instant::now(), 0, 0.0);
    while count < 4 || !Sim::is_given() && began.elapsed() < 20_000 * MS {
        burst();
        count += 1;
        if count <= 20 {
            first_mib = peak_memory_mib();
        }
    }
    let grown_mib = peak_memory_mib() - first_mib;
    eprintln!("{count} bursts, and {grown_mib:.1} MiB more after the first 20");
    // CUPTI 13.0 keeps about 0.1 MiB each time.
    assert!(grown_mib < 8.0 + 0.2 * f64::from(count));
}

/// Runs steps until the tracer has settled on leaving or on staying.
fn rest(traced: &Traced, step: impl Fn()) -> Rest {
    loop {
        match traced.tracer.rest().unwrap() {
            Rest::Leaving => step(),
            rest => return rest,
        }
    }
}

#[track_caller]
fn leave(traced: &Traced, step: impl Fn()) {
    assert_eq!(rest(traced, &step), Rest::Free);
    step();
    traced.tracer.flush().unwrap();
    if Sim::is_given() {
        assert_eq!(Sim::attach().count("cupti"), 0, "CUPTI is back");
    }
}

#[track_caller]
fn stay(traced: &Traced, step: impl Fn(), words: &str) {
    let rest = rest(traced, step);
    assert!(
        matches!(rest, Rest::Stays(why) if why.contains(words)),
        "{rest:?}"
    );
}

fn spinner<'a>(gpu: &'a Gpu, queue: &'a Queue) -> impl Fn() + Copy {
    move || {
        gpu.spin(queue, 20 * US).unwrap();
        gpu.wait(queue).unwrap();
    }
}

fn two_spins<'a>(gpu: &'a Gpu, queue: &Queue) -> Graph<'a> {
    let spins = || gpu.spin(queue, 50 * US).and(gpu.spin(queue, 100 * US));
    gpu.capture(queue, spins).unwrap()
}

fn replay(gpu: &Gpu, queue: &Queue, graph: &Graph) {
    graph.launch(queue, 1).unwrap();
    gpu.wait(queue).unwrap();
}

fn it_comes_and_goes_among_replays_and_captures() {
    let gpu = Gpu::open(0);
    let (queue, traced) = (gpu.queue(), Traced::start());
    let old = two_spins(&gpu, &queue);
    bursts(|| {
        let unseen = two_spins(&gpu, &queue);
        traced.tracer.set_recording(true).unwrap();
        let new = two_spins(&gpu, &queue);
        for graph in [&old, &new, &unseen] {
            replay(&gpu, &queue, graph);
        }
        drop(new);
        leave(&traced, || replay(&gpu, &queue, &old));
        replay(&gpu, &queue, &unseen);
        let activities = traced.take();
        let nodes = Vec::from_iter(activities.iter().map(|it| Some(it.node?.1)));
        assert_eq!(nodes[..4], [0, 1, 0, 1].map(Some));
        assert_eq!(
            activities.iter().filter(|it| it.time_ns.is_some()).count(),
            6
        );
    });
}

fn it_stays_once_a_second_thread_launches_kernels() {
    let gpu = Gpu::open(0);
    let (queue, traced) = (gpu.queue(), Traced::start());
    let step = spinner(&gpu, &queue);
    leave(&traced, step);
    traced.tracer.set_recording(true).unwrap();
    thread::scope(|scope| _ = scope.spawn(step));
    stay(&traced, step, "several threads");
    traced.tracer.set_recording(true).unwrap();
    step();
    assert_eq!(traced.take().len(), 2);
}

fn it_stays_once_a_second_thread_launches_graphs() {
    let gpu = Gpu::open(0);
    let (queue, traced) = (gpu.queue(), Traced::start());
    let graph = two_spins(&gpu, &queue);
    let step = || replay(&gpu, &queue, &graph);
    leave(&traced, step);
    traced.tracer.set_recording(true).unwrap();
    thread::scope(|scope| _ = scope.spawn(step));
    stay(&traced, step, "several threads");
}

/// Gives `job` what runs `work` as PyTorch runs a backward pass: on one other thread, with that
/// `name`, which the caller waits for.
fn with_thread<T>(name: &str, work: impl Fn() + Send, job: impl FnOnce(&dyn Fn()) -> T) -> T {
    let ((ask, asked), (answer, answered)) = (mpsc::channel(), mpsc::channel());
    let serve = move || {
        for () in asked {
            work();
            answer.send(()).unwrap();
        }
    };
    thread::scope(|scope| {
        let other = thread::Builder::new().name(name.into());
        other.spawn_scoped(scope, serve).unwrap();
        job(&move || ask.send(()).map(|()| answered.recv().unwrap()).unwrap())
    })
}

fn it_comes_and_goes_between_backward_passes() {
    let gpu = Gpu::open(0);
    let (queue, traced) = (gpu.queue(), Traced::start());
    let spin = spinner(&gpu, &queue);
    with_thread("pt_autograd_0", spin, |backward| {
        let step = || (spin(), backward()).1;
        bursts(|| {
            traced.tracer.set_recording(true).unwrap();
            step();
            // Once its thread has launched, a pass may be running until this thread ends the step.
            assert_eq!(traced.tracer.rest(), Ok(Rest::Leaving));
            backward();
            thread::scope(|scope| _ = scope.spawn(|| traced.tracer.rest()));
            spin();
            assert_eq!(traced.tracer.rest(), Ok(Rest::Leaving));
            leave(&traced, step);
            assert_eq!(traced.take().len(), 2);
        });
    });
}

fn it_stays_once_a_backward_pass_starts_a_thread_that_launches() {
    let gpu = Gpu::open(0);
    let (queue, traced) = (gpu.queue(), Traced::start());
    let spin = spinner(&gpu, &queue);
    let pass = || (spin(), thread::scope(|scope| _ = scope.spawn(spin))).1;
    spin();
    with_thread("pt_autograd_0", pass, |backward| backward());
    stay(&traced, spin, "several threads");
}

fn it_stays_once_a_backward_pass_launches_graphs() {
    let gpu = Gpu::open(0);
    let (queue, traced) = (gpu.queue(), Traced::start());
    let graph = two_spins(&gpu, &queue);
    let pass = || replay(&gpu, &queue, &graph);
    with_thread("pt_autograd_0", pass, |backward| backward());
    stay(&traced, spinner(&gpu, &queue), "several threads");
}

fn it_stays_after_a_replay_with_records_off() {
    let gpu = Gpu::open(0);
    let (queue, traced) = (gpu.queue(), Traced::start());
    let graph = two_spins(&gpu, &queue);
    let step = || replay(&gpu, &queue, &graph);
    traced.tracer.set_recording(false).unwrap();
    step();
    traced.tracer.set_recording(true).unwrap();
    stay(&traced, step, "records were off");
}

fn it_waits_out_a_capture_that_began_while_it_was_away() {
    let gpu = Gpu::open(0);
    let (queue, other, traced) = (gpu.queue(), gpu.queue(), Traced::start());
    leave(&traced, spinner(&gpu, &queue));
    let graph = gpu.capture(&queue, || {
        traced.tracer.set_recording(true).unwrap();
        for _ in 0..10 {
            assert_eq!(traced.tracer.rest(), Ok(Rest::Leaving));
            gpu.spin(&queue, 20 * US)?;
            gpu.spin(&other, 20 * US)?;
        }
        Ok(())
    });
    let graph = graph.unwrap();
    leave(&traced, || replay(&gpu, &queue, &graph));
}

fn it_stays_while_another_tracer_records() {
    let gpu = Gpu::open(0);
    let (queue, traced, other) = (gpu.queue(), Traced::start(), Traced::start());
    stay(&traced, spinner(&gpu, &queue), "another profiler");
    drop(other);
    leave(&traced, spinner(&gpu, &queue));
}

fn a_budget_estimates_the_regions_of_a_graph() {
    let gpu = Gpu::open(0);
    let (queue, profiler) = (gpu.queue(), Profiler::new());
    profiler.limit_cost(0.2);
    let track = profiler.track("program", &Queue::all());
    let step = |graph: &Graph| {
        track.time("replay", || replay(&gpu, &queue, graph));
        profiler.step();
    };
    let capture = |name| {
        notify(0);
        let graph = gpu.capture(&queue, || track.time(name, || gpu.spin(&queue, MS)));
        notify(1);
        graph.unwrap()
    };
    let mut graph = capture("early");
    while profiler.snapshot().cost().is_none() {
        step(&graph);
    }
    // Between bursts.
    graph = capture("late");
    profiler.reset();
    while profiler.snapshot().cost().is_none() {
        step(&graph);
    }
    let profile = profiler.finish();
    let [replay, late] = ["replay", "replay/late"].map(|path| profile.region(path).unwrap());
    assert!(late.timed() > 0 && late.skipped() > 0, "{profile}");
    assert_no_errors(&profile);
    // The first call is timed in any step, and CUPTI may have been away.
    assert!(replay.calls().abs_diff(late.calls()) <= 1, "{profile}");
    assert!(
        (990 * US..1200 * US).contains(&(late.busy().unwrap() / late.calls() as u32)),
        "{profile}"
    );
}

fn it_stays_while_the_device_never_catches_up() {
    let gpu = Gpu::open(0);
    let (queue, held, traced) = (gpu.queue(), gpu.queue(), Traced::start());
    let hold = Hold::new(held.backend::<CudaQueue>().unwrap());
    stay(&traced, spinner(&gpu, &queue), "catch up");
    hold.run();
    traced.tracer.set_recording(true).unwrap();
    leave(&traced, spinner(&gpu, &queue));
}

#[test]
fn it_stays_with_an_old_cupti() {
    in_child(&[], &[], || {
        let gpu = Gpu::open(0);
        let (queue, traced) = (gpu.queue(), Traced::start());
        stay(&traced, spinner(&gpu, &queue), "CUPTI 13");
    });
}

/// Runs `work` in a region before, during and after another profiler that keeps its subscription.
fn around_another_tool(work: impl Fn()) -> timemark::Profile {
    let profiler = Profiler::with_limits(timemark::Limits::default().patience(20_000 * MS));
    let track = profiler.track("program", &Queue::all());
    let step = |name| {
        track.time(name, &work);
        profiler.step();
    };
    step("before");
    _ = profiler.finish();
    notify(2);
    assert_eq!(Sim::attach().count("live.subscriber"), 0);
    Sim::attach().set("OTHER_TOOL", 2.0);
    (0..3).for_each(|_| step("during"));
    notify(3);
    step("after");
    let profile = profiler.finish();
    assert!(
        profile.region("before").unwrap().busy() >= Some(20 * US),
        "{profile}"
    );
    let mut kinds = profile.error_kinds();
    assert!(
        !kinds.any(|kind| kind == Some(ErrorKind::Timeout)),
        "{profile}"
    );
    drop(kinds);
    let during = profile.region("during").unwrap();
    assert_eq!((during.lost(), during.busy()), (3, None), "{profile}");
    assert!(
        profile
            .errors()
            .any(|(why, _)| why.contains("torch.profiler")),
        "{profile}"
    );
    profile
}

/// The profile of work that this thread shares with one of that `name`.
fn on_two_threads(name: &str) -> timemark::Profile {
    let gpu = Gpu::open(0);
    let queue = gpu.queue();
    let spin = spinner(&gpu, &queue);
    with_thread(name, spin, |other| {
        let work = || (spin(), other()).1;
        gpu.bound(|| Ok(around_another_tool(work))).unwrap()
    })
}

#[test]
fn it_makes_way_for_another_profiler_and_goes_on_after_it() {
    in_child(&["recent"], &[], || {
        let profile = on_two_threads("pt_autograd_0");
        assert!(profile.region("after").unwrap().busy() >= Some(20 * US));
    });
}

#[test]
fn beside_a_thread_that_may_launch_it_leaves_cupti_to_the_other_profiler() {
    in_child(&["recent"], &[], || {
        assert_eq!(on_two_threads("worker").region("after").unwrap().lost(), 1);
        assert_eq!(Sim::attach().count("calls.cuptiFinalize"), 0);
    });
}

#[test]
fn with_graphs_it_leaves_cupti_to_the_other_profiler_and_says_so() {
    in_child(&["recent"], &[], || {
        let gpu = Gpu::open(0);
        let queue = gpu.queue();
        let graph = two_spins(&gpu, &queue);
        let profile = gpu.bound(|| Ok(around_another_tool(|| replay(&gpu, &queue, &graph))));
        assert_eq!(profile.unwrap().region("after").unwrap().lost(), 1);
        assert_eq!(Sim::attach().count("calls.cuptiFinalize"), 0);
    });
}

#[test]
fn a_program_with_no_steps_gets_bursts_of_time() {
    in_child(&["recent"], &[], || {
        let gpu = Gpu::open(0);
        let (queue, profiler) = (gpu.queue(), Profiler::new());
        profiler.limit_cost(0.5);
        let track = profiler.track("program", &Queue::all());
        while profiler.snapshot().cost().is_none() {
            track.time("work", spinner(&gpu, &queue));
            thread::sleep(2 * MS);
        }
        let profile = profiler.finish();
        assert!(
            profile.steps() == 0 && profile.to_string().contains("of time"),
            "{profile}"
        );
        assert!(profile.region("work").unwrap().skipped() > 0, "{profile}");
    });
}
