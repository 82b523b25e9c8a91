//! The number that records give a stream. The driver gives it to no other in the process.

use std::ptr;
use std::sync::OnceLock;

use timemark_core::Result;
use timemark_cuda_sys::cupti::Cupti;
use timemark_cuda_sys::{CU_STREAM_PER_THREAD, CUcontext, CUstream};

use super::error::checked;
use super::hub::LIBRARY;
use crate::stream::{Stream, is_default};

/// Remembers the number of one stream.
#[derive(Debug, Default)]
pub(crate) struct QueueNumber(OnceLock<u64>);

impl QueueNumber {
    /// `None` if no tracer has ever started.
    #[inline]
    pub(crate) fn of(&self, stream: &Stream) -> Result<Option<u64>> {
        if let Some(&number) = self.0.get() {
            return Ok(Some(number));
        }
        let Some(library) = LIBRARY.get() else {
            return Ok(None);
        };
        // SAFETY: `stream` keeps both alive.
        let find = |_: &_| unsafe { ask(library.cupti, stream.context.raw, stream.raw, false) };
        let number = stream.context.bound(find)?;
        if !is_default(stream.raw) {
            _ = self.0.set(number);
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
