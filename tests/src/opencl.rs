//! A program's own OpenCL queue and kernel, for the tests to time.

use std::ffi::OsString;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, ptr};

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::platform::get_platforms;
use opencl3::program::Program;

/// The name of PoCL's platform.
pub const POCL: &str = "Portable Computing Language";
/// The name of NVIDIA's platform.
pub const NVIDIA: &str = "NVIDIA CUDA";

const SPIN: &str = r#"
__kernel void spin(__global uint *out, ulong ns) {
#ifdef NVIDIA
    ulong start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < ns);
#else
    // Each turn waits for a multiplication and an addition: about a nanosecond.
    uint x = (uint)ns;
    for (ulong turn = 0; turn < ns; turn++) x = x * x + 1;
    *out = x;
#endif
}"#;

/// A context on the first device of a platform.
#[derive(Debug)]
pub struct Rig {
    /// The context.
    pub context: Context,
    /// An in-order queue with profiling.
    pub queue: CommandQueue,
    /// The platform's name.
    pub platform: String,
}

/// `OCL_ICD_FILENAMES` for a child, from before NVIDIA's loader cuts it down to its first path.
pub static NAMED_DRIVERS: LazyLock<OsString> =
    LazyLock::new(|| env::var_os("OCL_ICD_FILENAMES").unwrap_or_default());

impl Rig {
    /// Panics if `platform` is not installed.
    pub fn new(platform: &str) -> Self {
        LazyLock::force(&NAMED_DRIVERS);
        // timemark lists devices under a lock, which gets PoCL through its start.
        timemark::opencl::devices().expect("OpenCL is not installed");
        let platforms = get_platforms().expect("cannot list the platforms");
        let found = platforms
            .iter()
            .find(|found| found.name().is_ok_and(|name| name == platform));
        let found = found.unwrap_or_else(|| panic!("the platform {platform} is not installed"));
        let devices = found.get_devices(CL_DEVICE_TYPE_ALL).expect("no device");
        let context = Context::from_device(&Device::new(devices[0])).expect("no context");
        let queue = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE);
        Self {
            queue: queue.expect("no queue"),
            context,
            platform: platform.to_owned(),
        }
    }

    /// On the platform that `TIMEMARK_TEST_OPENCL` names, or else on PoCL.
    pub fn on_the_cpu() -> Self {
        Self::new(&env::var("TIMEMARK_TEST_OPENCL").unwrap_or(POCL.into()))
    }

    /// Another queue, with exactly `properties`.
    pub fn queue_with(&self, properties: u64) -> CommandQueue {
        CommandQueue::create_default(&self.context, properties).expect("no queue")
    }

    /// Builds the kernel, and runs it once so that it is loaded.
    pub fn spinner(&self) -> Spinner {
        let options = if self.platform == NVIDIA {
            "-DNVIDIA"
        } else {
            ""
        };
        let program = Program::create_and_build_from_source(&self.context, SPIN, options);
        let spinner = Spinner {
            kernel: Kernel::create(&program.expect("no program"), "spin").expect("no kernel"),
            // SAFETY: these flags take no host pointer.
            out: unsafe { Buffer::create(&self.context, CL_MEM_READ_WRITE, 1, ptr::null_mut()) }
                .expect("no buffer"),
        };
        spinner
            .spin(&self.queue, Duration::ZERO)
            .wait()
            .expect("the kernel failed");
        spinner
    }

    /// Holds back what is enqueued on `queue` from now on, until the result is dropped.
    pub fn hold(&self, queue: &CommandQueue) -> Hold {
        let event = Event::new(create_user_event(self.context.get()).expect("no user event"));
        // SAFETY: the event is valid.
        unsafe { queue.enqueue_barrier_with_wait_list(&[event.get()]) }.expect("no barrier");
        Hold(event)
    }
}

/// A kernel that keeps one work item busy.
#[derive(Debug)]
pub struct Spinner {
    kernel: Kernel,
    out: Buffer<u32>,
}

impl Spinner {
    /// Enqueues work for `time`: exactly on NVIDIA's GPUs, and roughly elsewhere.
    pub fn spin(&self, queue: &CommandQueue, time: Duration) -> Event {
        // SAFETY: this is the type of the first argument.
        unsafe { self.kernel.set_arg(0, &self.out.get()) }.expect("bad argument");
        // SAFETY: and this of the second.
        unsafe { self.kernel.set_arg(1, &(time.as_nanos() as u64)) }.expect("bad argument");
        // SAFETY: both arguments are set, and each size has one dimension.
        unsafe { queue.enqueue_nd_range_kernel(self.kernel.get(), 1, ptr::null(), &1, &1, &[]) }
            .expect("cannot launch")
    }
}

/// See [`Rig::hold`].
#[derive(Debug)]
pub struct Hold(Event);

impl Drop for Hold {
    fn drop(&mut self) {
        set_user_event_status(self.0.get(), CL_COMPLETE).expect("cannot release the queue");
    }
}

/// Waits for a command, and gives its time by its own event.
pub fn own_time(event: &Event) -> Duration {
    event.wait().expect("the command failed");
    let start_ns = event.profiling_command_start().expect("no start");
    Duration::from_nanos(event.profiling_command_end().expect("no end") - start_ns)
}
