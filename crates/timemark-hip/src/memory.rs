use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use timemark_core::Result;
use timemark_hip_sys::Hip;

use crate::mark::HipMark;
use crate::runtime::Called;
use crate::stream::Stream;

/// Memory from HIP, for work on one stream. Dropping it waits for that work.
pub(crate) struct Memory {
    pub(crate) stream: Arc<Stream>,
    pub(crate) address: *mut c_void,
}

// SAFETY: any thread may pass the address to HIP.
unsafe impl Send for Memory {}
// SAFETY: as above, and the fields never change.
unsafe impl Sync for Memory {}

impl Memory {
    /// Takes what `allocate` leaves in its second argument.
    pub(crate) fn new(
        stream: &Arc<Stream>,
        allocate: impl FnOnce(&Hip, &mut *mut c_void) -> Called,
    ) -> Result<Self> {
        let mut memory = Self {
            stream: Arc::clone(stream),
            address: ptr::null_mut(),
        };
        (stream.device).call_beside_capture(|hip| allocate(hip, &mut memory.address))?;
        Ok(memory)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // If we cannot wait, leaking is the safe choice. The program's stream may be gone by now.
        let may_free = || self.stream.is_the_programs() || HipMark::drain(&self.stream).is_ok();
        if !self.address.is_null() && may_free() {
            // SAFETY: it is ours, and `hipFree` waits for every stream of the device.
            let free = |hip: &Hip| unsafe { hip.hipFree(self.address) };
            let _ = self.stream.device.call_beside_capture(free);
        }
    }
}
