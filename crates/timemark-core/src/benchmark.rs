//! What a backend lends to benchmarks and to the self-check.

use std::time::Duration;

use crate::Result;

/// Holds a queue back while the host fills it, so that launch delay falls outside a span.
///
/// Dropping a gate opens it.
pub trait Gate: Send + Sync {
    /// Enqueues a wait that holds later work until the next [`open`](Self::open).
    fn close(&self) -> Result<()>;

    /// Releases every wait whose `close` has begun, and does nothing if there is none.
    ///
    /// A watchdog calls it from another thread, while the first may be blocked inside the driver,
    /// in `close` too. So it must not need a lock that such a call holds.
    fn open(&self) -> Result<()>;

    /// Whether a thread may be waiting for what the gate holds. Only a simulated device can say no,
    /// and then the watchdog does not take a slow host for a blocked one.
    fn may_be_awaited(&self) -> bool {
        true
    }
}

/// Orders a queue with all the others of its context, so that its marks can enclose their work.
///
/// Each method fails with [`ErrorKind::Capturing`](crate::ErrorKind::Capturing), and does nothing,
/// if it knows that it would spoil a graph's capture.
pub trait Fence: Send {
    /// Makes the later work of every queue wait for what this queue holds now.
    fn fork(&self) -> Result<()>;

    /// Makes this queue's later work wait for what every queue holds now.
    fn join(&self) -> Result<()>;

    /// Blocks until what every queue holds now has run. `false` if `patience` ran out first.
    fn wait_for_all(&self, patience: Duration) -> Result<bool>;
}

/// Device memory whose filling is real work: it warms a device, evicts its cache and tests its
/// clock. Dropping it may block until its fills have run.
pub trait Scratch: Send {
    /// Enqueues one write of the whole buffer.
    fn fill(&mut self) -> Result<()>;
}

/// A kernel that does nothing. Its span less its own time is the floor that marks add.
pub trait EmptyKernel: Send {
    /// Enqueues one launch.
    fn launch(&mut self) -> Result<()>;

    /// Measures the time of one launch without the cost of marks around it. Blocks.
    fn own_time(&mut self) -> Result<Duration>;
}
