//! Listing and describing devices, and making one current.

use std::ffi::{CStr, c_int};
use std::fmt;

use timemark_core::{DeviceInfo, DeviceKind, ErrorKind, Result};
use timemark_hip_sys::{ATTRIBUTE_L2_BYTES, ATTRIBUTE_MAJOR, ATTRIBUTE_MINOR, Hip};

use crate::error::{NO_DEVICE_CURE, error};
use crate::runtime::{Called, Runtime};

/// HIP tells only the L2's size. Behind it gfx94x and gfx95x, the Instinct MI300 and MI350 series,
/// have this much Infinity Cache. Other cards have at most half as much, which the least
/// flush of a benchmark outsizes.
const MI300_CACHE_BYTES: u64 = 256 << 20;

/// Describes every AMD GPU, as `hip:0`, `hip:1` and so on. It makes none current.
///
/// # Errors
///
/// If HIP cannot be loaded, or finds no device.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    let runtime = Runtime::get()?;
    (0..count(runtime)?)
        .map(|index| Device { runtime, index }.describe())
        .collect()
}

fn count(runtime: &Runtime) -> Result<c_int> {
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    runtime.check(unsafe { runtime.hip.hipGetDeviceCount(&mut count) })?;
    if count < 1 {
        let message = format!("HIP found no device; {NO_DEVICE_CURE}");
        return Err(error(ErrorKind::NoDevice, message));
    }
    Ok(count)
}

#[derive(Clone, Copy)]
pub(crate) struct Device {
    pub(crate) runtime: &'static Runtime,
    pub(crate) index: c_int,
}

impl Device {
    pub(crate) fn at(wanted: usize) -> Result<Self> {
        let runtime = Runtime::get()?;
        let last = count(runtime)? - 1;
        let index = c_int::try_from(wanted).ok().filter(|&index| index <= last);
        index.map(|index| Self { runtime, index }).ok_or_else(|| {
            let message = format!("there is no hip:{wanted}; the last device is hip:{last}");
            error(ErrorKind::NoDevice, message)
        })
    }

    /// The calling thread's current device, which begins as the first.
    pub(crate) fn current(runtime: &'static Runtime) -> Result<Self> {
        let mut index = 0;
        // SAFETY: the pointer is to a local.
        runtime.check(unsafe { runtime.hip.hipGetDevice(&mut index) })?;
        Ok(Self { runtime, index })
    }

    /// Runs `calls` with this device current, then restores the thread's own.
    pub(crate) fn bound<T>(self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let previous = Self::current(self.runtime)?;
        if previous.index == self.index {
            return calls();
        }
        self.select()?;
        let result = calls();
        let restored = previous.select();
        result.and_then(|value| restored.map(|()| value))
    }

    /// Makes one call with this device current.
    pub(crate) fn call(self, call: impl FnOnce(&Hip) -> Called) -> Result<()> {
        self.bound(|| self.runtime.check(call(self.runtime.hip)))
    }

    /// Makes one call that allocates, frees or loads, and leaves any capture intact.
    pub(crate) fn call_beside_capture(self, call: impl FnOnce(&Hip) -> Called) -> Result<()> {
        self.runtime.beside_capture(|| self.call(call))
    }

    fn select(self) -> Result<()> {
        // SAFETY: it takes no pointer.
        (self.runtime).check(unsafe { self.runtime.hip.hipSetDevice(self.index) })
    }

    pub(crate) fn describe(self) -> Result<DeviceInfo> {
        let name = self.name()?;
        let cache_bytes = match [ATTRIBUTE_MAJOR, ATTRIBUTE_MINOR].map(|part| self.attribute(part))
        {
            // Not by name, which is often only "AMD Radeon Graphics".
            [Some(9), Some(4..)] => Some(MI300_CACHE_BYTES),
            _ => self.attribute(ATTRIBUTE_L2_BYTES),
        };
        Ok(
            DeviceInfo::new(format!("{self:?}"), name, DeviceKind::Accelerator)
                .with_memory_bytes(self.memory_bytes())
                .with_cache_bytes(cache_bytes)
                .with_stable_id(self.uuid())
                .with_driver(Some(self.runtime.name())),
        )
    }

    fn name(self) -> Result<String> {
        let (hip, mut bytes) = (self.runtime.hip, [0_u8; 257]);
        // SAFETY: there is room for 256 bytes, and for a terminator after them.
        let named = unsafe { hip.hipDeviceGetName(bytes.as_mut_ptr().cast(), 256, self.index) };
        self.runtime.check(named)?;
        let name = CStr::from_bytes_until_nul(&bytes).unwrap_or_default();
        Ok(match name.to_string_lossy().trim() {
            // A card that is newer than the system's list of names.
            "" => "AMD GPU".into(),
            name => name.into(),
        })
    }

    fn memory_bytes(self) -> Option<u64> {
        let mut bytes = 0;
        // SAFETY: the pointer is to a local.
        let told = unsafe { self.runtime.hip.hipDeviceTotalMem(&mut bytes, self.index) };
        self.runtime.check(told).ok().map(|()| bytes as u64)
    }

    /// As `rocminfo` writes it. HIP gives the digits as text, and other bytes where there are none.
    fn uuid(self) -> Option<String> {
        let mut digits = [0; 16];
        // SAFETY: the pointer is to a local.
        let told = unsafe { self.runtime.hip.hipDeviceGetUuid(&mut digits, self.index) };
        (self.runtime.check(told).is_ok() && digits.iter().all(u8::is_ascii_hexdigit))
            .then(|| format!("GPU-{}", digits.escape_ascii()))
    }

    /// An attribute, where HIP tells it and it is above zero.
    pub(crate) fn attribute(self, attribute: c_int) -> Option<u64> {
        let (hip, mut value) = (self.runtime.hip, 0);
        // SAFETY: the pointer is to a local.
        let told = unsafe { hip.hipDeviceGetAttribute(&mut value, attribute, self.index) };
        self.runtime.check(told).ok()?;
        u64::try_from(value).ok().filter(|&value| value > 0)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hip:{}", self.index)
    }
}
