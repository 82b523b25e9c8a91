//! Loading and launching the kernels of `kernels.ptx`.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use timemark_core::Result;
use timemark_core::lock::lock;
use timemark_cuda_sys::{CUDA_KERNEL_NODE_PARAMS_v1, CUfunction, CUmodule};

use crate::context::Context;
use crate::error::Outcome;
use crate::stream::Stream;

const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");

/// Each context's module, by the address of the `Context` that the module keeps alive.
static LOADED: Mutex<Vec<(usize, Weak<Module>)>> = Mutex::new(Vec::new());

/// Our kernels, loaded in one context.
#[derive(Debug)]
struct Module {
    raw: CUmodule,
    abandoned: AtomicBool,
    context: Arc<Context>,
}

// SAFETY: a loaded module does not change, and any thread may use or unload it.
unsafe impl Send for Module {}
// SAFETY: as for `Send`.
unsafe impl Sync for Module {}

impl Module {
    /// The context's copy, which is loaded if nothing holds it.
    fn shared(context: &Arc<Context>) -> Result<Arc<Self>> {
        let loaded = || lock(&LOADED);
        let key = Arc::as_ptr(context).addr();
        loaded().retain(|(_, module)| module.strong_count() > 0);
        let known = loaded().iter().find(|(of, _)| *of == key).cloned();
        if let Some(module) = known.and_then(|(_, module)| module.upgrade()) {
            return Ok(module);
        }
        context.beside_capture(|driver| {
            let mut raw = ptr::null_mut();
            // SAFETY: the image is terminated PTX text, and the other pointer is to a local.
            unsafe { driver.cuModuleLoadData(&mut raw, PTX.as_ptr().cast()) }.checked()?;
            let module = Arc::new(Self {
                raw,
                abandoned: AtomicBool::new(false),
                context: Arc::clone(context),
            });
            loaded().push((key, Arc::downgrade(&module)));
            Ok(module)
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if !*self.abandoned.get_mut() {
            let _ = self.context.beside_capture(|driver| {
                // SAFETY: the module is ours, and no work uses it.
                unsafe { driver.cuModuleUnload(self.raw) }.checked()
            });
        }
    }
}

/// One of our kernels.
#[derive(Debug)]
pub(crate) struct Kernel {
    raw: CUfunction,
    module: Arc<Module>,
}

// SAFETY: any thread may launch a function while its module is loaded.
unsafe impl Send for Kernel {}

impl Kernel {
    /// Loads the kernel now, lazy loading or not. It may block, and harms no capture.
    pub(crate) fn load(context: &Arc<Context>, name: &CStr) -> Result<Self> {
        let module = Module::shared(context)?;
        let mut raw = ptr::null_mut();
        context.beside_capture(|driver| {
            // SAFETY: the module is loaded, the name is terminated, and `raw` is a local.
            unsafe { driver.cuModuleGetFunction(&mut raw, module.raw, name.as_ptr()) }.checked()
        })?;
        Ok(Self { raw, module })
    }

    /// Enqueues one thread of the kernel.
    ///
    /// # Safety
    ///
    /// `arguments` are the kernel's own. It, and any memory that they name, is abandoned or
    /// outlives the launch.
    pub(crate) unsafe fn launch<A, const N: usize>(
        &self,
        stream: &Stream,
        mut arguments: [A; N],
    ) -> Result<()> {
        let mut pointers = arguments.each_mut().map(ptr::from_mut);
        let pointers = pointers.as_mut_ptr().cast::<*mut c_void>();
        let (kernel, extra) = (self.raw, ptr::null_mut());
        stream.context.bound(|driver| {
            // SAFETY: the caller vouches for the arguments, which the driver copies at once.
            unsafe {
                driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream.raw, pointers, extra)
            }
            .checked()
        })
    }

    /// Describes one thread of the kernel, for a graph. `parameters` points at its arguments.
    pub(crate) fn node(&self, parameters: *mut *mut c_void) -> CUDA_KERNEL_NODE_PARAMS_v1 {
        CUDA_KERNEL_NODE_PARAMS_v1 {
            function: self.raw,
            grid: [1; 3],
            block: [1; 3],
            shared_bytes: 0,
            parameters,
            extra: ptr::null_mut(),
        }
    }

    /// Leaves the code to be unloaded with its context, since the device may yet run it.
    pub(crate) fn abandon(&self) {
        self.module.abandoned.store(true, Relaxed);
    }
}
