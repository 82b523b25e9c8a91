//! `Bench` with work on streams that it was not given.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use timemark::{Bench, BenchMethod, BenchResult, BenchWarning, Queue};
#[cfg(target_os = "linux")]
use timemark_tests::Sim;
use timemark_tests::cuda::Gpu;

use crate::conformance::{MS, US, unstalled};

/// Makes each `fn(&Gpu)` a test on the stand-in for CUDA 13.0, and one on a GPU.
macro_rules! recent_cases {
    ($($name:ident),* $(,)?) => {
        #[cfg(target_os = "linux")]
        mod stand_in {$(
            #[test]
            fn $name() {
                let settings = [("QUEUE_STEPS", 2000.0), ("EVENT_US", 1.0)];
                crate::cuda::in_child(&["recent"], &settings, || super::$name(&super::Gpu::open(0)));
            }
        )*}
        hardware_cases!($($name),*);
    };
}

recent_cases!(
    the_whole_time_is_given_wherever_the_work_goes,
    a_setup_on_another_stream_is_not_timed,
    a_race_ranks_by_the_whole_time_and_refuses_an_empty_variant,
    a_known_stream_is_timed_without_what_follows_it,
    another_threads_work_is_not_charged_in_silence,
    a_capture_that_we_can_know_of_survives,
    a_fixed_count_does_not_depend_on_what_the_look_finds,
    a_full_queue_is_told_from_a_wait,
);

fn quick(queue: &Queue) -> Bench {
    Bench::new(queue).warm_up(MS).samples(5, 30)
}

#[track_caller]
fn assert_reads(result: &BenchResult, truth: Duration, all_queues: bool) {
    println!("{truth:?}: {result}");
    assert!(result.time().abs_diff(truth) < truth * 3 / 100, "{result}");
    assert_eq!(result.all_queues(), all_queues, "{result}");
    assert_eq!(result.to_string().contains("with other queues"), all_queues);
}

fn the_whole_time_is_given_wherever_the_work_goes(gpu: &Gpu) {
    let side = gpu.queue();
    for queue in [gpu.queue(), gpu.null_queue()] {
        let spin = |queue, us| gpu.spin(queue, us * US).unwrap();
        let measure = |work: &dyn Fn()| unstalled(|| quick(&queue).run("work", work).unwrap());
        let alone = measure(&|| spin(&queue, 100));
        assert_reads(&alone, 100 * US, false);
        // A real kernel takes about 1 us more than it spins.
        assert_reads(&measure(&|| spin(&side, 100)), alone.time(), true);
        let partly = || _ = (spin(&queue, 10), spin(&side, 100));
        assert_reads(&measure(&partly), alone.time(), true);
        // Unless it is held behind the gate too, the first part is over before the time starts.
        let joined = || {
            spin(&side, 200);
            gpu.follow(&queue, &side).unwrap();
            spin(&queue, 200);
        };
        assert_reads(&measure(&joined), 400 * US, true);
    }
}

fn a_setup_on_another_stream_is_not_timed(gpu: &Gpu) {
    let (queue, side) = (gpu.queue(), gpu.queue());
    for (target, is_elsewhere) in [(&queue, false), (&side, true)] {
        let setup = |(): &mut ()| gpu.spin(&side, MS);
        let work = |(): &mut ()| gpu.spin(target, 100 * US);
        let measure = || quick(&queue).run_with_setup("work", &mut (), setup, work);
        assert_reads(&unstalled(|| measure().unwrap()), 100 * US, is_elsewhere);
        gpu.wait(&side).unwrap();
    }
}

fn a_race_ranks_by_the_whole_time_and_refuses_an_empty_variant(gpu: &Gpu) {
    let (queue, side) = (gpu.queue(), gpu.queue());
    let variants = [
        Some((&side, 300)),
        Some((&queue, 200)),
        None,
        Some((&side, 100)),
    ];
    let work = |variant: &Option<(&Queue, u32)>| {
        variant.map_or(Ok(()), |(queue, us)| gpu.spin(queue, us * US))
    };
    let race = quick(&queue).race("spins", &variants, work).unwrap();
    assert_eq!(race.winner(), Some(3));
    assert!(format!("{:?}", race.results()[2]).contains("no work was seen"));
}

