//! hiprtc. It keeps no counts, since it may be another library than the runtime.

use std::ffi::{CStr, c_char, c_int, c_void};

use crate::CODE_PREFIX;

const SUCCESS: c_int = 0;
const INVALID_PROGRAM: c_int = 4;
const COMPILATION_FAILED: c_int = 6;

struct Program {
    source: String,
    code: Option<String>,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcCreateProgram(
    out: &mut *mut Program,
    source: *const c_char,
    _name: *const c_char,
    _header_count: c_int,
    _headers: *const c_void,
    _header_names: *const c_void,
) -> c_int {
    // SAFETY: the source is a C string.
    let source = unsafe { CStr::from_ptr(source) }.to_string_lossy().into();
    *out = Box::into_raw(Box::new(Program { source, code: None }));
    SUCCESS
}

/// It knows one kind of program: a kernel with C's linkage and no arguments.
#[unsafe(no_mangle)]
extern "C" fn hiprtcCompileProgram(program: &mut Program, _: c_int, _: *const c_void) -> c_int {
    let kernel = program.source.strip_prefix("extern \"C\" __global__ void ");
    let name = kernel.and_then(|kernel| kernel.strip_suffix("() {}"));
    program.code = name.map(|name| format!("{CODE_PREFIX}{name}\0"));
    name.map_or(COMPILATION_FAILED, |_| SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetCodeSize(program: &Program, bytes: &mut usize) -> c_int {
    program.code.as_ref().map_or(INVALID_PROGRAM, |code| {
        *bytes = code.len();
        SUCCESS
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcGetCode(program: &Program, out: *mut u8) -> c_int {
    program.code.as_ref().map_or(INVALID_PROGRAM, |code| {
        // SAFETY: the caller has made room for the code's size.
        unsafe { out.copy_from(code.as_ptr(), code.len()) };
        SUCCESS
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcDestroyProgram(program: &mut Option<Box<Program>>) -> c_int {
    program.take().map_or(INVALID_PROGRAM, |_| SUCCESS)
}
