//! A device's clock, its limits and its other users, and `Bench::sustained`.

use std::time::Duration;

use timemark::mock::{Mock, MockQueue};
use timemark::{Bench, BenchWarning, Conditions, Queue, Suite, Throttle};

use crate::reduced::Reduced;
use crate::{machine, us};

const SECOND: Duration = Duration::from_secs(1);

/// A benchmark on a device whose conditions follow from the time.
fn watched(conditions: fn(Duration) -> Conditions) -> (Mock, MockQueue, Bench) {
    let (mock, stream, _) = machine();
    let backend = Reduced {
        conditions: Some(conditions),
        ..Reduced::of(&stream)
    };
    let bench = Bench::new(&Queue::from_backend(backend)).warm_up(Duration::ZERO);
    (mock, stream, bench)
}

fn at_top() -> Conditions {
    Conditions::default()
        .with_clock_mhz(Some(1980))
        .with_other_processes(Some(0))
}

#[test]
fn a_device_at_its_top_clock_and_alone_is_not_warned_of() {
    let (_, stream, bench) = watched(|_| at_top());
    let result = bench.run("light", || stream.launch(us(10))).unwrap();
    assert_eq!(result.conditions(), Some(&at_top()));
    assert_eq!(result.warnings(), [BenchWarning::NoFloor]);
}

#[test]
fn a_result_keeps_the_worst_that_was_seen_while_it_was_sampled() {
    let (_, stream, bench) = watched(|now| match now.as_millis() {
        200..400 => (at_top().with_clock_mhz(Some(1500))).with_throttles([Throttle::Power]),
        600..800 => at_top().with_other_processes(Some(2)),
        _ => at_top(),
    });
    let long = bench.samples(1000, 1000);
    let result = long.run("heavy", || stream.launch(us(1000))).unwrap();
    let seen = result.conditions().unwrap();
    assert_eq!(seen.clock_mhz(), Some(1500));
    assert_eq!(seen.other_processes(), Some(2));
    let text = result.to_string();
    assert!(text.contains("throttled (power)") && text.contains("warning: shared"));

    let saved = Suite::from_iter([result.clone()]).to_bytes();
    assert_eq!(Suite::from_bytes(&saved).unwrap().results(), [result]);
}

#[test]
fn a_sustained_case_reads_the_speed_that_a_long_loop_meets() {
    let (mock, stream, bench) = machine();
    let product = || stream.launch(us(if mock.now() < SECOND { 1400 } else { 1650 }));
    let rested = bench.run("product", product).unwrap();
    assert_eq!((rested.time(), rested.sustained()), (us(1400), false));

    let loaded = bench.sustained().run("product", product).unwrap();
    assert_eq!((loaded.time(), loaded.sustained()), (us(1650), true));
    assert_eq!(loaded.warnings(), []);
    assert!(mock.now() < 5 * SECOND);

    let brief = bench.budget(SECOND / 4).sustained().run("product", product);
    assert!(loaded.samples().abs_diff(4 * brief.unwrap().samples()) < 8);
}

#[test]
fn a_load_that_never_settles_ends_and_is_warned_of() {
    let (mock, stream, bench) = machine();
    let slowing = || stream.launch(us(10_000) + mock.now() / 2000);
    let result = bench.sustained().run("heats up", slowing).unwrap();
    assert_eq!(result.warnings(), [BenchWarning::Drift]);
    assert!((10 * SECOND..12 * SECOND).contains(&mock.now()));
}
