//! Launches outside graphs, and how far they are complete.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use timemark_tests::cuda::Memory;
use timemark_tests::{Hold, is_instrumented};

use super::*;

cases!(
    each_activity_has_its_launch_its_device_and_a_time_on_the_hosts_clock,
    nothing_is_complete_before_it_is_added_while_threads_launch_and_flush,
    work_in_flight_holds_completion_back_until_a_forced_flush,
    launches_while_off_get_no_activity_and_earlier_ones_keep_theirs,
    a_second_tracer_hears_only_of_later_launches_and_outlives_the_first,
    a_sink_that_panics_loses_its_own_activities_alone,
);

fn each_activity_has_its_launch_its_device_and_a_time_on_the_hosts_clock(gpu: &Gpu) {
    let (memory, traced) = (Memory::new(gpu), Traced::start());
    let device = &timemark::cuda::devices().unwrap()[0];
    let check = |queue: &Queue| {
        let calls = [
            during(|| gpu.spin(queue, 50 * US).unwrap()),
            during(|| memory.fill(queue)),
            during(|| memory.copy(queue, Memory::BYTES)),
        ];
        memory.copy(queue, 0);
        gpu.wait(queue).unwrap();
        let (seen_ns, activities) = (host_ns(), traced.take());
        let names = Vec::from_iter(activities.iter().map(|activity| &*activity.name));
        assert_eq!(names, ["spin", "memset", "memcpy (device to device)"]);
        assert_eq!(tens_of_us(&activities[0]), 5);
        for (activity, call) in activities.iter().zip(calls) {
            let (launch, time) = (activity.launch, activity.time_ns.clone().unwrap());
            assert!(call.contains(&launch.moment), "{activity:?}");
            let expected = (thread_number(), number_of(queue), 0, None);
            assert_eq!(
                (launch.thread, launch.queue, launch.added_ns, activity.node),
                expected
            );
            assert_eq!(&*activity.device, device);
            // CUPTI fits the device's clock to the host's only so well.
            let bounds = launch.moment.ns - 100_000..seen_ns + 100_000;
            assert!(
                bounds.contains(&time.start) && bounds.contains(&time.end),
                "{activity:?}"
            );
        }
        number_of(queue)
    };
    let queues = [gpu.queue(), gpu.null_queue(), gpu.per_thread_queue()];
    let mut numbers = std::collections::BTreeSet::from_iter(queues.iter().map(check));
    numbers.insert(thread::scope(|scope| {
        scope.spawn(|| check(&queues[2])).join().unwrap()
    }));
    assert_eq!(numbers.len(), 4);
}

fn nothing_is_complete_before_it_is_added_while_threads_launch_and_flush(gpu: &Gpu) {
    let launches = if is_instrumented() { 50 } else { 3000 };
    let (traced, is_over) = (Traced::start(), AtomicBool::new(false));
    let launch = || {
        let queue = gpu.queue();
        (0..launches).for_each(|_| gpu.spin(&queue, US).unwrap());
        gpu.wait(&queue).unwrap();
        (thread_number(), number_of(&queue))
    };
    let sources = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(SeqCst) {
                traced.tracer.flush().unwrap();
                thread::sleep(100 * US);
            }
        });
        let sources = [(); 3]
            .map(|()| scope.spawn(launch))
            .map(|thread| thread.join());
        is_over.store(true, SeqCst);
        sources.map(Result::unwrap)
    });
    let mut counts = BTreeMap::new();
    for Activity { launch, .. } in traced.take() {
        *counts.entry((launch.thread, launch.queue)).or_insert(0) += 1;
    }
    assert_eq!(counts, sources.map(|source| (source, launches)).into());
}

fn work_in_flight_holds_completion_back_until_a_forced_flush(gpu: &Gpu) {
    let (queue, traced) = (gpu.queue(), Traced::start());
    gpu.spin(&queue, US).unwrap();
    gpu.wait(&queue).unwrap();
    assert_eq!(traced.take().len(), 1);
    let hold = Hold::new(queue.backend::<CudaQueue>().unwrap());
    let call = during(|| gpu.spin(&queue, US).unwrap());
    assert!(!traced.flush());
    assert!(call.contains(&traced.told().complete));
    traced.tracer.force_flush().unwrap();
    assert!(traced.told().complete > call.end);
    hold.run();
    gpu.wait(&queue).unwrap();
    let times = Vec::from_iter(traced.take().into_iter().map(|activity| activity.time_ns));
    assert_eq!(times, [None]);
}

fn launches_while_off_get_no_activity_and_earlier_ones_keep_theirs(gpu: &Gpu) {
    let (queue, traced) = (gpu.queue(), Traced::start());
    for (on, time) in [
        (true, 5 * MS),
        (false, 10 * US),
        (true, 20 * US),
        (false, 30 * US),
    ] {
        traced.tracer.set_recording(on).unwrap();
        gpu.spin(&queue, time).unwrap();
    }
    gpu.wait(&queue).unwrap();
    assert_eq!(
        Vec::from_iter(traced.take().iter().map(tens_of_us)),
        [500, 2]
    );
    let hold = Hold::new(queue.backend::<CudaQueue>().unwrap());
    gpu.spin(&queue, US).unwrap();
    assert_eq!(traced.take(), []);
    hold.run();
    gpu.wait(&queue).unwrap();
}

fn a_second_tracer_hears_only_of_later_launches_and_outlives_the_first(gpu: &Gpu) {
    let (queue, first) = (gpu.queue(), Traced::start());
    let graph = gpu.capture(&queue, || gpu.spin(&queue, 20 * US)).unwrap();
    gpu.spin(&queue, 10 * US).unwrap();
    let second = Traced::start();
    graph.launch(&queue, 1).unwrap();
    gpu.wait(&queue).unwrap();
    assert_eq!(Vec::from_iter(first.take().iter().map(tens_of_us)), [1, 2]);
    drop(first);
    gpu.spin(&queue, 30 * US).unwrap();
    gpu.wait(&queue).unwrap();
    let activities = second.take();
    assert_eq!(Vec::from_iter(activities.iter().map(tens_of_us)), [2, 3]);
    assert!(activities[0].node.is_some());
}

fn a_sink_that_panics_loses_its_own_activities_alone(gpu: &Gpu) {
    struct Panicking(Mutex<Vec<Error>>);
    impl TraceSink for Panicking {
        fn add(&self, _: &[Activity]) {
            panic!("on purpose");
        }
        fn complete_before(&self, _: Moment) {}
        fn lose(&self, why: Error) {
            self.0.lock().unwrap().push(why);
            panic!("on purpose, again");
        }
    }
    let sink = Arc::new(Panicking(Mutex::default()));
    let _tracer = timemark::cuda::trace(sink.clone()).unwrap();
    let (queue, traced) = (gpu.queue(), Traced::start());
    gpu.spin(&queue, US).unwrap();
    gpu.wait(&queue).unwrap();
    assert_eq!(traced.take().len(), 1);
    assert!(sink.0.lock().unwrap()[0].to_string().contains("panicked"));
}
