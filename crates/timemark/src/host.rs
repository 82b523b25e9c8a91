use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use timemark_core::{
    DeviceInfo, DeviceKind, Error, ErrorKind, HostClock, QueueBackend, QueueInfo, Result, Scratch,
};

use crate::host_time::HostTime;

/// The calling thread as a queue: a mark is the time at which it was placed.
#[derive(Clone)]
pub(crate) struct HostQueue(pub(crate) HostTime);

pub(crate) fn device() -> DeviceInfo {
    DeviceInfo::new(
        "host",
        format!("{} CPU", std::env::consts::ARCH),
        DeviceKind::Host,
    )
}

impl QueueBackend for HostQueue {
    type Mark = Duration;

    fn info(&self) -> QueueInfo {
        QueueInfo::new(device()).with_id(Some(self.0.id()))
    }

    fn place(&self, slot: &mut Option<Duration>) -> Result<()> {
        *slot = Some(self.0.now());
        Ok(())
    }

    fn elapsed(&self, start: &Duration, end: &Duration) -> Result<Option<Duration>> {
        end.checked_sub(*start).map(Some).ok_or_else(|| {
            Error::new(
                ErrorKind::Reversed,
                "the end mark is older than the start mark; swap them",
            )
        })
    }

    fn wait(&self, _: &Duration) -> Result<()> {
        Ok(())
    }

    fn sibling(&self) -> Result<Option<Self>> {
        Ok(Some(self.clone()))
    }

    fn host_clock(&self) -> Option<Arc<dyn HostClock>> {
        self.0.steered()
    }

    fn scratch(&self, bytes: usize) -> Result<Option<Box<dyn Scratch>>> {
        let mut memory = Vec::new();
        memory.try_reserve_exact(bytes).map_err(|error| {
            let message = format!("no room for {bytes} bytes of scratch ({error}); free some");
            Error::new(ErrorKind::Driver, message).with_backend("host")
        })?;
        memory.resize(bytes, 0);
        Ok(Some(Box::new(HostScratch(memory))))
    }
}

struct HostScratch(Vec<u8>);

impl Scratch for HostScratch {
    fn fill(&mut self) -> Result<()> {
        // A large `memset` goes round the cache; reading each byte first does not.
        black_box(&mut self.0)
            .iter_mut()
            .for_each(|byte| *byte = byte.wrapping_add(1));
        Ok(())
    }
}
