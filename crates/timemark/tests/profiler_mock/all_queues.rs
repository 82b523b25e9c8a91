//! Tracks on all queues: whose each kernel is, and why the device was idle.

use std::sync::{Arc, Mutex};
use std::thread;

use timemark::{Bench, ErrorKind, Loss, Role};

use super::*;

/// As [`Rig::new`], with its track on all queues.
pub(crate) fn traced() -> Rig {
    let (mock, profiler) = (Mock::new(), Profiler::new());
    Rig {
        track: profiler.track("program", &mock.all()),
        stream: mock.new_queue(),
        mock,
        profiler,
    }
}

/// The span and the busy time of a row, in microseconds.
fn times(profile: &Profile, path: &str) -> (u128, u128) {
    let (row, micros) = (row(profile, path), |time: Duration| time.as_micros());
    let both = row.total().map(micros).zip(row.busy().map(micros));
    both.unwrap_or_else(|| panic!("{path} has no time in\n{profile}"))
}

pub(crate) fn special(profile: &Profile, role: Role) -> Duration {
    let found = profile
        .remainders()
        .into_iter()
        .find(|row| row.role() == role);
    found.and_then(|row| row.total()).unwrap_or_default()
}

fn stall(rig: &Rig, name: &str, time: Duration) {
    rig.track.time(name, || rig.mock.advance(time));
}

#[test]
fn tracing_costs_only_what_the_device_waited_for() {
    // Each launch takes the host 10 us, of which 3 are the tracer's.
    for (kernel_us, cost_us) in [(2, 3 * 999), (9, 999), (100, 0)] {
        let rig = traced();
        let _second = rig.profiler.track("second", &rig.mock.all());
        rig.mock.set_launch_cost(us(3));
        for _ in 0..1000 {
            rig.kernel("work", us(kernel_us));
            rig.mock.advance(us(10));
        }
        rig.stream.synchronize();
        let profile = rig.profiler.finish();
        assert_eq!(profile.cost(), Some(us(cost_us)));
        let is_told = profile
            .to_string()
            .contains("Tracing took about 30% of the wall");
        assert_eq!(is_told, kernel_us == 2, "{profile}");
    }
}

#[test]
fn launches_before_a_reset_are_no_cost_after_it() {
    let rig = traced();
    rig.mock.set_launch_cost(us(3));
    rig.mock.advance(us(10));
    rig.stream.launch(ms(1));
    rig.profiler.reset();
    rig.stream.synchronize();
    rig.kernel("work", Duration::ZERO);
    assert_eq!(rig.profiler.finish().cost(), Some(Duration::ZERO));
}

#[test]
fn tracing_costs_a_graphs_launch_and_the_regions_around_it() {
    let rig = traced();
    rig.mock.set_graph_launch_cost(us(400));
    let graph = rig.stream.capture(|| rig.stream.launch(us(900)));
    for _ in 0..10 {
        rig.track.add_cost(5000);
        rig.track.time("replay", || rig.stream.replay(&graph));
        rig.stream.synchronize();
    }
    let profile = rig.profiler.finish();
    assert_eq!(special(&profile, Role::Tracing), us(2000));
    assert_eq!(profile.cost(), Some(us(2050)));
}

#[test]
fn a_region_places_no_mark_and_follows_its_launches_to_any_queue() {
    let rig = traced();
    let (side, far) = (rig.mock.new_queue(), rig.mock.new_queue_on(1));
    rig.track.time("halo", || {
        rig.stream.launch_named("pack", us(100));
        side.launch_named("send", us(300));
        rig.track.time("far", || far.launch(us(200)));
        rig.mock.advance(us(7));
    });
    let profile = rig.profiler.finish();
    assert_eq!(rig.mock.live_marks(), 0);
    let halo = row(&profile, "halo");
    assert_eq!((halo.calls(), halo.host()), (1, Some(us(7))));
    assert_eq!(times(&profile, "halo"), (300, 300));
    assert_eq!(times(&profile, "halo/far"), (200, 200));
    assert_eq!(halo.kernels().len(), 3);
    assert_eq!(profile.devices()[0].info().id(), "mock:0+mock:1");
}