/// As JAX's is, with a kernel in place of its host callback.
fn a_known_stream_is_timed_without_what_follows_it(gpu: &Gpu) {
    let (queue, compute, callbacks) = (gpu.queue(), gpu.queue(), gpu.queue());
    let measure = |queue, tail_us| {
        let work = || {
            gpu.spin(&compute, 200 * US)?;
            gpu.follow(&callbacks, &compute)?;
            gpu.spin(&callbacks, tail_us * US)
        };
        let result = unstalled(|| quick(queue).knowing(&compute).run("jit", work).unwrap());
        gpu.wait(&callbacks).unwrap();
        result
    };
    assert_reads(&measure(&queue, 60), 200 * US, true);
    assert_reads(&measure(&compute, 60), 200 * US, false);
    assert_reads(&measure(&queue, 800), 1000 * US, true);
}

fn another_threads_work_is_not_charged_in_silence(gpu: &Gpu) {
    let (queue, theirs) = (gpu.queue(), gpu.queue());
    // The other thread launches just while the work does, which is the worst case.
    let is_done = AtomicBool::new(false);
    let result = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                gpu.spin(&theirs, 300 * US).unwrap();
                thread::sleep(MS);
            }
        });
        let result = quick(&queue).run("work", || {
            thread::sleep(20 * MS);
            gpu.spin(&queue, 100 * US)
        });
        is_done.store(true, SeqCst);
        result.unwrap()
    });
    gpu.wait(&theirs).unwrap();
    assert!(
        result.warnings().contains(&BenchWarning::Crowded),
        "{result}"
    );
    assert!(!result.all_queues(), "{result}");
}

fn a_capture_that_we_can_know_of_survives(gpu: &Gpu) {
    let (queue, owned) = (gpu.queue(), gpu.queue());
    for captured in [&owned, &gpu.per_thread_queue()] {
        let mut result = None;
        let graph = gpu.capture(captured, || {
            let work = || gpu.spin(&queue, 100 * US);
            result = Some(unstalled(|| quick(&queue).run("work", work).unwrap()));
            gpu.spin(captured, US)
        });
        assert_eq!(graph.unwrap().nodes(), 1);
        let result = result.unwrap();
        assert_reads(&result, 100 * US, false);
        assert!(result.warnings().contains(&BenchWarning::Crowded));
    }
}

fn a_fixed_count_does_not_depend_on_what_the_look_finds(gpu: &Gpu) {
    let (queue, side) = (gpu.queue(), gpu.queue());
    let calls_of = |target: &Queue, waits: bool| {
        let mut calls = 0;
        let work = || {
            calls += 1;
            gpu.spin(target, MS)?;
            if waits { gpu.wait(target) } else { Ok(()) }
        };
        quick(&queue).samples(5, 5).run("sum", work).unwrap();
        calls
    };
    let mut calls = vec![
        calls_of(&side, false),
        calls_of(&side, true),
        calls_of(&queue, true),
    ];
    let graph = gpu.capture(&side, || {
        calls.push(calls_of(&queue, false));
        gpu.spin(&side, US)
    });
    graph.unwrap();
    assert_eq!(calls, [calls_of(&queue, false); 4]);
}

fn a_full_queue_is_told_from_a_wait(gpu: &Gpu) {
    let queue = gpu.queue();
    for is_full in [true, false] {
        let work = || match is_full {
            true => (0..1500).try_for_each(|_| gpu.spin(&queue, 100 * US)),
            false => gpu.spin(&queue, MS).and_then(|()| gpu.wait(&queue)),
        };
        let result = quick(&queue).samples(1, 2).run("work", work).unwrap();
        assert_eq!(result.method(), BenchMethod::GateBlocked);
        let says_full = result.warnings().contains(&BenchWarning::QueueFull);
        assert_eq!(says_full, is_full, "{result}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn work_on_one_stream_meets_few_events_of_the_context_and_none_if_so_asked() {
    super::in_child(&["recent"], &[("EVENT_US", 1.0)], || {
        let gpu = Gpu::open(0);
        let queue = gpu.queue();
        let events_of = |bench: Bench| {
            let count = || Sim::attach().count("calls.cuCtxRecordEvent");
            let before = count();
            bench.run("work", || gpu.spin(&queue, 100 * US)).unwrap();
            count() - before
        };
        assert_eq!(events_of(quick(&queue).own_queue_only()), 0);
        // A stall of the host can cost a second look.
        assert!((0..5).any(|_| events_of(quick(&queue)) == 3));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn before_cuda_12_5_work_that_is_all_elsewhere_has_no_time() {
    super::in_child(&[], &[], || {
        let gpu = Gpu::open(0);
        let (queue, side) = (gpu.queue(), gpu.queue());
        let outcome = quick(&queue).run("astray", || gpu.spin(&side, 10 * US));
        assert!(format!("{outcome:?}").contains("launches on this queue"));
        gpu.wait(&side).unwrap();
    });
}
