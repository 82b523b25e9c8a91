//! An OpenCL platform as a [`Machine`].

use std::ptr;
use std::time::Duration;

use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use timemark::opencl::OpenClQueue;
use timemark::{Queue, Result};
use timemark_tests::opencl::{NVIDIA, Rig, Spinner};

use crate::conformance::exact::Gpu;
use crate::conformance::{Machine, US};

/// For NVIDIA's compiler alone.
const KERNELS: &str = r#"
__kernel void spin(ulong ns) {
    ulong start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < ns);
}
__kernel void chase(__global volatile uint *zeros, ulong words) {
    for (ulong i = get_local_id(0); i < words; i += get_local_size(0) + zeros[i]) {}
}"#;

pub(super) struct OpenCl {
    rig: Rig,
    spinner: Spinner,
}

impl OpenCl {
    pub(super) fn new(rig: Rig) -> Self {
        let spinner = rig.spinner();
        Self { rig, spinner }
    }
}

impl Machine for OpenCl {
    type Backend = OpenClQueue;

    fn queue(&self) -> Result<Queue> {
        Queue::wrap(&self.rig.queue)
    }

    fn spin(&self, _: &Queue, time: Duration) -> Result<()> {
        self.spinner.spin(&self.rig.queue, time);
        Ok(())
    }

    fn synchronize(&self, _: &Queue) -> Result<()> {
        self.rig.queue.finish().unwrap();
        Ok(())
    }

    fn slack(&self) -> Option<Duration> {
        (self.rig.platform == NVIDIA).then_some(50 * US)
    }
}

fn build(gpu: &OpenCl, name: &str) -> Kernel {
    let program = Program::create_and_build_from_source(&gpu.rig.context, KERNELS, "");
    Kernel::create(&program.unwrap(), name).unwrap()
}

impl Gpu for OpenCl {
    /// A kernel's own event, which the floor goes by, holds some of its launch.
    const TOLERANCE: Duration = Duration::from_micros(5);

    fn load(&self) -> impl Fn(Duration) {
        let kernel = build(self, "spin");
        move |time| {
            let mut launch = ExecuteKernel::new(&kernel);
            launch.set_global_work_size(1);
            // SAFETY: this is the type of its one argument.
            unsafe {
                launch.set_arg(&(time.as_nanos() as u64));
                launch.enqueue_nd_range(&self.rig.queue).unwrap();
            }
        }
    }

    fn reader(&self, bytes: u64) -> impl Fn() {
        let (kernel, rig, words) = (build(self, "chase"), &self.rig, bytes / 4);
        let zeros = vec![0_u32; words as usize];
        // SAFETY: these flags take no host pointer.
        let buffer = unsafe {
            Buffer::create(
                &rig.context,
                CL_MEM_READ_WRITE,
                zeros.len(),
                ptr::null_mut(),
            )
        };
        let mut buffer = buffer.unwrap();
        // SAFETY: the write blocks, and the lengths agree.
        unsafe {
            rig.queue
                .enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &zeros, &[])
        }
        .unwrap();
        move || {
            let mut launch = ExecuteKernel::new(&kernel);
            launch.set_global_work_size(256).set_local_work_size(256);
            // SAFETY: these are its arguments, and it reads no more than `words`.
            unsafe {
                launch.set_arg(&buffer).set_arg(&words);
                launch.enqueue_nd_range(&rig.queue).unwrap();
            }
        }
    }
}