#[test]
fn a_stall_costs_its_region_only_what_the_device_felt() {
    for (work, felt) in [(1, 19_000), (15, 5_000), (30, 0)] {
        let rig = traced();
        rig.kernel("forward", ms(work));
        stall(&rig, "data", ms(20));
        rig.kernel("backward", ms(1));
        let profile = rig.profiler.finish();
        assert_eq!(times(&profile, "data"), (felt, 0));
        assert_eq!(row(&profile, "data").host(), Some(ms(20)));
        assert_eq!(times(&profile, "backward"), (1000, 1000));
    }
}

#[test]
fn idle_time_goes_to_the_thread_that_then_launched() {
    let rig = traced();
    let other = rig.track.detached("logging");
    rig.mock.advance(ms(1));
    let worker = || {
        stall(&rig, "load", ms(3));
        rig.kernel("train", ms(1));
    };
    thread::scope(|scope| _ = scope.spawn(worker));
    drop(other);
    rig.mock.advance(ms(3));
    let profile = rig.profiler.snapshot();
    assert_eq!(times(&profile, "load"), (3000, 0));
    assert_eq!(times(&profile, "logging"), (0, 0));
    assert_eq!(special(&profile, Role::Outside), ms(3));
}

#[test]
fn a_thread_with_no_region_launches_for_the_last_that_used_its_queue() {
    let rig = traced();
    let side = rig.mock.new_queue();
    rig.kernel("forward", ms(1));
    rig.track.time("backward", || {
        let autograd = || {
            rig.mock.advance(ms(2));
            rig.stream.launch(ms(4));
            rig.stream.synchronize();
            side.launch(ms(8));
        };
        thread::scope(|scope| _ = scope.spawn(autograd));
    });
    rig.mock.advance(ms(8));
    let profile = rig.profiler.snapshot();
    assert_eq!(times(&profile, "backward"), (5000, 4000));
    assert_eq!(special(&profile, Role::Outside), ms(8));
}

#[test]
fn what_regions_run_at_once_is_taken_off_as_overlap() {
    let rig = traced();
    let side = rig.mock.new_queue();
    rig.kernel("compute", ms(5));
    rig.track.time("copy", || side.launch(ms(2)));
    rig.stream.synchronize();
    let profile = rig.profiler.finish();
    let busy = ["compute", "copy"].map(|path| times(&profile, path).1);
    assert_eq!(
        (busy, special(&profile, Role::Overlap)),
        ([5000, 2000], ms(2))
    );
}

#[test]
fn regions_in_a_graph_get_their_kernels_at_each_replay() {
    let rig = traced();
    rig.mock.set_graph_launch_cost(us(500));
    let graph = rig.stream.capture(|| {
        rig.stream.launch(us(5));
        for _ in 0..2 {
            let _layer = rig.track.region("layer");
            rig.kernel("attention", us(30));
            rig.stream.launch(us(10));
        }
    });
    assert_eq!(graph.nodes(), 5);
    for _ in 0..10 {
        rig.track.time("decode", || rig.stream.replay(&graph));
        rig.stream.synchronize();
    }
    let profile = rig.profiler.finish();
    assert_eq!(times(&profile, "decode"), (850, 850));
    assert_eq!(times(&profile, "decode/layer"), (800, 800));
    assert_eq!(times(&profile, "decode/layer/attention"), (600, 600));
    assert_eq!(row(&profile, "decode/layer/attention").calls(), 20);
    assert_eq!(row(&profile, "layer").skipped(), 2);
    assert_eq!(special(&profile, Role::Tracing), 10 * us(500 - 85));
}

