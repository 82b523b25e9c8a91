use std::sync::Arc;
use std::time::Duration;

use timemark_core::{EmptyKernel, Result};

use crate::mark::between;
use crate::object::{Event, Kernel, Queue};

const LAUNCHES: usize = 31;

pub(crate) struct Empty {
    pub(crate) kernel: Kernel,
    /// The first few.
    pub(crate) launches: Vec<Event>,
    pub(crate) queue: Arc<Queue>,
}

impl EmptyKernel for Empty {
    fn launch(&mut self) -> Result<()> {
        self.launches.push(self.queue.launch(&self.kernel)?);
        self.launches.truncate(LAUNCHES);
        Ok(())
    }

    /// The median of what the launches' own events say. They are the caller's launches, because
    /// outside a gate NVIDIA's events hold the host's delay too.
    fn own_time(&mut self) -> Result<Duration> {
        if self.launches.is_empty() {
            self.launch()?;
        }
        let times = self.launches.drain(..).map(|event| {
            event.wait()?;
            between(event.start_ns()?, event.end_ns()?)
        });
        let mut times = Result::<Vec<_>>::from_iter(times)?;
        times.sort_unstable();
        Ok(times[times.len() / 2])
    }
}
