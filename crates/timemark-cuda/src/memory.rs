//! Memory that the device reads and writes. Making and freeing it may block, and harms no capture.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::{ptr, slice};

use timemark_core::Result;
use timemark_cuda_sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUdeviceptr};

use crate::context::Context;
use crate::error::Outcome;
use crate::stream::Stream;

/// Memory on the device.
#[derive(Debug)]
pub(crate) struct DeviceMemory {
    pub(crate) address: CUdeviceptr,
    bytes: usize,
    abandoned: bool,
    context: Arc<Context>,
}

impl DeviceMemory {
    pub(crate) fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        context.beside_capture(|driver| {
            let mut address = 0;
            // SAFETY: the pointer is to a local.
            unsafe { driver.cuMemAlloc_v2(&mut address, bytes) }.checked()?;
            Ok(Self {
                address,
                bytes,
                abandoned: false,
                context: Arc::clone(context),
            })
        })
    }

    /// Enqueues a write of zeros to the first `bytes`, or to all if there are fewer.
    ///
    /// # Safety
    ///
    /// The memory is abandoned, or outlives the write.
    pub(crate) unsafe fn zero(&self, bytes: usize, stream: &Stream) -> Result<()> {
        let bytes = bytes.min(self.bytes);
        self.context.bound(|driver| {
            // SAFETY: the range is in this allocation, and the stream is alive.
            unsafe { driver.cuMemsetD8Async(self.address, 0, bytes, stream.raw) }.checked()
        })
    }

    /// Leaves the memory to be freed with its context, since the device may yet use it.
    pub(crate) fn abandon(&mut self) {
        self.abandoned = true;
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        if !self.abandoned {
            let _ = self.context.beside_capture(|driver| {
                // SAFETY: the allocation is ours, and no work uses it.
                unsafe { driver.cuMemFree_v2(self.address) }.checked()
            });
        }
    }
}

/// Words of pinned host memory that the device can reach, all zero at first.
#[derive(Debug)]
pub(crate) struct MappedMemory {
    pub(crate) address: CUdeviceptr,
    host: *mut AtomicU64,
    len: usize,
    abandoned: bool,
    context: Arc<Context>,
}

// SAFETY: the host touches the memory only as atomics, and any thread may free it.
unsafe impl Send for MappedMemory {}
// SAFETY: as for `Send`.
unsafe impl Sync for MappedMemory {}

impl MappedMemory {
    pub(crate) fn new(context: &Arc<Context>, len: usize) -> Result<Self> {
        context.beside_capture(|driver| {
            let mut host = ptr::null_mut();
            let bytes = len.saturating_mul(size_of::<AtomicU64>());
            // SAFETY: the pointer is to a local.
            unsafe { driver.cuMemHostAlloc(&mut host, bytes, CU_MEMHOSTALLOC_DEVICEMAP) }
                .checked()?;
            // SAFETY: the driver has just allocated that many bytes there.
            unsafe { host.cast::<u8>().write_bytes(0, bytes) };
            let mut memory = Self {
                address: 0,
                host: host.cast(),
                len,
                abandoned: false,
                context: Arc::clone(context),
            };
            // SAFETY: `host` is a mapped allocation, and the other pointer is to a local.
            unsafe { driver.cuMemHostGetDevicePointer_v2(&mut memory.address, host, 0) }
                .checked()?;
            Ok(memory)
        })
    }

    /// They are gone once the context has been reset or destroyed.
    pub(crate) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the allocation holds `len` initialized words, is aligned for any type, and lives
        // as long as `self`. Atomics allow for the device's writes.
        unsafe { slice::from_raw_parts(self.host, self.len) }
    }

    /// Leaves the memory to be freed with its context, since the device may yet use it.
    pub(crate) fn abandon(&mut self) {
        self.abandoned = true;
    }
}

impl Drop for MappedMemory {
    fn drop(&mut self) {
        if !self.abandoned {
            let _ = self.context.beside_capture(|driver| {
                // SAFETY: the allocation is ours, and no work uses it.
                unsafe { driver.cuMemFreeHost(self.host.cast()) }.checked()
            });
        }
    }
}
