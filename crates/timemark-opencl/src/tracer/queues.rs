//! Our functions for queues and events. They add profiling, and answer as if they had not.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use opencl_sys as cl;
use timemark_core::DeviceInfo;
use timemark_core::lock::lock;

use super::hub::{Hub, guarded, leave_at_exit, let_go};
use super::log::{Known, Queue};
use super::onward::{next, platforms};
use super::table::{Handle, Table, answer, number};

const PROFILING: u64 = cl::CL_QUEUE_PROFILING_ENABLE;

pub(super) type Create = unsafe extern "C" fn(Handle, Handle, *const u64, *mut i32) -> Handle;

pub(super) fn install(Table(ours): &mut Table) {
    ours.clCreateCommandQueue = Some(create);
    ours.clCreateCommandQueueWithProperties = Some(create_with_properties);
    ours.clRetainCommandQueue = Some(retain);
    ours.clReleaseCommandQueue = Some(release);
    ours.clReleaseContext = Some(release_context);
    ours.clFinish = Some(finish);
    ours.clGetCommandQueueInfo = Some(queue_info);
    ours.clGetContextInfo = Some(context_info);
    ours.clGetEventInfo = Some(event_info);
    ours.clGetEventProfilingInfo = Some(profiling_info);
}

/// Makes the program's own call.
macro_rules! forward {
    ($function:ident($object:expr $(, $argument:expr)*)) => {
        match next($object).0.$function {
            // SAFETY: the program made OpenCL's promises about the arguments.
            Some(real) => unsafe { real($object $(, $argument)*) },
            None => cl::CL_INVALID_OPERATION,
        }
    };
}

/// `None` if the driver does not know it either.
pub(super) fn find(hub: &Hub, raw: Handle) -> Option<Arc<Queue>> {
    let known = (lock(&hub.log).queues.get(&(raw as usize))).map(|known| known.queue.clone());
    known.or_else(|| adopt(hub, raw, None))
}

fn adopt(hub: &Hub, raw: Handle, hidden: Option<Arc<[u64]>>) -> Option<Arc<Queue>> {
    // Far above the numbers of CUDA's streams.
    static NUMBER: AtomicU64 = AtomicU64::new(1 << 48);
    let next = next(raw);
    let query = next.0.clGetCommandQueueInfo;
    let properties = number::<u64>(query, raw, cl::CL_QUEUE_PROPERTIES)?;
    let queue = Arc::new(Queue {
        number: NUMBER.fetch_add(1, Relaxed),
        device: device(next, number(query, raw, cl::CL_QUEUE_DEVICE)?),
        next,
        is_in_order: properties & cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0,
        has_profiling: properties & PROFILING != 0,
    });
    let known = Known {
        queue: queue.clone(),
        hidden,
        references: 1,
    };
    lock(&hub.log).insert(raw, known);
    leave_at_exit();
    Some(queue)
}

fn device(next: &Table, address: usize) -> Arc<DeviceInfo> {
    static ROOTS: Mutex<BTreeMap<usize, Arc<DeviceInfo>>> = Mutex::new(BTreeMap::new());
    // A sub-device's address may be used again, and a root's is not.
    let (query, mut root) = (next.0.clGetDeviceInfo, address);
    while let Some(parent @ 1..) = number(query, root as Handle, cl::CL_DEVICE_PARENT_DEVICE) {
        root = parent;
    }
    let known = lock(&ROOTS).get(&root).cloned();
    known.unwrap_or_else(|| {
        let device = next.describe(root as Handle, &platforms());
        lock(&ROOTS).entry(root).or_insert(device).clone()
    })
}

/// Makes a queue with profiling, if the program `asked` for none. If that fails, the program's own
/// request gives the error that it would have had.
fn create_either(asked: Option<Arc<[u64]>>, create: impl Fn(bool) -> Handle) -> Handle {
    let profiled = asked.map(|asked| (create(true), Some(asked)));
    let (raw, hidden) =
        (profiled.filter(|(raw, _)| !raw.is_null())).unwrap_or_else(|| (create(false), None));
    if !raw.is_null() {
        guarded(|hub| adopt(hub, raw, hidden));
    }
    raw
}

unsafe extern "C" fn create(context: Handle, device: Handle, bits: u64, code: *mut i32) -> Handle {
    create_either((bits & PROFILING == 0).then(Arc::default), |adds| {
        let bits = if adds { bits | PROFILING } else { bits };
        let real = next(context).0.clCreateCommandQueue;
        // SAFETY: the arguments are the program's, and every device has profiling.
        real.map_or_else(Handle::default, |real| unsafe {
            real(context, device, bits, code)
        })
    })
}

unsafe extern "C" fn create_with_properties(
    context: Handle,
    device: Handle,
    list: *const u64,
    code: *mut i32,
) -> Handle {
    let real = next(context).0.clCreateCommandQueueWithProperties;
    // SAFETY: the arguments are the program's.
    real.map_or_else(Handle::default, |real| unsafe {
        create_from_list(real, (context, device), list, code)
    })
}

