use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use timemark_core::{ErrorKind, Result};

use crate::error::error;
use crate::mark::CudaMark;
use crate::stream::Stream;

const UNUSED: u8 = 0;
const UNMARKED: u8 = 1;
const MARKED: u8 = 2;

/// Tells when the device has done with something, without its stream: a program may destroy a
/// borrowed stream before the `Bench` that used it.
#[derive(Debug)]
pub(crate) struct LastUse {
    mark: CudaMark,
    state: AtomicU8,
}

impl LastUse {
    /// `mark` is for no other purpose.
    pub(crate) fn new(mark: CudaMark) -> Self {
        Self {
            mark,
            state: AtomicU8::new(UNUSED),
        }
    }

    /// Runs `enqueue`, and records the mark behind its work so many `times`.
    pub(crate) fn after(
        &self,
        stream: &Stream,
        times: u32,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        stream.refuse_capture()?;
        enqueue()?;
        self.state.store(UNMARKED, SeqCst);
        (0..times).try_for_each(|_| self.mark.record(stream))?;
        self.state.store(MARKED, SeqCst);
        Ok(())
    }

    /// Blocks until the last use has run.
    pub(crate) fn wait(&self) -> Result<()> {
        match self.state.load(SeqCst) {
            UNUSED => Ok(()),
            MARKED => self.mark.wait(),
            _ => Err(error(ErrorKind::Driver, "the last use has no mark")),
        }
    }
}
