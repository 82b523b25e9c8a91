use std::cell::Cell;
use std::ffi::{c_int, c_uint};

use timemark_sim::{add, exports, setting};

use super::status::*;

thread_local! {
    static CURRENT: Cell<c_int> = const { Cell::new(0) };
}

fn count() -> Result<c_int> {
    Some(setting("DEVICES").unwrap_or(2.0) as c_int)
        .filter(|&count| count > 0)
        .ok_or(NO_DEVICE)
}

fn require(index: c_int) -> Result {
    if !(0..count()?).contains(&index) {
        return blame(INVALID_DEVICE, format_args!("there is no device {index}"));
    }
    Ok(())
}

pub(crate) fn current() -> c_int {
    CURRENT.get()
}

/// The current device, for a new resource.
pub(crate) fn for_new_resource() -> c_int {
    add(&format!("created_on.{}", current()), 1);
    current()
}

pub(crate) fn can_wait_on_value() -> bool {
    setting("NO_WAIT_ON_VALUE").is_none()
}

exports! {
    call;

    fn hipInit(flags: c_uint) {
        match flags {
            0 => count().map(drop),
            _ => blame(INVALID_VALUE, "flags for hipInit"),
        }
    }

    fn hipRuntimeGetVersion(out: Out<c_int>) {
        let own = if RECENT { 70_125_424 } else { 50_221_153 };
        give(out, setting("VERSION").map_or(own, |version| version as c_int))
    }

    fn hipGetDeviceCount(out: Out<c_int>) {
        give(out, count()?)
    }

    fn hipGetDevice(out: Out<c_int>) {
        give(out, current())
    }

    fn hipSetDevice(index: c_int) {
        add("selections", 1);
        require(index).map(|()| CURRENT.set(index))
    }

    fn hipDeviceGetName(out: *mut u8, room: c_int, index: c_int) {
        require(index)?;
        let name = format!("Stand-in AMD GPU {index}\0");
        if name.len() as c_int > room {
            return blame(INVALID_VALUE, "no room for the device's name");
        }
        // SAFETY: the caller has that much room.
        unsafe { out.copy_from(name.as_ptr(), name.len()) };
        Ok(())
    }

    fn hipDeviceTotalMem(out: Out<usize>, index: c_int) {
        require(index)?;
        give(out, 64 << 30)
    }

    fn hipDeviceGetUuid(out: Out<[u8; 16]>, index: c_int) {
        require(index)?;
        give(out, if index == 0 { *b"0123456789abcdef" } else { *b"XX\0\0\0\0\0\0\0\0\0\0\0\0\0\0" })
    }

    fn hipDeviceGetAttribute(out: Out<c_int>, attribute: c_int, index: c_int) {
        require(index)?;
        let architecture = setting("GFX").unwrap_or(908.0) as c_int;
        match attribute {
            19 => give(out, 8 << 20),
            23 => give(out, architecture / 100),
            61 => give(out, architecture / 10 % 10),
            10_013 => give(out, can_wait_on_value().into()),
            _ => blame(INVALID_VALUE, "an unknown attribute"),
        }
    }
}
