//! Regions that need no queue, through CUPTI.

use timemark::{Profile, Profiler, Role};

use super::kernels::assert_ran;
use super::*;
use crate::conformance::{MS, assert_no_errors};

cases!(
    regions_follow_their_launches_to_any_stream_and_thread,
    the_top_rows_add_up_to_the_run_on_three_streams,
    a_stall_is_charged_to_its_region_unless_the_device_has_work,
    regions_in_a_graph_get_their_kernels_and_count_unsampled_replays,
    the_kernels_of_a_cloned_graph_stay_with_its_launch,
);

fn regions_follow_their_launches_to_any_stream_and_thread(gpu: &Gpu) {
    let queues = [gpu.queue(), gpu.null_queue(), gpu.per_thread_queue()];
    let profiler = Profiler::new();
    let track = profiler.track("program", &Queue::all());
    let launch = |queue| {
        gpu.spin(queue, 20 * US)
            .and_then(|()| gpu.wait(queue))
            .unwrap()
    };
    for _ in 0..10 {
        let mut phase = track.region("forward");
        queues.iter().for_each(launch);
        phase.next("backward");
        thread::scope(|scope| _ = scope.spawn(|| launch(&queues[0])));
        drop(phase);
        launch(&queues[1]);
        profiler.step();
    }
    let profile = profiler.finish();
    assert_no_errors(&profile);
    assert_ran(&profile, "forward", 30, 20 * US);
    assert_ran(&profile, "backward", 10, 20 * US);
    assert_eq!(remainder(&profile, Role::Outside).kernels()[0].calls(), 10);
    assert_eq!(
        profile.track("program").unwrap().device(),
        queues[0].info().device()
    );
}

fn remainder(profile: &Profile, role: Role) -> timemark::RegionStats {
    let found = (profile.remainders().into_iter()).find(|row| row.role() == role);
    found.unwrap_or_else(|| panic!("no {role:?} in\n{profile}"))
}

fn the_top_rows_add_up_to_the_run_on_three_streams(gpu: &Gpu) {
    let (queues, profiler) = ([(); 3].map(|()| gpu.queue()), Profiler::new());
    let before = std::time::Instant::now();
    let track = profiler.track("program", &Queue::all());
    let began = std::time::Instant::now();
    for _ in 0..5 {
        for (name, queue) in ["a", "b", "c"].into_iter().zip(&queues) {
            track.time(name, || gpu.spin(queue, 20 * MS)).unwrap();
        }
        queues.iter().for_each(|queue| gpu.wait(queue).unwrap());
        profiler.step();
    }
    let (least, profile) = (began.elapsed(), profiler.finish());
    let most = before.elapsed();
    assert_no_errors(&profile);
    assert_ran(&profile, "b", 5, 20 * MS);
    let rows = profile.regions().into_iter().chain(profile.remainders());
    let signed = |row: timemark::RegionStats| {
        let sign = if row.role() == Role::Overlap {
            -1.0
        } else {
            1.0
        };
        sign * row.total().unwrap().as_secs_f64()
    };
    let sum = Duration::from_secs_f64(rows.map(signed).sum());
    assert!(
        (least - 10 * US..most).contains(&sum),
        "{sum:?} of {least:?}\n{profile}"
    );
}

fn a_stall_is_charged_to_its_region_unless_the_device_has_work(gpu: &Gpu) {
    let (queue, profiler) = (gpu.queue(), Profiler::new());
    let track = profiler.track("program", &Queue::all());
    let work = |time| track.time("work", || gpu.spin(&queue, time)).unwrap();
    track.time("felt", || thread::sleep(20 * MS));
    // Far longer than the host needs to launch the next, however loaded it is.
    work(2000 * MS);
    thread::sleep(20 * MS);
    track.time("hidden", || thread::sleep(MS));
    work(MS);
    gpu.wait(&queue).unwrap();
    let profile = profiler.finish();
    assert_no_errors(&profile);
    let [felt, hidden] = ["felt", "hidden"].map(|path| profile.region(path).unwrap());
    assert!(
        felt.total() == felt.host() && felt.total() >= Some(20 * MS),
        "{profile}"
    );
    assert!(
        hidden.total() < Some(100 * US) && hidden.host() >= Some(MS),
        "{profile}"
    );
}

fn regions_in_a_graph_get_their_kernels_and_count_unsampled_replays(gpu: &Gpu) {
    let (queue, profiler) = (gpu.queue(), Profiler::new());
    profiler.sample_every(5);
    let track = profiler.track("program", &Queue::all());
    let graph = gpu.capture(&queue, || {
        track.time("first", || gpu.spin(&queue, 100 * US))?;
        track.time("second", || {
            (0..2).try_for_each(|_| gpu.spin(&queue, 300 * US))
        })
    });
    let mut graph = graph.unwrap();
    graph.destroy_source();
    for _ in 0..50 {
        track.time("replay", || graph.launch(&queue, 1)).unwrap();
        gpu.wait(&queue).unwrap();
        profiler.step();
    }
    let profile = profiler.finish();
    assert_no_errors(&profile);
    let first = profile.region("replay/first").unwrap();
    let timed = first.timed() as u32;
    assert!(
        first.calls() == 50 && (10..=11).contains(&timed),
        "{profile}"
    );
    assert_ran(&profile, "replay/first", timed, 100 * US);
    assert_ran(&profile, "replay/second", 2 * timed, 300 * US);
}

fn the_kernels_of_a_cloned_graph_stay_with_its_launch(gpu: &Gpu) {
    let (queue, profiler) = (gpu.queue(), Profiler::new());
    let track = profiler.track("program", &Queue::all());
    let graph = gpu.capture(&queue, || {
        track.time("inner", || gpu.spin(&queue, 100 * US))
    });
    let clone = graph.unwrap().cloned();
    track.time("replay", || clone.launch(&queue, 3)).unwrap();
    gpu.wait(&queue).unwrap();
    let profile = profiler.finish();
    assert_no_errors(&profile);
    assert_ran(&profile, "replay", 3, 100 * US);
    assert!(profile.region("replay/inner").is_none(), "{profile}");
}
