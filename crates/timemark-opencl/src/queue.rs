//! The backend itself, and the ways into it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use opencl3::command_queue::{
    CL_QUEUE_ON_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE,
    CommandQueue,
};
use timemark_core::lock::lock;
use timemark_core::{
    AsQueue, EmptyKernel, ErrorKind, Gate, QueueBackend, QueueInfo, Result, Scratch,
};

use crate::device::Device;
use crate::empty_kernel::Empty;
use crate::error::{context_released, error};
use crate::gate::UserEventGate;
use crate::lead_in::LeadIn;
use crate::mark::{MarkKind, Marking, OpenClMark, between};
use crate::object::{Context, Queue};
use crate::scratch::ScratchBuffer;
use crate::trial;
use crate::witness::Grouping;

/// Longer than CUDA's, since a command passes through the driver's own threads before it runs.
const DRY_DELAY: Duration = Duration::from_micros(50);

/// An OpenCL command queue. It holds a reference to the queue and to its context.
///
/// Making the first one of a device blocks for the [trial](crate#drivers-whose-stamps-are-false).
#[derive(Debug)]
pub struct OpenClQueue {
    marking: Marking,
    grouping: Grouping,
    queue: Arc<Queue>,
    /// Markers need none, so a queue is timed even if the driver refuses its context.
    context: Option<Arc<Context>>,
    device: Device,
    kind: MarkKind,
    info: QueueInfo,
}

impl OpenClQueue {
    /// Creates an in-order queue on `opencl:{index}`. May block.
    ///
    /// The queues opened on one device share a context, so their marks can be paired.
    ///
    /// # Errors
    ///
    /// Those of [`devices`](crate::devices), [`ErrorKind::NoDevice`] for an index past the last,
    /// and those of [`from_raw`](Self::from_raw) for the driver.
    pub fn open(index: usize) -> Result<Self> {
        let device = Device::at(index)?;
        let context = shared_context(device)?;
        Self::new(context.queue(device)?, Some(context), device, false)
    }

    /// Times a `cl_command_queue` that stays the caller's. May block.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Misuse`] for a null handle, [`ErrorKind::Unsupported`] for a queue without
    /// profiling, [`ErrorKind::DriverMissing`] for a driver older than OpenCL 1.2, and
    /// [`ErrorKind::BadClock`] if the driver's stamps are false.
    ///
    /// # Safety
    ///
    /// `queue` is null, or is valid during this call and comes from the OpenCL library that
    /// opencl3 loads. It is retained with its context, so the caller may release both afterwards.
    pub unsafe fn from_raw(queue: *mut c_void) -> Result<Self> {
        if queue.is_null() {
            let message = "the command queue is null; pass what clCreateCommandQueue returned";
            return Err(error(ErrorKind::Misuse, message));
        }
        // SAFETY: the caller's promise.
        let queue = unsafe { Queue::retain(queue) }?;
        let out_of_order = is_out_of_order(queue.properties()?)?;
        let (context, device) = (queue.context()?.map(Arc::new), queue.device()?);
        Self::new(queue, context, device, out_of_order)
    }

    /// The queue's `cl_context`, valid while `self` lives unless it had been released before.
    /// Retain it to keep it longer.
    pub fn raw_context(&self) -> *mut c_void {
        self.info.context() as *mut c_void
    }

    /// The queue's `cl_device_id`, valid while `self` lives.
    pub fn raw_device(&self) -> *mut c_void {
        self.device.raw()
    }

    fn new(
        queue: Queue,
        context: Option<Arc<Context>>,
        device: Device,
        out_of_order: bool,
    ) -> Result<Self> {
        device.require_1_2()?;
        let root = device.root()?;
        let info = QueueInfo::new(root.describe()?)
            .with_context(queue.raw_context()? as u64)
            .with_tick(device.tick()?)
            .with_dry_delay(DRY_DELAY)
            .with_ordered_by_marks(out_of_order);
        let kind = match &context {
            Some(context) => trial::true_kind(context, device, &info)?,
            None => trial::true_kind(&shared_context(root)?, root, &info)?,
        };
        Ok(Self {
            marking: Marking::new(kind, context.as_deref(), out_of_order)?,
            grouping: Grouping::default(),
            queue: Arc::new(queue),
            context,
            device,
            kind,
            info,
        })
    }

    fn context(&self) -> Result<&Arc<Context>> {
        self.context.as_ref().ok_or_else(context_released)
    }
}

