use std::sync::Arc;

use timemark_core::{Result, Scratch};

use crate::memory::DeviceMemory;
use crate::stream::Stream;

/// After a flush, one launch in four of a kernel with many arguments starts about 1 us late. If each
/// sample made the same launches, that could be every other sample, and the median would fall
/// between the two times. So half of the fills, in no fixed cycle, begin with one of this size.
const SPACER_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub(crate) struct CudaScratch {
    memory: DeviceMemory,
    fills: u64,
    stream: Arc<Stream>,
}

impl CudaScratch {
    pub(crate) fn new(stream: &Arc<Stream>, bytes: usize) -> Result<Self> {
        Ok(Self {
            // The driver refuses an empty allocation.
            memory: DeviceMemory::new(&stream.context, bytes.max(1))?,
            fills: 0,
            stream: Arc::clone(stream),
        })
    }
}

impl Scratch for CudaScratch {
    fn fill(&mut self) -> Result<()> {
        self.stream.refuse_capture()?;
        // SAFETY: `drop` keeps the memory until the write has run.
        let zero = |bytes| unsafe { self.memory.zero(bytes, &self.stream) };
        self.fills += 1;
        if self.fills.count_ones().is_multiple_of(2) {
            zero(SPACER_BYTES)?;
        }
        zero(usize::MAX)
    }
}

impl Drop for CudaScratch {
    fn drop(&mut self) {
        if self.stream.drain().is_err() {
            self.memory.abandon();
        }
    }
}
