use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use timemark_core::{Gate, Result};
use timemark_cuda_sys::CU_STREAM_WAIT_VALUE_GEQ;

use crate::error::Outcome;
use crate::lock::lock;
use crate::mark::CudaMark;
use crate::memory::MappedMemory;
use crate::stream::Stream;

/// A kernel's reading moves between a few values with its place behind the gate, and so would a
/// median. Recording up to this many events first, another count each time, blends them.
const MOST_SPACERS: u32 = 6;

/// The n-th `close` makes the stream wait until a word of host memory reaches n. The word only
/// rises, so a wait that the device reaches late is not caught by a later `close`.
#[derive(Debug)]
pub(crate) struct CudaGate {
    /// Never locked across a driver call.
    closes: Mutex<u32>,
    opened: MappedMemory,
    spacer: CudaMark,
    stream: Arc<Stream>,
}

impl CudaGate {
    pub(crate) fn new(stream: &Arc<Stream>) -> Result<Self> {
        let gate = Self {
            closes: Mutex::new(0),
            opened: MappedMemory::new(&stream.context, 1)?,
            spacer: CudaMark::create(&stream.context)?,
            stream: Arc::clone(stream),
        };
        // Some devices cannot wait for a word. This wait is over at once, and tells which.
        gate.wait_for(0)?;
        Ok(gate)
    }

    fn wait_for(&self, count: u32) -> Result<()> {
        self.stream.refuse_capture()?;
        let (stream, word) = (self.stream.raw, self.opened.address);
        self.stream.context.bound(|driver| {
            // SAFETY: the stream is alive, and `drop` keeps the word until the wait has run.
            unsafe { driver.cuStreamWaitValue32_v2(stream, word, count, CU_STREAM_WAIT_VALUE_GEQ) }
                .checked()
        })
    }
}

impl Gate for CudaGate {
    fn close(&self) -> Result<()> {
        let count = {
            let mut closes = lock(&self.closes);
            // The driver compares cyclically.
            *closes = closes.wrapping_add(1);
            *closes
        };
        self.wait_for(count)?;
        (0..count % (MOST_SPACERS + 1)).try_for_each(|_| self.spacer.record(&self.stream))
    }

    fn open(&self) -> Result<()> {
        let closes = lock(&self.closes);
        // The device reads the low half, which comes first on every host that CUDA runs on.
        self.opened.words()[0].store((*closes).into(), SeqCst);
        Ok(())
    }
}

impl Drop for CudaGate {
    fn drop(&mut self) {
        if self.open().and_then(|()| self.stream.drain()).is_err() {
            self.opened.abandon();
        }
    }
}
