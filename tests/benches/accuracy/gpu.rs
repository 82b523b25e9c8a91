//! The kernels, loaded on a stream of the first CUDA device.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaModule, CudaStream};
use cudarc::driver::{CudaSlice, DevicePtr, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use timemark::Queue;

use crate::cases::{Case, FLOATS, Launch};
use crate::cublas::{Cublas, WORKSPACE_BYTES};
use crate::{Result, output_of};

/// Compiles the kernels into `folder`, once, so that every tool runs the same machine code.
pub(crate) fn compile(folder: &Path) -> Result<PathBuf> {
    let (source, cubin) = (folder.join("kernels.cu"), folder.join("kernels.cubin"));
    fs::write(&source, include_str!("kernels.cu"))?;
    let mut nvcc = Command::new("nvcc");
    output_of(
        nvcc.args(["-cubin", "-arch=native", "-o"])
            .args([&cubin, &source]),
    )?;
    Ok(cubin)
}

/// Enqueues one case once.
pub(crate) type Launcher = Box<dyn Fn() -> Result<()>>;

pub(crate) struct Gpu {
    pub(crate) stream: Arc<CudaStream>,
    pub(crate) queue: Queue,
    module: Arc<CudaModule>,
    cublas: OnceCell<Cublas>,
    /// Two inputs, the output, two bf16 inputs in the room of one, and cuBLAS's workspace.
    memory: CudaSlice<f32>,
}

impl Gpu {
    pub(crate) fn open(cubin: &Path) -> Result<Self> {
        // Unlike cudarc, this explains a missing driver.
        timemark::cuda::devices()?;
        let context = CudaContext::new(0)?;
        // SAFETY: one stream does all the work, so there is nothing for events to order.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream()?;
        let gpu = Self {
            queue: Queue::wrap(&stream)?,
            module: context.load_module(Ptx::from_file(cubin))?,
            cublas: OnceCell::new(),
            memory: stream.alloc_zeros(4 * FLOATS as usize + WORKSPACE_BYTES / 4)?,
            stream,
        };
        gpu.launcher_onto(&Case::vector("scatter", 2 * FLOATS), 0)?()?;
        gpu.launcher_onto(&Case::vector("scatter_bf16", FLOATS), 3)?()?;
        gpu.stream.synchronize()?;
        Ok(gpu)
    }

    /// It has been run once, so that no tool's wall time holds its loading.
    pub(crate) fn launcher(&self, case: &Case) -> Result<Launcher> {
        let launch = self.launcher_onto(case, 2)?;
        launch()?;
        self.stream.synchronize()?;
        Ok(launch)
    }

    fn launcher_onto(&self, case: &Case, out_index: u64) -> Result<Launcher> {
        let mut buffers = [0, 1, out_index].map(|index| self.buffer(index));
        let n = case.n as i32;
        let Launch::Kernel {
            function,
            grid,
            block,
        } = case.launch
        else {
            let (cublas, launch) = (self.cublas()?, case.launch);
            if let Launch::Gemm { bf16: true } = launch {
                buffers[..2].copy_from_slice(
                    &[0, 2].map(|bytes| self.buffer(3) + bytes * u64::from(FLOATS)),
                );
            }
            return Ok(Box::new(move || match launch {
                Launch::Gemm { bf16 } => cublas.gemm(bf16, buffers, n),
                Launch::Gemv => cublas.gemv(buffers, n),
                _ => cublas.axpy(buffers, n),
            }));
        };
        let (function, stream) = (
            self.module.load_function(function)?,
            Arc::clone(&self.stream),
        );
        let config = LaunchConfig {
            grid_dim: grid,
            block_dim: block,
            shared_mem_bytes: 0,
        };
        Ok(Box::new(move || {
            let ([a, b, out], mut launch) = (&buffers, stream.launch_builder(&function));
            launch.arg(a).arg(b).arg(out).arg(&n);
            // SAFETY: these are every kernel's arguments, and each case stays inside the buffers,
            // which live to the end of the program.
            Ok(unsafe { launch.launch(config) }.map(drop)?)
        }))
    }

    fn buffer(&self, index: u64) -> u64 {
        self.memory.device_ptr(&self.stream).0 + index * 4 * u64::from(FLOATS)
    }

    fn cublas(&self) -> Result<Cublas> {
        if let Some(&cublas) = self.cublas.get() {
            return Ok(cublas);
        }
        let cublas = Cublas::open(self.stream.cu_stream().cast(), self.buffer(4))?;
        Ok(*self.cublas.get_or_init(|| cublas))
    }
}
