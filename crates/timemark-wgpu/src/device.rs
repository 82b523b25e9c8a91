//! Finding, opening and describing devices.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Mutex;
use std::time::Duration;

use timemark::{DeviceInfo, DeviceKind, ErrorKind, QueueInfo, Result};
use wgpu::{Adapter, AdapterInfo, Backend, DeviceType, Features};

use crate::error::{at_once, error, lock};

/// The features to request of `adapter`, so that its device can be timed. They are empty where it
/// cannot, so the request never fails for them.
///
/// ```no_run
/// # fn request(adapter: wgpu::Adapter) {
/// let request = adapter.request_device(&wgpu::DeviceDescriptor {
///     required_features: timemark_wgpu::features(&adapter),
///     ..Default::default()
/// });
/// # }
/// ```
pub fn features(adapter: &Adapter) -> Features {
    adapter.features() & Features::TIMESTAMP_QUERY
}

/// The adapters of every graphics API in this build, GPUs first. `WGPU_BACKEND` narrows the APIs.
///
/// # Errors
///
/// If there is none.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(adapters()?.into_iter().map(|(info, _)| info).collect())
}

/// One of the [`devices`] by its id, such as `wgpu:1`, or `wgpu` for the first.
///
/// # Errors
///
/// If there is no such device.
pub fn find(name: &str) -> Result<DeviceInfo> {
    named(name).map(|(info, _)| info)
}

/// Opens the device that [`find`] gives, with [`features`] and all its limits. A program that has
/// a device of its own needs none of this.
///
/// # Errors
///
/// If there is no such device, or it cannot be opened.
pub fn open(name: &str) -> Result<(wgpu::Device, wgpu::Queue)> {
    let (info, adapter) = named(name)?;
    let request = adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: features(&adapter),
        required_limits: adapter.limits(),
        ..Default::default()
    });
    let why = match at_once(request) {
        Some(Ok(opened)) => return Ok(opened),
        Some(Err(why)) => why.to_string(),
        None => "the request takes time".to_owned(),
    };
    let message = format!("cannot open {info} ({why}); try another device");
    Err(error(ErrorKind::Driver, message))
}

fn named(name: &str) -> Result<(DeviceInfo, Adapter)> {
    let (adapters, id) = (
        adapters()?,
        name.replace(char::is_whitespace, "").to_lowercase(),
    );
    let named = (adapters.iter()).find(|(info, _)| id == "wgpu" || id == info.id());
    named.cloned().ok_or_else(|| {
        let known = Vec::from_iter(adapters.iter().map(|(info, _)| info.to_string()));
        let message = format!(
            "there is no device {name:?}; choose from {}",
            known.join(", ")
        );
        error(ErrorKind::NoDevice, message)
    })
}

fn adapters() -> Result<Vec<(DeviceInfo, Adapter)>> {
    if wgpu::Instance::enabled_backend_features().is_empty() {
        let message = "no graphics API is compiled in; turn on wgpu's `vulkan`, `metal` or `dx12`";
        return Err(error(ErrorKind::NotCompiled, message));
    }
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // A debug build would load the driver's validation layers, and time those.
    descriptor.flags -= wgpu::InstanceFlags::debugging();
    let instance = wgpu::Instance::new(descriptor.with_env());
    let found = at_once(instance.enumerate_adapters(wgpu::Backends::all()));
    let mut adapters = found.unwrap_or_default();
    if adapters.is_empty() {
        let message =
            "no adapter was found; install your GPU's driver, and on Linux libvulkan.so.1";
        return Err(error(ErrorKind::DriverMissing, message));
    }
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::Cpu => 2,
        _ => 1,
    });
    let described = |adapter: Adapter| (describe(adapter.get_info()), adapter);
    Ok(adapters.into_iter().map(described).collect())
}

/// wgpu numbers no adapters, so they go by the order in which this process meets them.
fn describe(adapter: AdapterInfo) -> DeviceInfo {
    static MET: Mutex<Vec<AdapterInfo>> = Mutex::new(Vec::new());
    let mut met = lock(&MET);
    let index = (met.iter().position(|known| *known == adapter)).unwrap_or_else(|| {
        met.push(adapter.clone());
        met.len() - 1
    });
    let kind = match adapter.device_type {
        DeviceType::Cpu => DeviceKind::Cpu,
        _ => DeviceKind::Accelerator,
    };
    let api = match adapter.backend {
        Backend::Dx12 => "DirectX 12".to_owned(),
        other => format!("{other:?}"),
    };
    let driver = format!("{api} {} {}", adapter.driver, adapter.driver_info);
    DeviceInfo::new(format!("wgpu:{index}"), adapter.name, kind)
        .with_driver(Some(driver.trim().to_owned()))
        .with_stable_id(Some(adapter.device_pci_bus_id).filter(|id| !id.is_empty()))
}

/// Describes a queue that can be timed, and refuses any other.
pub(crate) fn queue_info(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<QueueInfo> {
    let info = describe(device.adapter_info());
    if !device.features().contains(Features::TIMESTAMP_QUERY) {
        let message = format!(
            "{info} was requested without TIMESTAMP_QUERY; add `required_features: \
             timemark_wgpu::features(&adapter)` to its DeviceDescriptor. If that is there, the \
             adapter has no timestamps"
        );
        return Err(error(ErrorKind::Unsupported, message));
    }
    let period_ns = queue.get_timestamp_period();
    if !(period_ns > 0.0 && period_ns < 1e9) {
        let message = format!("{info} gives its clock a tick of {period_ns} ns; update its driver");
        return Err(error(ErrorKind::BadClock, message));
    }
    let context = BuildHasherDefault::<DefaultHasher>::default().hash_one(device);
    let tick = Duration::from_nanos(period_ns.ceil() as u64);
    // Some drivers scale a coarser clock to nanoseconds, and then its tick is best measured.
    let tick = Some(tick).filter(|_| period_ns > 1.0);
    Ok(QueueInfo::new(info).with_context(context).with_tick(tick))
}
