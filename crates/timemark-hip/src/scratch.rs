use std::sync::Arc;

use timemark_core::{Result, Scratch};

use crate::memory::Memory;
use crate::stream::Stream;

/// Device memory to fill.
pub(crate) struct HipScratch {
    memory: Memory,
    bytes: usize,
}

impl HipScratch {
    pub(crate) fn new(stream: &Arc<Stream>, bytes: usize) -> Result<Self> {
        // SAFETY: the pointer is valid for a write.
        let memory = Memory::new(stream, |hip, out| unsafe { hip.hipMalloc(out, bytes) })?;
        Ok(Self { memory, bytes })
    }
}

impl Scratch for HipScratch {
    fn fill(&mut self) -> Result<()> {
        let Memory { stream, address } = &self.memory;
        stream.refuse_capture()?;
        // SAFETY: the stream is alive, and the memory has `bytes` bytes until the fill has run.
        (stream.device)
            .call(|hip| unsafe { hip.hipMemsetAsync(*address, 1, self.bytes, stream.raw) })
    }
}
