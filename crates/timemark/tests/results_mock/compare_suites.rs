//! The gate on benchmarks.

use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use timemark::{Bench, CacheMode, Compare, Comparison, ErrorKind, Suite, Verdict};

use crate::{bench_on, edited_suite, only_change, steady_suite, us};

/// One run of a kernel of about `time`, whose samples scatter by up to `jitter` of that.
fn noisy_run(rng: &mut Rng, time: Duration, jitter: f64) -> Suite {
    let (bench, stream) = bench_on(0);
    let work = || stream.launch(time.mul_f64(1.0 + jitter * (2.0 * rng.f64() - 1.0)));
    Suite::from_iter([bench
        .samples(30, 30)
        .run("kernel", work)
        .expect("the mock does not fail")])
}

fn verdicts(comparison: &Comparison) -> Vec<Verdict> {
    comparison
        .changes()
        .iter()
        .map(|change| change.verdict())
        .collect()
}

fn one_a_side(compare: Compare, old: &Suite, new: &Suite) -> Comparison {
    compare
        .suites([old], [new])
        .expect("they were measured alike")
}

#[test]
fn of_20_equal_pairs_a_slower_one_and_a_faster_one_only_the_slower_fails() {
    let mut rng = Rng::with_seed(15);
    let mut pair = |factor: f64| {
        let [old, new] = [1.0, factor].map(|factor| {
            // Whole runs differ too, as clocks and temperatures do.
            let level = factor * (0.985 + 0.03 * rng.f64());
            noisy_run(&mut rng, us(200).mul_f64(level), 0.05)
        });
        one_a_side(Compare::new(), &old, &new)
    };
    let equal = Vec::from_iter((0..20).map(|_| pair(1.0)));
    assert!(!equal.iter().any(Comparison::failed));
    let same = equal.iter().map(|pair| pair.count(Verdict::Same));
    assert!(same.sum::<usize>() >= 10);
    let (slower, faster) = (pair(1.1), pair(0.9));
    assert_eq!(
        (verdicts(&slower), slower.failed()),
        (vec![Verdict::Slower], true)
    );
    assert_eq!(
        (verdicts(&faster), faster.failed()),
        (vec![Verdict::Faster], false)
    );
}

#[test]
fn several_runs_a_side_see_the_scatter_that_one_run_hides() {
    let side = |times: [u64; 3]| times.map(|time| steady_suite(&[("kernel", us(time))]));
    let (old, new) = (side([100, 120, 90]), side([115, 95, 125]));
    assert_eq!(
        verdicts(&one_a_side(Compare::new(), &old[0], &new[0])),
        [Verdict::Slower]
    );
    let all = Compare::new().suites(&old, &new).unwrap();
    assert_eq!(
        (verdicts(&all), all.failed()),
        (vec![Verdict::TooNoisy], false)
    );

    let clear = Compare::new()
        .suites(&side([99, 100, 101]), &side([109, 110, 111]))
        .unwrap();
    let change = &clear.changes()[0];
    assert_eq!(change.verdict(), Verdict::Slower);
    assert_eq!(
        (change.old_time(), change.new_time()),
        (Some(us(102)), Some(us(112)))
    );
}

#[test]
fn wide_or_few_samples_are_too_noisy_and_pass() {
    let mut rng = Rng::with_seed(1);
    let wide = [100, 106].map(|time| noisy_run(&mut rng, us(time), 0.9));
    let (bench, stream) = bench_on(0);
    let once = |time| {
        Suite::from_iter(
            bench
                .samples(1, 1)
                .run("kernel", || stream.launch(us(time))),
        )
    };
    for [old, new] in [wide, [100, 115].map(once)] {
        let comparison = one_a_side(Compare::new(), &old, &new);
        assert_eq!(
            (verdicts(&comparison), comparison.failed()),
            (vec![Verdict::TooNoisy], false)
        );
    }
}

