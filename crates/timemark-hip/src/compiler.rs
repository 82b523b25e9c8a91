//! HIP has no text that every release loads, so hiprtc compiles the empty kernel for each device.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};
use std::ptr;
use std::sync::{Arc, Mutex};

use timemark_core::lock::lock;
use timemark_core::{Error, ErrorKind, Result};
use timemark_hip_sys::{self as sys, CallError, Hiprtc};

use crate::device::Device;
use crate::error::error;

pub(crate) const KERNEL: &CStr = c"timemark_empty";
const SOURCE: &CStr = c"extern \"C\" __global__ void timemark_empty() {}";

/// The code of [`KERNEL`] for `device`, or `None` where hiprtc is not installed.
pub(crate) fn empty_kernel(device: Device) -> Result<Option<Arc<[u8]>>> {
    static COMPILED: Mutex<BTreeMap<c_int, Arc<[u8]>>> = Mutex::new(BTreeMap::new());
    let (major, minor) = device.runtime.version;
    let Some(hiprtc) = sys::load_compiler(major, minor) else {
        return Ok(None);
    };
    let mut compiled = lock(&COMPILED);
    if let Some(code) = compiled.get(&device.index) {
        return Ok(Some(Arc::clone(code)));
    }
    // With no option it compiles for the current device.
    let code = device.bound(|| compile(hiprtc).map_err(cannot_compile))?;
    compiled.insert(device.index, Arc::clone(&code));
    Ok(Some(code))
}

fn compile(hiprtc: &Hiprtc) -> Result<Arc<[u8]>, CallError> {
    let (mut program, none) = (ptr::null_mut(), ptr::null());
    let (source, name) = (SOURCE.as_ptr(), c"timemark.hip".as_ptr());
    // SAFETY: both texts are terminated, and there are no headers.
    unsafe { hiprtc.hiprtcCreateProgram(&mut program, source, name, 0, none, none) }?;
    // SAFETY: the program is alive, and there are no options.
    let code = unsafe { hiprtc.hiprtcCompileProgram(program, 0, none) }.and_then(|()| {
        let mut bytes = 0;
        // SAFETY: the program is compiled, and the pointer is to a local.
        unsafe { hiprtc.hiprtcGetCodeSize(program, &mut bytes) }?;
        let mut code = vec![0_u8; bytes];
        // SAFETY: `code` has the size that hiprtc asked for.
        unsafe { hiprtc.hiprtcGetCode(program, code.as_mut_ptr().cast()) }?;
        Ok(code.into())
    });
    // SAFETY: the program is ours.
    let _ = unsafe { hiprtc.hiprtcDestroyProgram(&mut program) };
    code
}

fn cannot_compile(CallError { call, status }: CallError) -> Error {
    let message = "hiprtc cannot compile an empty kernel; install the comgr of this ROCm";
    error(ErrorKind::Unsupported, message).with_call(call, status.unwrap_or_default().into())
}
