//! A program's own CUDA kernel and graphs, for the tests to time on a GPU or on the stand-in.

mod graph;
mod graph_edits;
mod memory;
mod own_context;

use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

use libloading::Library;
use timemark::cuda::CudaQueue;
use timemark::{Queue, backend::QueueBackend};
use timemark_cuda_sys::{CUcontext, CUdevice, CUfunction, CUmodule, CallError, Driver};

pub use self::graph::Graph;
pub use self::memory::Memory;
pub use self::own_context::OwnContext;
use crate::StandIn;

/// The result of a driver call.
pub type Called<T = ()> = Result<T, CallError>;

const PTX: &str = concat!(include_str!("spin.ptx"), "\0");

/// Builds the stand-in for `libcuda.so.1` and CUPTI: CUDA 13.0 with the feature `recent`, else 11.8.
pub fn stand_in(features: &[&str]) -> StandIn {
    let is_recent = features.contains(&"recent");
    let cupti = if is_recent {
        "libcupti.so.13"
    } else {
        "libcupti.so.11.8"
    };
    StandIn::build(
        "cuda-stand-in",
        features,
        &["libcuda.so.1", "libcuda.so", cupti],
    )
}

/// The driver. Panics if there is none.
pub fn driver() -> &'static Driver {
    timemark_cuda_sys::driver().expect("there is no CUDA driver")
}

/// A driver call that timemark has no use for.
///
/// # Safety
///
/// `T` is the call's type.
unsafe fn other_call<T: Copy>(name: &str) -> T {
    driver();
    // SAFETY: the library is loaded already, and for good.
    let library = unsafe { Library::new(timemark_cuda_sys::LIBRARY_NAME) }.expect("no driver");
    // SAFETY: the caller's promise.
    *unsafe { library.get::<T>(name) }.expect("the driver lacks the call")
}

/// The calling thread's current context, or null.
pub fn current_context() -> CUcontext {
    let mut context = ptr::null_mut();
    // SAFETY: the pointer is to a local.
    unsafe { driver().cuCtxGetCurrent(&mut context) }.expect("cannot ask for the context");
    context
}

/// The primary context of one device, with a kernel that spins. No method leaves it current.
#[derive(Debug)]
pub struct Gpu {
    device: CUdevice,
    context: CUcontext,
    module: CUmodule,
    spin: CUfunction,
}

// SAFETY: any thread may use a context, and launch a function of it.
unsafe impl Send for Gpu {}
// SAFETY: as for `Send`.
unsafe impl Sync for Gpu {}

impl Gpu {
    /// Opens `cuda:{index}`, and runs the kernel once so that it is loaded. Panics if it cannot.
    pub fn open(index: usize) -> Self {
        let queue = Queue::from_backend(CudaQueue::open(index).expect("cannot open the GPU"));
        let gpu = Self::load(index).expect("cannot load the kernel");
        let ran = gpu.spin(&queue, Duration::ZERO);
        ran.and_then(|()| gpu.wait(&queue)).expect("it cannot run");
        gpu
    }

    fn load(index: usize) -> Called<Self> {
        let (mut device, mut context) = (0, ptr::null_mut());
        // SAFETY: the pointer is to a local.
        unsafe { driver().cuDeviceGet(&mut device, index as i32) }?;
        // SAFETY: the pointer is to a local.
        unsafe { driver().cuDevicePrimaryCtxRetain(&mut context, device) }?;
        let (mut module, mut spin) = (ptr::null_mut(), ptr::null_mut());
        bound(context, || {
            // SAFETY: the image is terminated PTX text.
            unsafe { driver().cuModuleLoadData(&mut module, PTX.as_ptr().cast()) }?;
            // SAFETY: the module is loaded.
            unsafe { driver().cuModuleGetFunction(&mut spin, module, c"spin".as_ptr()) }
        })?;
        Ok(Self {
            device,
            context,
            module,
            spin,
        })
    }

    /// Runs `calls` with the context current.
    pub fn bound<T>(&self, calls: impl FnOnce() -> Called<T>) -> Called<T> {
        bound(self.context, calls)
    }

    /// A new non-blocking stream.
    pub fn queue(&self) -> Queue {
        Queue::from_backend(CudaQueue::open(self.device as usize).expect("cannot make a stream"))
    }

    /// The null stream. Drop it before `self`.
    pub fn null_queue(&self) -> Queue {
        self.default_queue(ptr::null_mut())
    }

    /// The per-thread stream. Drop it before `self`.
    pub fn per_thread_queue(&self) -> Queue {
        self.default_queue(timemark_cuda_sys::CU_STREAM_PER_THREAD)
    }

    fn default_queue(&self, handle: *mut c_void) -> Queue {
        // SAFETY: the context is current, and the tests drop the queue before it.
        let backend = self.bound(|| Ok(unsafe { CudaQueue::from_raw(handle) }));
        Queue::from_backend(backend.expect("no context").expect("no default stream"))
    }

    /// Enqueues one thread that spins for `time`, on a queue of this context.
    pub fn spin(&self, queue: &Queue, time: Duration) -> Called {
        let mut ns = time.as_nanos() as u64;
        let mut arguments = [(&raw mut ns).cast::<c_void>()];
        let (arguments, extra) = (arguments.as_mut_ptr(), ptr::null_mut());
        let (kernel, stream) = (self.spin, stream_of(queue));
        // SAFETY: the argument is the kernel's, and the stream is alive.
        self.bound(|| unsafe {
            driver().cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, extra)
        })
    }

    /// Resets the device, as `cudaDeviceReset` does. That takes the kernel with it.
    pub fn reset(self) {
        // SAFETY: that is the call's type.
        let reset =
            unsafe { other_call::<extern "C" fn(CUdevice) -> i32>("cuDevicePrimaryCtxReset_v2") };
        assert_eq!(reset(self.device), 0, "no reset");
        std::mem::forget(self);
    }

    /// Blocks until `queue` is empty.
    pub fn wait(&self, queue: &Queue) -> Called {
        // SAFETY: the stream is alive.
        self.bound(|| unsafe { driver().cuStreamSynchronize(stream_of(queue)) })
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and the tests have waited for their kernels.
        let _ = self.bound(|| unsafe { driver().cuModuleUnload(self.module) });
        // SAFETY: this matches the retain in `load`.
        let _ = unsafe { driver().cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

fn stream_of(queue: &Queue) -> *mut c_void {
    let stream = queue.backend::<CudaQueue>().and_then(CudaQueue::as_raw);
    stream.expect("not a CUDA queue")
}

fn bound<T>(context: CUcontext, calls: impl FnOnce() -> Called<T>) -> Called<T> {
    let mut current = ptr::null_mut();
    // SAFETY: the pointer is to a local.
    unsafe { driver().cuCtxGetCurrent(&mut current) }?;
    if current == context {
        return calls();
    }
    // SAFETY: a `Gpu` keeps the context alive.
    unsafe { driver().cuCtxPushCurrent_v2(context) }?;
    let result = calls();
    // SAFETY: the pointer is to a local.
    unsafe { driver().cuCtxPopCurrent_v2(&mut current) }?;
    result
}
