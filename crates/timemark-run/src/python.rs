//! What PyTorch's hooks call for each module, as functions of Python's own. Through ctypes they
//! would add about 5 us to each.
//!
//! The library also loads where there is no Python, so it looks up the few calls that it needs.
//! All are of the stable ABI.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;
use std::{ptr, slice};

use crate::session::{Open, Place, with_session};

type Object = *mut c_void;
/// `METH_FASTCALL`.
type Function = unsafe extern "C" fn(Object, *const Object, isize) -> Object;
const FASTCALL: c_int = 0x80;

/// `PyMethodDef`.
#[repr(C)]
struct Method(*const c_char, Function, c_int, *const c_char);

struct Python {
    new_function: unsafe extern "C" fn(*const Method, Object, Object) -> Object,
    text: unsafe extern "C" fn(Object, *mut isize) -> *const u8,
    is_true: unsafe extern "C" fn(Object) -> c_int,
    to_address: unsafe extern "C" fn(Object) -> *mut Open,
    from_address: unsafe extern "C" fn(*mut Open) -> Object,
    clear_error: unsafe extern "C" fn(),
}

impl Python {
    #[expect(clippy::missing_transmute_annotations, reason = "the fields give them")]
    fn get() -> Option<&'static Self> {
        static PYTHON: OnceLock<Option<Python>> = OnceLock::new();
        let find = |name: &CStr| {
            // SAFETY: the name is terminated.
            ptr::NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
        };
        // SAFETY: each field has the type of that call.
        let load = || unsafe {
            Some(Self {
                new_function: transmute(find(c"PyCFunction_NewEx")?),
                text: transmute(find(c"PyUnicode_AsUTF8AndSize")?),
                is_true: transmute(find(c"PyObject_IsTrue")?),
                to_address: transmute(find(c"PyLong_AsVoidPtr")?),
                from_address: transmute(find(c"PyLong_FromVoidPtr")?),
                clear_error: transmute(find(c"PyErr_Clear")?),
            })
        };
        PYTHON.get_or_init(load).as_ref()
    }

    /// # Safety
    ///
    /// `call` is `None`, or what `open` returned and nothing has ended.
    unsafe fn region(&self, call: Object) -> *mut Open {
        // SAFETY: the caller's promise.
        match unsafe { (self.is_true)(call) } {
            // SAFETY: as above.
            1 => unsafe { (self.to_address)(call) },
            _ => ptr::null_mut(),
        }
    }
}

/// Gives `open(name, parent, _)` for 0, `close(call)` for 1, and else `cancel(call)`. A call is the
/// address of a region, as in `api`. The caller holds the GIL, and passes them nothing else.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_run_python_function(which: c_int) -> Object {
    let method: &'static Method = match which {
        0 => &const { Method(c"open".as_ptr(), open, FASTCALL, ptr::null()) },
        1 => &const { Method(c"close".as_ptr(), end::<false>, FASTCALL, ptr::null()) },
        _ => &const { Method(c"cancel".as_ptr(), end::<true>, FASTCALL, ptr::null()) },
    };
    // SAFETY: the method lives for ever, and belongs to no object and no module.
    let make = |python: &Python| unsafe {
        (python.new_function)(method, ptr::null_mut(), ptr::null_mut())
    };
    Python::get().map_or(ptr::null_mut(), make)
}

unsafe extern "C" fn open(_: Object, arguments: *const Object, _: isize) -> Object {
    let Some(python) = Python::get() else {
        return ptr::null_mut();
    };
    // SAFETY: the hooks pass a `str`, and a call or `None`. Python keeps the text meanwhile.
    unsafe {
        let mut bytes = 0;
        let text = (python.text)(*arguments, &mut bytes);
        // It has a lone surrogate.
        let name = if text.is_null() {
            (python.clear_error)();
            "?"
        } else {
            str::from_utf8_unchecked(slice::from_raw_parts(text, bytes as usize))
        };
        let parent = python.region(*arguments.add(1)).as_ref();
        let region = with_session(|session| {
            let under =
                |it: &Open| Place::Under(it.is_here().then(|| it.region.as_parent()).flatten());
            Box::into_raw(Box::new(
                session.open(name, parent.map_or(Place::Nested, under)),
            ))
        });
        (python.from_address)(region.unwrap_or_default())
    }
}

unsafe extern "C" fn end<const CANCELS: bool>(_: Object, call: *const Object, _: isize) -> Object {
    let Some(python) = Python::get() else {
        return ptr::null_mut();
    };
    // SAFETY: the hooks pass a call, once.
    unsafe {
        let region = python.region(*call);
        crate::api::timemark_run_close((!region.is_null()).then(|| Box::from_raw(region)), CANCELS);
        (python.from_address)(ptr::null_mut())
    }
}
