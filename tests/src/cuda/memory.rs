use std::ffi::{c_int, c_void};

use timemark::Queue;

use super::graph_edits::call;
use super::{Gpu, other_call, stream_of};

/// Two blocks on the device, to fill and to copy. Each method panics if the driver refuses.
#[derive(Debug)]
pub struct Memory<'a> {
    gpu: &'a Gpu,
    blocks: [u64; 2],
}

impl<'a> Memory<'a> {
    /// The size of each block.
    pub const BYTES: usize = 1 << 20;

    /// Allocates them.
    pub fn new(gpu: &'a Gpu) -> Self {
        let mut blocks = [0; 2];
        for block in &mut blocks {
            call!(gpu, "cuMemAlloc_v2"(block => *mut u64, Self::BYTES => usize));
        }
        Self { gpu, blocks }
    }

    /// Enqueues a fill of one.
    pub fn fill(&self, queue: &Queue) {
        call!(self.gpu, "cuMemsetD8Async"(
            self.blocks[0] => u64, 1 => u8, Self::BYTES => usize, stream_of(queue) => *mut c_void
        ));
    }

    /// Enqueues a copy of `bytes` to the other.
    pub fn copy(&self, queue: &Queue, bytes: usize) {
        let [from, to] = self.blocks;
        call!(self.gpu, "cuMemcpyDtoDAsync_v2"(
            to => u64, from => u64, bytes => usize, stream_of(queue) => *mut c_void
        ));
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        for block in self.blocks {
            // SAFETY: it is ours, and the tests have waited for their work.
            let _ = (self.gpu).bound(|| unsafe { super::driver().cuMemFree_v2(block) });
        }
    }
}
