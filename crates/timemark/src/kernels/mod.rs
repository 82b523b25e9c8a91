//! What a queue executed between two marks, for the profiler and for benchmarks.
//!
//! A record belongs to a pair of marks if it is of their queue and was launched between them,
//! whichever thread launched it. Records come late, in no order, and on any thread. The `ledger`
//! adds each to the pairs around it and forgets it, so a long region takes no more memory than a
//! short one. A pair that may lack a record gives no result at all.
//!
//! The ledger's lock is taken from inside the driver, so it is never held across a driver call.

mod executed;
mod ledger;

use std::sync::{Arc, Mutex};

use timemark_core::{Error, KernelRecord, KernelRecorder, KernelSink, Position, Result};

pub(crate) use self::executed::Executed;
use self::ledger::Ledger;
use crate::Queue;
use crate::lock::lock;

/// Watches pairs of marks on any queues of one device. Each result carries the caller's `T`.
///
/// ```text
/// let mut watch = watcher.open(start)?;   // right after the start mark is placed
/// watch.close(end);                       // right after the end mark is placed
/// watch.finish(tag);                      // at any later time
/// watcher.flush()?;
/// for (tag, executed) in watcher.take() { .. }
/// ```
pub(crate) struct Watcher<T> {
    recorder: Box<dyn KernelRecorder>,
    ledger: Arc<Sink<T>>,
}

/// One pair of marks. Dropping it discards its result.
pub(crate) struct Watch<T> {
    number: u64,
    ledger: Arc<Sink<T>>,
}

struct Sink<T>(Mutex<Ledger<T>>);

impl<T: Send + 'static> Watcher<T> {
    /// Starts recording on the device of `queue`. `None` if its vendor has no records.
    pub(crate) fn start(queue: &Queue) -> Result<Option<Self>> {
        let ledger = Arc::new(Sink(Mutex::new(Ledger::new())));
        let recorder = queue.erased().record_kernels(ledger.clone())?;
        Ok(recorder.map(|recorder| Self { recorder, ledger }))
    }

    /// Begins a pair at a mark that was placed while this was recording. `None` while it is
    /// paused, or if the mark has no position.
    pub(crate) fn open(&self, start: Option<Position>) -> Option<Watch<T>> {
        let number = lock(&self.ledger.0).open(start?)?;
        let ledger = self.ledger.clone();
        Some(Watch { number, ledger })
    }

    /// Stops or resumes recording. The pairs that are open at a stop give no result.
    pub(crate) fn set_recording(&self, on: bool) -> Result<()> {
        // The ledger takes pairs only while the vendor is sure to record.
        if !on {
            lock(&self.ledger.0).set_paused(true);
        }
        self.recorder.set_recording(on)?;
        lock(&self.ledger.0).set_paused(!on);
        Ok(())
    }

    /// Keeps the latest `slices` single records of each pair that no inner pair holds.
    pub(crate) fn keep_slices(&self, slices: usize) {
        lock(&self.ledger.0).keep_slices = slices;
    }

    /// Brings in the records that are ready, which takes a few hundred microseconds.
    pub(crate) fn flush(&self) -> Result<()> {
        self.recorder.flush()
    }

    /// Ends the wait of every closed pair. Those with work in flight on their queue give no
    /// result, and work in flight elsewhere is counted without its time.
    pub(crate) fn force_flush(&self) -> Result<()> {
        self.recorder.flush()?;
        if self.waiting() > 0 {
            self.recorder.force_flush()?;
        }
        Ok(())
    }

    /// How many closed pairs wait for records.
    pub(crate) fn waiting(&self) -> usize {
        lock(&self.ledger.0).waiting()
    }

    /// The results of the finished pairs whose records have all come.
    pub(crate) fn take(&self) -> Vec<(T, Executed)> {
        std::mem::take(&mut lock(&self.ledger.0).results)
    }

    /// Forgets the finished pairs, whether or not their records have come.
    pub(crate) fn discard(&self) {
        lock(&self.ledger.0).discard();
    }

    /// Why some pair since the last call gave no result, if records were lost.
    pub(crate) fn take_error(&self) -> Option<Error> {
        lock(&self.ledger.0).error.take()
    }

    /// The present time on the clock of the slices.
    pub(crate) fn now_ns(&self) -> Result<u64> {
        self.recorder.now_ns()
    }
}

impl<T> Watch<T> {
    /// Ends the pair.
    pub(crate) fn close(&mut self, end: Option<Position>) {
        lock(&self.ledger.0).close(self.number, end);
    }

    /// Asks for the result of a closed pair, which [`Watcher::take`] gives with `tag`.
    pub(crate) fn finish(&self, tag: T) {
        lock(&self.ledger.0).finish(self.number, tag);
    }
}

impl<T> Drop for Watch<T> {
    fn drop(&mut self) {
        lock(&self.ledger.0).release(self.number);
    }
}

impl<T: Send> KernelSink for Sink<T> {
    fn add(&self, records: &[KernelRecord]) {
        lock(&self.0).add(records);
    }

    fn complete_before(&self, order: u64) {
        lock(&self.0).complete_before(order);
    }

    fn lose(&self, why: Error) {
        lock(&self.0).lose(why);
    }
}
