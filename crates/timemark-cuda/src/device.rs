use std::ffi::c_int;

use timemark_core::{DeviceInfo, DeviceKind, ErrorKind, Result};
use timemark_cuda_sys::{CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, CUdevice, Driver};

use crate::driver;
use crate::error::{Outcome, error};

/// Describes every CUDA device, in the driver's order. It opens no context.
///
/// # Errors
///
/// [`ErrorKind::DriverMissing`] with no usable driver, and [`ErrorKind::NoDevice`] with no device.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    let driver = driver::start()?;
    let handles = handles(driver)?.into_iter().enumerate();
    handles
        .map(|(index, device)| describe(driver, index, device))
        .collect()
}

/// The device `cuda:{index}`.
pub(crate) fn by_index(driver: &Driver, index: usize) -> Result<CUdevice> {
    let handles = handles(driver)?;
    handles.get(index).copied().ok_or_else(|| {
        let last = handles.len() - 1;
        let message = format!(
            "there is no cuda:{index}, the last is cuda:{last}; see `timemark devices` and CUDA_VISIBLE_DEVICES"
        );
        error(ErrorKind::NoDevice, message)
    })
}

pub(crate) fn info(driver: &Driver, device: CUdevice) -> Result<DeviceInfo> {
    let index = handles(driver)?.iter().position(|&other| other == device);
    let index = index.ok_or_else(|| {
        let message = "the driver does not list this stream's device; see `timemark devices`";
        error(ErrorKind::NoDevice, message)
    })?;
    describe(driver, index, device)
}

/// At least one device.
fn handles(driver: &Driver) -> Result<Vec<CUdevice>> {
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    unsafe { driver.cuDeviceGetCount(&mut count) }.checked()?;
    if count <= 0 {
        let message = "the driver found no device; check `nvidia-smi` and CUDA_VISIBLE_DEVICES";
        return Err(error(ErrorKind::NoDevice, message));
    }
    let handle = |ordinal| {
        let mut device = 0;
        // SAFETY: the pointer is to a local.
        unsafe { driver.cuDeviceGet(&mut device, ordinal) }.checked()?;
        Ok(device)
    };
    (0..count).map(handle).collect()
}

fn describe(driver: &Driver, index: usize, device: CUdevice) -> Result<DeviceInfo> {
    let mut name = [0u8; 256];
    // SAFETY: the length is that of the buffer.
    unsafe { driver.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device) }
        .checked()?;
    let name = String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default());

    let mut memory = 0;
    // SAFETY: the pointer is to a local.
    unsafe { driver.cuDeviceTotalMem_v2(&mut memory, device) }.checked()?;
    let mut cache = 0;
    // SAFETY: the pointer is to a local.
    unsafe { driver.cuDeviceGetAttribute(&mut cache, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device) }
        .checked()?;
    let mut uuid = [0; 16];
    // SAFETY: the pointer is to a local of a `CUuuid`'s size.
    let has_uuid = unsafe { driver.cuDeviceGetUuid_v2(&mut uuid, device) }.is_ok();
    // The older call names the whole GPU, of which a MIG instance is a part.
    let mut whole = uuid;
    // SAFETY: as above.
    let is_part = unsafe { driver.cuDeviceGetUuid(&mut whole, device) }.is_ok() && whole != uuid;
    let prefix = if is_part { "MIG" } else { "GPU" };

    Ok(
        DeviceInfo::new(format!("cuda:{index}"), name, DeviceKind::Accelerator)
            .with_memory_bytes(Some(memory as u64))
            .with_cache_bytes(u64::try_from(cache).ok().filter(|&bytes| bytes > 0))
            .with_driver(Some(driver::version_name(driver::version(driver)?)))
            .with_stable_id(has_uuid.then(|| uuid_text(prefix, uuid))),
    )
}

/// The form that `nvidia-smi -L` prints and CUDA_VISIBLE_DEVICES takes.
fn uuid_text(prefix: &str, uuid: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(uuid));
    let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &hex[group]);
    format!("{prefix}-{}", groups.join("-"))
}
