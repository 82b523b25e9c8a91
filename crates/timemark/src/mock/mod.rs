//! A simulated device whose clock and faults a test steers. Feature `mock`.
//!
//! No real time passes: the host's clock moves only by [`Mock::advance`] and by waiting, so
//! times are exact and tests need no sleeps.
//!
//! ```
//! use std::time::Duration;
//! use timemark::{Queue, mock::Mock};
//!
//! let mock = Mock::new();
//! let stream = mock.new_queue();
//! let queue = Queue::wrap(&stream)?;
//!
//! let start = queue.mark()?;
//! stream.launch(Duration::from_millis(5));
//! let end = queue.mark()?;
//! assert_eq!(end.try_since(&start)?, None);
//! mock.advance(Duration::from_millis(5));
//! assert_eq!(end.try_since(&start)?, Some(Duration::from_millis(5)));
//! # Ok::<(), timemark::Error>(())
//! ```

mod backend;
mod capabilities;
mod queue;
mod tracer;
mod world;

use std::sync::Arc;
use std::time::Duration;

use timemark_core::{ErrorKind, HostClock};

pub use self::backend::MockMark;
pub use self::queue::{MockGraph, MockQueue};
use self::tracer::MockTracer;
pub use self::world::BadStamp;
use self::world::{World, nanos};
use crate::Queue;
use crate::host::HostQueue;
use crate::host_time::HostTime;
use crate::queue::AllQueues;

/// A simulated machine: a host clock, and devices that share it. A clone steers the same one.
#[derive(Clone, Debug, Default)]
pub struct Mock(Arc<World>);

impl Mock {
    /// A machine with no fault, whose marks cost nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Creates a queue on the device `mock:0`.
    pub fn new_queue(&self) -> MockQueue {
        self.new_queue_on(0)
    }

    /// Creates a queue on the device `mock:index`.
    pub fn new_queue_on(&self, index: usize) -> MockQueue {
        MockQueue::new(self.0.clone(), index)
    }

    /// Stands in for [`Queue::host`], on this machine's clock.
    pub fn host(&self) -> Queue {
        Queue::from_backend(HostQueue(HostTime::Steered(self.0.clone())))
    }

    /// Stands in for [`Queue::all`], on this machine.
    pub fn all(&self) -> Queue {
        let world = self.0.clone();
        Queue::from_backend(AllQueues {
            time: HostTime::Steered(world.clone()),
            start_tracer: Box::new(move |sink| {
                drop(world.call("trace")?);
                Ok(MockTracer::start(
                    world.tracing.clone(),
                    world.clone(),
                    sink,
                ))
            }),
        })
    }

    /// Makes a graph's launch take the host so long, and a tracer own up to it.
    pub fn set_graph_launch_cost(&self, cost: Duration) {
        self.0.state().graph_launch_ns = nanos(cost);
    }

    /// Makes a tracer say that it adds so much to each other launch. No time passes for it.
    pub fn set_launch_cost(&self, cost: Duration) {
        self.0.state().launch_ns = nanos(cost);
    }

    /// The time that has passed on this machine.
    pub fn now(&self) -> Duration {
        self.0.now()
    }

    /// Lets time pass, in which the devices run their queues.
    pub fn advance(&self, time: Duration) {
        self.0.sleep(time);
    }

    /// Makes each mark occupy its queue for `cost` after it is stamped.
    pub fn set_mark_cost(&self, cost: Duration) {
        self.0.state().mark_cost_ns = nanos(cost);
    }

    /// Makes the devices' clocks read `rate` times the true time.
    pub fn set_clock_rate(&self, rate: f64) {
        self.0.state().clock_rate = Some(rate);
    }

    /// Rounds each reading to `f32` milliseconds, as CUDA and CNRT do.
    pub fn set_f32_readings(&self, on: bool) {
        self.0.state().f32_readings = on;
    }

    /// Makes every driver call fail with this kind of error, until it is set to `None`.
    pub fn set_failure(&self, failure: Option<ErrorKind>) {
        self.0.state().failure = failure;
    }

    /// Drops the kernel records that have not been read, as a vendor does when it has no room.
    pub fn drop_kernel_records(&self) {
        crate::lock::lock(&self.0.tracing).drop_records();
    }

    /// How many driver calls timemark has made.
    pub fn calls(&self) -> u64 {
        self.0.state().calls
    }

    /// How many of them were calls that wait for a device.
    pub fn waits(&self) -> u64 {
        self.0.state().waits
    }

    /// How many marks exist, pooled ones included.
    pub fn live_marks(&self) -> u64 {
        self.0.state().live_marks
    }
}
