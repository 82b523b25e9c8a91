//! Listing and describing devices, and making one current.

use std::ffi::{CStr, c_int};
use std::fmt;

use cnrt_sys::Generation::{Legacy, Modern};
use cnrt_sys::{CNRT_ATTRIBUTE_L2_BYTES, CNRT_ATTRIBUTE_MEMORY_MIB, cnrtDev_t};
use timemark_core::{DeviceInfo, DeviceKind, ErrorKind, Result};

use crate::error::{NO_DEVICE_CURE, error};
use crate::runtime::{Runtime, call};

/// Describes every MLU, as `mlu:0`, `mlu:1` and so on. It makes none current, and waits for none.
///
/// # Errors
///
/// If CNRT cannot be loaded, or finds no device.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    let runtime = Runtime::get()?;
    (0..count(runtime)?)
        .map(|index| Device::new(runtime, index)?.describe())
        .collect()
}

fn count(runtime: &Runtime) -> Result<c_int> {
    let mut count = 0;
    // SAFETY: the pointer is valid for a write.
    unsafe { call!(runtime, cnrtGetDeviceCount(&mut count)) }?;
    if count == 0 {
        let message = format!("CNRT found no device; {NO_DEVICE_CURE}");
        return Err(error(ErrorKind::NoDevice, message));
    }
    Ok(count.cast_signed())
}

#[derive(Clone, Copy)]
pub(crate) struct Device {
    pub(crate) runtime: &'static Runtime,
    index: c_int,
    /// What makes it current: a handle in legacy CNRT, and the index in modern.
    selector: cnrtDev_t,
}

impl Device {
    pub(crate) fn at(index: usize) -> Result<Self> {
        let runtime = Runtime::get()?;
        let count = count(runtime)?;
        match c_int::try_from(index) {
            Ok(index) if index < count => Self::new(runtime, index),
            _ => {
                let last = count - 1;
                let message = format!("there is no mlu:{index}; the last device is mlu:{last}");
                Err(error(ErrorKind::NoDevice, message))
            }
        }
    }

    /// The calling thread's current device.
    pub(crate) fn current() -> Result<Self> {
        let runtime = Runtime::get()?;
        let count = count(runtime)?;
        let current = current_selector(runtime)?;
        for index in 0..count {
            let device = Self::new(runtime, index)?;
            if Some(device.selector) == current {
                return Ok(device);
            }
        }
        let message = "this thread has no current device; make the queue's device current first";
        Err(error(ErrorKind::Misuse, message))
    }

    fn new(runtime: &'static Runtime, index: c_int) -> Result<Self> {
        let mut selector = index as cnrtDev_t;
        if runtime.generation == Legacy {
            // SAFETY: the pointer is valid for a write.
            unsafe { call!(runtime, cnrtGetDeviceHandle(&mut selector, index)) }?;
        }
        Ok(Self {
            runtime,
            index,
            selector,
        })
    }

    /// Runs `calls` with this device current, then restores the thread's own.
    pub(crate) fn bound<T>(self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let previous = current_selector(self.runtime)?;
        if previous == Some(self.selector) {
            return calls();
        }
        select(self.runtime, self.selector)?;
        let result = calls();
        let restored = previous.map_or(Ok(()), |previous| select(self.runtime, previous));
        result.and_then(|value| restored.map(|()| value))
    }

    /// The same for `calls` that wait, allocate or free. It leaves other queues' captures intact.
    pub(crate) fn bound_beside_capture<T>(self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.bound(|| self.runtime.beside_capture(calls))
    }

    pub(crate) fn describe(self) -> Result<DeviceInfo> {
        let id = format!("mlu:{}", self.index);
        Ok(DeviceInfo::new(id, self.name()?, DeviceKind::Accelerator)
            .with_memory_bytes(
                self.attribute(CNRT_ATTRIBUTE_MEMORY_MIB)
                    .map(|mib| mib << 20),
            )
            .with_cache_bytes(self.attribute(CNRT_ATTRIBUTE_L2_BYTES))
            .with_driver(self.runtime.version().ok()))
    }

    fn name(self) -> Result<String> {
        /// Room for the struct of any release, which starts with the name.
        #[repr(align(8))]
        struct Properties([u8; 4096]);

        let Self { runtime, index, .. } = self;
        let mut properties = Properties([0; 4096]);
        let out = properties.0.as_mut_ptr().cast();
        if runtime.generation == Legacy {
            // SAFETY: `out` is aligned, and far larger than the struct.
            unsafe { call!(runtime, cnrtGetDeviceInfo(out, index)) }
        } else if runtime.cnrt.cnrtGetDeviceProperties_V3.is_ok() {
            // SAFETY: as above.
            unsafe { call!(runtime, cnrtGetDeviceProperties_V3(out, index)) }
        } else if runtime.cnrt.cnrtGetDeviceProperties_V2.is_ok() {
            // SAFETY: as above.
            unsafe { call!(runtime, cnrtGetDeviceProperties_V2(out, index)) }
        } else {
            // SAFETY: as above.
            unsafe { call!(runtime, cnrtGetDeviceProperties(out, index)) }
        }?;
        let name = CStr::from_bytes_until_nul(&properties.0).unwrap_or_default();
        Ok(name.to_string_lossy().into())
    }

    /// A size, where this release and device tell it.
    fn attribute(self, attribute: c_int) -> Option<u64> {
        let mut value = 0;
        // SAFETY: the pointer is valid for a write.
        unsafe {
            call!(
                self.runtime,
                cnrtDeviceGetAttribute(&mut value, attribute, self.index)
            )
        }
        .ok()?;
        u64::try_from(value).ok().filter(|&size| size > 0)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mlu:{}", self.index)
    }
}

fn current_selector(runtime: &Runtime) -> Result<Option<cnrtDev_t>> {
    match runtime.generation {
        Legacy => {
            let mut handle = 0;
            // SAFETY: the pointer is valid for a write.
            let asked = unsafe { call!(runtime, cnrtGetCurrentDevice(&mut handle)) };
            // A thread starts with no device, and the status for that is not documented.
            Ok(asked.ok().map(|()| handle))
        }
        Modern => {
            let mut index = 0;
            // SAFETY: the pointer is valid for a write.
            unsafe { call!(runtime, cnrtGetDevice(&mut index)) }?;
            Ok(index.try_into().ok())
        }
    }
}

fn select(runtime: &Runtime, selector: cnrtDev_t) -> Result<()> {
    match runtime.generation {
        // SAFETY: CNRT gave us this handle.
        Legacy => unsafe { call!(runtime, cnrtSetCurrentDevice(selector)) },
        // SAFETY: it takes no pointer.
        Modern => unsafe { call!(runtime, cnrtSetDevice(selector as c_int)) },
    }
}
