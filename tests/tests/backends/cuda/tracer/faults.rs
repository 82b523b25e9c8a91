//! Where CUPTI is absent, taken, failing or flooded, which takes the stand-in.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};

use timemark_tests::{Sim, is_instrumented, peak_memory_mib};

use super::*;

const NEW: &[&str] = &["recent"];

fn refusal() -> Error {
    timemark::cuda::trace(Arc::new(Sink::default()))
        .err()
        .unwrap()
}

#[test]
fn with_no_cupti_the_error_says_how_to_get_one() {
    // The stand-in's CUPTI is for 13, which this driver cannot serve.
    in_child(NEW, &[("VERSION", 12_040.0)], || {
        let why = refusal().to_string();
        assert!(why.contains("CUPTI") && why.contains("CUDA_PATH"), "{why}");
    });
}

#[test]
fn another_tool_is_left_alone_and_gets_cupti_back() {
    in_child(NEW, &[("OTHER_TOOL", 1.0)], || {
        let (gpu, sim) = (Gpu::open(0), Sim::attach());
        assert!(refusal().to_string().contains("run without it"));
        assert_eq!(sim.count("calls.cuptiActivityDisable"), 0);
        sim.set("OTHER_TOOL", 0.0);
        let (queue, traced) = (gpu.queue(), Traced::start());
        gpu.spin(&queue, US).unwrap();
        drop(traced);
        gpu.spin(&queue, US).unwrap();
        gpu.wait(&queue).unwrap();
        assert_eq!([sim.count("live.subscriber"), sim.count("records")], [0, 1]);
    });
}

#[test]
fn records_that_are_dropped_stolen_or_mistimed_are_told_once_as_lost() {
    in_child(NEW, &[], || {
        let (gpu, sim) = (Gpu::open(0), Sim::attach());
        let (queue, traced) = (gpu.queue(), Traced::start());
        let launch = || {
            gpu.spin(&queue, US)
                .and_then(|()| gpu.wait(&queue))
                .unwrap()
        };
        for (setting, reason) in [
            ("DROP_RECORDS", "dropped 1"),
            ("STEAL_RECORDS", "no record"),
            ("CUPTI_CLOCK_SKIP_S", "clock jumped"),
        ] {
            sim.set(setting, 3600.0);
            launch();
            assert!(traced.flush());
            let losses = std::mem::take(&mut traced.told().losses);
            assert!(
                losses.len() == 1 && losses[0].to_string().contains(reason),
                "{losses:?}"
            );
            assert!(
                traced
                    .take()
                    .iter()
                    .all(|activity| activity.time_ns.is_none())
            );
            sim.set("DROP_RECORDS", 0.0);
            sim.set("STEAL_RECORDS", 0.0);
            launch();
            let end_ns = traced.take()[0].time_ns.clone().unwrap().end;
            assert!((0..1_000_000_000_000).contains(&(host_ns() + 100_000 - end_ns)));
        }
    });
}

#[test]
fn any_device_is_described_and_the_numbers_of_calls_may_wrap_around() {
    let first = f64::from(u32::MAX - 1000);
    in_child(NEW, &[("FIRST_CORRELATION", first)], || {
        let gpu = Gpu::open(1);
        let (queue, traced) = (gpu.queue(), Traced::start());
        let calls = Vec::from_iter((0..1000).map(|_| during(|| gpu.spin(&queue, US).unwrap())));
        gpu.wait(&queue).unwrap();
        let activities = traced.take();
        assert_eq!(
            (activities.len(), activities[0].device.id()),
            (1000, "cuda:1")
        );
        assert!(
            (activities.iter().zip(calls)).all(|(one, call)| call.contains(&one.launch.moment))
        );
    });
}

/// Keeps nothing, so that the process's memory is the tracer's.
#[derive(Default)]
struct Counts {
    heard: AtomicU64,
    complete: AtomicU64,
    losses: AtomicU64,
    captures: AtomicU64,
}

impl TraceSink for Counts {
    fn add(&self, activities: &[Activity]) {
        let heard = activities
            .iter()
            .filter(|activity| activity.launch.thread != 0);
        self.heard.fetch_add(heard.count() as u64, SeqCst);
    }

    fn complete_before(&self, moment: Moment) {
        self.complete.store(moment.order, SeqCst);
    }

