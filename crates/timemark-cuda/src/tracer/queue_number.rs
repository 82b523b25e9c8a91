//! The number that records give a stream. The driver gives it to no other in the process.

use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use timemark_core::Result;
use timemark_cuda_sys::cupti::Cupti;
use timemark_cuda_sys::{CU_STREAM_PER_THREAD, CUcontext, CUstream};

use super::error::checked;
use super::hub::{Hub, LIBRARY};
use crate::stream::{Stream, is_default};

/// Remembers the number of one stream, below that of the subscription which gave it.
#[derive(Debug, Default)]
pub(crate) struct QueueNumber(AtomicU64);

impl QueueNumber {
    /// `None` unless a tracer holds CUPTI.
    #[inline]
    pub(crate) fn of(&self, stream: &Stream) -> Result<Option<u64>> {
        let Some(library) = LIBRARY.get() else {
            return Ok(None);
        };
        let hub = Hub::current();
        let subscription = u64::from(hub.detachments.load(SeqCst).wrapping_add(1));
        let known = self.0.load(SeqCst);
        if known >> 32 == subscription {
            return Ok(Some(known & u64::from(u32::MAX)));
        }
        let _attachment = hub.attachment.read();
        if !hub.is_attached.load(SeqCst) {
            return Ok(None);
        }
        // SAFETY: `stream` keeps both alive.
        let find = |_: &_| unsafe { ask(library.cupti, stream.context.raw, stream.raw, false) };
        let number = stream.context.bound(find)?;
        if !is_default(stream.raw) {
            self.0.store(subscription << 32 | number, SeqCst);
        }
        Ok(Some(number))
    }
}

/// # Safety
///
/// `context` is alive, and `stream` is a live stream or a default one.
pub(super) unsafe fn ask(
    cupti: &Cupti,
    context: CUcontext,
    stream: CUstream,
    null_is_per_thread: bool,
) -> Result<u64> {
    let per_thread = stream == CU_STREAM_PER_THREAD || stream.is_null() && null_is_per_thread;
    // A created stream need not be of the current context.
    let context = if is_default(stream) {
        context
    } else {
        ptr::null_mut()
    };
    let mut id = 0;
    // SAFETY: the caller's promise, and the pointer is to a local.
    checked(cupti, unsafe {
        cupti.cuptiGetStreamIdEx(context, stream, per_thread.into(), &mut id)
    })?;
    Ok(id.into())
}
