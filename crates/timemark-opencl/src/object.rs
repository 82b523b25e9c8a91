//! Owned references to OpenCL objects, and the calls that we make on them.
//!
//! opencl3's own types panic when a release fails, so these stand on its bare functions.

use std::ffi::{CStr, c_void};
use std::ptr;

use opencl3::context::context;
use opencl3::error_codes::CL_INVALID_CONTEXT;
use opencl3::types::{cl_command_queue_properties, cl_profiling_info};
use opencl3::{command_queue, event, kernel, memory, program};
use timemark_core::Result;

use crate::device::Device;
use crate::error::{During, terminated};

macro_rules! object {
    ($name:ident, $release:path) => {
        /// Owns one reference to a valid object.
        #[derive(Debug)]
        pub(crate) struct $name(*mut c_void);

        // SAFETY: OpenCL's objects belong to no thread.
        unsafe impl Send for $name {}
        // SAFETY: every OpenCL call is thread-safe but those that change a kernel's state, and we
        // make none of those.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this gives up our own reference, once. Nothing can be done if it fails.
                let _ = unsafe { $release(self.0) };
            }
        }
    };
}

object!(Buffer, memory::release_mem_object);
object!(Context, context::release_context);
object!(Event, event::release_event);
object!(Kernel, kernel::release_kernel);
object!(Program, program::release_program);
object!(Queue, command_queue::release_command_queue);

impl Context {
    pub(crate) fn new(device: Device) -> Result<Self> {
        let platform = device.platform()? as isize;
        let properties = [context::CL_CONTEXT_PLATFORM, platform, 0];
        context::create_context(&[device.raw()], properties.as_ptr(), None, ptr::null_mut())
            .during("clCreateContext")
            .map(Self)
    }

    /// Creates an in-order queue with profiling. The driver refuses a device of another context.
    pub(crate) fn queue(&self, device: Device) -> Result<Queue> {
        let properties = command_queue::CL_QUEUE_PROFILING_ENABLE;
        // SAFETY: both handles are valid, and every device supports profiling.
        unsafe { command_queue::create_command_queue(self.0, device.raw(), properties) }
            .during("clCreateCommandQueue")
            .map(Queue)
    }

    pub(crate) fn user_event(&self) -> Result<Event> {
        event::create_user_event(self.0)
            .during("clCreateUserEvent")
            .map(Event)
    }

    /// Allocates at least `bytes`, in whole words so that a fill can cover them.
    pub(crate) fn memory(&self, bytes: usize) -> Result<Memory> {
        let bytes = bytes.div_ceil(WORD).saturating_mul(WORD);
        let flags = memory::CL_MEM_READ_WRITE;
        // SAFETY: the context is valid, and these flags take no host pointer.
        let buffer = unsafe { memory::create_buffer(self.0, flags, bytes, ptr::null_mut()) }
            .during("clCreateBuffer")
            .map(Buffer)?;
        Ok(Memory { buffer, bytes })
    }

    /// Builds a kernel that takes no argument, and so touches no buffer.
    pub(crate) fn kernel(&self, device: Device, body: &str) -> Result<Kernel> {
        const NAME: &CStr = c"timemark";
        let source = format!("__kernel void timemark(void) {{ {body} }}");
        let program = program::create_program_with_source(self.0, &[&source])
            .during("clCreateProgramWithSource")
            .map(Program)?;
        program::build_program(program.0, &[device.raw()], c"", None, ptr::null_mut())
            .during("clBuildProgram")?;
        // The kernel keeps its program alive.
        kernel::create_kernel(program.0, NAME)
            .during("clCreateKernel")
            .map(Kernel)
    }
}

/// The size of a fill's pattern, at which drivers use the device's own fill.
pub(crate) const WORD: usize = size_of::<u32>();

/// A buffer and its size, which is a multiple of [`WORD`].
#[derive(Debug)]
pub(crate) struct Memory {
    buffer: Buffer,
    bytes: usize,
}

impl Queue {
    /// # Safety
    ///
    /// `raw` is a valid `cl_command_queue`.
    pub(crate) unsafe fn retain(raw: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { command_queue::retain_command_queue(raw) }.during("clRetainCommandQueue")?;
        Ok(Self(raw))
    }

    pub(crate) fn raw(&self) -> *mut c_void {
        self.0
    }

    pub(crate) fn properties(&self) -> Result<cl_command_queue_properties> {
        command_queue::get_command_queue_info(self.0, command_queue::CL_QUEUE_PROPERTIES)
            .during("clGetCommandQueueInfo")
            .map(Into::into)
    }

    /// The address of the queue's context.
    pub(crate) fn raw_context(&self) -> Result<*mut c_void> {
        self.handle(command_queue::CL_QUEUE_CONTEXT)
    }

