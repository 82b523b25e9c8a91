//! Which device the demo runs on, and with which kernels.

use timemark::{DeviceInfo, DeviceKind};

use super::host::Host;
use super::sea::Grid;
use super::solver::{Result, Solver};
use crate::catalog::Device;
use crate::output;

/// Makes a solver from a device's index and the largest grid that it must hold.
type NewSolver = fn(usize, Grid) -> Result<Box<dyn Solver>>;

/// The device called `name`. Only an `auto` that names none passes over one without kernels.
pub(super) fn choose(name: &str) -> Result<DeviceInfo> {
    let device = Device::open(name)?.info().clone();
    match kernels(&device) {
        Err(why) if timemark::Device::chosen(name).is_none() => {
            output::note(format_args!("Passing over {device}: {why}"));
            let (list, _) = Device::list();
            let devices = list.iter().map(Device::info);
            let usable = devices.filter(|device| kernels(device).is_ok());
            // The first of equals wins, and the host is listed last.
            let best = usable.min_by_key(|device| device.kind() != DeviceKind::Accelerator);
            Ok(best.cloned().unwrap_or(device))
        }
        _ => Ok(device),
    }
}

/// A GPU needs millions of cells for its kernels to outlast their launches.
pub(super) fn default_grid(device: &DeviceInfo) -> Grid {
    const GIB: u64 = 1 << 30;
    let n = match (device.kind(), device.memory_bytes()) {
        (DeviceKind::Accelerator, Some(bytes)) if bytes < 2 * GIB => 1024,
        // Its state then fits the one buffer that every wgpu device allows.
        (DeviceKind::Accelerator, _) if device.id().starts_with("wgpu") => 2048,
        (DeviceKind::Accelerator, _) => 4096,
        _ => 512,
    };
    Grid { n }
}

/// Opens `device`, with room for grids up to `capacity`.
pub(super) fn solver(device: &DeviceInfo, capacity: Grid) -> Result<Box<dyn Solver>> {
    let new = kernels(device).map_err(|why| format!("{why}; try `--device host`"))?;
    let (_, index) = device.id().split_once(':').unwrap_or(("", "0"));
    new(index.parse()?, capacity)
}

fn kernels(device: &DeviceInfo) -> Result<NewSolver, &'static str> {
    match device.id().split(':').next() {
        Some("host") => Ok(|_, grid| Ok(Box::new(Host::new(grid)))),
        #[cfg(feature = "cudarc")]
        Some("cuda") => Ok(|index, grid| Ok(Box::new(super::cuda::Cuda::new(index, grid)?))),
        #[cfg(not(feature = "cudarc"))]
        Some("cuda") => Err("the demo's CUDA kernels need a build with the feature `cudarc`"),
        #[cfg(feature = "opencl")]
        Some("opencl") => Ok(|index, grid| Ok(Box::new(super::opencl::OpenCl::new(index, grid)?))),
        #[cfg(feature = "wgpu")]
        Some("wgpu") => Ok(|index, grid| Ok(Box::new(super::wgpu::Wgpu::new(index, grid)?))),
        _ => Err(
            "the demo has kernels only for CUDA, OpenCL, wgpu and the host (`timemark check` tests any device)",
        ),
    }
}
