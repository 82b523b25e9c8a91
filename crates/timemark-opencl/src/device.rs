//! Finding and describing devices.

use std::ffi::c_void;
use std::fmt::Write;
use std::sync::Mutex;
use std::time::Duration;

use opencl3::device as cl;
use opencl3::error_codes::CL_INVALID_VALUE;
use opencl3::platform::platform;
use timemark_core::lock::lock;
use timemark_core::{DeviceInfo, DeviceKind, ErrorKind, Result};

use crate::error::{During, INSTALL_A_DRIVER, error};

/// Describes the devices of all platforms, `opencl:0` first. Opens no context.
///
/// # Errors
///
/// [`ErrorKind::DriverMissing`] with no loader or no platform, and [`ErrorKind::NoDevice`] if no
/// platform has a device.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Device::all()?
        .into_iter()
        .enumerate()
        .map(|(index, device)| device.describe_as(index))
        .collect()
}

/// The address of a `cl_device_id`. A root device lasts for the process, and a sub-device for as
/// long as the queue that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Device(usize);

impl Device {
    pub(crate) fn new(raw: *mut c_void) -> Self {
        Self(raw as usize)
    }

    pub(crate) fn raw(self) -> *mut c_void {
        self.0 as *mut c_void
    }

    /// Every root device, of which there is at least one.
    fn all() -> Result<Vec<Self>> {
        // PoCL tells a thread that it has no device while another thread is starting it.
        static LISTING: Mutex<()> = Mutex::new(());
        let _alone = lock(&LISTING);

        #[cfg(windows)]
        load_from_system32()?;
        let (mut devices, mut refusal) = (Vec::new(), None);
        for platform in platform::get_platform_ids().during("clGetPlatformIDs")? {
            // A driver left behind by hardware that is gone must not hide the others.
            match cl::get_device_ids(platform, cl::CL_DEVICE_TYPE_ALL).during("clGetDeviceIDs") {
                Ok(found) => devices.extend(found.into_iter().map(Self::new)),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        if devices.is_empty() {
            let message = format!("no platform has a device; {INSTALL_A_DRIVER}");
            return Err(refusal.unwrap_or_else(|| error(ErrorKind::NoDevice, message)));
        }
        Ok(devices)
    }

    pub(crate) fn at(index: usize) -> Result<Self> {
        let all = Self::all()?;
        all.get(index).copied().ok_or_else(|| {
            let last = all.len() - 1;
            let message = format!(
                "there is no opencl:{index}, as the last device is opencl:{last}; \
                 `timemark devices` lists them"
            );
            error(ErrorKind::NoDevice, message)
        })
    }

    /// Refuses a device from before OpenCL 1.2, for whose markers the loader has no function to call.
    pub(crate) fn require_1_2(self) -> Result<()> {
        let version: String = self.query(cl::CL_DEVICE_VERSION)?;
        if ["OpenCL 1.0", "OpenCL 1.1"]
            .iter()
            .any(|old| version.starts_with(old))
        {
            let message =
                format!("the device has {version:?}; install a driver for OpenCL 1.2 or later");
            return Err(error(ErrorKind::DriverMissing, message));
        }
        Ok(())
    }

    /// The device that this one is a part of, or itself.
    pub(crate) fn root(self) -> Result<Self> {
        match self.query::<isize>(cl::CL_DEVICE_PARENT_DEVICE)? {
            0 => Ok(self),
            parent => Self(parent as usize).root(),
        }
    }

    pub(crate) fn platform(self) -> Result<*mut c_void> {
        Ok(self.query::<isize>(cl::CL_DEVICE_PLATFORM)? as *mut c_void)
    }

    pub(crate) fn tick(self) -> Result<Option<Duration>> {
        let ns: usize = self.query(cl::CL_DEVICE_PROFILING_TIMER_RESOLUTION)?;
        Ok((ns > 0).then(|| Duration::from_nanos(ns as u64)))
    }

    /// Describes a root device.
    pub(crate) fn describe(self) -> Result<DeviceInfo> {
        let index = Self::all()?.iter().position(|&device| device == self);
        self.describe_as(index.ok_or_else(|| {
            let message = "no platform lists the queue's device; use a queue from the same OpenCL \
                           library as opencl3, on a device that is not a custom one";
            error(ErrorKind::NoDevice, message)
        })?)
    }

    fn describe_as(self, index: usize) -> Result<DeviceInfo> {
        let is_cpu = self.query::<u64>(cl::CL_DEVICE_TYPE)? & cl::CL_DEVICE_TYPE_CPU != 0;
        let kind = if is_cpu {
            DeviceKind::Cpu
        } else {
            DeviceKind::Accelerator
        };
        let name: String = self.query(cl::CL_DEVICE_NAME)?;
        let version: String = self.query(cl::CL_DRIVER_VERSION)?;
        let platform: String =
            platform::get_platform_info(self.platform()?, platform::CL_PLATFORM_NAME)
                .during("clGetPlatformInfo")?
                .into();
        // GPU drivers may give the size of a nearer cache, which would make a flush too small.
        let cache_bytes: u64 = self.query(cl::CL_DEVICE_GLOBAL_MEM_CACHE_SIZE)?;
        Ok(
            DeviceInfo::new(format!("opencl:{index}"), name.trim(), kind)
                .with_memory_bytes(Some(self.query(cl::CL_DEVICE_GLOBAL_MEM_SIZE)?))
                .with_cache_bytes((is_cpu && cache_bytes > 0).then_some(cache_bytes))
                .with_driver(Some(format!("{} {}", platform.trim(), version.trim())))
                .with_stable_id(self.uuid()?),
        )
    }

    fn uuid(self) -> Result<Option<String>> {
        match cl::get_device_data(self.raw(), cl::CL_DEVICE_UUID_KHR) {
            // The driver lacks cl_khr_device_uuid.
            Err(CL_INVALID_VALUE) => Ok(None),
            bytes => Ok(uuid_text(&bytes.during("clGetDeviceInfo")?)),
        }
    }

    /// `T` must be the type that the specification gives `name`.
    fn query<T: From<cl3::info_type::InfoType>>(self, name: u32) -> Result<T> {
        cl::get_device_info(self.raw(), name)
            .during("clGetDeviceInfo")
            .map(T::from)
    }
}

/// Loads the ICD loader before opencl3 does, which would also look in the working folder and along
/// the PATH. It then gets this copy.
#[cfg(windows)]
fn load_from_system32() -> Result<()> {
    use libloading::os::windows::{LOAD_LIBRARY_SEARCH_SYSTEM32, Library};

    if std::env::var_os("OPENCL_DYLIB_PATH").is_some() {
        return Ok(());
    }
    // SAFETY: the loader's initializers need nothing from us.
    let loaded = unsafe { Library::load_with_flags("OpenCL.dll", LOAD_LIBRARY_SEARCH_SYSTEM32) };
    (loaded.map(std::mem::forget)).map_err(|_| crate::error::no_loader())
}

/// The usual 8-4-4-4-12 form, or `None` for the zeros of a driver that has no id to give.
pub(crate) fn uuid_text(bytes: &[u8]) -> Option<String> {
    let mut text = String::new();
    for (index, byte) in bytes.iter().enumerate() {
        let dash = if matches!(index, 4 | 6 | 8 | 10) {
            "-"
        } else {
            ""
        };
        let _ = write!(text, "{dash}{byte:02x}");
    }
    bytes.iter().any(|&byte| byte != 0).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uuid_is_grouped_and_a_nil_one_is_no_id() {
        let bytes: Vec<u8> = (0..16).collect();
        let text = uuid_text(&bytes).unwrap();
        assert_eq!(text, "00010203-0405-0607-0809-0a0b0c0d0e0f");
        assert_eq!(uuid_text(&[0; 16]), None);
    }
}
