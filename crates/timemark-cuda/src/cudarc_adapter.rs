use std::ptr;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};
use timemark_core::{AsQueue, Result};
use timemark_cuda_sys::Driver;

use crate::context::{self, Context, Owner};
use crate::driver;
use crate::queue::CudaQueue;
use crate::stream::Stream;

/// Any cudarc stream, the default and per-thread ones included.
impl AsQueue<CudaQueue> for Arc<CudaStream> {
    fn as_queue(&self) -> Result<CudaQueue> {
        let driver = driver::start()?;
        let theirs = self.context();
        let owner = Share::of(driver, theirs, None);
        let (raw, device) = (theirs.cu_ctx().cast(), theirs.cu_device());
        // SAFETY: `owner` holds the context.
        let context = unsafe { Context::new(driver, raw, device, Some(owner)) }?;
        let owner = Share::of(driver, theirs, Some(self));
        // SAFETY: `owner` holds the stream, which is of that context.
        let stream = unsafe { Stream::borrow(context, self.cu_stream().cast(), Some(owner)) };
        Ok(CudaQueue::new(stream))
    }
}

/// Keeps a context alive, and perhaps a stream of it. cudarc's destructors make their context
/// current, so this runs them on a level of the thread's stack of their own.
#[derive(Debug)]
struct Share {
    driver: &'static Driver,
    held: Option<(Option<Arc<CudaStream>>, Arc<CudaContext>)>,
}

impl Share {
    fn of(
        driver: &'static Driver,
        context: &Arc<CudaContext>,
        stream: Option<&Arc<CudaStream>>,
    ) -> Owner {
        let held = Some((stream.cloned(), Arc::clone(context)));
        Box::new(Self { driver, held })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let Some(held) = self.held.take() else { return };
        let (driver, raw) = (self.driver, held.1.cu_ctx().cast());
        let is_current = || context::current(driver).map(|current| current == raw);
        // SAFETY: `held` keeps the context alive.
        let pushed =
            is_current() == Ok(false) && unsafe { driver.cuCtxPushCurrent_v2(raw) }.is_ok();
        drop(held);
        // Destroying a context pops it; releasing a primary one does not.
        if pushed && is_current() == Ok(true) {
            // SAFETY: the pointer is to a temporary, and the top of the stack is what we pushed.
            let _ = unsafe { driver.cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        }
    }
}
