//! One trip of some stamps from a query set to the host.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use timemark::Result;
use wgpu::BufferUsages;

use crate::error::{created, lost};
use crate::pages::{PASS_BYTES, Page};

pub(crate) struct Readback {
    buffer: wgpu::Buffer,
    /// What the buffer held when it was last read.
    held: Vec<[u64; 2]>,
    end: Arc<OnceLock<End>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Mapped,
    /// Its encoder was dropped.
    Dropped,
    Failed,
}

/// Goes with the encoder, and so learns of its fate.
struct Witness(Arc<OnceLock<End>>);

impl Drop for Witness {
    fn drop(&mut self) {
        _ = self.0.set(End::Dropped);
    }
}

impl Readback {
    pub(crate) fn new(device: &wgpu::Device, passes: usize) -> Result<Self> {
        let passes = passes.next_power_of_two().max(16);
        let descriptor = wgpu::BufferDescriptor {
            label: Some("timemark"),
            size: passes as u64 * PASS_BYTES,
            usage: BufferUsages::COPY_DST | BufferUsages::MAP_READ,
            mapped_at_creation: false,
        };
        Ok(Self {
            buffer: created(device, || device.create_buffer(&descriptor))?,
            held: vec![[0; 2]; passes],
            end: Arc::default(),
        })
    }

    pub(crate) fn holds(&self, passes: usize) -> bool {
        self.held.len() >= passes
    }

    pub(crate) fn start(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        page: &Page,
        passes: Range<u32>,
    ) {
        let bytes = passes.len() as u64 * PASS_BYTES;
        let queries = 2 * passes.start..2 * passes.end;
        encoder.resolve_query_set(&page.queries, queries, &page.resolved, 0);
        encoder.copy_buffer_to_buffer(&page.resolved, 0, &self.buffer, 0, bytes);
        self.end = Arc::default();
        let witness = Witness(self.end.clone());
        encoder.map_buffer_on_submit(&self.buffer, wgpu::MapMode::Read, .., move |mapped| {
            let witness = witness;
            _ = witness.0.set(mapped.map_or(End::Failed, |()| End::Mapped));
        });
    }

    pub(crate) fn end(&self) -> Option<End> {
        self.end.get().copied()
    }

    /// Shows `each` the stamps of its first `passes`, with their index, and makes it ready for more.
    pub(crate) fn read(
        &mut self,
        passes: usize,
        mut each: impl FnMut(usize, [u64; 2]),
    ) -> Result<()> {
        let bytes = self.buffer.get_mapped_range(..).map_err(|_| lost())?;
        let pairs = bytes.as_chunks::<8>().0.as_chunks::<2>().0;
        for (index, (pair, held)) in pairs.iter().zip(&mut self.held).take(passes).enumerate() {
            let pair = pair.map(u64::from_ne_bytes);
            // wgpu maps the buffer even when it has refused the submit, and copied nothing.
            if std::mem::replace(held, pair) != pair {
                each(index, pair);
            }
        }
        drop(bytes);
        self.buffer.unmap();
        Ok(())
    }
}
