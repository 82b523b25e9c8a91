use std::ptr;

use timemark_core::{ErrorKind, Result};
use timemark_hip_sys as sys;

use crate::device::Device;
use crate::error::error;
use crate::runtime::Runtime;

/// A `hipStream_t`. Marks, gates and scratch share it, so one of ours outlives them all.
#[derive(Debug)]
pub(crate) struct Stream {
    pub(crate) device: Device,
    pub(crate) raw: sys::Stream,
    owned: bool,
}

// SAFETY: any thread may use a stream, and each use makes its device current.
unsafe impl Send for Stream {}
// SAFETY: as above, and the fields never change.
unsafe impl Sync for Stream {}

impl Stream {
    pub(crate) fn create(device: Device) -> Result<Self> {
        let mut stream = Self {
            device,
            raw: ptr::null_mut(),
            owned: false,
        };
        device.call(|hip| {
            // SAFETY: the pointer is to a local.
            unsafe { hip.hipStreamCreateWithFlags(&mut stream.raw, sys::STREAM_NON_BLOCKING) }
                .inspect(|()| stream.owned = true)
        })?;
        Ok(stream)
    }

    /// # Safety
    ///
    /// `raw` is a default stream, or one that is alive whenever the result enqueues on it.
    pub(crate) unsafe fn borrow(raw: sys::Stream, named: Option<usize>) -> Result<Self> {
        let runtime = Runtime::get()?;
        let named = named.map(Device::at).transpose()?;
        // The two are one stream, and 6.2 takes the first for an address.
        let raw = match raw == sys::STREAM_LEGACY {
            true => ptr::null_mut(),
            false => raw,
        };
        let device = if is_default(raw) {
            named.map_or_else(|| Device::current(runtime), Ok)?
        } else {
            // SAFETY: the caller's promise.
            let index = unsafe { (runtime.hip.hipGetStreamDeviceId)(raw) };
            Device { runtime, index }
        };
        if device.index < 0 {
            let message = "this is no stream of the HIP that timemark has loaded; pass a live \
                           hipStream_t, and load the program's own HIP before timemark's first call";
            return Err(error(ErrorKind::Misuse, message));
        }
        if let Some(named) = named.filter(|named| named.index != device.index) {
            let message = format!("the stream is of {device:?}, not {named:?}; name that, or none");
            return Err(error(ErrorKind::Mismatch, message));
        }
        let owned = false;
        Ok(Self { device, raw, owned })
    }

    /// A number that no later stream will have, unlike its address. Releases from 7.1 have one.
    pub(crate) fn id(&self) -> Option<u64> {
        if is_default(self.raw) {
            return None;
        }
        let (runtime, mut id) = (self.device.runtime, 0);
        // SAFETY: the stream is alive, and the pointer is to a local.
        let told = unsafe { runtime.hip.hipStreamGetId(self.raw, &mut id) };
        runtime.check(told).ok().map(|()| id)
    }

    pub(crate) fn is_capturing(&self) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the stream is alive, and the pointer is to a local.
        match (self.device).call(|hip| unsafe { hip.hipStreamIsCapturing(self.raw, &mut status) }) {
            // This is the null stream, and work on it would join a blocking stream's capture.
            Err(error) if error.code() == Some(sys::CAPTURE_IMPLICIT.into()) => Ok(true),
            asked => asked.map(|()| status != 0),
        }
    }

    /// Guards work that must stay out of graphs, which repeat it and outlive what it touches.
    pub(crate) fn refuse_capture(&self) -> Result<()> {
        if self.is_capturing()? {
            let message = "the stream is capturing a graph; end the capture first";
            return Err(error(ErrorKind::Capturing, message));
        }
        Ok(())
    }

    /// Whether the program may destroy it once it has done with timing.
    pub(crate) fn is_the_programs(&self) -> bool {
        !self.owned && !is_default(self.raw)
    }
}

fn is_default(raw: sys::Stream) -> bool {
    raw.is_null() || raw == sys::STREAM_PER_THREAD
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: the stream is ours, and HIP finishes its work first.
            let _ = (self.device).call(|hip| unsafe { hip.hipStreamDestroy(self.raw) });
        }
    }
}
