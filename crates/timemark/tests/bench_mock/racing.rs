//! `Bench::race`.

use std::time::Duration;

use timemark::{BenchError, BenchMethod, BenchStop, ErrorKind};

use crate::{machine, us};

#[test]
fn one_variant_3_percent_faster_than_199_is_found_through_noise() {
    for seed in 0..20 {
        let (mock, stream, bench) = machine();
        let mut rng = fastrand::Rng::with_seed(seed);
        let fastest = rng.usize(..200);
        let times_ns = Vec::from_iter((0..200).map(|i| if i == fastest { 9700 } else { 10_000 }));
        let race = bench.race("tune", &times_ns, |time_ns| {
            let stall_ns = if rng.u8(..50) == 0 { 100_000 } else { 0 };
            stream.launch(Duration::from_nanos(time_ns + rng.u64(..600) + stall_ns));
        });
        let race = race.unwrap();
        assert_eq!((race.winner(), race.ties()), (Some(fastest), &[][..]));
        assert!(mock.now() < Duration::from_secs(1));
    }
}

#[test]
fn clear_losers_are_dropped_early_and_equals_tie() {
    let (_, stream, bench) = machine();
    let race = bench.race("tune", &[50, 10, 11, 10], |&time| stream.launch(us(time)));
    let race = race.unwrap();
    assert_eq!((race.winner(), race.ties()), (Some(1), &[3][..]));

    let results = Vec::from_iter(race.results().iter().flatten());
    assert_eq!(
        (results[0].stop(), results[0].samples()),
        (BenchStop::Eliminated, 3)
    );
    assert_eq!(
        (results[2].stop(), results[2].time()),
        (BenchStop::Eliminated, us(11))
    );
    assert_eq!(
        (results[3].stop(), results[3].time()),
        (BenchStop::Converged, us(10))
    );
    assert_eq!(Vec::from_iter(results[2].params()), [("variant", "2")]);
}

#[test]
fn a_device_that_speeds_up_favours_no_variant() {
    let (mock, stream, bench) = machine();
    // It gains 1% each millisecond, so one variant after another would crown the last.
    let race = bench
        .warm_up(Duration::ZERO)
        .race("tune", &[95., 100., 100., 100.], |time_us| {
            let slowness = 1.0 + (0.3 - 10.0 * mock.now().as_secs_f64()).max(0.0);
            stream.launch(Duration::from_secs_f64(time_us * slowness / 1e6));
        });
    assert_eq!(race.unwrap().winner(), Some(0));
}

#[test]
fn the_race_goes_on_past_variants_that_fail() {
    let (_, stream, bench) = machine();
    let mut calls = [0; 4];
    // The fastest fails only after it has put the others out.
    let variants = [(0, 10, 1), (1, 5, 30), (2, 20, u32::MAX), (3, 30, u32::MAX)];
    let race = bench.race("tune", &variants, |&(index, time, fails_at)| {
        calls[index] += 1;
        stream.launch(us(time));
        if calls[index] == fails_at {
            Err(index)
        } else {
            Ok(())
        }
    });
    let race = race.unwrap();
    assert_eq!((race.winner(), race.ties()), (Some(2), &[][..]));
    assert_eq!(
        race.results()[..2],
        [0, 1].map(|index| Err(BenchError::Work(index)))
    );
}

#[test]
fn a_race_with_no_timed_variant_has_no_winner() {
    let (_, _, bench) = machine();
    for variants in [&[][..], &[1, 2]] {
        let race = bench.race("tune", variants, |&v| Err::<(), u8>(v)).unwrap();
        assert_eq!((race.winner(), race.ties()), (None, &[][..]));
        assert_eq!(race.results().len(), variants.len());
    }
}

#[test]
fn one_variant_that_blocks_makes_the_whole_race_ungated() {
    let (_, stream, bench) = machine();
    let race = bench.race("tune", &[(20, false), (10, true)], |&(time, waits)| {
        stream.launch(us(time));
        if waits {
            stream.synchronize();
        }
    });
    let race = race.unwrap();
    assert_eq!(race.winner(), Some(1));
    let methods = race
        .results()
        .iter()
        .flatten()
        .map(|result| result.method());
    assert_eq!(Vec::from_iter(methods), [BenchMethod::GateBlocked; 2]);
}

