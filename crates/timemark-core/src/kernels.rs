//! What a backend tells of the kernels, copies and fills that its device executed.

use std::ops::Range;
use std::sync::Arc;

use crate::{Error, Result};

/// Where a mark or a launch stands among all that the host has enqueued on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    queue: u64,
    order: u64,
}

impl Position {
    /// The position of number `order`, on `queue`.
    pub fn new(queue: u64, order: u64) -> Self {
        Self { queue, order }
    }

    /// Tells apart the device's queues. All of a graph's work is on the queue of its launch.
    pub fn queue(self) -> u64 {
        self.queue
    }

    /// Rises with each mark and launch, whatever its thread or queue. A graph's launch has one.
    pub fn order(self) -> u64 {
        self.order
    }
}

/// One execution of a kernel, a copy or a fill.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelRecord {
    name: Arc<str>,
    position: Position,
    time_ns: Option<Range<u64>>,
}

impl KernelRecord {
    /// Records of one kernel should share the allocation of their `name`, which is then not read.
    pub fn new(name: Arc<str>, position: Position, time_ns: Option<Range<u64>>) -> Self {
        let time_ns = time_ns.filter(|time| time.start <= time.end);
        Self {
            name,
            position,
            time_ns,
        }
    }

    /// Its name, demangled.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Where it was launched.
    pub fn position(&self) -> Position {
        self.position
    }

    /// When it ran, on the clock of [`KernelRecorder::now_ns`]. `None` if that was lost.
    pub fn time_ns(&self) -> Option<Range<u64>> {
        self.time_ns.clone()
    }
}

/// Takes a device's records. Any thread may call it, from inside the driver too, so it makes no
/// driver call and waits for none.
pub trait KernelSink: Send + Sync {
    /// Takes more records, in no order.
    fn add(&self, records: &[KernelRecord]);

    /// Learns that every launch before `order` has had its record added, or been reported lost.
    fn complete_before(&self, order: u64);

    /// Learns that records are missing, and not which: any that are not yet complete.
    fn lose(&self, why: Error);
}

/// Records what a device executes, for one [`KernelSink`]. Several may exist at once.
///
/// It records from the start. Dropping it lets go of the vendor's tracing. No method waits for the
/// device, or harms a capture.
pub trait KernelRecorder: Send + Sync {
    /// Says whether launches from now on need records. Those made earlier still get theirs.
    /// It is said again at every step, so a recorder may put off stopping.
    fn set_recording(&self, on: bool) -> Result<()>;

    /// Hands the sink what is ready. Work in flight may hold back the records of finished work.
    fn flush(&self) -> Result<()>;

    /// Hands the sink every record. Work in flight gets one with no time, and never another.
    fn force_flush(&self) -> Result<()>;

    /// The present time on the records' clock.
    fn now_ns(&self) -> Result<u64>;
}