#[test]
fn a_change_must_pass_both_thresholds() {
    let [old, new] = [100, 110].map(|time| steady_suite(&[("kernel", us(time))]));
    for (compare, verdict) in [
        (
            Compare::new().fail_above_share(0.09).ignore_below(us(9)),
            Verdict::Slower,
        ),
        (Compare::new().fail_above_share(0.11), Verdict::Same),
        (Compare::new().ignore_below(us(11)), Verdict::Same),
    ] {
        assert_eq!(verdicts(&one_a_side(compare, &old, &new)), [verdict]);
    }
    let refused = Compare::new()
        .fail_above_share(f64::NAN)
        .suites([&old], [&new]);
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Misuse);
}

#[test]
fn a_missing_case_fails_and_an_added_one_does_not() {
    let few = steady_suite(&[("a", us(50))]);
    let more = steady_suite(&[("b", us(70)), ("a", us(50))]);
    let (lost, grown) = (
        one_a_side(Compare::new(), &more, &few),
        one_a_side(Compare::new(), &few, &more),
    );
    assert_eq!(
        (verdicts(&lost), lost.failed()),
        (vec![Verdict::Missing, Verdict::Same], true)
    );
    assert_eq!(
        (verdicts(&grown), grown.failed()),
        (vec![Verdict::Same, Verdict::Added], false)
    );
    assert!(
        lost.table()
            .to_markdown()
            .starts_with("Failed: 1 missing, 1 same")
    );
    assert!(Compare::new().suites([&Suite::new()], [&few]).is_err());
    assert!(Compare::new().suites([&few], []).is_err());
}

#[test]
fn cases_match_in_any_order_of_parameters_and_conditions_on_any_card_of_one_model() {
    let suite = |device, cases: [fn(&Bench) -> Bench; 2]| {
        let (bench, stream) = bench_on(device);
        Suite::from_iter(
            cases.map(|set| set(&bench).run("gemm", || stream.launch(us(80))).unwrap()),
        )
    };
    let old = suite(
        0,
        [
            |b| b.param("m", 1).param("n", 2),
            |b| b.param("m", 1).param("n", 2).ungated(),
        ],
    );
    let new = suite(
        1,
        [
            |b| b.param("n", 2).param("m", 1).ungated(),
            |b| b.param("n", 2).param("m", 1),
        ],
    );
    assert_eq!(
        verdicts(&one_a_side(Compare::new(), &old, &new)),
        [Verdict::Same; 2]
    );
}