#[test]
fn sampling_counts_every_call_and_replay_and_estimates_the_whole() {
    let rig = traced();
    rig.profiler.sample_every(10);
    let graph = rig.stream.capture(|| rig.kernel("layer", us(30)));
    for _ in 0..200 {
        stall(&rig, "data", us(70));
        rig.track.time("decode", || rig.stream.replay(&graph));
        rig.stream.synchronize();
        rig.profiler.step();
    }
    let profile = rig.profiler.finish();
    let layer = row(&profile, "decode/layer");
    assert!(layer.calls() == 200 && layer.timed() <= 21, "{profile}");
    assert_eq!(times(&profile, "data"), (14_000, 0));
    assert_eq!(times(&profile, "decode/layer"), (6000, 6000));
    assert_eq!(errors(&profile), [""; 0]);
}

#[test]
fn work_from_skipped_steps_is_not_taken_for_idle_time() {
    let rig = traced();
    rig.profiler.sample_every(10);
    for _ in 0..100 {
        rig.kernel("work", ms(1));
        rig.mock.advance(us(10));
        rig.profiler.step();
    }
    let work = row(&rig.profiler.finish(), "work");
    assert_eq!((work.max(), work.idle()), (Some(ms(1)), Some(0.0)));
}

#[test]
fn a_call_is_pending_until_its_kernels_have_run_and_whole_in_one_window() {
    let rig = traced();
    rig.kernel("warm-up", ms(1));
    rig.profiler.reset();
    rig.kernel("work", ms(10));
    assert_eq!(row(&rig.profiler.snapshot(), "work").pending(), 1);
    assert!(rig.profiler.take().region("work").is_none());
    let profile = rig.profiler.finish();
    assert_eq!(times(&profile, "work"), (10_000, 10_000));
    assert!(profile.region("warm-up").is_none());
}

#[test]
fn dropped_records_lose_the_calls_around_them_and_say_why() {
    let rig = traced();
    rig.kernel("spoiled", ms(5));
    rig.mock.drop_kernel_records();
    rig.kernel("sound", us(20));
    let profile = rig.profiler.finish();
    assert_eq!(row(&profile, "spoiled").lost_to(Loss::Records), 1);
    assert_eq!(times(&profile, "sound"), (20, 20));
    assert!(errors(&profile)[0].contains("dropped"));
}

#[test]
fn a_kernel_that_never_ends_holds_nothing_back_for_good() {
    let rig = traced();
    let server = rig.mock.new_queue();
    rig.track.time("server", || server.launch(Duration::MAX));
    for _ in 0..50_000 {
        rig.kernel("work", us(1));
        rig.mock.advance(us(1));
    }
    let profile = rig.profiler.snapshot();
    // One was in flight when the wait for the server was given up.
    let work = row(&profile, "work");
    assert_eq!((work.timed(), work.lost_to(Loss::Records)), (49_999, 1));
    assert_eq!(row(&profile, "server").lost_to(Loss::Records), 1);
}

#[test]
fn with_no_tracer_the_rows_are_the_hosts_and_say_why() {
    let (mock, profiler) = (Mock::new(), Profiler::new());
    mock.set_failure(Some(ErrorKind::Driver));
    let track = profiler.track("program", &mock.all());
    track.time("work", || mock.advance(ms(3)));
    let profile = profiler.finish();
    assert_eq!(row(&profile, "work").total(), Some(ms(3)));
    assert_eq!(profile.devices()[0].info().id(), "host");
    assert!(profile.to_string().contains("trace failed"), "{profile}");
}

