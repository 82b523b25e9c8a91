//! A driver that starts to fail.

use timemark::{Bench, BenchWarning, Device, ErrorKind, Loss, Profiler, Queue};
use timemark_tests::Sim;
use timemark_tests::cuda::Gpu;

use super::{refused, with_faults};
use crate::conformance::US;
use crate::conformance::faults::sweep;

const LAUNCH_FAILED: u32 = 719;
const JIT_COMPILER_NOT_FOUND: u32 = 221;

/// Sweeps the faults through `scenario`.
fn swept(scenario: fn(&Gpu) -> timemark::Result<()>) {
    with_faults(|| {
        let gpu = Gpu::open(0);
        sweep(|| scenario(&gpu));
    });
}

fn open() -> timemark::Result<Queue> {
    Device::open("cuda")?.new_queue()
}

#[test]
fn any_fault_is_survived_by_graph_timing() {
    swept(|gpu| {
        let (queue, profiler) = (open()?, Profiler::new());
        profiler.time_graphs(true);
        let track = profiler.track("decode", &queue);
        let layer = || track.time("layer", || gpu.spin(&queue, 10 * US));
        let launched = (gpu.capture(&queue, layer)).and_then(|graph| graph.launch(&queue, 3));
        let profile = profiler.finish();
        if launched.is_ok() && profile.errors().next().is_none() {
            assert_eq!(profile.region("layer").unwrap().timed(), 3);
        }
        launched.map_err(refused)
    });
}

#[cfg(feature = "cudarc")]
#[test]
fn any_fault_is_survived_by_the_cudarc_adapter() {
    swept(|_| {
        let context = cudarc::driver::CudaContext::new(1);
        let stream = context.and_then(|context| context.new_stream());
        let stream = stream.map_err(refused)?;
        let queue = Queue::wrap(&stream)?;
        drop(stream);
        queue.mark()?.wait()?;
        Ok(())
    });
}

#[cfg(feature = "cust")]
#[test]
fn any_fault_is_survived_by_the_cust_adapter() {
    use cust::stream::{Stream, StreamFlags};
    swept(|_| {
        let context = cust::device::Device::get_device(1).and_then(cust::context::Context::new);
        let _context = context.map_err(refused)?;
        let stream = Stream::new(StreamFlags::NON_BLOCKING, None).map_err(refused)?;
        Queue::wrap(&std::sync::Arc::new(stream))?.mark()?.wait()?;
        Ok(())
    });
}

#[test]
fn a_kernel_fault_loses_the_open_regions_and_names_the_sanitizer() {
    with_faults(|| {
        let (queue, profiler) = (open().unwrap(), Profiler::new());
        let region = profiler.track("compute", &queue).region("open");
        Sim::attach().set("FAIL_CODE", LAUNCH_FAILED.into());
        Sim::attach().fail_from_now();
        drop(region);

        let profile = profiler.finish();
        assert_eq!(profile.region("open").unwrap().lost_to(Loss::DeviceLost), 1);
        let (first, _) = profile.errors().next().unwrap();
        assert!(first.contains("returned 719") && first.contains("compute-sanitizer"));
    });
}

#[test]
fn polling_alone_finds_a_kernel_that_faulted() {
    with_faults(|| {
        let queue = open().unwrap();
        let (start, end) = (queue.mark().unwrap(), queue.mark().unwrap());
        Sim::attach().set("KERNEL_FAULT", 1.0);
        let error = (0..100).find_map(|_| end.try_since(&start).err());
        assert_eq!(error.unwrap().kind(), ErrorKind::DeviceLost);
    });
}

#[test]
fn an_event_that_cannot_be_created_is_that_error_and_reaches_no_other_call() {
    with_faults(|| {
        let queue = open().unwrap();
        Sim::attach().set("FAIL_CODE", 2.0);
        Sim::attach().set("FAIL_cuEventCreate", 0.0);
        let error = queue.mark().unwrap_err();
        assert_eq!(
            (error.call(), error.code()),
            (Some("cuEventCreate"), Some(2))
        );
        assert_eq!(Sim::attach().count("calls.cuEventRecord"), 0);
    });
}

/// The program's own kernel is loaded by now, so only timemark's are refused.
fn lose_the_compiler(_loaded: &Gpu) {
    Sim::attach().set("FAIL_CODE", JIT_COMPILER_NOT_FOUND.into());
    Sim::attach().set("FAIL_cuModuleLoadData", 0.0);
}

#[test]
fn with_no_compiler_a_benchmark_keeps_its_samples_and_says_it_has_no_floor() {
    with_faults(|| {
        let gpu = Gpu::open(0);
        let queue = gpu.queue();
        lose_the_compiler(&gpu);
        let spin = || gpu.spin(&queue, 100 * US).unwrap();
        let result = Bench::new(&queue).run("spin", spin).unwrap();
        assert!(result.warnings().contains(&BenchWarning::NoFloor));
        assert_eq!((result.floor(), result.time()), (None, result.raw()));
        assert!(result.raw() >= 99 * US, "{result}");
    });
}

#[test]
fn with_no_compiler_a_timed_graph_stays_whole_and_the_profile_names_the_cure() {
    with_faults(|| {
        let (gpu, profiler) = (Gpu::open(0), Profiler::new());
        let queue = gpu.queue();
        lose_the_compiler(&gpu);
        profiler.time_graphs(true);
        let track = profiler.track("decode", &queue);
        let layer = || track.time("layer", || gpu.spin(&queue, 10 * US));
        let graph = gpu.capture(&queue, layer).unwrap();
        assert_eq!(graph.nodes(), 1);
        graph.launch(&queue, 3).unwrap();

        let profile = profiler.finish();
        assert_eq!(profile.region("layer").unwrap().total(), None);
        let (first, _) = profile.errors().next().unwrap();
        assert!(first.contains("CUDA_DISABLE_PTX_JIT"), "{first}");
    });
}
