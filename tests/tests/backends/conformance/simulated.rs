//! The machine of a stand-in that launches through `sim_launch`.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::time::Duration;

use timemark::backend::QueueBackend;
use timemark::{Device, Queue, Result};
use timemark_tests::Sim;

use super::{Machine, US};

/// The first device of the backend `B`.
pub(crate) struct Simulated<B>(&'static str, PhantomData<B>);

impl<B> Simulated<B> {
    pub(crate) fn named(backend: &'static str) -> Self {
        Self(backend, PhantomData)
    }
}

impl<B: QueueBackend> Machine for Simulated<B> {
    type Backend = B;

    fn queue(&self) -> Result<Queue> {
        open(self.0)
    }

    fn spin(&self, queue: &Queue, time: Duration) -> Result<()> {
        launch(queue, time);
        Ok(())
    }

    fn synchronize(&self, queue: &Queue) -> Result<()> {
        queue.mark()?.wait()
    }

    fn slack(&self) -> Option<Duration> {
        Some(US)
    }
}

pub(crate) fn open(name: &str) -> Result<Queue> {
    Device::open(name)?.new_queue()
}

/// Enqueues a kernel that takes exactly `time`.
pub(crate) fn launch(queue: &Queue, time: Duration) {
    // SAFETY: this is the type of `sim_launch`.
    let launch = unsafe { Sim::attach().symbol::<extern "C" fn(*mut c_void, u64)>("sim_launch") };
    launch(queue.as_raw().expect("no handle"), time.as_micros() as u64);
}
