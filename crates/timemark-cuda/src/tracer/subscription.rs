//! The process's one subscription, which lasts as long as any tracer.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};
use std::{mem, ptr};

use timemark_core::lock::lock;
use timemark_core::{Moment, Result, TraceSink, Tracer};
use timemark_cuda_sys::Driver;
use timemark_cuda_sys::cupti::{self as sys, Cupti};

use super::error::{checked, inherited, load_error};
use super::graphs::Graphs;
use super::hub::{Hub, LIBRARY, Library, Users};
use super::{callbacks, calls, switch};
use crate::driver;

/// Null while there is none. Apart from the hub, since a forked child inherits it.
static SUBSCRIBER: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

/// Starts to tell `sink` of every kernel, copy and fill that this process runs on a CUDA device.
///
/// It needs no context and does not initialize the driver, so a child that is forked afterwards
/// can still use CUDA. The child's work is told only to tracers that the child starts.
///
/// # Errors
///
/// With no driver or no CUPTI, or if another tool holds CUPTI.
pub fn trace(sink: Arc<dyn TraceSink>) -> Result<Box<dyn Tracer>> {
    let driver = timemark_cuda_sys::driver().map_err(crate::error::load_error)?;
    let version = driver::version(driver)?;
    let cupti =
        sys::load(version).map_err(|why| load_error(why, &driver::version_name(version)))?;
    let calls = || calls::list(cupti);
    let library = LIBRARY.get_or_init(|| Library {
        cupti,
        calls: calls(),
    });

    let hub = Hub::current();
    let mut users = lock(&hub.users);
    if users.tracers == 0 {
        subscribe(hub, library, driver).inspect_err(|_| unsubscribe(cupti))?;
    }
    users.tracers += 1;
    let mut reader = lock(&hub.reader);
    let mut graphs = lock(&hub.graphs);
    let (news, captures) = (mem::take(&mut graphs.news), graphs.captures());
    drop(graphs);
    reader.sinks.announce(news);
    let key = reader.sinks.insert(sink, &captures);
    drop((reader, users));
    let tracer = CudaTracer {
        hub,
        cupti,
        key,
        is_recording: AtomicBool::new(false),
    };
    tracer.set_recording(true)?;
    Ok(Box::new(tracer))
}

/// It comes before any other call, so that a tool which holds CUPTI is left as it was.
fn subscribe(hub: &Hub, &Library { cupti, ref calls }: &Library, driver: &Driver) -> Result<()> {
    // That of the process which this one was forked from.
    unsubscribe(cupti);
    let mut subscriber = ptr::null_mut();
    // SAFETY: the pointer is to a local, and the callback needs no data of ours.
    checked(cupti, unsafe {
        cupti.cuptiSubscribe(&mut subscriber, callbacks::on_event, ptr::null_mut())
    })?;
    SUBSCRIBER.store(subscriber, SeqCst);
    let heard = (0..).zip(calls).filter(|(_, call)| call.is_some());
    let calls = heard.map(|(id, _)| (sys::CUPTI_CB_DOMAIN_DRIVER_API, id));
    // First, or a captured launch could be heard without its node.
    let resources = callbacks::RESOURCES.map(|id| (sys::CUPTI_CB_DOMAIN_RESOURCE, id));
    for (domain, id) in resources.into_iter().chain(calls) {
        // SAFETY: the subscriber is ours.
        checked(cupti, unsafe {
            cupti.cuptiEnableCallback(1, subscriber, domain, id)
        })?;
    }
    // Set first, so that a start on another thread meanwhile is not missed.
    hub.awaits_driver.store(true, SeqCst);
    // SAFETY: the pointer is to a temporary. Before `cuInit` it fails, and starts nothing.
    let has_started = unsafe { driver.cuCtxGetCurrent(&mut ptr::null_mut()) }.is_ok();
    hub.awaits_driver.store(!has_started, SeqCst);
    Ok(())
}

fn unsubscribe(cupti: &Cupti) {
    let subscriber = SUBSCRIBER.swap(ptr::null_mut(), SeqCst);
    if !subscriber.is_null() {
        // SAFETY: the subscriber is ours.
        _ = unsafe { cupti.cuptiUnsubscribe(subscriber) };
    }
}

struct CudaTracer {
    hub: &'static Hub,
    cupti: &'static Cupti,
    /// Its sink's.
    key: Moment,
    /// Changed only under the lock on the users.
    is_recording: AtomicBool,
}

impl CudaTracer {
    fn hub(&self) -> Result<&'static Hub> {
        (ptr::eq(self.hub, Hub::current()).then_some(self.hub)).ok_or_else(inherited)
    }

    fn count_recording(&self, users: &mut Users, on: bool) -> Result<()> {
        users.recording -= usize::from(self.is_recording.swap(on, SeqCst));
        users.recording += usize::from(on);
        switch::update(self.hub, self.cupti, users)
    }
}

impl Tracer for CudaTracer {
    fn set_recording(&self, on: bool) -> Result<()> {
        self.count_recording(&mut lock(&self.hub()?.users), on)
    }

    fn flush(&self) -> Result<()> {
        self.hub()?.flush(self.cupti, false)
    }

    fn force_flush(&self) -> Result<()> {
        self.hub()?.flush(self.cupti, true)
    }
}

impl Drop for CudaTracer {
    fn drop(&mut self) {
        let Ok(hub) = self.hub() else {
            return;
        };
        let _sink = lock(&hub.reader).sinks.remove(self.key);
        let mut users = lock(&hub.users);
        _ = self.count_recording(&mut users, false);
        users.tracers -= 1;
        if users.tracers == 0 {
            hub.awaits_driver.store(false, SeqCst);
            _ = switch::turn_off(hub, self.cupti);
            // The next tool must not be handed our buffers.
            _ = hub.flush(self.cupti, true);
            unsubscribe(self.cupti);
            *users = Users::default();
            lock(&hub.reader).clear();
            *lock(&hub.graphs) = Graphs::default();
            lock(&hub.log).forget_launches();
        }
    }
}
