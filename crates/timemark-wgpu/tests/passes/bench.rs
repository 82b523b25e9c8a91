use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use timemark::check::{self, Verdict};
use timemark::{ErrorKind, Queue};
use timemark_wgpu::{Bench, WgpuQueue};

use crate::Gpu;

fn brief(gpu: &Gpu) -> Bench {
    let bench = Bench::new(&gpu.device, &gpu.queue).unwrap();
    bench.warm_up(Duration::from_millis(5)).samples(5, 9)
}

#[test]
#[ignore = "needs an adapter"]
fn the_check_finds_no_fault() {
    let gpu = Gpu::open();
    let queue = WgpuQueue::new(&gpu.device, &gpu.queue).unwrap();
    let report = check::run(&Queue::from_backend(queue));
    // On a loaded machine it may not be able to tell.
    assert_ne!(report.verdict(), Verdict::Unsound, "{report}");
}

#[test]
#[ignore = "needs an adapter"]
fn a_pass_is_sampled_behind_the_gate_and_has_its_floor_taken_off() {
    let gpu = Gpu::open();
    let bench = brief(&gpu).param("groups", 512);
    let result = bench.run("sine", |pass| gpu.dispatch(pass, 512)).unwrap();
    assert!(result.floor().is_some() == result.gated(), "{result}");
    assert!(Duration::ZERO < result.time() && result.time() <= result.raw());
    assert!(result.device().id().starts_with("wgpu:"));
}

#[test]
#[ignore = "needs an adapter"]
fn behind_the_gate_marks_are_the_stamps_of_the_passes_between_them() {
    use timemark::backend::QueueBackend;
    let gpu = Gpu::open();
    let passes = WgpuQueue::new(&gpu.device, &gpu.queue).unwrap();
    let (gate, queue) = (
        passes.gate().unwrap().unwrap(),
        Queue::from_backend(passes.clone()),
    );
    gate.close().unwrap();
    let start = queue.mark().unwrap();
    passes.compute(|pass| gpu.dispatch(pass, 8)).unwrap();
    let [end, again] = [(); 2].map(|()| queue.mark().unwrap());
    gpu.wait();
    assert_eq!(end.try_since(&start), Ok(None));
    gate.open().unwrap();
    assert!(end.since(&start).unwrap() > Duration::ZERO);
    assert_eq!(again.since(&end), Ok(Duration::ZERO));
}

#[test]
#[ignore = "needs an adapter"]
fn work_that_is_refused_or_panics_leaves_the_bench_usable() {
    let gpu = Gpu::open();
    let bench = brief(&gpu);
    let error = bench
        .run("bad", |pass| pass.dispatch_workgroups(1, 1, 1))
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Misuse);
    assert!(error.to_string().contains("pipeline"), "{error}");

    // By its fourth call it is behind the gate.
    let mut calls = 0;
    let mut fickle = |pass: &mut wgpu::ComputePass<'_>| {
        calls += 1;
        assert!(calls < 5);
        gpu.dispatch(pass, 512);
    };
    panic::catch_unwind(AssertUnwindSafe(|| bench.run("fickle", &mut fickle))).unwrap_err();

    let race = bench.race("sine", &[u32::MAX, 512], |pass, &groups| {
        gpu.dispatch(pass, groups)
    });
    let race = race.unwrap();
    assert_eq!((race.results()[0].is_err(), race.winner()), (true, Some(1)));
}
