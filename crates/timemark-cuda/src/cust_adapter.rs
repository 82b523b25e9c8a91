use std::sync::Arc;

use timemark_core::{AsQueue, ErrorKind, Result};

use crate::context::Context;
use crate::error::error;
use crate::queue::CudaQueue;
use crate::stream::{self, Stream};
use crate::{driver, life};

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

        if life::active_primary(driver, device)? != Some(theirs) {
            let message = "this cust stream is not of a primary context, so it cannot be kept \
                alive; use `cust::context::Context`, or `CudaQueue::from_raw`";
            return Err(error(ErrorKind::Unsupported, message));
        }
        let context = Context::primary(driver, device)?;

        let owner = Box::new(Arc::clone(self));
        // SAFETY: `owner` holds the stream, which is of that context.
        let stream = unsafe { Stream::borrow(context, raw, Some(owner)) };
        Ok(CudaQueue::new(stream))
    }
}
