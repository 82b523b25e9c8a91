//! What PyTorch's hooks call, as functions of Python's own. Through ctypes they
//! would add about 5 us to each.
//!
//! The library also loads where there is no Python, so it looks up the few calls that it needs.
//! All are of the stable ABI.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;
use std::{ptr, slice};

use crate::api::timemark_run_close;
use crate::session::{Open, Place, Session, with_session};

type Object = *mut c_void;
/// `METH_FASTCALL`.
type Function = unsafe extern "C" fn(Object, *const Object, isize) -> Object;
const FASTCALL: c_int = 0x80;
/// The hooks' number among those that may end steps.
const HOOKS: u64 = 1;

/// `PyMethodDef`.
#[repr(C)]
struct Method(*const c_char, Function, c_int, *const c_char);

struct Python {
    new_function: unsafe extern "C" fn(*const Method, Object, Object) -> Object,
    text: unsafe extern "C" fn(Object, *mut isize) -> *const u8,
    is_true: unsafe extern "C" fn(Object) -> c_int,
    to_number: unsafe extern "C" fn(Object) -> usize,
    from_number: unsafe extern "C" fn(usize) -> Object,
    leave_gil: unsafe extern "C" fn() -> *mut c_void,
    take_gil: unsafe extern "C" fn(*mut c_void),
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
                to_number: transmute(find(c"PyLong_AsVoidPtr")?),
                from_number: transmute(find(c"PyLong_FromVoidPtr")?),
                leave_gil: transmute(find(c"PyEval_SaveThread")?),
                take_gil: transmute(find(c"PyEval_RestoreThread")?),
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
            1 => ptr::with_exposed_provenance_mut(unsafe { (self.to_number)(call) }),
            _ => ptr::null_mut(),
        }
    }

    /// # Safety
    ///
    /// `name` is a `str` that is alive for `'a`.
    unsafe fn name<'a>(&self, name: Object) -> &'a str {
        let mut bytes = 0;
        // SAFETY: the caller's promise, and Python keeps the text as long as its `str`.
        unsafe {
            let text = (self.text)(name, &mut bytes);
            // It has a lone surrogate.
            if text.is_null() {
                (self.clear_error)();
                return "?";
            }
            str::from_utf8_unchecked(slice::from_raw_parts(text, bytes as usize))
        }
    }

    /// # Safety
    ///
    /// As for [`region`](Self::region).
    unsafe fn end(&self, call: Object, is_cancelled: bool) -> usize {
        // SAFETY: the caller's promise, and `kept` made it of a box.
        let region = unsafe { self.region(call).as_mut().map(|it| Box::from_raw(it)) };
        timemark_run_close(region, is_cancelled);
        0
    }

    /// # Safety
    ///
    /// The caller holds the GIL.
    unsafe fn without_gil(&self, work: fn(&'static Session, u64)) -> usize {
        // SAFETY: the caller's promise, and no panic leaves `with_session`.
        unsafe {
            let state = (self.leave_gil)();
            with_session(|session| work(session, HOOKS));
            (self.take_gil)(state);
        }
        0
    }
}

/// A call, as the hooks hold it: the address of its region, or 0.
fn kept(open: impl FnOnce(&Session) -> Option<Open>) -> usize {
    let open = with_session(open).flatten();
    open.map_or(0, |open| Box::into_raw(Box::new(open)).expose_provenance())
}

fn told(ask: impl FnOnce(&Session) -> bool) -> usize {
    (with_session(ask) == Some(true)).into()
}

/// The [`Method`] of that name, whose `$body` gives a number.
macro_rules! method {
    ($name:literal, |$python:ident $(, $argument:ident)*| $body:expr) => {{
        unsafe extern "C" fn call(_: Object, mut _given: *const Object, _: isize) -> Object {
            // SAFETY: the hooks hold the GIL, and pass what their `Recorder` says.
            Python::get().map_or(ptr::null_mut(), |$python| unsafe {
                $(let $argument = *_given; _given = _given.add(1);)*
                ($python.from_number)($body)
            })
        }
        Method($name.as_ptr(), call, FASTCALL, ptr::null())
    }};
}

const METHODS: &[Method] = &[
    method!(c"open", |python, name, parent| kept(|session| {
        let under = |it: &Open| Place::Under(it.is_here().then(|| it.region.as_parent()).flatten());
        let place = python.region(parent).as_ref().map_or(Place::Nested, under);
        Some(session.open(python.name(name), place))
    })),
    method!(c"open_hidden", |python, name| kept(|session| {
        let mut open = session.open(python.name(name), Place::Nested);
        if open.hide_inside() {
            return Some(open);
        }
        open.cancel();
        None
    })),
    method!(c"close", |python, call| python.end(call, false)),
    method!(c"cancel", |python, call| python.end(call, true)),
    method!(c"hide_inside", |python, call| {
        let open = python.region(call).as_mut();
        told(|_| open.is_some_and(Open::hide_inside))
    }),
    method!(c"add_cost", |python, ns| {
        with_session(|session| session.track.add_cost((python.to_number)(ns) as u64));
        0
    }),
    method!(c"step", |python| python.without_gil(Session::step)),
    // All before is start-up, and leaves the profile. So do the regions that are open.
    method!(c"begin_steps", |python| python
        .without_gil(Session::begin_steps)),
    // False outside the window that the command's options choose.
    method!(c"is_recording", |python| told(|session| session
        .profiler
        .is_enabled())),
];

/// Gives the function of that `name`. The caller holds the GIL.
#[unsafe(no_mangle)]
unsafe extern "C" fn timemark_run_python_function(name: *const c_char) -> Object {
    // SAFETY: the names are terminated, and a method lives for ever, in no object and no module.
    let make = |python: &Python| unsafe {
        let method = (METHODS.iter()).find(|it| CStr::from_ptr(it.0) == CStr::from_ptr(name))?;
        Some((python.new_function)(
            method,
            ptr::null_mut(),
            ptr::null_mut(),
        ))
    };
    Python::get().and_then(make).unwrap_or_default()
}
