//! The command's devices: the library's, and wgpu's, which the library does not know.

use timemark::{DeviceInfo, DeviceKind, Error, Queue, Result};

pub(crate) enum Device {
    Library(timemark::Device),
    Wgpu(DeviceInfo),
}

impl Device {
    /// Every device, with the host last, and why each backend that has none has none.
    pub(crate) fn list() -> (Vec<Self>, Vec<Error>) {
        let list = timemark::Device::list();
        let mut devices = Vec::from_iter(list.devices().iter().cloned().map(Self::Library));
        let mut missing = list.missing().to_vec();
        match wgpu::devices() {
            Ok(found) => devices.extend(found.into_iter().map(Self::Wgpu)),
            Err(why) => missing.push(why),
        }
        devices.sort_by_key(|device| device.info().kind() == DeviceKind::Host);
        (devices, missing)
    }

    /// As [`timemark::Device::open`]. `auto` takes a GPU through wgpu if it finds no other.
    pub(crate) fn open(name: &str) -> Result<Self> {
        let Some(chosen) = timemark::Device::chosen(name) else {
            let best = timemark::Device::open(name)?;
            let is_gpu = |device: &DeviceInfo| device.kind() == DeviceKind::Accelerator;
            let others = (!is_gpu(best.info())).then(wgpu::devices);
            let gpu = others.into_iter().flatten().flatten().find(is_gpu);
            return Ok(gpu.map_or(Self::Library(best), Self::Wgpu));
        };
        let backend = chosen.split(':').next().unwrap_or_default();
        match backend.trim().eq_ignore_ascii_case("wgpu") {
            true => wgpu::find(&chosen).map(Self::Wgpu),
            false => timemark::Device::open(name).map(Self::Library),
        }
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        match self {
            Self::Library(device) => device.info(),
            Self::Wgpu(info) => info,
        }
    }

    pub(crate) fn new_queue(&self) -> Result<Queue> {
        match self {
            Self::Library(device) => device.new_queue(),
            Self::Wgpu(info) => wgpu::new_queue(info.id()),
        }
    }
}

#[cfg(feature = "wgpu")]
mod wgpu {
    use timemark::{Queue, Result};
    pub(super) use timemark_wgpu::{devices, find};

    pub(super) fn new_queue(name: &str) -> Result<Queue> {
        let (device, queue) = timemark_wgpu::open(name)?;
        timemark_wgpu::WgpuQueue::new(&device, &queue).map(Queue::from_backend)
    }
}

#[cfg(not(feature = "wgpu"))]
mod wgpu {
    use timemark::{DeviceInfo, Error, ErrorKind, Queue, Result};

    fn absent<T>() -> Result<T> {
        let message = "not compiled in; install the command with `--features wgpu`";
        Err(Error::new(ErrorKind::NotCompiled, message).with_backend("wgpu"))
    }

    pub(super) fn devices() -> Result<Vec<DeviceInfo>> {
        absent()
    }

    pub(super) fn find(_: &str) -> Result<DeviceInfo> {
        absent()
    }

    pub(super) fn new_queue(_: &str) -> Result<Queue> {
        absent()
    }
}
