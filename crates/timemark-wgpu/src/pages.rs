//! The query sets. Each is filled from start to end, and used again once all of it has been read.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use timemark::ErrorKind;
use timemark::backend::Unstamped;
use wgpu::{Backend, BufferUsages};

use crate::error::{created, error};

/// How many passes may wait for their stamps.
const PASSES: u32 = 16_384;
pub(crate) const PASS_BYTES: u64 = 2 * wgpu::QUERY_SIZE as u64;

pub(crate) struct Pages {
    /// A page is free when nothing else holds it.
    all: Vec<Arc<Page>>,
    pub(crate) passes_each: u32,
}

#[derive(Debug)]
pub(crate) struct Page {
    pub(crate) queries: wgpu::QuerySet,
    /// Where its stamps are resolved to, on their way to the host.
    pub(crate) resolved: wgpu::Buffer,
    /// A query keeps its old stamp until a pass runs, so only one after this is new.
    pub(crate) stale_until: u64,
    pub(crate) latest: AtomicU64,
    /// A pass that was given up on may yet write here, over the stamps of another.
    pub(crate) is_spoiled: AtomicBool,
}

/// Where one pass writes its two stamps. No other pass gets that place while this lives.
#[derive(Debug)]
pub(crate) struct Slot {
    pub(crate) page: Arc<Page>,
    pub(crate) pass: u32,
}

impl Pages {
    pub(crate) fn new(backend: Backend) -> Self {
        let passes_each = match backend {
            // wgpu walks the whole set at each render pass, so a small one is cheaper.
            Backend::Vulkan | Backend::Dx12 => 256,
            // Metal allows 32 sets.
            _ => wgpu::QUERY_SET_MAX_QUERIES / 2,
        };
        let all = Vec::new();
        Self { all, passes_each }
    }

    fn most(&self) -> usize {
        (PASSES / self.passes_each) as usize
    }

    pub(crate) fn are_scarce(&self) -> bool {
        let used = self.all.iter().filter(|page| Arc::strong_count(page) > 1);
        used.count() > self.most() / 2
    }

    pub(crate) fn take(&mut self, device: &wgpu::Device) -> Result<Arc<Page>, Unstamped> {
        let is_done =
            |page: &Arc<Page>| Arc::strong_count(page) == 1 && page.is_spoiled.load(Relaxed);
        self.all.retain(|page| !is_done(page));
        for page in &mut self.all {
            if let Some(free) = Arc::get_mut(page) {
                free.stale_until = *free.latest.get_mut();
                return Ok(page.clone());
            }
        }
        if self.all.len() >= self.most() {
            let message = "too many passes wait for their stamps; call `Timer::resolve` before \
                           each submit, and keep fewer frames in flight";
            return Err(Unstamped::NoRoom(error(ErrorKind::Misuse, message)));
        }
        let page = Arc::new(created(device, || Page::new(device, self.passes_each))?);
        self.all.push(page.clone());
        Ok(page)
    }
}

impl Page {
    fn new(device: &wgpu::Device, passes: u32) -> Self {
        let label = Some("timemark");
        Self {
            queries: device.create_query_set(&wgpu::QuerySetDescriptor {
                label,
                ty: wgpu::QueryType::Timestamp,
                count: 2 * passes,
            }),
            resolved: device.create_buffer(&wgpu::BufferDescriptor {
                label,
                size: u64::from(passes) * PASS_BYTES,
                usage: BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC,
                mapped_at_creation: false,
            }),
            // What wgpu resolves a query to that was never written.
            stale_until: 0,
            latest: AtomicU64::new(0),
            is_spoiled: AtomicBool::new(false),
        }
    }
}

impl Slot {
    pub(crate) fn compute(&self) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.page.queries,
            beginning_of_pass_write_index: Some(2 * self.pass),
            end_of_pass_write_index: Some(2 * self.pass + 1),
        }
    }

    pub(crate) fn render(&self) -> wgpu::RenderPassTimestampWrites<'_> {
        wgpu::RenderPassTimestampWrites {
            query_set: &self.page.queries,
            beginning_of_pass_write_index: Some(2 * self.pass),
            end_of_pass_write_index: Some(2 * self.pass + 1),
        }
    }
}
