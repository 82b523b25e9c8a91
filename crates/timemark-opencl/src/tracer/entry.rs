//! The ways in between a program and its drivers. A process keeps to the first that it takes.
//!
//! 1. A loader takes the library as a layer.
//! 2. A loader that knows no layers, such as that of NVIDIA's toolkit, tries it as a driver. It
//!    offers no platform, and puts our functions in the real drivers' tables. Unlike preloading,
//!    that reaches a program which opens its loader itself, and enters no other process.
//! 3. A program that holds timemark does the same to the drivers that it has loaded.

use std::ffi::c_void;
use std::os::unix::ffi::OsStrExt;
use std::panic::catch_unwind;
use std::sync::{LazyLock, OnceLock};

use opencl_sys::{self as cl, cl_layer};
use timemark_core::{Error, Result};

use super::onward::{AFTER_LAYER, is_dormant};
use super::table::{SLOTS, Table, answer};
use super::{commands, drivers, error, extensions, libraries, queues};

/// The variables that make a loader take in a library which has [`export_layer!`](crate::export_layer).
///
/// Each is a list of paths with `:` between them, at whose end the library's is to be added.
pub const LOADER_VARIABLES: [&str; 2] = ["OPENCL_LAYERS", "OCL_ICD_FILENAMES"];

/// Why a loader's work cannot be seen.
static REFUSAL: OnceLock<Error> = OnceLock::new();

static OURS: LazyLock<Table> = LazyLock::new(|| {
    let mut ours = Table::empty();
    commands::install(&mut ours);
    queues::install(&mut ours);
    extensions::install(&mut ours);
    ours
});

/// Exports what a loader looks for, from a library that is named in [`LOADER_VARIABLES`].
///
/// `$start` is a `fn()` that is called as a loader starts, perhaps more than once. It may start a
/// tracer, and must make no OpenCL call.
#[macro_export]
macro_rules! export_layer {
    ($start:expr) => {
        const _: () = {
            use ::std::ffi::c_void;

            #[unsafe(no_mangle)]
            unsafe extern "C" fn clGetLayerInfo(
                name: u32,
                room: usize,
                out: *mut c_void,
                size: *mut usize,
            ) -> i32 {
                // SAFETY: the arguments are the loader's.
                unsafe { $crate::layer_info(name, room, out, size) }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn clInitLayer(
                slots: u32,
                next: *const usize,
                our_slots: *mut u32,
                ours: *mut *const usize,
            ) -> i32 {
                let start: fn() = $start;
                // SAFETY: the arguments are the loader's.
                unsafe { $crate::enter_as_layer((slots, next), (our_slots, ours), start) }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn clInitLayerWithProperties(
                slots: u32,
                next: *const usize,
                our_slots: *mut u32,
                ours: *mut *const usize,
                _properties: *const u64,
            ) -> i32 {
                // SAFETY: the arguments are the loader's.
                unsafe { clInitLayer(slots, next, our_slots, ours) }
            }

            #[unsafe(no_mangle)]
            extern "C" fn clDeinitLayer() -> i32 {
                $crate::leave();
                0
            }

            /// A loader's first call to a driver. With no answer, it goes on to the next.
            #[unsafe(no_mangle)]
            extern "C" fn clGetExtensionFunctionAddress(_name: *const c_void) -> *mut c_void {
                $crate::enter_as_driver($start);
                ::std::ptr::null_mut()
            }
        };
    };
}

/// `clGetLayerInfo`.
///
/// # Safety
///
/// The arguments are a loader's.
pub unsafe fn layer_info(name: u32, room: usize, out: *mut c_void, size: *mut usize) -> i32 {
    let value: &[u8] = match name {
        cl_layer::CL_LAYER_API_VERSION => &cl_layer::CL_LAYER_API_VERSION_100.to_ne_bytes(),
        cl_layer::CL_LAYER_NAME => b"timemark\0",
        _ => return cl::CL_INVALID_VALUE,
    };
    // SAFETY: the caller's promise.
    unsafe { answer(value, room, out, size) }
}

/// `clInitLayer`.
///
/// # Safety
///
/// The arguments are a loader's.
pub unsafe fn enter_as_layer(
    (slots, next): (u32, *const usize),
    (our_slots, ours): (*mut u32, *mut *const usize),
    start: fn(),
) -> i32 {
    if next.is_null() || our_slots.is_null() || ours.is_null() {
        return cl::CL_INVALID_VALUE;
    }
    libraries::stay_loaded();
    if drivers::entered().next().is_some() {
        // Their tables lead here already.
        return cl::CL_INVALID_OPERATION;
    }
    // SAFETY: the loader says how long its table is.
    AFTER_LAYER.get_or_init(|| unsafe { Table::copy(next, slots as usize) });
    // SAFETY: the loader gave both places.
    unsafe { (*our_slots, *ours) = (slots.min(SLOTS as u32), OURS.slots().as_ptr()) };
    _ = catch_unwind(start);
    cl::CL_SUCCESS
}

/// Enters the drivers that a loader has loaded or is about to, unless it will take us as a layer.
///
/// NVIDIA's loader splits `OCL_ICD_FILENAMES` in place, so by now that shows only its first path.
pub fn enter_as_driver(start: fn()) {
    _ = catch_unwind(|| {
        libraries::stay_loaded();
        if libraries::loaders_take_layers() {
            return;
        }
        let entered = match AFTER_LAYER.get() {
            Some(_) => Err(error::closed_table("the process has a second loader")),
            None => drivers::enter(
                [drivers::newly_loaded(), drivers::installed()].concat(),
                &OURS,
            ),
        };
        if let Err(why) = entered {
            _ = REFUSAL.set(why);
        }
        start();
    });
}

/// Enters the drivers that are loaded and that no loader will give us. Returns how many are new.
pub(super) fn reach_loaded_drivers() -> Result<usize> {
    REFUSAL.get().cloned().map_or(Ok(()), Err)?;
    if AFTER_LAYER.get().is_some() || is_awaited() {
        return Ok(0);
    }
    drivers::enter(drivers::newly_loaded(), &OURS)
        .map_err(|why| REFUSAL.get_or_init(|| why).clone())
}

/// Whether a loader will take this library in when it starts.
fn is_awaited() -> bool {
    static IS_AWAITED: LazyLock<bool> = LazyLock::new(|| {
        let layers = std::env::var_os(LOADER_VARIABLES[0]).unwrap_or_default();
        let mut paths = layers.as_bytes().split(|&byte| byte == b':');
        libraries::own_path().is_some_and(|own| paths.any(|path| path == own.to_bytes()))
    });
    *IS_AWAITED
}

/// Tells whether a tracer that has started is of use: one that only waits for a driver is not.
///
/// # Errors
///
/// If nothing shows that the process uses OpenCL.
pub fn require_traced() -> Result<()> {
    match (is_dormant(), is_awaited()) {
        (true, false) => Err(error::unused()),
        (true, true) if !libraries::has_loader() => Err(error::not_yet_loaded()),
        _ => Ok(()),
    }
}
