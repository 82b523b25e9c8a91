//! The calls that are counted and passed on. opencl3 takes any other as missing.

use crate::objects::{self, gain, lose, refusal};
use crate::real::real;
use crate::stamps::Command;
use crate::{Handle, INVALID_CONTEXT, INVALID_VALUE, SUCCESS, Status, is_on};

/// Any pointer that is passed on unread.
type Pointer = Handle;

/// Calls that change no count. One in brackets must be a handle that the caller holds.
macro_rules! plain {
    ($($name:ident($($argument:ident: $type:ty),*) [$($held:ident)?];)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> Status {
            refusal(stringify!($name), None$(.or(Some($held)))?)
                .unwrap_or_else(|| real!($name($($argument: $type),*) -> Status))
        }
    )*};
}

plain! {
    clGetPlatformIDs(room: u32, platforms: Pointer, count: Pointer) [];
    clGetPlatformInfo(platform: Handle, name: u32, room: usize, value: Pointer, size: Pointer) [];
    clGetDeviceIDs(platform: Handle, kind: u64, room: u32, devices: Pointer, count: Pointer) [];
    clGetCommandQueueInfo(queue: Handle, name: u32, room: usize, value: Pointer, size: Pointer) [queue];
    clBuildProgram(program: Handle, count: u32, devices: Pointer, options: Pointer, notify: Pointer, data: Pointer) [program];
    clGetProgramInfo(program: Handle, name: u32, room: usize, value: Pointer, size: Pointer) [program];
    clSetKernelArg(kernel: Handle, index: u32, size: usize, value: Pointer) [kernel];
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetDeviceInfo(
    device: Handle,
    name: u32,
    room: usize,
    value: Pointer,
    size: Pointer,
) -> Status {
    const VERSION: u32 = 0x102F;
    let status = refusal("clGetDeviceInfo", None).unwrap_or_else(|| {
        real!(clGetDeviceInfo(device: Handle, name: u32, room: usize, value: Pointer, size: Pointer) -> Status)
    });
    if status == SUCCESS && name == VERSION && !value.is_null() && is_on("OLD_VERSION") {
        // SAFETY: the driver has just written a version there, which starts with "OpenCL x.y".
        unsafe { value.cast::<[u8; 10]>().write(*b"OpenCL 1.1") };
    }
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clSetUserEventStatus(event: Handle, status: Status) -> Status {
    objects::with(event, |event| event.is_unset = false);
    refusal("clSetUserEventStatus", Some(event))
        .unwrap_or_else(|| real!(clSetUserEventStatus(event: Handle, status: Status) -> Status))
}

macro_rules! creates {
    ($($name:ident($($argument:ident: $type:ty),*) [$($held:ident)?] -> $kind:literal;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type,)* status: Option<&mut Status>) -> Handle {
            if let Some(refusal) = refusal(stringify!($name), None$(.or(Some($held)))?) {
                *status.unwrap_or(&mut 0) = refusal;
                return std::ptr::null_mut();
            }
            let handle = real!($name($($argument: $type,)* status: Option<&mut Status>) -> Handle);
            if !handle.is_null() {
                gain($kind, handle);
                objects::with(handle, |object| object.is_unset = $kind == "event");
            }
            handle
        }
    )*};
}

creates! {
    clCreateContext(properties: Pointer, count: u32, devices: Pointer, notify: Pointer, data: Pointer) [] -> "context";
    clCreateCommandQueue(context: Handle, device: Handle, properties: u64) [context] -> "queue";
    clCreateBuffer(context: Handle, flags: u64, size: usize, host: Pointer) [context] -> "buffer";
    clCreateProgramWithSource(context: Handle, count: u32, sources: Pointer, lengths: Pointer) [context] -> "program";
    clCreateKernel(program: Handle, name: Pointer) [program] -> "kernel";
    clCreateUserEvent(context: Handle) [context] -> "event";
}

macro_rules! references {
    ($($kind:literal: $retain:ident, $release:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $retain(handle: Handle) -> Status {
            // On most drivers a context outlives its last reference for as long as it has a queue.
            if $kind == "context" && is_on("STRICT_CONTEXTS") && objects::with(handle, |_| ()).is_none() {
                return INVALID_CONTEXT;
            }
            let held = ($kind != "context").then_some(handle);
            let status = refusal(stringify!($retain), held)
                .unwrap_or_else(|| real!($retain(handle: Handle) -> Status));
            if status == SUCCESS {
                gain($kind, handle);
            }
            status
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $release(handle: Handle) -> Status {
            let refusal = refusal(stringify!($release), Some(handle));
            if refusal == Some(INVALID_VALUE) {
                return INVALID_VALUE;
            }
            // Before the driver can give the address to another thread's object.
            lose($kind, handle);
            let status = real!($release(handle: Handle) -> Status);
            refusal.unwrap_or(status)
        }
    )*};
}

references! {
    "context": clRetainContext, clReleaseContext;
    "queue": clRetainCommandQueue, clReleaseCommandQueue;
    "buffer": clRetainMemObject, clReleaseMemObject;
    "program": clRetainProgram, clReleaseProgram;
    "kernel": clRetainKernel, clReleaseKernel;
    "event": clRetainEvent, clReleaseEvent;
}

macro_rules! enqueues {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            queue: Handle, $($argument: $type,)* count: u32, after: Pointer, event: *mut Handle,
        ) -> Status {
            let status = refusal(stringify!($name), Some(queue)).unwrap_or_else(|| real!($name(
                queue: Handle, $($argument: $type,)* count: u32, after: Pointer, event: *mut Handle
            ) -> Status));
            if status == SUCCESS && !event.is_null() {
                // SAFETY: the driver has just written an event there.
                let event = unsafe { *event };
                let command = Command::new(stringify!($name), queue, event);
                gain("event", event);
                objects::with(event, |event| event.command = Some(command));
            }
            status
        }
    )*};
}

enqueues! {
    clEnqueueMarkerWithWaitList();
    clEnqueueBarrierWithWaitList();
    clEnqueueFillBuffer(buffer: Handle, pattern: Pointer, pattern_size: usize, offset: usize, size: usize);
    clEnqueueNDRangeKernel(kernel: Handle, dimensions: u32, offset: Pointer, global: Pointer, local: Pointer);
}

macro_rules! flushes {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(queue: Handle) -> Status {
            refusal(stringify!($name), Some(queue)).unwrap_or_else(|| {
                objects::with(queue, |queue| queue.flushes += 1);
                real!($name(queue: Handle) -> Status)
            })
        }
    )*};
}

flushes!(clFlush, clFinish);
