use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use timemark_core::{
    Conditions, EmptyKernel, Error, ErrorKind, Fence, Gate, HostClock, PassStamps, QueueBackend,
    QueueInfo, Result, Scratch, StampRing, TraceSink, Tracer,
};

/// Room for one mark of some backend.
pub(crate) struct Slot(Box<dyn Any + Send + Sync>);

/// A [`QueueBackend`] with its mark type hidden, so that `Queue` needs no type parameter.
pub(crate) trait Erased: Any + Send + Sync {
    fn info(&self) -> QueueInfo;
    fn host_clock(&self) -> Option<Arc<dyn HostClock>>;
    fn new_slot(&self) -> Slot;
    fn place(&self, slot: &mut Slot) -> Result<()>;
    fn elapsed(&self, start: &Slot, end: &Slot) -> Result<Option<Duration>>;
    fn busy(&self, start: &Slot, end: &Slot) -> Result<Option<Duration>>;
    fn wait(&self, mark: &Slot) -> Result<()>;
    fn as_raw(&self) -> Option<*mut c_void>;
    fn sibling(&self) -> Result<Option<Box<dyn Erased>>>;
    fn is_capturing(&self) -> Result<bool>;
    fn place_unless_capturing(&self, slot: &mut Slot) -> Result<bool>;
    fn stamp_ring(&self, capacity: usize) -> Result<Option<Box<dyn StampRing>>>;
    fn pass_stamps(&self) -> Option<Arc<dyn PassStamps>>;
    fn trace(&self, sink: Arc<dyn TraceSink>) -> Result<Option<Box<dyn Tracer>>>;
    fn traced_queue(&self) -> Result<Option<u64>>;
    fn gate(&self) -> Result<Option<Box<dyn Gate>>>;
    fn fence(&self) -> Result<Option<Box<dyn Fence>>>;
    fn scratch(&self, bytes: usize) -> Result<Option<Box<dyn Scratch>>>;
    fn empty_kernel(&self) -> Result<Option<Box<dyn EmptyKernel>>>;
    fn conditions(&self) -> Option<Conditions>;
}

pub(super) struct Backend<B>(pub(super) B);

#[inline]
fn mark_of<B: QueueBackend>(slot: &Slot) -> Result<&B::Mark> {
    slot.0
        .downcast_ref::<Option<B::Mark>>()
        .and_then(Option::as_ref)
        .ok_or_else(foreign_mark)
}

#[cold]
fn foreign_mark() -> Error {
    Error::new(
        ErrorKind::Mismatch,
        "this backend did not place that mark; pair marks of one queue",
    )
}

impl<B: QueueBackend> Erased for Backend<B> {
    fn info(&self) -> QueueInfo {
        self.0.info()
    }

    fn host_clock(&self) -> Option<Arc<dyn HostClock>> {
        self.0.host_clock()
    }

    fn new_slot(&self) -> Slot {
        Slot(Box::new(None::<B::Mark>))
    }

    fn place(&self, slot: &mut Slot) -> Result<()> {
        self.0
            .place(slot.0.downcast_mut().ok_or_else(foreign_mark)?)
    }

    fn elapsed(&self, start: &Slot, end: &Slot) -> Result<Option<Duration>> {
        self.0.elapsed(mark_of::<B>(start)?, mark_of::<B>(end)?)
    }

    fn busy(&self, start: &Slot, end: &Slot) -> Result<Option<Duration>> {
        self.0.busy(mark_of::<B>(start)?, mark_of::<B>(end)?)
    }

    fn wait(&self, mark: &Slot) -> Result<()> {
        self.0.wait(mark_of::<B>(mark)?)
    }

    fn as_raw(&self) -> Option<*mut c_void> {
        self.0.as_raw()
    }

    fn sibling(&self) -> Result<Option<Box<dyn Erased>>> {
        Ok(self.0.sibling()?.map(|it| Box::new(Self(it)) as _))
    }

    fn is_capturing(&self) -> Result<bool> {
        self.0.is_capturing()
    }

    fn place_unless_capturing(&self, slot: &mut Slot) -> Result<bool> {
        (self.0).place_unless_capturing(slot.0.downcast_mut().ok_or_else(foreign_mark)?)
    }

    fn stamp_ring(&self, capacity: usize) -> Result<Option<Box<dyn StampRing>>> {
        self.0.stamp_ring(capacity)
    }

    fn pass_stamps(&self) -> Option<Arc<dyn PassStamps>> {
        self.0.pass_stamps()
    }

    fn trace(&self, sink: Arc<dyn TraceSink>) -> Result<Option<Box<dyn Tracer>>> {
        self.0.trace(sink)
    }

    fn traced_queue(&self) -> Result<Option<u64>> {
        self.0.traced_queue()
    }

    fn gate(&self) -> Result<Option<Box<dyn Gate>>> {
        self.0.gate()
    }

    fn fence(&self) -> Result<Option<Box<dyn Fence>>> {
        self.0.fence()
    }

    fn scratch(&self, bytes: usize) -> Result<Option<Box<dyn Scratch>>> {
        self.0.scratch(bytes)
    }

    fn empty_kernel(&self) -> Result<Option<Box<dyn EmptyKernel>>> {
        self.0.empty_kernel()
    }

    fn conditions(&self) -> Option<Conditions> {
        self.0.conditions()
    }
}
