use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use crate::{
    Conditions, EmptyKernel, Error, ErrorKind, Fence, Gate, HostClock, PassStamps, QueueInfo,
    Result, Scratch, StampRing, TraceSink, Tracer,
};

/// One vendor's queue.
///
/// Every method leaves the thread's current context or device as it found it, and none panics.
/// Marks, and whatever else a method returns, may outlive the backend, so each keeps alive what
/// it needs.
pub trait QueueBackend: Send + Sync + Sized + 'static {
    /// A point in the queue, which the device stamps when it gets there.
    type Mark: Send + Sync + 'static;

    /// Describes the queue. It is asked once.
    fn info(&self) -> QueueInfo;

    /// Enqueues a mark and leaves it in `slot`, without waiting for the device.
    ///
    /// `slot` may hold an earlier mark of this queue, perhaps still pending: reuse or replace it.
    fn place(&self, slot: &mut Option<Self::Mark>) -> Result<()>;

    /// The time from `start` to `end` on the queue's [`Clock`](crate::Clock), or `None` while
    /// either is pending. Never blocks, and polling alone must get the marks to run.
    ///
    /// With a span clock the marks may be of any queues of this context, or both the same mark.
    /// An end before its start is [`ErrorKind::Reversed`].
    fn elapsed(&self, start: &Self::Mark, end: &Self::Mark) -> Result<Option<Duration>>;

    /// Blocks until the device has stamped `mark`.
    fn wait(&self, mark: &Self::Mark) -> Result<()>;

    /// The vendor's handle of the queue, for launching work on it.
    fn as_raw(&self) -> Option<*mut c_void> {
        None
    }

    /// The time spent executing between two marks of this queue, or `None` while either is
    /// pending. Never blocks. Asked only where [`QueueInfo::has_busy`] holds.
    fn busy(&self, start: &Self::Mark, end: &Self::Mark) -> Result<Option<Duration>> {
        let _ = (start, end);
        Err(Error::new(
            ErrorKind::Unsupported,
            "this queue has no busy clock; use its span",
        ))
    }

    // The timeline.

    /// Creates another queue in the same context, which does not wait for this one. Marks on it
    /// align the device's clock with the host's: without it there is no timeline.
    fn sibling(&self) -> Result<Option<Self>> {
        Ok(None)
    }

    /// A clock to use in place of the host's own, for a simulated device.
    fn host_clock(&self) -> Option<Arc<dyn HostClock>> {
        None
    }

    // Graphs.

    /// Whether a mark placed now would go into a graph, or spoil its capture. Never blocks.
    fn is_capturing(&self) -> Result<bool> {
        Ok(false)
    }

    /// Places a mark unless the queue is capturing, and says whether it did. It is for a backend whose
    /// two calls have work in common.
    #[inline]
    fn place_unless_capturing(&self, slot: &mut Option<Self::Mark>) -> Result<bool> {
        match self.is_capturing()? {
            true => Ok(false),
            false => self.place(slot).map(|()| true),
        }
    }

    /// Creates a ring that keeps the last `capacity` replays of a region. It is called during a
    /// capture, which it must leave intact.
    fn stamp_ring(&self, capacity: usize) -> Result<Option<Box<dyn StampRing>>> {
        let _ = capacity;
        Ok(None)
    }

    // Passes.

    /// The stamps of its passes. With them the profiler places no marks on this queue, and a region
    /// lasts from its first pass to its last.
    fn pass_stamps(&self) -> Option<Arc<dyn PassStamps>> {
        None
    }

    // Kernel times.

    /// Starts to tell `sink` of all that this vendor's devices execute. May block, but not for a
    /// device.
    fn trace(&self, sink: Arc<dyn TraceSink>) -> Result<Option<Box<dyn Tracer>>> {
        let _ = sink;
        Ok(None)
    }

    /// The [`Launch::queue`](crate::Launch::queue) of what the calling thread launches on this
    /// queue. It is asked at each mark, and only while a tracer lives.
    fn traced_queue(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    // Benchmarks and the self-check.

    /// Creates a gate on this queue. May block.
    fn gate(&self) -> Result<Option<Box<dyn Gate>>> {
        Ok(None)
    }

    /// Creates a fence, with which a benchmark sees and times work on other queues. May block.
    fn fence(&self) -> Result<Option<Box<dyn Fence>>> {
        Ok(None)
    }

    /// Allocates `bytes` of the device's memory, to be filled through this queue. May block.
    fn scratch(&self, bytes: usize) -> Result<Option<Box<dyn Scratch>>> {
        let _ = bytes;
        Ok(None)
    }

    /// Loads a kernel that does nothing, to be launched on this queue. May block.
    fn empty_kernel(&self) -> Result<Option<Box<dyn EmptyKernel>>> {
        Ok(None)
    }

    /// Reads the device's present conditions, and changes none. It does not wait for the queue.
    fn conditions(&self) -> Option<Conditions> {
        None
    }
}

/// A vendor's queue type that timemark can wrap.
///
/// The parameter lets a backend crate implement this for a type that it does not own.
#[diagnostic::on_unimplemented(
    message = "timemark cannot wrap a `{Self}`",
    note = "turn on timemark's feature for it: `cudarc` takes an `Arc<CudaStream>`, `cust` an `Arc<Stream>`, `opencl` a `CommandQueue`"
)]
pub trait AsQueue<B: QueueBackend> {
    /// A backend that keeps this queue and its context alive.
    fn as_queue(&self) -> Result<B>;
}