/// Reads a queue's `properties`, and refuses one that cannot be timed.
fn is_out_of_order(properties: u64) -> Result<bool> {
    // Asked here because some drivers answer with false stamps in place of an error.
    if properties & CL_QUEUE_PROFILING_ENABLE == 0 {
        let message = "the queue keeps no times; create it with CL_QUEUE_PROFILING_ENABLE";
        return Err(error(ErrorKind::Unsupported, message));
    }
    if properties & CL_QUEUE_ON_DEVICE != 0 {
        let message = "only kernels can enqueue on a CL_QUEUE_ON_DEVICE queue; time the host's \
                       queue that launches them";
        return Err(error(ErrorKind::Unsupported, message));
    }
    Ok(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0)
}

/// Our context on `device`, which lasts while a queue uses it.
fn shared_context(device: Device) -> Result<Arc<Context>> {
    static CONTEXTS: Mutex<BTreeMap<Device, Weak<Context>>> = Mutex::new(BTreeMap::new());
    let mut contexts = lock(&CONTEXTS);
    if let Some(context) = contexts.get(&device).and_then(Weak::upgrade) {
        return Ok(context);
    }
    let context = Arc::new(Context::new(device)?);
    contexts.insert(device, Arc::downgrade(&context));
    Ok(context)
}

impl QueueBackend for OpenClQueue {
    type Mark = OpenClMark;

    fn info(&self) -> QueueInfo {
        self.info.clone()
    }

    fn place(&self, slot: &mut Option<OpenClMark>) -> Result<()> {
        let (event, group) = self.grouping.place(|| self.marking.enqueue(&self.queue))?;
        *slot = Some(OpenClMark::new(event, group, Arc::clone(&self.queue)));
        Ok(())
    }

    fn elapsed(&self, start: &OpenClMark, end: &OpenClMark) -> Result<Option<Duration>> {
        // Both are polled, since each may be on a queue that needs its flush.
        match (start.poll()?, end.poll()?) {
            (Some(start_ns), Some(end_ns)) => between(start_ns, end_ns).map(Some),
            _ => Ok(None),
        }
    }

    fn wait(&self, mark: &OpenClMark) -> Result<()> {
        mark.wait()
    }

    fn as_raw(&self) -> Option<*mut c_void> {
        Some(self.queue.raw())
    }

    fn sibling(&self) -> Result<Option<Self>> {
        let Some(context) = &self.context else {
            return Ok(None);
        };
        Ok(Some(Self {
            marking: Marking::new(self.kind, Some(context), false)?,
            grouping: Grouping::default(),
            queue: Arc::new(context.queue(self.device)?),
            context: self.context.clone(),
            info: self.info.clone().with_ordered_by_marks(false),
            ..*self
        }))
    }

    fn gate(&self) -> Result<Option<Box<dyn Gate>>> {
        let context = self.context()?;
        let gate = UserEventGate::new(Arc::clone(&self.queue), Arc::clone(context));
        match LeadIn::new(&self.queue, context, self.device) {
            Ok(lead_in) => Ok(Some(Box::new(lead_in.behind(gate)))),
            // A device with no compiler.
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(Some(Box::new(gate))),
            Err(error) => Err(error),
        }
    }

    fn scratch(&self, bytes: usize) -> Result<Option<Box<dyn Scratch>>> {
        Ok(Some(Box::new(ScratchBuffer {
            memory: self.context()?.memory(bytes)?,
            queue: Arc::clone(&self.queue),
        })))
    }

    fn empty_kernel(&self) -> Result<Option<Box<dyn EmptyKernel>>> {
        Ok(Some(Box::new(Empty {
            kernel: self.context()?.kernel(self.device, "")?,
            launches: Vec::new(),
            queue: Arc::clone(&self.queue),
        })))
    }
}

impl AsQueue<OpenClQueue> for CommandQueue {
    fn as_queue(&self) -> Result<OpenClQueue> {
        // SAFETY: opencl3's queue holds a reference while we borrow it.
        unsafe { OpenClQueue::from_raw(self.get()) }
    }
}

impl AsQueue<OpenClQueue> for Arc<CommandQueue> {
    fn as_queue(&self) -> Result<OpenClQueue> {
        CommandQueue::as_queue(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_null_queue_is_refused_before_it_reaches_a_driver() {
        // SAFETY: null is allowed.
        let error = unsafe { OpenClQueue::from_raw(std::ptr::null_mut()) }.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Misuse);
    }

    #[test]
    fn a_queue_that_the_host_cannot_enqueue_on_is_refused() {
        let error = is_out_of_order(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}
