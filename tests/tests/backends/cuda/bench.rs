//! `Bench` through CUDA, on a GPU that nothing else is using.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use timemark::cuda::CudaQueue;
use timemark::{Bench, BenchMethod, Queue, Result};
use timemark_tests::{Process, is_child};

use super::refused;
use crate::conformance::bench::{DEADLINE, shown, survive};
use crate::conformance::exact::Gpu;
use crate::conformance::{Machine, US, alone};

struct Cuda {
    stream: Arc<CudaStream>,
    spin: CudaFunction,
    queue: Queue,
}

fn load(stream: &CudaStream, name: &str) -> CudaFunction {
    let ptx = Ptx::from_src(include_str!("bench_kernels.ptx"));
    let module = stream.context().load_module(ptx).unwrap();
    module.load_function(name).unwrap()
}

fn one_block(threads: u32) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (1, 1, 1),
        block_dim: (threads, 1, 1),
        shared_mem_bytes: 0,
    }
}

impl Cuda {
    fn new() -> Self {
        Self::on(CudaContext::new(0).unwrap().new_stream().unwrap())
    }

    fn on(stream: Arc<CudaStream>) -> Self {
        Self {
            spin: load(&stream, "spin"),
            queue: Queue::wrap(&stream).unwrap(),
            stream,
        }
    }

    fn launch(&self, time: Duration) {
        self.spin_with(&self.spin, time);
    }

    fn spin_with(&self, kernel: &CudaFunction, time: Duration) {
        let (mut launch, ns) = (self.stream.launch_builder(kernel), time.as_nanos() as u64);
        // SAFETY: this is the type of its one argument.
        unsafe { launch.arg(&ns).launch(one_block(1)) }.unwrap();
    }
}

impl Machine for Cuda {
    type Backend = CudaQueue;

    fn queue(&self) -> Result<Queue> {
        Ok(self.queue.clone())
    }

    fn spin(&self, _: &Queue, time: Duration) -> Result<()> {
        self.launch(time);
        Ok(())
    }

    fn synchronize(&self, _: &Queue) -> Result<()> {
        self.stream.synchronize().map_err(refused)
    }

    fn slack(&self) -> Option<Duration> {
        Some(10 * US)
    }
}

impl Gpu for Cuda {
    const TOLERANCE: Duration = Duration::from_micros(2);

    fn load(&self) -> impl Fn(Duration) {
        let kernel = load(&self.stream, "spin");
        move |time| self.spin_with(&kernel, time)
    }

    fn reader(&self, bytes: u64) -> impl Fn() {
        let kernel = load(&self.stream, "chase");
        let zeros = self.stream.alloc_zeros::<u64>(bytes as usize / 8).unwrap();
        move || {
            let mut launch = self.stream.launch_builder(&kernel);
            // SAFETY: these are its arguments, and a quarter of a cache holds its first 8 KiB.
            unsafe { launch.arg(&zeros).arg(&bytes).launch(one_block(1024)) }.unwrap();
        }
    }
}

mod hardware {
    use super::*;

    fn run(case: fn(&Cuda)) {
        let _alone = alone();
        case(&Cuda::new());
    }

    conformance!(#[ignore = "needs an NVIDIA GPU"] run: exact);

    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn blocking_launches_are_measured_ungated_and_say_so() {
        if !is_child() {
            let _alone = alone();
            let child = Process::this_test().env("CUDA_LAUNCH_BLOCKING", "1");
            print!(
                "{}",
                child.deadline(15 * DEADLINE).run().assert_success().stdout
            );
            return;
        }
        let (_alone, gpu) = (alone(), Cuda::new());
        let bench = Bench::new(&gpu.queue);
        for _ in 0..2 {
            let began = Instant::now();
            let result = shown(bench.run("blocking", || gpu.launch(100 * US)));
            println!("took {:?}", began.elapsed());
            assert!(began.elapsed() < DEADLINE);
            assert_eq!(result.method(), BenchMethod::GateBlocked);
            assert!((100 * US..200 * US).contains(&result.time()));
        }
    }

    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn work_that_blocks_has_the_busy_time_of_its_kernels() {
        let (_alone, gpu) = (alone(), Cuda::new());
        let bench = Bench::new(&gpu.queue).budget(50_000 * US).time_kernels();
        let result = shown(bench.run("waits", || {
            for _ in 0..20 {
                gpu.launch(10 * US);
                gpu.stream.synchronize().unwrap();
            }
        }));
        assert_eq!(result.method(), BenchMethod::GateBlocked);
        assert_eq!(result.kernels()[0].calls(), 20);
        let busy = result.busy().unwrap();
        assert!((busy / 20).abs_diff(10 * US) < Cuda::TOLERANCE);
        assert!(result.time() > busy + 40 * US);
    }

    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn the_default_streams_are_gated_too() {
        let (_alone, gpu) = (alone(), Cuda::new());
        let context = gpu.stream.context();
        for stream in [context.default_stream(), context.per_thread_stream()] {
            let gpu = Cuda::on(stream);
            let result = survive(&gpu, &gpu.queue, |bench| {
                shown(bench.run("spin", || gpu.launch(10 * US)))
            });
            assert!(result.time().abs_diff(10 * US) < Cuda::TOLERANCE);
        }
    }

    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn an_empty_kernel_is_seen_on_any_stream() {
        let (_alone, gpu) = (alone(), Cuda::new());
        let other = Cuda::on(gpu.stream.context().new_stream().unwrap());
        let bench = Bench::new(&gpu.queue);
        for (launcher, is_elsewhere) in [(&gpu, false), (&other, true)] {
            let empty = shown(bench.run("empty", || launcher.launch(Duration::ZERO)));
            assert_eq!(empty.all_queues(), is_elsewhere);
            assert!(empty.time() < Cuda::TOLERANCE);
        }
    }
}
