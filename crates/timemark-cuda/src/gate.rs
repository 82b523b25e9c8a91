use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use timemark_core::lock::lock;
use timemark_core::{Gate, Result};
use timemark_cuda_sys::{CU_STREAM_WAIT_VALUE_GEQ, Driver};

use crate::error::Outcome;
use crate::last_use::LastUse;
use crate::mark::CudaMark;
use crate::memory::MappedMemory;
use crate::stream::Stream;

/// A kernel's reading moves between a few values with its place behind the gate, and so would a
/// median. Recording up to this many events first, another count each time, blends them.
const MOST_SPACERS: u32 = 7;

/// The n-th `close` makes the stream wait until a word of host memory reaches n. The word only
/// rises, so a wait that the device reaches late is not caught by a later `close`.
#[derive(Debug)]
pub(crate) struct CudaGate {
    /// Never locked across a driver call.
    closes: Mutex<Closes>,
    opened: MappedMemory,
    last_use: LastUse,
    stream: Arc<Stream>,
}

#[derive(Debug, Default)]
struct Closes {
    count: u32,
    /// Only then is the word written, since a reset of the context unmaps it.
    is_closed: bool,
}

impl CudaGate {
    pub(crate) fn new(stream: &Arc<Stream>) -> Result<Self> {
        let gate = Self {
            closes: Mutex::default(),
            opened: MappedMemory::new(&stream.context, 1)?,
            last_use: LastUse::new(CudaMark::create(&stream.context)?),
            stream: Arc::clone(stream),
        };
        // Some devices cannot wait for a word. This wait is over at once, and tells which.
        gate.wait_for(0)?;
        Ok(gate)
    }

    fn wait_for(&self, count: u32) -> Result<()> {
        let (stream, word) = (&self.stream, self.opened.address);
        let wait = |driver: &Driver| {
            // SAFETY: the stream is alive, and `drop` keeps the word until the wait has run.
            unsafe {
                driver.cuStreamWaitValue32_v2(stream.raw, word, count, CU_STREAM_WAIT_VALUE_GEQ)
            }
            .checked()
        };
        let spacers = 1 + count % MOST_SPACERS;
        self.last_use
            .after(stream, spacers, || stream.context.bound(wait))
    }
}

impl Gate for CudaGate {
    fn close(&self) -> Result<()> {
        self.stream.context.require_alive()?;
        let count = {
            let mut closes = lock(&self.closes);
            // The driver compares cyclically.
            (closes.count, closes.is_closed) = (closes.count.wrapping_add(1), true);
            closes.count
        };
        self.wait_for(count)
    }

    fn open(&self) -> Result<()> {
        let mut closes = lock(&self.closes);
        if std::mem::take(&mut closes.is_closed) {
            // The device reads the low half, which comes first on every host that CUDA runs on.
            self.opened.words()[0].store(closes.count.into(), SeqCst);
        }
        Ok(())
    }
}

impl Drop for CudaGate {
    fn drop(&mut self) {
        if self.open().and_then(|()| self.last_use.wait()).is_err() {
            self.opened.abandon();
        }
    }
}
