//! Orders a stream with all the others of its context.
//!
//! The context's own events only carry the order. Their stamps are useless: once a host function
//! has run, driver 580 gives them times before their start.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use timemark_core::{ErrorKind, Fence, Result};
use timemark_cuda_sys::{CallError, Driver};

use crate::error::{Outcome, error};
use crate::mark::CudaMark;
use crate::stream::Stream;
use crate::{captures, driver};

const FIRST_VERSION: i32 = 12_050;
const NAP: Duration = Duration::from_micros(50);

#[derive(Debug)]
pub(crate) struct CudaFence {
    forked: CudaMark,
    joined: CudaMark,
    stream: Arc<Stream>,
}

impl CudaFence {
    /// `None` before CUDA 12.5.
    pub(crate) fn new(stream: &Arc<Stream>) -> Result<Option<Self>> {
        if driver::version(stream.context.driver)? < FIRST_VERSION {
            return Ok(None);
        }
        Ok(Some(Self {
            forked: CudaMark::untimed(&stream.context)?,
            joined: CudaMark::untimed(&stream.context)?,
            stream: Arc::clone(stream),
        }))
    }

    fn on_the_context(&self, call: impl FnOnce(&Driver) -> Result<(), CallError>) -> Result<()> {
        if captures::any_in(&self.stream.context)? {
            let message = "another stream is capturing a graph; end the capture first";
            return Err(error(ErrorKind::Capturing, message));
        }
        self.stream.context.bound(|driver| call(driver).checked())
    }

    fn record_all(&self) -> Result<()> {
        let (context, event) = (self.stream.context.raw, self.joined.raw);
        // SAFETY: both are alive, and the event is of that context.
        self.on_the_context(|driver| unsafe { driver.cuCtxRecordEvent(context, event) })
    }
}

impl Fence for CudaFence {
    fn fork(&self) -> Result<()> {
        self.forked.record(&self.stream)?;
        let (context, event) = (self.stream.context.raw, self.forked.raw);
        // SAFETY: both are alive.
        self.on_the_context(|driver| unsafe { driver.cuCtxWaitEvent(context, event) })
    }

    fn join(&self) -> Result<()> {
        self.record_all()?;
        let (stream, event) = (self.stream.raw, self.joined.raw);
        // SAFETY: both are alive.
        (self.stream).call(|driver| unsafe { driver.cuStreamWaitEvent(stream, event, 0) }.checked())
    }

    fn wait_for_all(&self, patience: Duration) -> Result<bool> {
        let began = Instant::now();
        self.record_all()?;
        while !self.joined.query()? {
            if began.elapsed() >= patience {
                return Ok(false);
            }
            thread::sleep(NAP);
        }
        Ok(true)
    }
}
