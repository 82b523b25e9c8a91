use std::cell::Cell;
use std::ffi::{c_int, c_uint};

use timemark_sim::{add, setting};

use crate::status::{Fault, MODERN, Result, call, give};

thread_local! {
    static CURRENT: Cell<Option<c_int>> = const { Cell::new(if MODERN { Some(0) } else { None }) };
}

fn count() -> Result<c_int> {
    match setting("DEVICES").unwrap_or(2.0) as c_int {
        0 => Err(Fault::NO_DEVICE),
        count => Ok(count),
    }
}

pub(crate) fn valid(index: c_int) -> Result<c_int> {
    if (0..count()?).contains(&index) {
        Ok(index)
    } else {
        Err(Fault::BAD_ORDINAL.blame(format_args!("there is no device {index}")))
    }
}

pub(crate) fn set(index: c_int) -> Result {
    add("selections", 1);
    CURRENT.set(Some(valid(index)?));
    Ok(())
}

pub(crate) fn current() -> Result<c_int> {
    CURRENT.get().ok_or(Fault::NO_DEVICE)
}

/// The current device, for a new resource. These are counted as `created_on.<index>`.
pub(crate) fn for_new_resource() -> Result<c_int> {
    let index = current().map_err(|fault| fault.blame("no device is current"))?;
    add(&format!("created_on.{index}"), 1);
    Ok(index)
}

pub(crate) fn require_current(index: c_int) -> Result {
    if CURRENT.get() == Some(index) {
        Ok(())
    } else {
        Err(Fault::OTHER_DEVICE.blame(format_args!("device {index} is not current")))
    }
}

/// Writes all `N` bytes of a struct that starts with the device's name.
pub(crate) fn describe<const N: usize>(out: Option<&mut [u8; N]>, index: c_int) -> Result {
    let name = format!("Stand-in MLU {}\0", valid(index)?);
    let mut bytes = [0xAA; N];
    bytes[..name.len()].copy_from_slice(name.as_bytes());
    give(out, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn cnrtGetDeviceCount(out: Option<&mut c_uint>) -> c_int {
    call("cnrtGetDeviceCount", || give(out, count()?.cast_unsigned()))
}
