//! The simulation on OpenCL, through opencl3.

use std::mem::ManuallyDrop;
use std::ptr;
use std::rc::Rc;

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::kernel;
use opencl3::memory::{
    Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem,
};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use timemark::Queue;
use timemark::opencl::OpenClQueue;

use super::sea::Grid;
use super::solver::{Kernel, Result, Solver, no_room};

pub(super) struct OpenCl {
    staged: Pinned,
    received: Pinned,
    state: Buffer<f32>,
    frame: Buffer<f32>,
    kernels: Vec<kernel::Kernel>,
    compute: Rc<CommandQueue>,
    copy: Rc<CommandQueue>,
    grid: Grid,
    /// Intel's driver refuses a context after its last release, though its queues live.
    _lender: OpenClQueue,
}

impl OpenCl {
    pub(super) fn new(index: usize, grid: Grid) -> Result<Self> {
        // The context is on loan from timemark, which knows what `opencl:N` means.
        let lender = OpenClQueue::open(index)?;
        let context = ManuallyDrop::new(Context::new(lender.raw_context(), &[lender.raw_device()]));

        let source = include_str!("kernels/waves.cl");
        let program = Program::create_and_build_from_source(&context, source, "")?;
        let kernels = Kernel::NAMES
            .iter()
            .map(|name| kernel::Kernel::create(&program, name));
        let kernels = kernels.collect::<Result<_, _>>()?;
        let queue =
            || CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE).map(Rc::new);
        let (compute, copy) = (queue()?, queue()?);
        let pinned = |queue, len| Pinned::new(&context, queue, len).map_err(no_room(grid));
        let on_device = |len| buffer(&context, CL_MEM_READ_WRITE, len).map_err(no_room(grid));
        Ok(Self {
            state: on_device(grid.state_len())?,
            frame: on_device(grid.frame_len())?,
            staged: pinned(&compute, grid.state_len())?,
            received: pinned(&copy, grid.frame_len())?,
            kernels,
            compute,
            copy,
            grid,
            _lender: lender,
        })
    }
}

impl Solver for OpenCl {
    fn queues(&self) -> Result<[Queue; 2]> {
        Ok([Queue::wrap(&*self.compute)?, Queue::wrap(&*self.copy)?])
    }

    fn stage(&mut self, grid: Grid, state: Vec<f32>) -> Result<()> {
        // Out of bounds here if the grid is too large, before a kernel can be.
        self.staged.settled()?[..grid.state_len()].copy_from_slice(&state);
        self.grid = grid;
        Ok(())
    }

    fn upload(&mut self) -> Result<()> {
        // Drivers allocate on first use, so this too can find no room.
        let sent = self.staged.send(&mut self.state, self.grid.state_len());
        Ok(sent.map_err(no_room(self.grid))?)
    }

    fn launch(&mut self, kernel: Kernel, inflow: f32) -> Result<()> {
        let [x, y] = kernel.groups(self.grid);
        let (global, local) = ([x * Kernel::GROUP, y], [Kernel::GROUP, 1]);
        let kernel = &self.kernels[kernel as usize];
        // SAFETY: these are every kernel's arguments.
        unsafe {
            kernel.set_arg(0, &self.state.get())?;
            kernel.set_arg(1, &self.frame.get())?;
            kernel.set_arg(2, &(self.grid.n as i32))?;
            kernel.set_arg(3, &inflow)?;
        }
        let (global, local) = (global.as_ptr(), local.as_ptr());
        // SAFETY: the sizes have two dimensions, and both buffers hold the uploaded grid.
        unsafe {
            self.compute
                .enqueue_nd_range_kernel(kernel.get(), 2, ptr::null(), global, local, &[])
        }?;
        Ok(())
    }

    fn hand_over(&mut self) -> Result<()> {
        // SAFETY: the wait list is empty.
        let computed = unsafe { self.compute.enqueue_marker_with_wait_list(&[]) }?;
        // One queue may wait for another's event only once that queue is flushed.
        self.compute.flush()?;
        // SAFETY: the event is valid, and of the same context.
        unsafe { self.copy.enqueue_barrier_with_wait_list(&[computed.get()]) }?;
        Ok(())
    }

    fn download(&mut self) -> Result<()> {
        Ok(self.received.fetch(&self.frame, self.grid.frame_len())?)
    }

    fn receive(&mut self) -> Result<&[f32]> {
        Ok(&self.received.settled()?[..self.grid.frame_len()])
    }
}

fn buffer(context: &Context, flags: u64, len: usize) -> opencl3::Result<Buffer<f32>> {
    // SAFETY: none of our flags takes a host pointer.
    unsafe { Buffer::create(context, flags, len, ptr::null_mut()) }
}

/// OpenCL's way to pinned memory: a buffer on the host that stays mapped. One queue copies it.
struct Pinned {
    buffer: Buffer<f32>,
    queue: Rc<CommandQueue>,
    mapped: *mut [f32],
    /// The last copy, if it may still be running.
    copying: Option<Event>,
}

impl Pinned {
    fn new(context: &Context, queue: &Rc<CommandQueue>, len: usize) -> opencl3::Result<Self> {
        let buffer = buffer(context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, len)?;
        let (flags, bytes) = (CL_MAP_READ | CL_MAP_WRITE, len * size_of::<f32>());
        let mut start = ptr::null_mut();
        // SAFETY: the range is the whole buffer.
        unsafe {
            queue.enqueue_map_buffer(&buffer, CL_BLOCKING, flags, 0, bytes, &mut start, &[])
        }?;
        // SAFETY: that many bytes are mapped there, and they need values before a slice is made.
        unsafe { start.cast::<u8>().write_bytes(0, bytes) };
        Ok(Self {
            buffer,
            queue: Rc::clone(queue),
            mapped: ptr::slice_from_raw_parts_mut(start.cast(), len),
            copying: None,
        })
    }

    /// Waits for the last copy, and lends the memory.
    fn settled(&mut self) -> opencl3::Result<&mut [f32]> {
        if let Some(copy) = &self.copying {
            copy.wait()?;
        }
        self.copying = None;
        // SAFETY: it is mapped until `drop`, and no copy is running.
        Ok(unsafe { &mut *self.mapped })
    }

    /// Enqueues a copy of the first `len` values to the device.
    fn send(&mut self, to: &mut Buffer<f32>, len: usize) -> opencl3::Result<()> {
        let (queue, from) = (Rc::clone(&self.queue), &self.settled()?[..len]);
        // SAFETY: `settled` and `drop` wait for the copy before they touch the memory.
        self.copying =
            Some(unsafe { queue.enqueue_write_buffer(to, CL_NON_BLOCKING, 0, from, &[]) }?);
        queue.flush()
    }

    /// Enqueues a copy of the first `len` values from the device.
    fn fetch(&mut self, from: &Buffer<f32>, len: usize) -> opencl3::Result<()> {
        let (queue, to) = (Rc::clone(&self.queue), &mut self.settled()?[..len]);
        // SAFETY: as in `send`.
        self.copying =
            Some(unsafe { queue.enqueue_read_buffer(from, CL_NON_BLOCKING, 0, to, &[]) }?);
        queue.flush()
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let (buffer, start) = (self.buffer.get(), self.mapped.cast());
        // SAFETY: this is the mapping of `new`, and the queue puts it after any copy.
        let _ = unsafe { self.queue.enqueue_unmap_mem_object(buffer, start, &[]) };
        let _ = self.queue.finish();
    }
}
