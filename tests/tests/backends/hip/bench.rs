//! The floor and the gate, where a release has them and where it has not.

use timemark::{Bench, BenchResult, BenchWarning, CacheMode};
use timemark_tests::{Process, is_child};

use super::{BOTH, V5, V7, borrow, destroy, make, on, with};
use crate::conformance::simulated::{launch, open};
use crate::conformance::{MS, US, unstalled};

fn bench(cache: CacheMode) -> BenchResult {
    let queue = open("hip:1").unwrap();
    let bench = || Bench::new(&queue).warm_up(MS).samples(9, 9).cache(cache);
    unstalled(|| bench().run("kernel", || launch(&queue, MS)).unwrap())
}

#[test]
fn a_benchmark_has_a_floor_and_leaves_out_its_flush() {
    on(BOTH, |sim| {
        for cache in [CacheMode::Warm, CacheMode::Cold] {
            let result = bench(cache);
            assert!(result.gated() && result.floor().is_some(), "{result}");
            assert!(result.time().abs_diff(MS) < US, "{result}");
        }
        assert_eq!(sim.count("created_on.0"), 0);
    });
}

#[test]
fn with_no_hiprtc_a_benchmark_says_that_it_has_no_floor() {
    if !is_child() {
        let child = with(V7, Process::this_test()).env("LD_LIBRARY_PATH", "");
        // No release has this number, so the machine has no hiprtc for it.
        let child = child.setting("VERSION", 990_000_000).run();
        child.assert_success().assert_clean();
        return;
    }
    let result = bench(CacheMode::Warm);
    assert!(result.warnings().contains(&BenchWarning::NoFloor));
    assert_eq!((result.gated(), result.time()), (true, result.raw()));
}

#[test]
fn with_no_way_to_hold_a_stream_a_benchmark_is_ungated() {
    on(&[V5], |sim| {
        sim.set("NO_WAIT_ON_VALUE", 1.0);
        let result = bench(CacheMode::Warm);
        assert!(!result.gated() && result.raw() >= MS - US, "{result}");
    });
}

#[test]
fn the_cache_to_flush_goes_by_the_architecture_whatever_the_name() {
    on(&[V7], |sim| {
        for (architecture, mib) in [(908, 8), (942, 256), (950, 256), (1150, 8)] {
            sim.set("GFX", architecture.into());
            let device = &timemark::hip::devices().unwrap()[0];
            assert_eq!(device.cache_bytes(), Some(mib << 20), "gfx{architecture}");
        }
    });
}

#[test]
fn a_bench_may_outlive_its_stream() {
    on(BOTH, |_| {
        let stream = make("hipStreamCreateWithFlags", 1);
        let queue = borrow(stream);
        let bench = Bench::new(&queue).warm_up(MS).cache(CacheMode::Cold);
        let result = bench.samples(3, 3).run("kernel", || launch(&queue, MS));
        assert!(result.unwrap().raw() >= MS - US);
        destroy(stream);
    });
}
