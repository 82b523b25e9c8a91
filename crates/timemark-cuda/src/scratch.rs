use std::sync::Arc;

use timemark_core::{Result, Scratch};

use crate::last_use::LastUse;
use crate::mark::CudaMark;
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
    last_use: LastUse,
    stream: Arc<Stream>,
}

impl CudaScratch {
    pub(crate) fn new(stream: &Arc<Stream>, bytes: usize) -> Result<Self> {
        Ok(Self {
            // The driver refuses an empty allocation.
            memory: DeviceMemory::new(&stream.context, bytes.max(1))?,
            fills: 0,
            last_use: LastUse::new(CudaMark::untimed(&stream.context)?),
            stream: Arc::clone(stream),
        })
    }
}

impl Scratch for CudaScratch {
    fn fill(&mut self) -> Result<()> {
        // SAFETY: `drop` keeps the memory until the write has run.
        let zero = |bytes| unsafe { self.memory.zero(bytes, &self.stream) };
        let enqueue = |bytes| self.last_use.after(&self.stream, 1, || zero(bytes));
        self.fills += 1;
        if self.fills.count_ones().is_multiple_of(2) {
            enqueue(SPACER_BYTES)?;
        }
        enqueue(usize::MAX)
    }
}

impl Drop for CudaScratch {
    fn drop(&mut self) {
        if self.last_use.wait().is_err() {
            self.memory.abandon();
        }
    }
}