    fn lose(&self, _: Error) {
        self.losses.fetch_add(1, SeqCst);
    }

    fn add_capture(&self, _: &Capture) {
        self.captures.fetch_add(1, SeqCst);
    }

    fn drop_capture(&self, _: u64, _: Moment) {
        self.captures.fetch_sub(1, SeqCst);
    }
}

fn counted() -> (Box<dyn Tracer>, Arc<Counts>) {
    let counts = Arc::new(Counts::default());
    (timemark::cuda::trace(counts.clone()).unwrap(), counts)
}

#[test]
fn with_no_flush_an_idle_threads_buffer_does_not_hold_completion_back_for_long() {
    in_child(NEW, &[("RECORDS_PER_KERNEL", 1000.0)], || {
        let gpu = Gpu::open(0);
        let (queue, (_tracer, counts)) = (gpu.queue(), counted());
        let launch = || {
            gpu.spin(&queue, US)
                .and_then(|()| gpu.wait(&queue))
                .unwrap()
        };
        thread::scope(|scope| _ = scope.spawn(launch));
        let after = Moment::now();
        (0..50).for_each(|_| launch());
        assert!(counts.complete.load(SeqCst) > after.order);
    });
}

#[test]
fn work_that_never_ends_keeps_its_launch_behind_any_number_of_others() {
    let launches = if is_instrumented() { 100 } else { 110_000 };
    in_child(NEW, &[], || {
        let gpu = Gpu::open(0);
        let (queue, held, (tracer, counts)) = (gpu.queue(), gpu.queue(), counted());
        let hold = timemark_tests::Hold::new(held.backend::<CudaQueue>().unwrap());
        thread::scope(|scope| _ = scope.spawn(|| gpu.spin(&held, US).unwrap()));
        let after = Moment::now();
        (0..launches).for_each(|_| gpu.spin(&queue, US).unwrap());
        assert!(counts.complete.load(SeqCst) < after.order);
        hold.run();
        gpu.wait(&held).and(gpu.wait(&queue)).unwrap();
        tracer.flush().unwrap();
        assert_eq!(
            (counts.heard.load(SeqCst), counts.losses.load(SeqCst)),
            (launches + 1, 0)
        );
    });
}

#[test]
fn captured_and_destroyed_graphs_take_bounded_memory() {
    let graphs = if is_instrumented() { 100 } else { 100_000 };
    in_child(NEW, &[], || {
        let gpu = Gpu::open(0);
        let (queue, (_tracer, counts)) = (gpu.queue(), counted());
        let capture = |_| drop(gpu.capture(&queue, || gpu.spin(&queue, US)).unwrap());
        (0..100).for_each(capture);
        let before_mib = peak_memory_mib();
        (0..graphs).for_each(capture);
        assert_eq!(counts.captures.load(SeqCst), 0);
        // valgrind holds freed blocks back.
        assert!(is_instrumented() || peak_memory_mib() - before_mib < 1.0);
    });
}

#[test]
fn a_step_does_not_wait_while_records_are_read() {
    /// Tells that it is being told, and returns when it is let go.
    struct Slow(Sender<()>, Mutex<Receiver<()>>);
    impl TraceSink for Slow {
        fn add(&self, _: &[Activity]) {
            self.0.send(()).unwrap();
            _ = self.1.lock().unwrap().recv();
        }
        fn complete_before(&self, _: Moment) {}
        fn lose(&self, _: Error) {}
    }
    in_child(NEW, &[], || {
        let (gpu, (tell, told), (let_go, held)) = (Gpu::open(0), channel(), channel());
        let sink = Arc::new(Slow(tell, Mutex::new(held)));
        let (queue, tracer) = (gpu.queue(), timemark::cuda::trace(sink).unwrap());
        gpu.spin(&queue, US).unwrap();
        gpu.wait(&queue).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| tracer.flush().unwrap());
            told.recv().unwrap();
            let (tracer, (done, is_done)) = (&tracer, channel());
            scope.spawn(move || done.send(tracer.set_recording(true)));
            let outcome = is_done.recv_timeout(Duration::from_secs(20));
            drop::<Sender<()>>(let_go);
            assert!(matches!(outcome, Ok(Ok(()))), "{outcome:?}");
        });
    });
}