#[test]
fn all_that_a_track_can_do_works() {
    let (rig, spans) = (traced(), Arc::new(Mutex::new(Vec::new())));
    let seen = spans.clone();
    rig.profiler.keep_timeline(10);
    rig.profiler.time_to_depth(1);
    rig.profiler.on_span(move |span| {
        let span = (span.path().to_owned(), span.busy(), span.tag());
        seen.lock().unwrap().push(span);
    });
    let mut region = rig.track.region("unknown");
    region.rename("copy");
    region.tag(3);
    region.add_bytes(2_000_000);
    rig.kernel("too deep", ms(1));
    region.next("attempt");
    region.cancel();
    let profile = rig.profiler.finish();
    assert_eq!(row(&profile, "copy").bytes_per_second(), Some(2e9));
    assert_eq!(row(&profile, "copy/too deep").skipped(), 1);
    assert!(profile.region("attempt").is_none());
    assert_eq!(
        *spans.lock().unwrap(),
        [("copy".into(), Some(ms(1)), Some(3))]
    );
    let saved = Profile::from_bytes(&profile.to_bytes()).unwrap();
    assert_eq!(saved.timeline().unwrap().len(), 1);
}

#[test]
fn a_single_change_to_an_open_region_is_counted() {
    let rig = traced();
    rig.track.region("unknown").rename("renamed");
    let mut region = rig.track.region("copy");
    region.add_bytes(2_000_000);
    rig.stream.launch(ms(1));
    region.close();
    let profile = rig.profiler.finish();
    assert_eq!(row(&profile, "renamed").calls(), 1);
    assert_eq!(row(&profile, "copy").bytes_per_second(), Some(2e9));
}

#[test]
fn the_time_while_it_is_off_counts_for_nothing() {
    let rig = traced();
    rig.kernel("work", ms(1));
    rig.stream.synchronize();
    rig.profiler.set_enabled(false);
    rig.kernel("work", ms(50));
    rig.stream.synchronize();
    rig.profiler.set_enabled(true);
    rig.kernel("work", ms(2));
    rig.stream.synchronize();
    let profile = rig.profiler.finish();
    assert_eq!(times(&profile, "work"), (3000, 3000));
    assert_eq!(special(&profile, Role::Outside), ms(0));
}

#[test]
fn forget_lets_go_of_the_tracer() {
    let rig = traced();
    rig.kernel("work", ms(1));
    rig.profiler.forget(&rig.mock.all());
    rig.kernel("late", ms(1));
    let profile = rig.profiler.finish();
    assert_eq!(times(&profile, "work"), (1000, 1000));
    assert_eq!(row(&profile, "late").lost_to(Loss::Forgotten), 1);
}

#[test]
fn it_takes_no_marks_and_says_so() {
    let all = Mock::new().all();
    let refusal = all.mark().unwrap_err().to_string();
    assert!(refusal.contains("only for a profiler's tracks"));
    assert!(Bench::new(&all).run("nothing", || ()).is_err());
}

#[test]
fn a_collective_is_hidden_only_by_other_work_on_its_device() {
    let rig = traced();
    let [network, side] = [(); 2].map(|()| rig.mock.new_queue());
    let far = rig.mock.new_queue_on(1);
    for _ in 0..2 {
        rig.track.time("backward", || {
            rig.stream.launch(ms(3));
            far.launch(ms(11));
            rig.mock.advance(ms(1));
            let reduce = || network.launch_named("ncclDevKernel_AllReduce", ms(10));
            rig.track.time("all_reduce", reduce);
            rig.mock.advance(ms(4));
            // Its call has closed, and work that is yet to be launched will hide some more.
            _ = rig.profiler.snapshot();
            rig.stream.launch(ms(2));
            side.launch(ms(1));
            rig.mock.advance(ms(5));
        });
        rig.kernel("optimizer", ms(3));
        rig.stream.synchronize();
        rig.profiler.step();
    }
    let profile = Profile::from_bytes(&rig.profiler.finish().to_bytes()).expect("it is whole");
    assert_eq!(row(&profile, "backward/all_reduce").hidden(), Some(0.5));
    assert_eq!(row(&profile, "optimizer").hidden(), None);
    let table = profile.to_string();
    let sentence = "Collectives ran for 10.0 ms a step, 50% of it hidden";
    assert!(
        table.contains("50% hidden") && table.contains(sentence),
        "{table}"
    );
}
