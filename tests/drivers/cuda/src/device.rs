use std::ffi::{c_int, c_uint};
use std::ptr;

use timemark_sim::setting;

use crate::cupti::{Change, changed};
use crate::status::{Fault, Result, exports, give};

pub(crate) const MEMORY_BYTES: usize = 16 << 30;
const L2_CACHE_SIZE: c_int = 38;

fn devices() -> c_int {
    setting("DEVICES").unwrap_or(2.0) as c_int
}

pub(crate) fn check(device: c_int) -> Result<c_int> {
    let known = (0..devices()).contains(&device).then_some(device);
    known.ok_or_else(|| Fault::INVALID_DEVICE.blame(format_args!("no device {device}")))
}

exports! {
    fn cuInit(flags: c_uint) {
        crate::tool::inject();
        match (flags, devices()) {
            (1.., _) => Err(Fault::INVALID_VALUE.blame("flags for cuInit")),
            (_, 0) => Err(Fault::NO_DEVICE),
            _ => Ok(()),
        }?;
        changed(Change::DriverStarted, ptr::null_mut(), ptr::null_mut());
        Ok(())
    }

    fn cuDriverGetVersion(version: Option<&mut c_int>) {
        let built = if cfg!(feature = "recent") { 13_000 } else { 11_080 };
        give(version, setting("VERSION").map_or(built, |set| set as c_int))
    }

    fn cuDeviceGetCount(count: Option<&mut c_int>) {
        give(count, devices())
    }

    fn cuDeviceGet(device: Option<&mut c_int>, ordinal: c_int) {
        give(device, check(ordinal)?)
    }

    fn cuDeviceGetName(name: *mut u8, length: c_int, device: c_int) {
        let text = format!("Stand-in GPU {}\0", check(device)?);
        // SAFETY: the caller's buffer holds `length` bytes.
        unsafe { name.copy_from(text.as_ptr(), text.len().min(length as usize)) };
        Ok(())
    }

    fn cuDeviceGetUuid(uuid: Option<&mut [u8; 16]>, device: c_int) {
        let own = 0xa0 + check(device)? as u8;
        give(uuid, [setting("MIG").map_or(own, |_| 0x77); 16])
    }

    fn cuDeviceGetUuid_v2(uuid: Option<&mut [u8; 16]>, device: c_int) {
        give(uuid, [0xa0 + check(device)? as u8; 16])
    }

    fn cuDeviceGetAttribute(value: Option<&mut c_int>, attribute: c_int, device: c_int) {
        check(device)?;
        give(value, if attribute == L2_CACHE_SIZE { 4 << 20 } else { 0 })
    }

    fn cuDeviceTotalMem_v2(bytes: Option<&mut usize>, device: c_int) {
        check(device)?;
        give(bytes, MEMORY_BYTES)
    }
}
