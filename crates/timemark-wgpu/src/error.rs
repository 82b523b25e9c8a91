//! wgpu's failures as timemark's errors. Left alone, wgpu panics on each of them.

use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use timemark::{Error, ErrorKind, Result};
use wgpu::ErrorFilter;

pub(crate) fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Error::new(kind, message).with_backend("wgpu")
}

pub(crate) fn lost() -> Error {
    let message = "the device was lost or destroyed; request another, and time that anew";
    error(ErrorKind::DeviceLost, message)
}

/// Runs `calls`, and returns what wgpu objects to in them.
pub(crate) fn guarded<T>(device: &wgpu::Device, calls: impl FnOnce() -> T) -> Result<T> {
    scoped(device, calls).map_err(|error| if is_lost(device) { lost() } else { error })
}

/// As [`guarded`], for calls that create something. A lost device gives an invalid object and no
/// error, and that would make the program's own encoder fail.
pub(crate) fn created<T>(device: &wgpu::Device, calls: impl FnOnce() -> T) -> Result<T> {
    let value = scoped(device, calls);
    if is_lost(device) { Err(lost()) } else { value }
}

/// The one callback for a lost device is the program's. But such a device refuses a mapping at once.
fn is_lost(device: &wgpu::Device) -> bool {
    let refused = Arc::new(AtomicBool::new(false));
    let descriptor = wgpu::BufferDescriptor {
        label: Some("timemark"),
        size: wgpu::MAP_ALIGNMENT,
        usage: wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    };
    // With no memory for so little, it is not known.
    let Ok(buffer) = scoped(device, || device.create_buffer(&descriptor)) else {
        return false;
    };
    let told = refused.clone();
    let tell = move |mapped: Result<(), _>| told.store(mapped.is_err(), Relaxed);
    _ = scoped(device, || buffer.map_async(wgpu::MapMode::Read, .., tell));
    refused.load(Relaxed)
}

fn scoped<T>(device: &wgpu::Device, calls: impl FnOnce() -> T) -> Result<T> {
    let internal = device.push_error_scope(ErrorFilter::Internal);
    let memory = device.push_error_scope(ErrorFilter::OutOfMemory);
    let validation = device.push_error_scope(ErrorFilter::Validation);
    let value = calls();
    match [validation, memory, internal].map(|scope| at_once(scope.pop()).flatten()) {
        [_, Some(_), _] => Err(error(
            ErrorKind::Driver,
            "the device is out of memory; free some",
        )),
        [Some(why), ..] => Err(error(ErrorKind::Misuse, why.to_string().trim())),
        [.., Some(why)] => Err(error(ErrorKind::Driver, why.to_string().trim())),
        [None, None, None] => Ok(value),
    }
}

/// Has wgpu run the callbacks of finished work. It panics there if the driver has lost the device.
pub(crate) fn poll(device: &wgpu::Device, how: wgpu::PollType) -> Result<()> {
    let polled = panic::catch_unwind(AssertUnwindSafe(|| device.poll(how)));
    polled.map(drop).map_err(|_| lost())
}

/// wgpu's futures are ready at once, except in a browser.
pub(crate) fn at_once<T>(future: impl Future<Output = T>) -> Option<T> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}

/// A panic of the program's leaves our state whole.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