#[test]
fn the_variants_share_one_budget() {
    let (mock, stream, bench) = machine();
    let mut rng = fastrand::Rng::with_seed(1);
    let bench = bench.warm_up(Duration::ZERO).budget(us(100_000));
    let race = bench.race("tune", &[(); 10], |()| stream.launch(us(rng.u64(50..150))));
    let race = race.unwrap();
    let winner = race.results()[race.winner().unwrap()].as_ref().unwrap();
    assert_eq!(winner.stop(), BenchStop::Budget);
    assert!(race.ties().len() > 5);
    assert!((us(100_000)..us(110_000)).contains(&mock.now()));
}

#[test]
fn a_lost_device_ends_the_race() {
    let (mock, _, bench) = machine();
    let race = bench.race("tune", &[None, Some(ErrorKind::DeviceLost)], |&failure| {
        mock.set_failure(failure);
    });
    let error = race.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DeviceLost);
    assert!(error.to_string().contains("variant 1"), "{error}");
}

#[test]
fn a_variant_that_fails_and_loses_the_device_gets_the_blame() {
    let (mock, stream, bench) = machine();
    let mut calls = 0;
    let race = bench.race("tune", &[false, false, true, false], |&is_faulty| {
        stream.launch(us(10));
        calls += u32::from(is_faulty);
        if calls < 8 {
            return Ok(());
        }
        mock.set_failure(Some(ErrorKind::DeviceLost));
        Err("illegal address")
    });
    let error = race.unwrap_err();
    assert!(error.to_string().contains("variant 2"), "{error}");
}

#[test]
fn a_variant_that_launches_nothing_cannot_win_and_puts_no_other_out() {
    let (_, stream, bench) = machine();
    let launch = |time: &Option<u64>| time.iter().for_each(|&time| stream.launch(us(time)));
    let race = bench
        .race("tune", &[Some(20), None, Some(10)], launch)
        .unwrap();
    assert_eq!((race.winner(), race.ties()), (Some(2), &[][..]));
    let winner = race.results()[2].as_ref().unwrap();
    assert_eq!(winner.stop(), BenchStop::Converged);

    let race = bench.race("tune", &[None, None], launch).unwrap();
    assert_eq!(race.winner(), None);
}

#[test]
fn with_a_setup_no_variant_is_timed_on_what_another_left() {
    let (_, stream, bench) = machine();
    // Each sort's time on shuffled keys, and on sorted ones.
    let sorts = [(2100, 5), (100, 100)];
    let shuffle = |is_sorted: &mut bool, _: &_| {
        stream.launch(us(300));
        *is_sorted = false;
    };
    let sort = |is_sorted: &mut bool, &(shuffled, sorted): &(u64, u64)| {
        stream.launch(us(if *is_sorted { sorted } else { shuffled }));
        *is_sorted = true;
    };
    let race = bench.race_with_setup("sort", &sorts, &mut false, shuffle, sort);
    let race = race.unwrap();
    assert_eq!(race.winner(), Some(1));
    let times = race.results().iter().flatten().map(|result| result.time());
    assert_eq!(Vec::from_iter(times), [us(2100), us(100)]);
}

#[test]
fn a_variant_whose_setup_fails_is_passed_over() {
    let (_, stream, bench) = machine();
    let setup = |(): &mut (), &time: &u64| if time < 10 { Err("no room") } else { Ok(()) };
    let work = |(): &mut (), &time: &u64| stream.launch(us(time));
    let race = bench.race_with_setup("tune", &[5, 10], &mut (), setup, work);
    let race = race.unwrap();
    assert_eq!(race.winner(), Some(1));
    assert_eq!(race.results()[0], Err(BenchError::Setup("no room")));
}

/// Each judging copies the samples, so the bytes allocated show its cost without a clock.
#[test]
fn a_long_race_costs_in_proportion_to_its_samples() {
    let bytes = |samples| {
        let (_, stream, bench) = machine();
        let bench = bench.warm_up(Duration::ZERO).samples(samples, samples);
        let race = || {
            drop(
                bench
                    .race("tune", &[(); 2], |()| stream.launch(us(10)))
                    .unwrap(),
            )
        };
        allocation_counter::measure(race).bytes_total
    };
    assert!(bytes(16_000) < 10 * bytes(2000));
}