    /// `None` if the program has released it and the driver then refuses it, as Intel's does.
    pub(crate) fn context(&self) -> Result<Option<Context>> {
        let raw = self.raw_context()?;
        // SAFETY: a context lasts while a queue is attached to it.
        match unsafe { context::retain_context(raw) } {
            Err(CL_INVALID_CONTEXT) => Ok(None),
            retained => retained
                .during("clRetainContext")
                .map(|()| Some(Context(raw))),
        }
    }

    /// The queue's device, which lasts as long as the queue.
    pub(crate) fn device(&self) -> Result<Device> {
        self.handle(command_queue::CL_QUEUE_DEVICE).map(Device::new)
    }

    fn handle(&self, name: u32) -> Result<*mut c_void> {
        command_queue::get_command_queue_info(self.0, name)
            .during("clGetCommandQueueInfo")
            .map(|info| isize::from(info) as *mut c_void)
    }

    pub(crate) fn flush(&self) -> Result<()> {
        command_queue::flush(self.0).during("clFlush")
    }

    /// Enqueues a command that ends after all earlier ones.
    pub(crate) fn marker(&self) -> Result<Event> {
        // SAFETY: the queue is valid, and the wait list is empty.
        unsafe { command_queue::enqueue_marker_with_wait_list(self.0, 0, ptr::null()) }
            .during("clEnqueueMarkerWithWaitList")
            .map(Event)
    }

    /// Holds later commands until `event` ends or, with none, until all earlier ones have.
    pub(crate) fn barrier(&self, event: Option<&Event>) -> Result<()> {
        let (count, list) = event.map_or((0, ptr::null()), |event| (1, &raw const event.0));
        // SAFETY: the queue is valid, and `list` holds `count` valid events.
        unsafe { command_queue::enqueue_barrier_with_wait_list(self.0, count, list) }
            .during("clEnqueueBarrierWithWaitList")
            .map(|event| drop(Event(event)))
    }

    /// Enqueues a write of all of `memory`, which may then be dropped: the driver keeps it.
    pub(crate) fn fill(&self, memory: &Memory) -> Result<Event> {
        // Not zero, which some devices clear without writing.
        static PATTERN: u32 = 0x7469_6d65;
        let (buffer, pattern) = (memory.buffer.0, (&raw const PATTERN).cast());
        // SAFETY: the handles are valid, the pattern is `WORD` bytes, and the range is the buffer.
        unsafe {
            let (bytes, none) = (memory.bytes, ptr::null());
            command_queue::enqueue_fill_buffer(self.0, buffer, pattern, WORD, 0, bytes, 0, none)
        }
        .during("clEnqueueFillBuffer")
        .map(Event)
    }

    /// Enqueues `kernel` for one work item.
    pub(crate) fn launch(&self, kernel: &Kernel) -> Result<Event> {
        let (one, none) = (&1, ptr::null());
        // SAFETY: the handles are valid, each size has one dimension, and no kernel has arguments.
        unsafe {
            command_queue::enqueue_nd_range_kernel(
                self.0,
                kernel.0,
                1,
                ptr::null(),
                one,
                one,
                0,
                none,
            )
        }
        .during("clEnqueueNDRangeKernel")
        .map(Event)
    }
}

impl Event {
    pub(crate) fn retain(event: &event::Event) -> Result<Self> {
        // SAFETY: opencl3's event holds a reference while we borrow it.
        unsafe { event::retain_event(event.get()) }.during("clRetainEvent")?;
        Ok(Self(event.get()))
    }

    /// A second reference to the same event.
    pub(crate) fn another(&self) -> Result<Self> {
        // SAFETY: we hold a reference.
        unsafe { event::retain_event(self.0) }.during("clRetainEvent")?;
        Ok(Self(self.0))
    }

    /// Whether the command has ended. One that was terminated is an error.
    pub(crate) fn is_complete(&self) -> Result<bool> {
        let status: i32 = event::get_event_info(self.0, event::CL_EVENT_COMMAND_EXECUTION_STATUS)
            .during("clGetEventInfo")?
            .into();
        if status < 0 {
            return Err(terminated(status));
        }
        Ok(status == event::CL_COMPLETE)
    }

    /// Flushes the command's queue and blocks until the command ends.
    pub(crate) fn wait(&self) -> Result<()> {
        event::wait_for_events(&[self.0]).during("clWaitForEvents")
    }

    /// Ends a user event.
    pub(crate) fn complete(&self) -> Result<()> {
        event::set_user_event_status(self.0, event::CL_COMPLETE).during("clSetUserEventStatus")
    }

    /// When the command began. Ask only once it is complete: before, some drivers answer falsely.
    pub(crate) fn start_ns(&self) -> Result<u64> {
        self.stamp(event::CL_PROFILING_COMMAND_START)
    }

    /// When the command ended. Ask only once it is complete.
    pub(crate) fn end_ns(&self) -> Result<u64> {
        self.stamp(event::CL_PROFILING_COMMAND_END)
    }

    fn stamp(&self, name: cl_profiling_info) -> Result<u64> {
        event::get_event_profiling_info(self.0, name)
            .during("clGetEventProfilingInfo")
            .map(Into::into)
    }
}
