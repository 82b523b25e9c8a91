//! What a result holds, and when sampling stops.

use std::error::Error;
use std::time::Duration;

use timemark::mock::BadStamp;
use timemark::{
    Bench, BenchError, BenchMethod, BenchStop, BenchWarning, CacheMode, ErrorKind, Queue,
};

use crate::{MARK_COST, machine, us};

#[test]
fn time_is_the_raw_reading_less_the_floor() -> Result<(), Box<dyn Error>> {
    let (_, stream, _) = machine();
    let (queue, n) = (Queue::wrap(&stream)?, 1000_usize);
    let launch_saxpy = || -> Result<(), Box<dyn Error>> {
        stream.launch(us(10));
        Ok(())
    };

    let result = Bench::new(&queue)
        .bytes(12 * n)
        .run("saxpy", launch_saxpy)?;

    assert_eq!((result.time(), result.raw()), (us(10), us(12)));
    assert_eq!(result.floor(), Some(MARK_COST));
    assert_eq!(result.error(), Duration::from_nanos(1));
    assert_eq!(result.bytes_per_second().map(f64::round), Some(1.2e9));
    assert!(result.gated());
    assert_eq!(result.stop(), BenchStop::Converged);
    assert_eq!(result.warnings(), []);
    Ok(())
}

#[test]
fn the_gate_hides_the_hosts_delay_and_ungated_shows_it() -> timemark::Result<()> {
    let (mock, stream, bench) = machine();
    let late_launch = || {
        mock.advance(us(1000));
        stream.launch(us(10));
    };
    assert_eq!(bench.run("late", late_launch)?.time(), us(10));

    let ungated = bench.ungated().run("late", late_launch)?;
    assert!(ungated.time() > us(1000));
    assert_eq!(ungated.method(), BenchMethod::Ungated);
    assert_eq!(ungated.warnings(), [BenchWarning::NoFloor]);
    Ok(())
}

#[test]
fn options_stay_with_their_copy_and_the_warm_up_is_shared() {
    let (mock, stream, bench) = machine();
    let launch = || stream.launch(us(10));
    let case = bench.param("n", 1).param("m", 2).param("n", 3).flops(7);
    let first = case.run("first", launch).unwrap();
    assert_eq!(Vec::from_iter(first.params()), [("n", "3"), ("m", "2")]);
    assert_eq!(first.flops(), Some(7));
    let after_first = mock.now();
    assert!(after_first > us(200_000));

    let second = bench.run("second", launch).unwrap();
    assert_eq!((second.params().count(), second.flops()), (0, None));
    // Its own samples and one rehearsal more than the first, but no calibration.
    assert!(mock.now() - after_first <= us(14) * (second.samples() as u32 + 2));
}

#[test]
fn setup_precedes_every_run_and_is_not_timed() {
    let (_, stream, bench) = machine();
    let mut calls = (0, 0);
    let setup = |(setups, _): &mut (u32, u32)| {
        *setups += 1;
        stream.launch(us(500));
        stream.synchronize();
        stream.launch(us(500));
    };
    let result = bench.run_with_setup("sort", &mut calls, setup, |(setups, runs)| {
        *runs += 1;
        assert_eq!(setups, runs);
        stream.launch(us(10));
    });
    let result = result.unwrap();
    assert_eq!((result.time(), result.gated()), (us(10), true));
    assert!(u64::from(calls.1) >= result.samples());

    let failed = bench.run_with_setup("sort", &mut (), |()| Err::<(), _>(7), |()| ());
    assert_eq!(failed.unwrap_err(), BenchError::Setup(7));
}

#[test]
fn noisy_work_stops_at_the_budget_or_a_sample_limit() {
    let (mock, stream, bench) = machine();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noisy = || stream.launch(us(rng.u64(500..1500)));

    let limited = bench.samples(1, 30).run("noisy", &mut noisy).unwrap();
    assert_eq!(
        (limited.samples(), limited.stop()),
        (30, BenchStop::SampleLimit)
    );

    let began = mock.now();
    let timed = bench.budget(us(100_000)).run("noisy", &mut noisy).unwrap();
    assert_eq!(timed.stop(), BenchStop::Budget);
    assert!((us(100_000)..us(105_000)).contains(&(mock.now() - began)));
    assert!(timed.time().abs_diff(us(1000)) <= timed.error());

    let least = bench.budget(Duration::ZERO).samples(8, 100);
    assert_eq!(least.run("noisy", &mut noisy).unwrap().samples(), 8);
}

#[test]
fn a_median_between_two_near_times_stops_early_and_shows_the_gap() {
    let (_, stream, bench) = machine();
    let mut times_ns = [10_000, 10_200].into_iter().cycle();
    let launch = || stream.launch(Duration::from_nanos(times_ns.next().unwrap()));
    let result = bench.run("two times", launch).unwrap();
    assert_eq!(result.stop(), BenchStop::Converged);
    assert!(result.samples() < 1200, "{result}");
    assert!(result.error() >= Duration::from_nanos(100), "{result}");
}

#[test]
fn a_device_that_starts_slow_reads_its_steady_time_or_warns() {
    let measure = |slow_for: Duration, warm_up: Option<Duration>| {
        let (mock, stream, bench) = machine();
        let bench = warm_up.map_or(bench.clone(), |time| bench.warm_up(time));
        let launch = || stream.launch(us(if mock.now() < slow_for { 130 } else { 100 }));
        bench.budget(us(20_000)).run("ramp", launch).unwrap()
    };
    let warmed = measure(us(150_000), None);
    assert_eq!((warmed.time(), warmed.warnings()), (us(100), &[][..]));

    let caught = measure(us(12_000) / 2, Some(Duration::ZERO));
    assert_eq!(caught.warnings(), [BenchWarning::Drift]);
    assert_eq!(caught.stop(), BenchStop::Budget);

    // Sampling goes on past a change until the late samples outweigh it.
    let outlasted = measure(us(3_000), Some(Duration::ZERO));
    assert_eq!((outlasted.time(), outlasted.warnings()), (us(100), &[][..]));
}

