use std::sync::Arc;

use timemark_core::{AsQueue, ErrorKind, Result};

use crate::context::Context;
use crate::driver;
use crate::error::{Outcome, error};
use crate::queue::CudaQueue;
use crate::stream::{self, Stream};

/// A cust stream of a primary context, which is what `cust::context::Context` opens.
///
/// A cust stream does not keep its context alive, and only a primary context can be retained, so
/// a stream of any other is [`ErrorKind::Unsupported`]. Wrap the stream while its context is
/// alive: like cust's own methods, this cannot tell that it is gone.
impl AsQueue<CudaQueue> for Arc<cust::stream::Stream> {
    fn as_queue(&self) -> Result<CudaQueue> {
        let driver = driver::start()?;
        let raw = self.as_inner().cast();
        // SAFETY: `self` holds the stream, for as long as cust itself takes it to be alive.
        let (theirs, device) = unsafe { stream::locate(driver, raw) }?;

        // Retaining a primary context that is not active would open it, only to refuse it.
        let mut active = 0;
        // SAFETY: the pointers are to a temporary and a local.
        unsafe { driver.cuDevicePrimaryCtxGetState(device, &mut 0, &mut active) }.checked()?;
        let primary = (active != 0).then(|| Context::primary(driver, device));
        let Some(context) = primary.transpose()?.filter(|primary| primary.raw == theirs) else {
            let message = "this cust stream is not of a primary context, so it cannot be kept \
                alive; use `cust::context::Context`, or `CudaQueue::from_raw`";
            return Err(error(ErrorKind::Unsupported, message));
        };

        let owner = Box::new(Arc::clone(self));
        // SAFETY: `owner` holds the stream, which is of that context.
        let stream = unsafe { Stream::borrow(context, raw, Some(owner)) };
        Ok(CudaQueue::new(stream))
    }
}