/// # Safety
///
/// The arguments are those that the program gave for `real`.
pub(super) unsafe fn create_from_list(
    real: Create,
    (context, device): (Handle, Handle),
    list: *const u64,
    code: *mut i32,
) -> Handle {
    let mut asked = Vec::new();
    while !list.is_null() && (asked.len() % 2 == 0 || asked.last() != Some(&0)) {
        // SAFETY: the list has pairs, and then a 0 that we have yet to read.
        asked.push(unsafe { *list.add(asked.len()) });
    }
    let key = u64::from(cl::CL_QUEUE_PROPERTIES);
    let mut ours = asked.clone();
    let at = (ours.chunks_exact(2).position(|pair| pair[0] == key)).unwrap_or_else(|| {
        ours.splice(..0, [key, 0]);
        0
    });
    // The host enqueues nothing on a queue of the device's.
    let adds = ours[2 * at + 1] & (PROFILING | cl::CL_QUEUE_ON_DEVICE) == 0;
    ours[2 * at + 1] |= PROFILING;
    ours.push(0);
    create_either(adds.then(|| asked.into()), |adds| {
        let list = if adds { ours.as_ptr() } else { list };
        // SAFETY: the caller's promise, and our list ends in 0 too.
        unsafe { real(context, device, list, code) }
    })
}

fn count(queue: Handle, change: isize) {
    if let Some(known) = lock(&Hub::current().log).queues.get_mut(&(queue as usize)) {
        known.references = known.references.saturating_add_signed(change);
    }
}

unsafe extern "C" fn retain(queue: Handle) -> i32 {
    count(queue, 1);
    forward!(clRetainCommandQueue(queue))
}

unsafe extern "C" fn release(queue: Handle) -> i32 {
    count(queue, -1);
    let_go();
    forward!(clReleaseCommandQueue(queue))
}

unsafe extern "C" fn release_context(context: Handle) -> i32 {
    let_go();
    forward!(clReleaseContext(context))
}

unsafe extern "C" fn finish(queue: Handle) -> i32 {
    let status = forward!(clFinish(queue));
    let_go();
    status
}

fn hidden(queue: usize) -> Option<Arc<[u64]>> {
    lock(&Hub::current().log).queues.get(&queue)?.hidden.clone()
}

/// Changes the answer that a query put at `out`.
///
/// # Safety
///
/// If `status` is a success, `out` is null or holds a `T`.
unsafe fn amend<T>(status: i32, out: *mut c_void, change: impl FnOnce(T) -> T) {
    if status == cl::CL_SUCCESS && !out.is_null() {
        // SAFETY: the caller's promise.
        unsafe { (out.cast::<T>()).write_unaligned(change(out.cast::<T>().read_unaligned())) };
    }
}

unsafe extern "C" fn queue_info(
    queue: Handle,
    name: u32,
    room: usize,
    out: *mut c_void,
    size: *mut usize,
) -> i32 {
    let _still = (name == cl::CL_QUEUE_REFERENCE_COUNT).then(|| guarded(Hub::hold_still));
    let asked = hidden(queue as usize);
    if let (cl::CL_QUEUE_PROPERTIES_ARRAY, Some(asked)) = (name, &asked) {
        // A driver from before OpenCL 3.0 refuses the name.
        return match forward!(clGetCommandQueueInfo(
            queue,
            name,
            0,
            Handle::default(),
            &mut 0
        )) {
            // SAFETY: the arguments are the program's.
            cl::CL_SUCCESS => unsafe { answer(asked, room, out, size) },
            refusal => refusal,
        };
    }
    let status = forward!(clGetCommandQueueInfo(queue, name, room, out, size));
    if name == cl::CL_QUEUE_PROPERTIES && asked.is_some() {
        // SAFETY: that is the answer's type.
        unsafe { amend(status, out, |bits: u64| bits & !PROFILING) };
    }
    status
}

unsafe extern "C" fn context_info(
    context: Handle,
    name: u32,
    room: usize,
    out: *mut c_void,
    size: *mut usize,
) -> i32 {
    let _still = (name == cl::CL_CONTEXT_REFERENCE_COUNT).then(|| guarded(Hub::hold_still));
    forward!(clGetContextInfo(context, name, room, out, size))
}

unsafe extern "C" fn event_info(
    event: Handle,
    name: u32,
    room: usize,
    out: *mut c_void,
    size: *mut usize,
) -> i32 {
    let reader = (name == cl::CL_EVENT_REFERENCE_COUNT).then(|| guarded(Hub::hold_still));
    let status = forward!(clGetEventInfo(event, name, room, out, size));
    if (reader.flatten()).is_some_and(|reader| reader.holds(event)) {
        // SAFETY: that is the answer's type.
        unsafe { amend(status, out, |count: u32| count.saturating_sub(1)) };
    }
    status
}

unsafe extern "C" fn profiling_info(
    event: Handle,
    name: u32,
    room: usize,
    out: *mut c_void,
    size: *mut usize,
) -> i32 {
    let queue = number(
        next(event).0.clGetEventInfo,
        event,
        cl::CL_EVENT_COMMAND_QUEUE,
    );
    match queue.and_then(hidden) {
        Some(_) => cl::CL_PROFILING_INFO_NOT_AVAILABLE,
        None => forward!(clGetEventProfilingInfo(event, name, room, out, size)),
    }
}
