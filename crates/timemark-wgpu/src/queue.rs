//! A wgpu queue as a backend with marks, for benchmarks and the check.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use timemark::backend::{EmptyKernel, Gate, QueueBackend, Scratch};
use timemark::{ErrorKind, QueueInfo, Result};
use wgpu::{ComputePass, RenderPass, RenderPassDescriptor};

use crate::device::queue_info;
use crate::error::error;
use crate::pages::Slot;
use crate::work::{Edge, Empty, Fills, Held, Work};

/// A queue for [`timemark::Queue::from_backend`], and so for [`timemark::check`] and all of
/// [`timemark::Bench`]. A clone is another handle of it.
///
/// Outside a benchmark's sample each mark is a submit, which costs tens of microseconds. A running
/// program wants a [`Timer`](crate::Timer).
#[derive(Clone)]
pub struct WgpuQueue {
    info: QueueInfo,
    work: Arc<Work>,
}

/// A mark of a [`WgpuQueue`].
#[derive(Debug)]
pub struct WgpuMark(Edge);

impl WgpuQueue {
    /// Wraps `queue`, and compiles two small shaders.
    ///
    /// # Errors
    ///
    /// If the device was requested without [`features`](crate::features), or has no timestamps.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        Ok(Self {
            info: queue_info(device, queue)?,
            work: Arc::new(Work::new(device, queue)?),
        })
    }

    /// Enqueues one compute pass. A benchmark times the passes that its work enqueues in this way.
    ///
    /// # Errors
    ///
    /// If wgpu refuses the pass.
    pub fn compute<T>(&self, record: impl FnOnce(&mut ComputePass<'_>) -> T) -> Result<T> {
        self.work.compute(record)
    }

    /// As [`compute`](Self::compute), for a render pass. The `timestamp_writes` of `descriptor` are
    /// replaced.
    ///
    /// # Errors
    ///
    /// If wgpu refuses the pass.
    pub fn render<T>(
        &self,
        descriptor: &RenderPassDescriptor<'_>,
        record: impl FnOnce(&mut RenderPass<'_>) -> T,
    ) -> Result<T> {
        self.work.enqueue(|encoder, slot| {
            record(&mut encoder.begin_render_pass(&RenderPassDescriptor {
                timestamp_writes: slot.map(Slot::render),
                ..descriptor.clone()
            }))
        })
    }
}

impl QueueBackend for WgpuQueue {
    type Mark = WgpuMark;

    fn info(&self) -> QueueInfo {
        self.info.clone()
    }

    fn place(&self, slot: &mut Option<WgpuMark>) -> Result<()> {
        *slot = Some(WgpuMark(self.work.mark()?));
        Ok(())
    }

    fn elapsed(&self, start: &WgpuMark, end: &WgpuMark) -> Result<Option<Duration>> {
        if [start, end]
            .iter()
            .any(|mark| mark.0.reading().get().is_none())
        {
            self.work.advance(wgpu::PollType::Poll)?;
        }
        let (Some(start_ns), Some(end_ns)) = (start.0.stamp_ns()?, end.0.stamp_ns()?) else {
            return Ok(None);
        };
        let reversed = || {
            error(
                ErrorKind::Reversed,
                "the end mark ran first; swap the marks",
            )
        };
        let ns = end_ns.checked_sub(start_ns).ok_or_else(reversed)?;
        Ok(Some(Duration::from_nanos(ns)))
    }

    fn wait(&self, mark: &WgpuMark) -> Result<()> {
        self.work.wait(mark.0.reading()).map(drop)
    }

    fn gate(&self) -> Result<Option<Box<dyn Gate>>> {
        Ok(Some(Box::new(Held(self.work.clone()))))
    }

    fn scratch(&self, bytes: usize) -> Result<Option<Box<dyn Scratch>>> {
        Ok(Some(Box::new(Fills::new(&self.work, bytes)?)))
    }

    fn empty_kernel(&self) -> Result<Option<Box<dyn EmptyKernel>>> {
        Ok(Some(Box::new(Empty(self.work.clone()))))
    }
}

impl fmt::Debug for WgpuQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WgpuQueue")
            .field(&self.info.device().id())
            .finish()
    }
}
