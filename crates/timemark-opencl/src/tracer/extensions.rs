//! Our functions for the extensions that make queues or enqueue work. A program asks its platform
//! for these by name.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

use opencl_sys as cl;

use super::commands::{COPY, FILL, MIGRATE, enqueue};
use super::hub::Hub;
use super::onward::next;
use super::table::{Handle, Table};
use super::{error, queues};

/// How many drivers may have one extension. Each needs a function of ours, to find its own.
const COPIES: usize = 4;

type In = *const c_void;

pub(super) fn install(ours: &mut Table) {
    ours.0.clGetExtensionFunctionAddressForPlatform = Some(address);
}

unsafe extern "C" fn address(platform: Handle, name: *const c_char) -> *mut c_void {
    let find = next(platform).0.clGetExtensionFunctionAddressForPlatform;
    // SAFETY: the arguments are the program's.
    let real = find.map_or_else(Handle::default, |find| unsafe { find(platform, name) });
    if real.is_null() || name.is_null() {
        return real;
    }
    // SAFETY: the program gave a terminated string.
    let name = unsafe { CStr::from_ptr(name) };
    wrap(name.to_bytes(), real as usize).map_or(real, |ours| ours.cast_mut().cast())
}

/// In each body, the name before the bars is the driver's function.
macro_rules! extensions {
    ($($name:literal, $real:ident |$($argument:ident: $type:ty),*| -> $result:ty $body:block)*) => {
        fn wrap(name: &[u8], real: usize) -> Option<*const ()> {
            match name {
                $($name => {
                    type Function = unsafe extern "C" fn($($type),*) -> $result;
                    static REAL: [OnceLock<usize>; COPIES] = [const { OnceLock::new() }; COPIES];
                    unsafe extern "C" fn ours<const N: usize>($($argument: $type),*) -> $result {
                        // SAFETY: a platform gave the address for this name.
                        let $real = unsafe { transmute::<usize, Function>(*REAL[N].wait()) };
                        // SAFETY: the arguments are the program's.
                        unsafe { $body }
                    }
                    let copy = REAL.iter().position(|slot| *slot.get_or_init(|| real) == real)?;
                    let all: [Function; COPIES] = [ours::<0>, ours::<1>, ours::<2>, ours::<3>];
                    Some(all[copy] as *const ())
                })*
                _ => None,
            }
        }
    };
}

extensions! {
    b"clCreateCommandQueueWithPropertiesKHR",
    real |context: Handle, device: Handle, list: *const u64, code: *mut i32| -> Handle {
        queues::create_from_list(real, (context, device), list, code)
    }
    b"clEnqueueMemcpyINTEL",
    real |queue: Handle, blocks: u32, to: In, from: In, size: usize,
          waits: u32, list: In, event: *mut Handle| -> i32 {
        enqueue(queue, COPY, event, |it| real(queue, blocks, to, from, size, waits, list, it))
    }
    b"clEnqueueMemFillINTEL",
    real |queue: Handle, to: In, pattern: In, width: usize, size: usize,
          waits: u32, list: In, event: *mut Handle| -> i32 {
        enqueue(queue, FILL, event, |it| real(queue, to, pattern, width, size, waits, list, it))
    }
    b"clEnqueueMemsetINTEL",
    real |queue: Handle, to: In, value: i32, size: usize,
          waits: u32, list: In, event: *mut Handle| -> i32 {
        enqueue(queue, FILL, event, |it| real(queue, to, value, size, waits, list, it))
    }
    b"clEnqueueMigrateMemINTEL",
    real |queue: Handle, address: In, size: usize, flags: u64,
          waits: u32, list: In, event: *mut Handle| -> i32 {
        enqueue(queue, MIGRATE, event, |it| real(queue, address, size, flags, waits, list, it))
    }
    b"clEnqueueCommandBufferKHR",
    real |count: u32, queues: In, buffer: Handle, waits: u32, list: In, event: In| -> i32 {
        let status = real(count, queues, buffer, waits, list, event);
        if status == cl::CL_SUCCESS && Hub::current().is_recording() {
            Hub::current().lose(error::command_buffer());
        }
        status
    }
}
