//! What a queue executed between two marks, for the profiler and for benchmarks.
//!
//! An activity belongs to a pair of marks if it is of their queue and was launched between them,
//! whichever thread launched it. Activities come late, in no order, and on any thread. The `ledger`
//! adds each to the pairs around it and forgets it, so a long region takes no more memory than a
//! short one. A pair that may lack one gives no result at all.
//!
//! The ledger's lock is taken from inside the driver, so it is never held across a driver call.

mod executed;
mod ledger;

use std::sync::{Arc, Mutex};
use std::task::Poll;

use timemark_core::{Activity, Error, Moment, Result, TraceSink};

pub(crate) use self::executed::{Executed, KernelSums};
use self::ledger::Ledger;
use crate::lock::lock;

/// Watches pairs of marks on any queues of one device, as the sink of a tracer.
pub(crate) struct Pairs {
    device: Box<str>,
    ledger: Mutex<Ledger>,
}

/// One pair of marks. Dropping it discards its result.
pub(crate) struct Watch {
    start: u64,
    pairs: Arc<Pairs>,
}

impl Pairs {
    pub(crate) fn new(device: &str) -> Self {
        Self {
            device: device.into(),
            ledger: Mutex::default(),
        }
    }

    /// Begins a pair at a mark that was just placed on `queue`, unless nothing is recorded. It keeps
    /// so many of its own activities.
    pub(crate) fn open(self: &Arc<Self>, queue: u64, keep_slices: usize) -> Option<Watch> {
        let mut ledger = lock(&self.ledger);
        // Under the lock, so that nothing later has been settled.
        let start = Moment::at(0).order;
        let pairs = self.clone();
        (ledger.open(queue, start, keep_slices)).then(|| Watch { start, pairs })
    }

    /// The pairs that are open at a pause give no result.
    pub(crate) fn set_paused(&self, paused: bool) {
        lock(&self.ledger).set_paused(paused);
    }

    /// How many closed pairs wait for activities.
    pub(crate) fn closed(&self) -> usize {
        lock(&self.ledger).closed()
    }
}

impl Watch {
    /// Ends the pair at a mark that was just placed.
    pub(crate) fn close(&self) {
        lock(&self.pairs.ledger).close(self.start, Moment::at(0).order);
    }

    /// Takes its result, once all its activities have come. It has none if recording paused.
    pub(crate) fn poll(&self) -> Poll<Result<Option<Executed>>> {
        lock(&self.pairs.ledger).take(self.start)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&self.pairs.ledger).release(self.start);
    }
}

impl TraceSink for Pairs {
    fn add(&self, activities: &[Activity]) {
        let is_ours = |activity: &&Activity| activity.device.id() == &*self.device;
        lock(&self.ledger).add(activities.iter().filter(is_ours).cloned());
    }

    fn complete_before(&self, moment: Moment) {
        lock(&self.ledger).complete_before(moment.order);
    }

    fn lose(&self, why: Error) {
        lock(&self.ledger).lose(&why);
    }
}
