use timemark::{ErrorKind, Loss, Profiler};
use timemark_wgpu::{Bench, Timer};

use crate::{Gpu, assert_says, row};

fn at_once<T>(future: impl Future<Output = T>) -> T {
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    match std::pin::pin!(future).poll(&mut context) {
        std::task::Poll::Ready(value) => value,
        std::task::Poll::Pending => panic!("wgpu's futures are ready at once"),
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_device_without_the_feature_is_told_the_line_to_add() {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = at_once(instance.request_adapter(&Default::default())).unwrap();
    let (device, queue) = at_once(adapter.request_device(&Default::default())).unwrap();
    for error in [
        Timer::new(&Profiler::new(), "gpu", &device, &queue).unwrap_err(),
        Bench::new(&device, &queue).unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        let line = "required_features: timemark_wgpu::features(&adapter)";
        assert!(error.to_string().contains(line), "{error}");
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_device_is_named_as_people_type_it() {
    timemark_wgpu::open(" WGPU: 0\n").unwrap();
    let error = timemark_wgpu::open("wgpu:99").unwrap_err();
    assert!(error.to_string().contains("choose from wgpu:0"), "{error}");
}

#[test]
#[ignore = "needs an adapter"]
fn a_dropped_encoder_never_gets_the_stamps_of_an_earlier_pass() {
    let (gpu, profiler, timer) = Gpu::timed();
    // Enough to write all of a query set, which is then used again.
    for _ in 0..8 {
        gpu.run(&timer, gpu.encode((0..256).map(|_| timer.pass("earlier"))));
        profiler.collect();
    }
    let frame = timer.region("frame");
    drop(gpu.encode([timer.pass("dropped")]));
    gpu.run(&timer, gpu.encode([timer.pass("kept")]));
    drop(frame);
    let profile = profiler.finish();
    assert_eq!(row(&profile, "frame/kept").timed(), 1);
    for path in ["frame", "frame/dropped"] {
        assert_eq!(row(&profile, path).lost_to(Loss::NotRun), 1, "{profile}");
    }
    assert_says(&profile, "submit its encoder");
}

#[test]
#[ignore = "needs an adapter"]
fn stamps_that_a_program_keeps_for_later_frames_are_given_to_no_other_pass() {
    let (gpu, profiler, timer) = Gpu::timed();
    let kept = timer.pass("kept");
    let mut encoder = gpu.encode((1..256).map(|_| timer.pass("other")));
    let descriptor = wgpu::ComputePassDescriptor {
        label: None,
        timestamp_writes: kept.compute(),
    };
    gpu.dispatch(&mut encoder.begin_compute_pass(&descriptor), 1);
    gpu.run(&timer, encoder);
    assert_eq!(row(&profiler.snapshot(), "kept").timed(), 1);
    let next = timer.pass("other");
    let [kept, next] = [&kept, &next].map(|pass| pass.compute().unwrap());
    let place = |it: &wgpu::ComputePassTimestampWrites<'_>| {
        (it.query_set.clone(), it.end_of_pass_write_index)
    };
    assert!(place(&kept) != place(&next));
}

#[test]
#[ignore = "needs an adapter"]
fn a_resolve_that_is_dropped_or_never_submitted_loses_nothing() {
    let (gpu, profiler, timer) = Gpu::timed();
    let [dropped, kept] = ["dropped", "kept"].map(|name| {
        gpu.queue.submit([gpu.encode([timer.pass(name)]).finish()]);
        let mut encoder = gpu.encode([]);
        timer.resolve(&mut encoder);
        encoder
    });
    drop(dropped);
    let profile = profiler.finish();
    assert_eq!(
        ["dropped", "kept"].map(|name| row(&profile, name).timed()),
        [1, 1]
    );
    gpu.run(&timer, kept);
    assert_eq!(row(&profiler.finish(), "kept").calls(), 1);
}

#[test]
#[ignore = "needs an adapter"]
fn a_submit_that_wgpu_refuses_never_gets_the_stamps_that_its_buffer_held() {
    let (gpu, profiler, timer) = Gpu::timed();
    gpu.device.on_uncaptured_error(std::sync::Arc::new(drop));
    gpu.run(&timer, gpu.encode([timer.pass("earlier")]));
    profiler.collect();
    let mut encoder = gpu.encode([timer.pass("refused")]);
    encoder.pop_debug_group();
    gpu.run(&timer, encoder);
    let profile = profiler.finish();
    assert_eq!(
        row(&profile, "refused").lost_to(Loss::NotRun),
        1,
        "{profile}"
    );
}

#[test]
#[ignore = "needs an adapter"]
fn a_program_that_never_resolves_is_bounded_and_told() {
    let (gpu, profiler, timer) = Gpu::timed();
    gpu.queue
        .submit([gpu.encode([timer.pass("first")]).finish()]);
    let stamped = (0..20_000).filter(|_| timer.pass("rest").compute().is_some());
    assert_eq!(stamped.count(), 16_383);
    let profile = profiler.finish();
    assert_eq!(row(&profile, "first").timed(), 1);
    assert_eq!(
        row(&profile, "rest").lost_to(Loss::Backlog),
        20_000 - 16_383
    );
    assert_says(&profile, "Timer::resolve");

    gpu.run(&timer, gpu.encode([timer.pass("afterwards")]));
    assert_eq!(row(&profiler.snapshot(), "afterwards").timed(), 1);
}

#[test]
#[ignore = "needs an adapter"]
fn a_destroyed_device_loses_its_passes_and_stops_nothing() {
    let (gpu, profiler, timer) = Gpu::timed();
    let bench = Bench::new(&gpu.device, &gpu.queue).unwrap();
    let mut encoder = gpu.encode([timer.pass("a")]);
    gpu.device.destroy();
    let unused = Timer::new(&Profiler::new(), "gpu", &gpu.device, &gpu.queue).unwrap();
    assert!(unused.pass("a").compute().is_none());
    timer.resolve(&mut encoder);
    gpu.queue.submit([encoder.finish()]);
    drop(profiler.finish());
    assert!(timer.pass("a").compute().is_none());
    let profile = profiler.finish();
    assert_eq!(row(&profile, "a").lost_to(Loss::DeviceLost), 2, "{profile}");
    assert_says(&profile, "lost or destroyed");

    let error = bench.run("a", |pass| gpu.dispatch(pass, 1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DeviceLost, "{error}");
}