#[test]
fn a_flush_precedes_each_cold_sample_and_is_not_timed() {
    let (mock, stream, bench) = machine();
    let mut last_run = Duration::ZERO;
    // The mock has no cache, so the work takes a long pause before it for a flush.
    let mut read = || {
        let flushed = mock.now() - std::mem::replace(&mut last_run, mock.now()) > us(1000);
        stream.launch(us(if flushed { 30 } else { 10 }));
    };
    let cold = bench.cache(CacheMode::Cold).run("read", &mut read).unwrap();
    assert_eq!((cold.time(), cold.cache()), (us(30), CacheMode::Cold));
    let warm = bench.run("read", &mut read).unwrap();
    assert_eq!((warm.time(), warm.cache()), (us(10), CacheMode::Warm));
}

#[test]
fn each_cache_mode_has_its_own_floor() {
    let (mock, stream, bench) = machine();
    let launch = || stream.launch(us(10));
    assert_eq!(bench.run("warm", launch).unwrap().floor(), Some(MARK_COST));
    mock.set_mark_cost(us(3));
    let cold = bench.cache(CacheMode::Cold).run("cold", launch).unwrap();
    assert_eq!((cold.floor(), cold.time()), (Some(us(3)), us(10)));
}

#[test]
fn short_work_is_warned_of_and_unseen_work_has_no_time() {
    let (mock, stream, bench) = machine();
    let short = bench.run("short", || stream.launch(us(1))).unwrap();
    assert_eq!(short.warnings(), [BenchWarning::NearFloor]);

    let other = mock.new_queue();
    let astray = bench.run("astray", || other.launch(us(100))).unwrap_err();
    assert!(astray.to_string().contains("no work was seen"), "{astray}");
}

#[test]
fn ungated_work_is_not_refused_because_the_marks_slowed_after_it() {
    let run = |time| {
        let (mock, stream, bench) = machine();
        let mut calls = 0;
        let bench = bench.ungated().warm_up(us(0)).samples(9, 10);
        bench.run("slows", || {
            calls += 1;
            stream.launch(time);
            if calls == 9 {
                mock.set_mark_cost(us(20));
            }
        })
    };
    assert_eq!(run(us(10)).unwrap().raw(), us(10) + MARK_COST);
    let refusal = run(us(0)).unwrap_err();
    assert!(refusal.to_string().contains("no work was seen"));
}

#[test]
fn impossible_readings_are_counted_and_left_out() {
    let (_, stream, bench) = machine();
    let mut calls = 0;
    let result = bench.samples(97, 97).run("spoilt", || {
        calls += 1;
        stream.launch(us(10));
        match calls {
            10 => stream.spoil_next_mark(BadStamp::Reversed),
            20 => stream.spoil_next_mark(BadStamp::Wrapped),
            30 => stream.spoil_next_mark(BadStamp::NotANumber),
            _ => {}
        }
    });
    let result = result.unwrap();
    assert_eq!((result.samples(), result.invalid_samples()), (97, 3));
    assert_eq!(
        (result.quantile(0.0), result.quantile(1.0)),
        (us(12), us(12))
    );
    assert_eq!(result.warnings(), [BenchWarning::InvalidSamples]);
}

fn kind<T: std::fmt::Debug>(result: Result<T, BenchError>) -> ErrorKind {
    timemark::Error::from(result.expect_err("it should fail")).kind()
}

#[test]
fn a_clock_that_is_always_wrong_is_an_error() {
    let (mock, stream, bench) = machine();
    mock.set_clock_rate(42.0);
    let result = bench.run("fast clock", || stream.launch(us(100)));
    assert_eq!(kind(result), ErrorKind::InvalidTime);
}

#[test]
fn misuse_is_an_error_that_names_it() {
    let (_, stream, bench) = machine();
    for bad in [bench.samples(3, 2), bench.samples(0, 0), bench.bytes(-1)] {
        assert_eq!(kind(bad.run("bad", || ())), ErrorKind::Misuse);
    }
    let graph = stream.capture(|| {
        let result = bench.run("captured", || stream.launch(us(10)));
        assert_eq!(kind(result), ErrorKind::Capturing);
    });
    assert_eq!(graph.nodes(), 0);

    let nested = bench.run("outer", || bench.run("inner", || ()));
    assert!(nested.unwrap_err().to_string().contains("one at a time"));
}

#[test]
fn a_total_is_the_sum_of_its_runs_less_their_floors() {
    let (_, stream, bench) = machine();
    let total = |runs| bench.total(runs, || stream.launch(us(3))).unwrap();
    assert_eq!([0, 1, 10_001].map(total), [us(0), us(3), us(30_003)]);
    let refusal = bench.total(5, || ()).unwrap_err();
    assert!(refusal.to_string().contains("no work was seen"));
}

#[test]
fn the_host_is_measured_less_the_cost_of_its_clock() {
    let (mock, ..) = machine();
    let bench = Bench::new(&mock.host()).cache(CacheMode::Cold);
    let result = bench.run("host", || mock.advance(us(40))).unwrap();
    assert_eq!((result.time(), result.floor()), (us(40), Some(us(0))));
    assert_eq!(result.method(), BenchMethod::NoGate);
    assert_eq!(result.cache(), CacheMode::Warm);
    assert_eq!(result.warnings(), [BenchWarning::CannotFlush]);
}
