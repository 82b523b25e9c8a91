//! Modules of one kernel, which takes 1 us. A function's handle is its module's.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::sync::Mutex;
use std::time::Duration;

use timemark_sim::{Handles, Stamp, exports, lock};

use super::device;
use super::status::*;
use super::stream::{Stream, unsafe_in_capture};
use crate::CODE_PREFIX;

struct Module {
    device: c_int,
    kernel: String,
    last_launch: Mutex<Option<Stamp>>,
}

static MODULES: Handles<Module> = Handles::new("module");

exports! {
    call;

    fn hipModuleLoadData(out: Out<Handle>, code: *const c_char) {
        unsafe_in_capture("loading code")?;
        // SAFETY: the compiler's code is a C string.
        let code = unsafe { CStr::from_ptr(code) }.to_string_lossy();
        let Some(kernel) = code.strip_prefix(CODE_PREFIX).map(String::from) else {
            return blame(INVALID_VALUE, "code that the compiler did not make");
        };
        let (device, last_launch) = (device::for_new_resource(), Mutex::default());
        give(out, MODULES.insert(Module { device, kernel, last_launch }))
    }

    fn hipModuleUnload(handle: Handle) {
        unsafe_in_capture("unloading code")?;
        match &*lock(&MODULES.remove(handle).ok_or(INVALID_HANDLE)?.last_launch) {
            Some(launch) if launch.times().is_none() => blame(ILLEGAL_STATE, "the code is running"),
            _ => Ok(()),
        }
    }

    fn hipModuleGetFunction(out: Out<Handle>, handle: Handle, name: *const c_char) {
        // SAFETY: the name is a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        match MODULES.get(handle).ok_or(INVALID_HANDLE)?.kernel == name {
            true => give(out, handle),
            false => Err(NOT_FOUND),
        }
    }

    fn hipModuleLaunchKernel(
        function: Handle,
        _grid_x: c_uint, _grid_y: c_uint, _grid_z: c_uint,
        _block_x: c_uint, _block_y: c_uint, _block_z: c_uint,
        _shared_bytes: c_uint,
        stream: Handle,
        _arguments: Handle, _extra: Handle,
    ) {
        let (module, stream) = (MODULES.get(function).ok_or(INVALID_HANDLE)?, Stream::for_work(stream)?);
        if module.device != stream.device {
            return blame(INVALID_HANDLE, "a kernel on another device's stream");
        }
        stream.steps.work(Duration::from_micros(1));
        *lock(&module.last_launch) = Some(stream.steps.stamp());
        Ok(())
    }
}
