//! A table of OpenCL's functions, as loaders, layers and drivers pass them to each other.

use std::ffi::c_void;
use std::sync::Arc;
use std::{mem, ptr};

use opencl_sys::{self as cl, cl_icd::cl_icd_dispatch};
use timemark_core::{DeviceInfo, DeviceKind};

use crate::device::uuid_text;

/// Any of OpenCL's objects.
pub(super) type Handle = *mut c_void;
/// The shape of `clGetDeviceInfo` and its like.
pub(super) type Query =
    Option<unsafe extern "C" fn(Handle, u32, usize, *mut c_void, *mut usize) -> i32>;

pub(super) const SLOTS: usize = size_of::<cl_icd_dispatch>() / size_of::<usize>();

#[repr(transparent)]
pub(super) struct Table(pub(super) cl_icd_dispatch);

// SAFETY: it holds only the addresses of functions.
unsafe impl Send for Table {}
// SAFETY: as above.
unsafe impl Sync for Table {}

impl Table {
    pub(super) fn empty() -> Self {
        // SAFETY: each field is an optional function or a pointer.
        unsafe { mem::zeroed() }
    }

    /// # Safety
    ///
    /// `first` points to a table of at least `slots` functions.
    pub(super) unsafe fn copy(first: *const usize, slots: usize) -> Self {
        let mut table = Self::empty();
        // SAFETY: the caller's promise, and ours has `SLOTS`.
        unsafe { first.copy_to((&raw mut table).cast(), slots.min(SLOTS)) };
        table
    }

    pub(super) fn slots(&self) -> &[usize; SLOTS] {
        // SAFETY: each field is as wide as an address.
        unsafe { &*ptr::from_ref(self).cast() }
    }

    /// Gives up a reference that we hold.
    pub(super) fn release(&self, event: Handle) {
        // SAFETY: the event is alive, since we hold it.
        _ = (self.0.clReleaseEvent).map(|release| unsafe { release(event) });
    }

    /// Names a root `device` as `timemark devices` does, given the loader's `platforms`.
    pub(super) fn describe(
        &self,
        device: Handle,
        platforms: &[(Handle, &Self)],
    ) -> Arc<DeviceInfo> {
        let query = self.0.clGetDeviceInfo;
        let mut all = (platforms.iter()).flat_map(|(platform, next)| next.devices(*platform));
        let id = match all.position(|listed| listed == device) {
            Some(index) => format!("opencl:{index}"),
            None => "opencl".to_owned(),
        };
        let wide = |name| number::<u64>(query, device, name);
        let is_cpu = wide(cl::CL_DEVICE_TYPE).is_some_and(|it| it & cl::CL_DEVICE_TYPE_CPU != 0);
        let kind = match is_cpu {
            true => DeviceKind::Cpu,
            false => DeviceKind::Accelerator,
        };
        let platform = number::<usize>(query, device, cl::CL_DEVICE_PLATFORM)
            .and_then(|it| text(self.0.clGetPlatformInfo, it as Handle, cl::CL_PLATFORM_NAME));
        let driver = platform.zip(text(query, device, cl::CL_DRIVER_VERSION));
        let name = text(query, device, cl::CL_DEVICE_NAME).unwrap_or_default();
        let cache_bytes = wide(cl::CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
        let uuid = bytes(query, device, cl::CL_DEVICE_UUID_KHR);
        let device = DeviceInfo::new(id, name, kind)
            .with_memory_bytes(wide(cl::CL_DEVICE_GLOBAL_MEM_SIZE))
            .with_cache_bytes(cache_bytes.filter(|&bytes| is_cpu && bytes > 0))
            .with_driver(driver.map(|(platform, version)| format!("{platform} {version}")))
            .with_stable_id(uuid.and_then(|uuid| uuid_text(&uuid)));
        Arc::new(device)
    }

    fn devices(&self, platform: Handle) -> Vec<Handle> {
        let all = cl::CL_DEVICE_TYPE_ALL;
        // SAFETY: the platform is this table's, and `list` passes room for `most`.
        list(|most, out, count| unsafe {
            Some((self.0.clGetDeviceIDs?)(platform, all, most, out, count))
        })
    }
}

/// The answer of a call such as `clGetPlatformIDs`, which is empty if that fails.
pub(super) fn list(call: impl Fn(u32, *mut Handle, *mut u32) -> Option<i32>) -> Vec<Handle> {
    let mut count = 0;
    if call(0, ptr::null_mut(), &mut count) != Some(cl::CL_SUCCESS) || count == 0 {
        return Vec::new();
    }
    let mut found = vec![ptr::null_mut(); count as usize];
    call(count, found.as_mut_ptr(), ptr::null_mut());
    found.retain(|handle| !handle.is_null());
    found
}

/// `T` is the integer that the specification gives `name`. `object` is one that we hold, or that
/// the program is passing to the same driver.
pub(super) fn number<T: Default + Copy>(query: Query, object: Handle, name: u32) -> Option<T> {
    let mut value = T::default();
    let (room, out) = (size_of::<T>(), (&raw mut value).cast());
    // SAFETY: the driver is told how much room there is.
    let status = unsafe { query?(object, name, room, out, ptr::null_mut()) };
    (status == cl::CL_SUCCESS).then_some(value)
}

fn bytes(query: Query, object: Handle, name: u32) -> Option<Vec<u8>> {
    let mut size = 0;
    // SAFETY: this asks only for the size.
    let status = unsafe { query?(object, name, 0, ptr::null_mut(), &mut size) };
    let mut value = (status == cl::CL_SUCCESS).then(|| vec![0; size])?;
    // SAFETY: the driver is told how much room there is.
    let status = unsafe { query?(object, name, size, value.as_mut_ptr().cast(), &mut size) };
    (status == cl::CL_SUCCESS).then_some(value)
}

pub(super) fn text(query: Query, object: Handle, name: u32) -> Option<String> {
    let bytes = bytes(query, object, name)?;
    let text = bytes.split(|&byte| byte == 0).next()?;
    Some(String::from_utf8_lossy(text).trim().to_owned())
}

/// Answers a query as a driver does.
///
/// # Safety
///
/// `out` is null or has `room` bytes, and `size` is null or can be written.
pub(super) unsafe fn answer<T>(
    value: &[T],
    room: usize,
    out: *mut c_void,
    size: *mut usize,
) -> i32 {
    let bytes = size_of_val(value);
    if !out.is_null() {
        if room < bytes {
            return cl::CL_INVALID_VALUE;
        }
        // SAFETY: the caller's promise.
        unsafe { out.copy_from(value.as_ptr().cast(), bytes) };
    }
    // SAFETY: the caller's promise.
    if let Some(size) = unsafe { size.as_mut() } {
        *size = bytes;
    }
    cl::CL_SUCCESS
}
