//! Sampled totals against the wall time, with marks and on all queues.

use std::time::Duration;

use timemark::mock::Mock;
use timemark::{Profile, Profiler, Queue};

use crate::{ms, us};

/// 1,000 steps of 20 small regions, one step in ten timed. The skipped steps 100 to 102 `stall`.
fn run(traced: bool, stall: Duration) -> Profile {
    let (mock, profiler) = (Mock::new(), Profiler::new());
    let stream = mock.new_queue();
    let queue = match traced {
        true => mock.all(),
        false => Queue::from_backend(stream.clone()),
    };
    let track = profiler.track("gpu", &queue);
    mock.set_mark_cost(us(10));
    profiler.sample_every(10);
    for step in 0..1000 {
        for _ in 0..20 {
            track.time("small", || {
                mock.advance(us(5));
                stream.launch(us(2));
            });
        }
        stream.synchronize();
        if (100..103).contains(&step) {
            mock.advance(stall);
        }
        profiler.step();
    }
    profiler.finish()
}

#[test]
fn small_regions_fit_the_wall_time_though_marks_make_them_longer() {
    let profile = run(false, Duration::ZERO);
    let small = profile.region("small").unwrap();
    assert!(
        small.mean().unwrap() * 20_000 > profile.wall() * 3 / 2,
        "{profile}"
    );
    assert!(small.total() <= Some(profile.wall()), "{profile}");
    assert!(small.total() >= Some(profile.wall() / 2), "{profile}");
}

#[test]
fn traced_rows_add_up_to_the_wall_time_and_busy_time_is_of_the_whole_run() {
    let profile = run(true, Duration::ZERO);
    assert_eq!(profile.region("small").unwrap().busy(), Some(ms(40)));
    let rows = [profile.regions(), profile.remainders()].concat();
    let sum: Duration = rows.iter().filter_map(|row| row.total()).sum();
    assert!(
        sum.abs_diff(profile.wall()) < profile.wall() / 100,
        "{profile}"
    );
}

#[test]
fn stalls_that_no_timed_step_had_are_unexplained() {
    // The timed steps explain too much by what their marks cost: 900 times 20 regions of 20 us.
    for (traced, least) in [(false, ms(1140)), (true, ms(1495))] {
        let profile = run(traced, ms(500));
        let unexplained = profile.unexplained().unwrap();
        assert!((least..ms(1505)).contains(&unexplained), "{profile}");
        assert!(profile.to_string().contains("(unexplained)"), "{profile}");
    }
}
