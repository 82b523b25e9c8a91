//! `Bench::time_kernels`.

use std::time::Duration;

use timemark::{Bench, BenchMethod, BenchResult, BenchWarning, Suite};

use crate::{machine, us};

fn kernels(result: &BenchResult) -> Vec<(String, u64, Duration)> {
    let kernels = result.kernels().into_iter();
    Vec::from_iter(kernels.map(|kernel| (kernel.name().into(), kernel.calls(), kernel.total())))
}

#[test]
fn work_that_blocks_has_a_busy_time_free_of_the_hosts_delay() {
    let (mock, stream, bench) = machine();
    let result = bench.time_kernels().run("decode", || {
        for _ in 0..3 {
            mock.advance(us(500));
            stream.launch_named("norm", us(10));
        }
        stream.launch_named("gemm", us(70));
        stream.synchronize();
    });
    let result = result.unwrap();
    assert_eq!(result.method(), BenchMethod::GateBlocked);
    assert!(result.time() > us(1500));
    assert_eq!(result.busy(), Some(us(100)));
    assert_eq!(
        kernels(&result),
        [("gemm".into(), 1, us(70)), ("norm".into(), 3, us(30))]
    );

    let suite = Suite::from_iter([result]);
    assert!(suite.to_string().contains("> 3 x norm"), "{suite}");
    let opened = Suite::from_bytes(&suite.to_bytes()).unwrap();
    assert_eq!(opened.results(), suite.results());
}

#[test]
fn neither_the_setup_nor_the_flush_is_among_the_kernels() {
    let (_, stream, bench) = machine();
    let cold = bench.time_kernels().cache(timemark::CacheMode::Cold);
    let result = cold.run_with_setup(
        "sort",
        &mut (),
        |()| stream.launch_named("shuffle", us(500)),
        |()| stream.launch_named("sort", us(10)),
    );
    let result = result.unwrap();
    assert_eq!(kernels(&result), [("sort".into(), 1, us(10))]);
    assert_eq!((result.time(), result.warnings()), (us(10), &[][..]));
}

#[test]
fn work_that_is_partly_on_another_queue_is_warned_of() {
    let (mock, stream, bench) = machine();
    let other = mock.new_queue();
    let result = bench.time_kernels().run("split", || {
        stream.launch(us(10));
        other.launch(us(200));
    });
    let result = result.unwrap();
    assert_eq!((result.time(), result.busy()), (us(10), Some(us(10))));
    assert_eq!(result.warnings(), [BenchWarning::OtherQueue]);
}

#[test]
fn a_variant_that_leaves_work_on_another_queue_cannot_win() {
    let (mock, stream, bench) = machine();
    let other = mock.new_queue();
    let variants = [(10, 200), (100, 0), (150, 0)];
    let race = bench
        .time_kernels()
        .race("tune", &variants, |&(here, there)| {
            stream.launch(us(here));
            if there > 0 {
                other.launch(us(there));
            }
        });
    let race = race.unwrap();
    assert_eq!((race.winner(), race.ties()), (Some(1), &[][..]));
    let busy = race.results().iter().flatten().map(BenchResult::busy);
    assert_eq!(Vec::from_iter(busy), [10, 100, 150].map(|n| Some(us(n))));
}

#[test]
fn without_records_the_time_stands_and_the_result_says_why() {
    let (mock, stream, bench) = machine();
    let dropped = bench.time_kernels().run("dropped", || {
        stream.launch(us(10));
        mock.drop_kernel_records();
    });
    let on_host = Bench::new(&mock.host()).time_kernels();
    let absent = on_host.run("absent", || mock.advance(us(10)));
    for (result, why) in [(dropped, "were dropped"), (absent, "no kernel records")] {
        let result = result.unwrap();
        assert_eq!((result.time(), result.busy()), (us(10), None));
        assert_eq!(result.warnings(), [BenchWarning::NoKernelTimes]);
        assert!(result.kernel_problem().unwrap().contains(why), "{result}");
    }
}