#[test]
fn another_device_clock_cache_mode_or_method_cannot_be_compared() {
    let old = steady_suite(&[("kernel", us(50))]);
    let text = String::from_utf8(old.to_bytes()).unwrap();
    let edited = |from: &str, to| Suite::from_bytes(text.replace(from, to).as_bytes()).unwrap();
    let (bench, stream) = bench_on(0);
    let run = |bench: Bench| Suite::from_iter(bench.run("kernel", || stream.launch(us(50))));
    for (new, reason) in [
        (
            edited(old.results()[0].device().name(), "Another GPU"),
            "the device differs",
        ),
        (
            edited(r#""clock":"span""#, r#""clock":"busy""#),
            "the clock differs (span, against busy)",
        ),
        (
            run(bench.cache(CacheMode::Cold)),
            "the cache mode differs (warm, against cold)",
        ),
        (
            run(bench.ungated()),
            "the method differs (gated, against ungated)",
        ),
    ] {
        let error = Compare::new().suites([&old], [&new]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Mismatch);
        assert!(error.to_string().contains(reason), "{error}");
        let error = Compare::new().suites([&old, &new], [&old]).unwrap_err();
        assert!(error.to_string().contains("among the old runs"), "{error}");
    }
}

#[test]
fn warm_and_cold_cases_of_one_name_are_told_apart_in_any_order() {
    let (bench, stream) = bench_on(0);
    let run = |(cache, time)| bench.cache(cache).run("fill", || stream.launch(us(time)));
    let (warm, cold) = ((CacheMode::Warm, 10), (CacheMode::Cold, 30));
    let [one, other] = [[warm, cold], [cold, warm]]
        .map(|cases| Suite::from_iter(cases.map(|case| run(case).unwrap())));

    let comparison = one_a_side(Compare::new(), &one, &other);
    let names = comparison.changes().iter().map(|change| change.name());
    assert!(names.eq(["fill (warm)", "fill (cold)"]));
    let table = Suite::side_by_side([("one", &one), ("other", &other)]).to_string();
    let line = table.lines().find(|line| line.starts_with("fill (cold)"));
    assert_eq!(line.unwrap().matches("30.0 us").count(), 2, "{table}");
}

fn of_runs(old: &[u64], new: &[u64]) -> Verdict {
    let suite = |&time: &u64| steady_suite(&[("kernel", us(time))]);
    let [old, new] = [old, new].map(|side| Vec::from_iter(side.iter().map(suite)));
    let comparison = Compare::new().suites(&old, &new);
    only_change(&comparison.expect("they were measured alike")).verdict()
}

#[test]
fn a_regression_cannot_hide_behind_its_own_scatter_or_behind_more_runs() {
    let new = [150, 200, 400, 5000, 160];
    for (old_runs, new_runs) in (1..=3).flat_map(|old| (1..=5).map(move |new| (old, new))) {
        let verdict = of_runs(&[100, 101, 99][..old_runs], &new[..new_runs]);
        assert_eq!(verdict, Verdict::Slower, "{old_runs} against {new_runs}");
    }
    let disturbed = of_runs(&[100, 101, 99, 200], &[150, 151, 149, 150]);
    assert_eq!(disturbed, Verdict::Slower);
}

#[test]
fn same_needs_the_whole_interval_within_the_threshold_and_strict_fails_the_rest() {
    // +4.9%, with about 4.5% of noise.
    assert_eq!(
        of_runs(&[980, 1000, 1020], &[1029, 1049, 1069]),
        Verdict::TooNoisy
    );
    assert_eq!(
        of_runs(&[999, 1000, 1001], &[1039, 1040, 1041]),
        Verdict::Same
    );

    let mut rng = Rng::with_seed(1);
    let [old, new] = [100, 100].map(|time| noisy_run(&mut rng, us(time), 0.5));
    let strict = one_a_side(Compare::new().strict(true), &old, &new);
    assert_eq!(
        (verdicts(&strict), strict.failed()),
        (vec![Verdict::TooNoisy], true)
    );
}

#[test]
fn a_median_that_fell_does_not_hide_a_mean_that_rose() {
    let old = steady_suite(&[("kernel", us(100))]);
    for (samples, verdict) in [(30, Verdict::TooNoisy), (600, Verdict::Slower)] {
        let ((bench, stream), mut calls) = (bench_on(0), 0);
        let new = Suite::from_iter(bench.samples(samples, samples).run("kernel", || {
            calls += 1;
            stream.launch(us(if calls % 15 == 0 { 2860 } else { 10 }));
        }));
        let comparison = one_a_side(Compare::new(), &old, &new);
        let change = only_change(&comparison);
        assert_eq!(
            (change.verdict(), &*change.notes()[0]),
            (verdict, "by the mean")
        );
    }
}

#[test]
fn a_repeated_name_is_reported_and_its_order_changes_nothing() {
    let suite = |times: [u64; 2]| steady_suite(&times.map(|time| ("gemm", us(time))));
    let swapped = one_a_side(Compare::new(), &suite([10, 400]), &suite([400, 10]));
    assert!(
        swapped
            .changes()
            .iter()
            .all(|change| change.relative() == Some(0.0))
    );
    assert!(swapped.notes()[0].contains("gemm is repeated"), "{swapped}");
    assert!(one_a_side(Compare::new(), &suite([10, 400]), &suite([400, 20])).failed());
}

#[test]
fn another_device_is_compared_where_that_is_allowed_and_is_noted() {
    let old = steady_suite(&[("kernel", us(50))]);
    let new = edited_suite(&old, |result| {
        result["device"]["name"] = json!("Another GPU")
    });
    let error = Compare::new().suites([&old], [&new]).unwrap_err();
    assert!(error.to_string().contains("--any-device"), "{error}");
    let allowed = one_a_side(Compare::new().any_device(true), &old, &new);
    assert_eq!(verdicts(&allowed), [Verdict::Same]);
    assert!(allowed.notes()[0].contains("to Another GPU"), "{allowed}");
}

#[test]
fn another_clock_rate_and_a_shared_device_are_noted() {
    let suite = |clock_mhz: u32, others: u32| {
        edited_suite(&steady_suite(&[("kernel", us(50))]), |result| {
            result["conditions"] =
                json!({ "clock_mhz": clock_mhz, "throttles": [], "other_processes": others });
        })
    };
    let table = one_a_side(Compare::new(), &suite(1980, 0), &suite(1500, 1)).to_string();
    for note in [
        "1980 against 1500 MHz",
        "clock differed",
        "new run shared its device",
    ] {
        assert!(table.contains(note), "{table}");
    }
    let table = one_a_side(Compare::new(), &suite(1980, 0), &suite(1965, 0)).to_string();
    assert!(
        !table.contains("MHz") && !table.contains("shared"),
        "{table}"
    );
}

#[test]
fn an_address_in_a_parameter_does_not_keep_cases_apart() {
    let suite = |base: u64, times: [u64; 3]| {
        let (bench, stream) = bench_on(0);
        Suite::from_iter((0..).zip(["<lambda>", "relu", "<lambda>"]).zip(times).map(
            |((at, name), time)| {
                let function = format!("<function {name} at {:#x}>", base ^ (at * 64));
                let run = bench
                    .param("f", function)
                    .run("apply", || stream.launch(us(time)));
                run.unwrap()
            },
        ))
    };
    let (old, new) = (
        suite(0x7f3a_2c1d_5e00, [50, 70, 90]),
        suite(0x7f11_0000_00c0, [90, 70, 50]),
    );
    assert_eq!(
        verdicts(&one_a_side(Compare::new().allow_missing(true), &old, &new)),
        [Verdict::Slower, Verdict::Same, Verdict::Faster]
    );
    let chosen = one_a_side(Compare::new().only("apply f=*relu*"), &old, &new);
    assert_eq!(verdicts(&chosen), [Verdict::Same]);
}

#[test]
fn a_gate_that_compared_nothing_does_not_pass() {
    let [old, new] = ["a", "b"].map(|name| steady_suite(&[(name, us(50))]));
    let error = Compare::new()
        .allow_missing(true)
        .suites([&old], [&new])
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("no case has a time on both sides"),
        "{error}"
    );
}

#[test]
fn a_percentage_given_as_a_share_is_refused_with_the_cure() {
    let old = steady_suite(&[("a", us(50))]);
    let error = Compare::new()
        .fail_above_share(5.0)
        .suites([&old], [&old])
        .unwrap_err();
    assert!(error.to_string().contains("give 0.05 for 5%"), "{error}");
}

#[test]
fn an_ungated_benchmark_scatters_as_far_as_it_waits_for_the_host() {
    let run = |host_us, kernel_us| {
        let mock = timemark::mock::Mock::new();
        let stream = mock.new_queue();
        let bench = Bench::new(&timemark::Queue::from_backend(stream.clone()));
        Suite::from_iter(bench.warm_up(Duration::ZERO).ungated().run("work", || {
            mock.advance(us(host_us));
            stream.launch(us(kernel_us));
        }))
    };
    for (old, new, verdict) in [
        (run(1000, 10), run(1200, 10), Verdict::TooNoisy),
        (run(10, 1000), run(10, 1200), Verdict::Slower),
    ] {
        assert_eq!(verdicts(&one_a_side(Compare::new(), &old, &new)), [verdict]);
    }
}
