//! Our functions for the calls that enqueue work. Each adds an event, which the program never sees.

use std::ffi::c_void;
use std::ptr;

use opencl_sys as cl;
use timemark_core::lock::lock;
use timemark_core::{Launch, Moment, host_ns, thread_number};

use super::hub::{Hub, guarded, let_go};
use super::log::Command;
use super::onward::next;
use super::reader::BATCH;
use super::table::{Handle, Table, text};
use super::{error, queues};

// Those that CUDA has too bear the same names.
const TO_HOST: Name = Name::Fixed("memcpy (device to host)");
const TO_DEVICE: Name = Name::Fixed("memcpy (host to device)");
const WITHIN: Name = Name::Fixed("memcpy (device to device)");
pub(super) const COPY: Name = Name::Fixed("memcpy");
pub(super) const FILL: Name = Name::Fixed("memset");
pub(super) const MIGRATE: Name = Name::Fixed("migrate");
const MAP: Name = Name::Fixed("map");
const UNMAP: Name = Name::Fixed("unmap");

#[derive(Clone, Copy)]
pub(super) enum Name {
    Fixed(&'static str),
    OfKernel(Handle),
}

/// Makes the program's `call`, which is given where to put its event and returns its status.
///
/// # Safety
///
/// `queue` and `event` are the program's arguments.
pub(super) unsafe fn enqueue(
    queue: Handle,
    name: Name,
    event: *mut Handle,
    call: impl FnOnce(*mut Handle) -> i32,
) -> i32 {
    let Some(moment) = guarded(|hub| enter(hub, queue, name)) else {
        return call(event);
    };
    let (mut own, is_shared) = (ptr::null_mut(), !event.is_null());
    let status = call(if is_shared { event } else { &raw mut own });
    let (returned_ns, next) = (host_ns(), next(queue));
    if is_shared && status == cl::CL_SUCCESS {
        // SAFETY: the driver has just put the program's event there.
        own = unsafe { *event };
        // SAFETY: the program cannot release it before we return.
        _ = (next.0.clRetainEvent).map(|retain| unsafe { retain(own) });
    }
    let made = (status == cl::CL_SUCCESS).then_some((own as usize, returned_ns));
    // A blocking call can fail and still make an event.
    if guarded(|hub| finish(hub, moment, made)).is_none() && !own.is_null() {
        next.release(own);
    }
    status
}

/// `None` if the launch is not traced.
fn enter(hub: &Hub, raw: Handle, name: Name) -> Option<Moment> {
    if !hub.is_recording() {
        return None;
    }
    let queue = queues::find(hub, raw)?;
    if !queue.has_profiling {
        hub.lose(error::unprofiled());
        return None;
    }
    let asked;
    let name = match name {
        Name::Fixed(name) => name,
        Name::OfKernel(kernel) => {
            let query = queue.next.0.clGetKernelInfo;
            asked = text(query, kernel, cl::CL_KERNEL_FUNCTION_NAME);
            asked.as_deref().unwrap_or("kernel")
        }
    };
    let mut log = Some(lock(&hub.log)).filter(|log| !log.has_left)?;
    let name = log.name(name);
    let launch = Launch {
        moment: Moment::now(),
        thread: thread_number(),
        queue: queue.number,
        ..Launch::default()
    };
    log.entered.push(Command {
        name,
        queue,
        launch,
        returned_ns: 0,
        event: 0,
    });
    Some(launch.moment)
}

/// Hands on the event that was `made`. `None` if the call failed, or was given up meanwhile.
fn finish(hub: &Hub, moment: Moment, made: Option<(usize, i64)>) -> Option<()> {
    let mut log = lock(&hub.log);
    let index = (log.entered.iter()).position(|command| command.launch.moment == moment)?;
    let mut command = log.entered.swap_remove(index);
    (command.event, command.returned_ns) = made?;
    log.returned.push(command);
    let is_due = log.returned.len() >= BATCH;
    drop(log);
    if is_due {
        let_go();
    }
    Some(())
}

type In = *const c_void;
type Sizes = *const usize;
type Handles = *const Handle;
type Native = Option<unsafe extern "C" fn(*mut c_void)>;

/// Each function takes a queue, the arguments that are listed, a wait list and an event. Those
/// after `@maps` return an address, and give their status through one more argument.
macro_rules! commands {
    (
        $($function:ident($($argument:ident: $type:ty),*) => $name:expr;)*
        @maps $($map:ident($($map_argument:ident: $map_type:ty),*);)*
    ) => {
        #[expect(non_snake_case, reason = "these are OpenCL's names")]
        pub(super) fn install(ours: &mut Table) {
            $(unsafe extern "C" fn $function(
                queue: Handle, $($argument: $type,)* waits: u32, list: Handles, event: *mut Handle,
            ) -> i32 {
                let Some(real) = next(queue).0.$function else {
                    return cl::CL_INVALID_OPERATION;
                };
                // SAFETY: the arguments are the program's, but for a place to put the event.
                let call = |event| unsafe { real(queue, $($argument,)* waits, list, event) };
                // SAFETY: as above.
                unsafe { enqueue(queue, $name, event, call) }
            }
            ours.0.$function = Some($function);)*

            $(unsafe extern "C" fn $map(
                queue: Handle, $($map_argument: $map_type,)* waits: u32, list: Handles,
                event: *mut Handle, status: *mut i32,
            ) -> *mut c_void {
                let mut address = ptr::null_mut();
                let call = |event| {
                    let mut code = cl::CL_INVALID_OPERATION;
                    if let Some(real) = next(queue).0.$map {
                        // SAFETY: the arguments are the program's, but for two places of ours.
                        address = unsafe {
                            real(queue, $($map_argument,)* waits, list, event, &mut code)
                        };
                    }
                    code
                };
                // SAFETY: as above.
                let code = unsafe { enqueue(queue, MAP, event, call) };
                // SAFETY: the program gave a place for the status, or null.
                if let Some(status) = unsafe { status.as_mut() } {
                    *status = code;
                }
                address
            }
            ours.0.$map = Some($map);)*
        }
    };
}

commands! {
    clEnqueueNDRangeKernel(kernel: Handle, rank: u32, offset: Sizes, global: Sizes, local: Sizes)
        => Name::OfKernel(kernel);
    clEnqueueTask(kernel: Handle) => Name::OfKernel(kernel);
    clEnqueueNativeKernel(
        body: Native, data: Handle, size: usize, count: u32, buffers: Handles, places: *mut In
    ) => Name::Fixed("native kernel");
    clEnqueueReadBuffer(from: Handle, blocks: u32, offset: usize, size: usize, to: Handle)
        => TO_HOST;
    clEnqueueReadBufferRect(
        from: Handle, blocks: u32, origin: Sizes, host_origin: Sizes, region: Sizes,
        row: usize, slice: usize, host_row: usize, host_slice: usize, to: Handle
    ) => TO_HOST;
    clEnqueueReadImage(
        from: Handle, blocks: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, to: Handle
    ) => TO_HOST;
    clEnqueueWriteBuffer(to: Handle, blocks: u32, offset: usize, size: usize, from: In)
        => TO_DEVICE;
    clEnqueueWriteBufferRect(
        to: Handle, blocks: u32, origin: Sizes, host_origin: Sizes, region: Sizes,
        row: usize, slice: usize, host_row: usize, host_slice: usize, from: In
    ) => TO_DEVICE;
    clEnqueueWriteImage(
        to: Handle, blocks: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, from: In
    ) => TO_DEVICE;
    clEnqueueCopyBuffer(from: Handle, to: Handle, from_at: usize, to_at: usize, size: usize)
        => WITHIN;
    clEnqueueCopyBufferRect(
        from: Handle, to: Handle, from_at: Sizes, to_at: Sizes, region: Sizes,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
    ) => WITHIN;
    clEnqueueCopyImage(from: Handle, to: Handle, from_at: Sizes, to_at: Sizes, region: Sizes)
        => WITHIN;
    clEnqueueCopyImageToBuffer(
        from: Handle, to: Handle, from_at: Sizes, region: Sizes, to_at: usize
    ) => WITHIN;
    clEnqueueCopyBufferToImage(
        from: Handle, to: Handle, from_at: usize, to_at: Sizes, region: Sizes
    ) => WITHIN;
    clEnqueueSVMMemcpy(blocks: u32, to: Handle, from: In, size: usize) => COPY;
    clEnqueueFillBuffer(to: Handle, pattern: In, width: usize, offset: usize, size: usize) => FILL;
    clEnqueueFillImage(to: Handle, colour: In, origin: Sizes, region: Sizes) => FILL;
    clEnqueueSVMMemFill(to: Handle, pattern: In, width: usize, size: usize) => FILL;
    clEnqueueMigrateMemObjects(count: u32, buffers: Handles, flags: u64) => MIGRATE;
    clEnqueueSVMMigrateMem(count: u32, addresses: *mut In, sizes: Sizes, flags: u64) => MIGRATE;
    clEnqueueSVMMap(blocks: u32, flags: u64, address: Handle, size: usize) => MAP;
    clEnqueueSVMUnmap(address: Handle) => UNMAP;
    clEnqueueUnmapMemObject(buffer: Handle, address: Handle) => UNMAP;
    @maps
    clEnqueueMapBuffer(buffer: Handle, blocks: u32, flags: u64, offset: usize, size: usize);
    clEnqueueMapImage(
        image: Handle, blocks: u32, flags: u64, origin: Sizes, region: Sizes,
        row: *mut usize, slice: *mut usize
    );
}
