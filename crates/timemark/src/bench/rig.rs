//! What the copies of one `Bench` share. Each part is made when it is first needed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use timemark_core::{DeviceInfo, DeviceKind, ErrorKind, Fence, Gate, Result, Scratch};
use timemark_report::CacheMode;

use super::calibration::Calibration;
use super::sampler::Reach;
use super::warm_up::{optional, scratch};
use crate::Queue;

/// Some drivers tell the size of an inner cache, or of none, so a flush is as a rule no smaller.
const LEAST_FLUSH_BYTES: u64 = 256 << 20;

/// By whether the samples are gated, their reach and their cache mode.
pub(super) type Calibrations = HashMap<(bool, Reach, CacheMode), Calibration>;

#[derive(Default)]
pub(super) struct Rig {
    gate: Option<Arc<dyn Gate>>,
    pub(super) fence: Option<Box<dyn Fence>>,
    pub(super) flush: Option<Box<dyn Scratch>>,
    /// How long the device has been warmed.
    pub(super) warmed: Duration,
    pub(super) calibrations: Calibrations,
}

impl Rig {
    pub(super) fn gate(&mut self, queue: &Queue) -> Result<Option<Arc<dyn Gate>>> {
        if self.gate.is_none() {
            self.gate = match queue.erased().gate() {
                Err(error) if error.kind() == ErrorKind::Unsupported => None,
                gate => gate?.map(Arc::from),
            };
        }
        Ok(self.gate.clone())
    }

    /// Sets [`fence`](Self::fence), if the driver has one.
    pub(super) fn prepare_fence(&mut self, queue: &Queue) -> Result<()> {
        if self.fence.is_none() {
            self.fence = optional(queue.erased().fence())?;
        }
        Ok(())
    }

    /// Sets [`flush`](Self::flush), if the device can.
    pub(super) fn prepare_flush(&mut self, queue: &Queue) -> Result<()> {
        if self.flush.is_none()
            && let Some(bytes) = flush_bytes(queue.info().device())
        {
            self.flush = scratch(queue, bytes)?;
        }
        Ok(())
    }
}

fn flush_bytes(device: &DeviceInfo) -> Option<usize> {
    // A processor's caches can outgrow any guess.
    let guess = (device.kind() == DeviceKind::Accelerator).then_some(0);
    // Twice over, because a cache does not always evict its oldest line.
    let bytes = device.cache_bytes().or(guess)?.checked_mul(2)?;
    let affordable = device.memory_bytes().map_or(u64::MAX, |memory| memory / 8);
    let bytes = bytes.max(LEAST_FLUSH_BYTES.min(affordable));
    bytes.try_into().ok().filter(|&bytes| bytes > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flush_outsizes_the_cache_and_spares_a_small_memory() {
        let flush_mib = |kind, cache_mib: u64, memory_mib: u64| {
            let device = DeviceInfo::new("test", "Test", kind)
                .with_cache_bytes(Some(cache_mib << 20).filter(|&bytes| bytes > 0))
                .with_memory_bytes(Some(memory_mib << 20));
            flush_bytes(&device).map(|bytes| bytes >> 20)
        };
        assert_eq!(flush_mib(DeviceKind::Accelerator, 4, 80_000), Some(256));
        assert_eq!(flush_mib(DeviceKind::Accelerator, 200, 80_000), Some(400));
        assert_eq!(flush_mib(DeviceKind::Accelerator, 1, 512), Some(64));
        assert_eq!(flush_mib(DeviceKind::Cpu, 1, 80_000), Some(256));
        assert_eq!(flush_mib(DeviceKind::Accelerator, 0, 80_000), Some(256));
        assert_eq!(flush_mib(DeviceKind::Cpu, 0, 80_000), None);
    }
}
