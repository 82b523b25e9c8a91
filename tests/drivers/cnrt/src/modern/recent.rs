//! What 6.14 has, and an older release may lack.

use std::ffi::{c_int, c_void};
use std::ptr;

use timemark_sim::setting;

use super::Out;
use crate::device;
use crate::queue::{self, Handle, Queue};
use crate::status::{Fault, Used, call, call_on, give};

#[unsafe(no_mangle)]
extern "C" fn cnrtGetDeviceProperties_V3(out: Option<&mut [u8; 584]>, index: c_int) -> c_int {
    call("cnrtGetDeviceProperties_V3", || {
        device::describe(out, index)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cnrtDeviceGetAttribute(out: Out, attribute: c_int, index: c_int) -> c_int {
    call("cnrtDeviceGetAttribute", || {
        device::valid(index)?;
        match attribute {
            0x301 => give(out, 2 << 20),
            0x405 => give(out, 24 << 10),
            _ => Err(Fault::INVALID.blame("an unknown attribute")),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cnrtQueueIsCapturing(handle: Handle, out: Out) -> c_int {
    call_on("cnrtQueueIsCapturing", &[Used::Queue(handle)], || {
        Queue::get(handle)?;
        give(out, queue::is_capturing().into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cnrtThreadExchangeQueueCaptureMode(mode: &mut c_int) -> c_int {
    call("cnrtThreadExchangeQueueCaptureMode", || {
        *mode = queue::CAPTURE_MODE.replace(*mode);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cnrtInvokeHostFunc(
    handle: Handle,
    function: extern "C" fn(*mut c_void),
    data: *mut c_void,
) -> c_int {
    call_on("cnrtInvokeHostFunc", &[Used::Queue(handle)], || {
        if setting("NO_HOST_FUNCTIONS").is_some() {
            return Err(Fault(100_050));
        }
        let data = data.expose_provenance();
        let function = move || function(ptr::with_exposed_provenance_mut(data));
        Queue::get(handle)?.steps.host_function(function);
        Ok(())
    })
}
