//! Results that could mislead, and what they say about it.

use std::time::Duration;

use timemark::{BenchResult, BenchWarning};

use crate::{machine, us};

#[test]
fn a_long_run_in_each_15_is_seen_with_the_defaults() {
    let (_, stream, bench) = machine();
    let mut calls = 0;
    let result = bench.run("batched", || {
        calls += 1;
        stream.launch(us(if calls % 15 == 0 { 2860 } else { 10 }));
    });
    let result = result.unwrap();
    assert_eq!(result.time(), us(10));
    assert_eq!(result.warnings(), [BenchWarning::Uneven]);
    assert!(result.mean().abs_diff(us(200)) < us(3), "{result}");
}

#[test]
fn one_stall_of_the_machine_is_not_the_works_unevenness() {
    let (_, stream, bench) = machine();
    let mut calls = 0;
    let result = bench.run("stalls", || {
        calls += 1;
        stream.launch(us(if calls == 50 { 5000 } else { 10 }));
    });
    let result = result.unwrap();
    assert_eq!((result.time(), result.warnings()), (us(10), &[][..]));
}

#[test]
fn the_floor_follows_the_marks_cost_from_case_to_case() {
    let (mock, stream, bench) = machine();
    for cost in [30, 1, 30, 2] {
        mock.set_mark_cost(us(cost));
        let result = bench.run("steady", || stream.launch(us(100))).unwrap();
        assert_eq!((result.time(), result.floor()), (us(100), Some(us(cost))));
        assert_eq!(result.warnings(), []);
    }
}

#[test]
fn a_floor_that_moves_during_a_case_is_never_taken_off_the_wrong_samples() {
    for moves_at in [10, 50, 70] {
        let (mock, stream, bench) = machine();
        mock.set_mark_cost(us(30));
        let mut calls = 0;
        let result = bench.run("steady", || {
            calls += 1;
            if calls == moves_at {
                mock.set_mark_cost(us(1));
            }
            stream.launch(us(100));
        });
        assert_eq!(result.unwrap().time(), us(100), "{moves_at}");
    }
}

#[test]
fn too_few_samples_claim_no_interval() {
    let (_, stream, bench) = machine();
    let take = |count| -> BenchResult {
        let few = bench.samples(count, count);
        few.run("few", || stream.launch(us(10))).unwrap()
    };
    for few in [1, 4].map(take) {
        assert_eq!((few.time(), few.error_bar()), (us(10), None));
        assert!(few.error() >= few.time() && !few.to_string().contains("+-"));
    }
    assert_eq!(take(5).error_bar(), Some(Duration::from_nanos(1)));
}

#[test]
fn the_samples_come_back_in_the_order_taken() {
    let (_, stream, bench) = machine();
    let mut time = us(100);
    let result = bench.samples(3, 4).run("shrinks", || {
        time -= us(1);
        stream.launch(time);
    });
    let last = time + crate::MARK_COST;
    let samples = Vec::from_iter(result.unwrap().raw_samples());
    assert_eq!(samples, [3, 2, 1, 0].map(|more| last + us(more)));
}

#[test]
fn the_hosts_time_is_given_and_warned_of_where_it_is_the_limit() {
    let (mock, stream, bench) = machine();
    let measure = |launches| {
        let work = || {
            for _ in 0..launches {
                mock.advance(us(9));
                stream.launch(us(3));
            }
        };
        bench.run("adds", work).unwrap()
    };
    let (one, many) = (measure(1), measure(900));
    assert_eq!((one.host_time(), one.warnings()), (Some(us(9)), &[][..]));
    assert_eq!((many.time(), many.host_time()), (us(2700), Some(us(8100))));
    assert_eq!(many.warnings(), [BenchWarning::HostBound]);

    let suite = timemark::Suite::from_iter([many]);
    assert!(suite.to_string().contains("8.10 ms"), "{suite}");
    let reopened = timemark::Suite::from_bytes(&suite.to_bytes()).unwrap();
    assert_eq!(reopened.results(), suite.results());
}
