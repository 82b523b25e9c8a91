//! The simulation on CUDA, through cudarc.

use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PinnedHostSlice, PushKernelArg,
};
use cudarc::nvrtc::Ptx;
use timemark::Queue;

use super::sea::Grid;
use super::solver::{Kernel, Result, Solver, no_room};

pub(super) struct Cuda {
    staged: PinnedHostSlice<f32>,
    received: PinnedHostSlice<f32>,
    state: CudaSlice<f32>,
    frame: CudaSlice<f32>,
    kernels: Vec<CudaFunction>,
    compute: Arc<CudaStream>,
    copy: Arc<CudaStream>,
    grid: Grid,
}

impl Cuda {
    pub(super) fn new(index: usize, grid: Grid) -> Result<Self> {
        let context = CudaContext::new(index)?;
        // cudarc would record an event for every argument, and order the two streams by them.
        // Without that, it also reads and frees pinned memory without waiting for its copies.
        // SAFETY: `hand_over` and `receive` order every use of the one buffer that the streams
        // share, and `stage`, `receive` and `drop` wait before they touch pinned memory.
        unsafe { context.disable_event_tracking() };
        let module = context.load_module(Ptx::from_src(include_str!("kernels/waves.ptx")))?;
        let kernels = Kernel::NAMES.iter().map(|name| module.load_function(name));
        let compute = context.new_stream()?;
        // A copy from or to pageable memory would block the host, and overlap nothing.
        // SAFETY: we read only what `stage` or a download has written.
        let pinned = |len| unsafe { context.alloc_pinned_with_flags(len, 0) };
        Ok(Self {
            staged: pinned(grid.state_len()).map_err(no_room(grid))?,
            received: pinned(grid.frame_len()).map_err(no_room(grid))?,
            state: compute
                .alloc_zeros(grid.state_len())
                .map_err(no_room(grid))?,
            frame: compute
                .alloc_zeros(grid.frame_len())
                .map_err(no_room(grid))?,
            kernels: kernels.collect::<Result<_, _>>()?,
            copy: context.new_stream()?,
            compute,
            grid,
        })
    }
}

impl Solver for Cuda {
    fn queues(&self) -> Result<[Queue; 2]> {
        Ok([Queue::wrap(&self.compute)?, Queue::wrap(&self.copy)?])
    }

    fn stage(&mut self, grid: Grid, state: Vec<f32>) -> Result<()> {
        self.compute.synchronize()?;
        self.staged.as_mut_slice()?[..state.len()].copy_from_slice(&state);
        self.grid = grid;
        Ok(())
    }

    fn upload(&mut self) -> Result<()> {
        Ok(self.compute.memcpy_htod(&self.staged, &mut self.state)?)
    }

    fn launch(&mut self, kernel: Kernel, inflow: f32) -> Result<()> {
        let [x, y] = kernel.groups(self.grid);
        let config = LaunchConfig {
            grid_dim: (x as u32, y as u32, 1),
            block_dim: (Kernel::GROUP as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        let n = self.grid.n as i32;
        let mut launch = self.compute.launch_builder(&self.kernels[kernel as usize]);
        launch
            .arg(&mut self.state)
            .arg(&mut self.frame)
            .arg(&n)
            .arg(&inflow);
        // SAFETY: these are every kernel's arguments, and both buffers hold the uploaded grid.
        unsafe { launch.launch(config) }?;
        Ok(())
    }

    fn hand_over(&mut self) -> Result<()> {
        Ok(self.copy.join(&self.compute)?)
    }

    fn download(&mut self) -> Result<()> {
        // All of the buffer, since cudarc takes the length from the destination.
        Ok(self.copy.memcpy_dtoh(&self.frame, &mut self.received)?)
    }

    fn receive(&mut self) -> Result<&[f32]> {
        self.copy.synchronize()?;
        Ok(&self.received.as_slice()?[..self.grid.frame_len()])
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let _ = self.compute.context().synchronize();
    }
}
