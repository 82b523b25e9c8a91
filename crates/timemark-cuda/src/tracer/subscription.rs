//! One tracer's share in the process's attachment to CUPTI.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{mem, ptr};

use timemark_core::lock::lock;
use timemark_core::{Moment, Rest, Result, TraceSink, Tracer};
use timemark_cuda_sys::cupti as sys;

use super::error::{inherited, load_error, stood_aside};
use super::graphs::Graphs;
use super::hazards::{NOT_IDLE, ON_REQUEST, OTHER_USER};
use super::hub::{Hub, LIBRARY, Library, Users};
use super::{attachment, callbacks, calls, switch};
use crate::driver;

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
        resources: &callbacks::RESOURCES,
        on_event: callbacks::on_event,
    });

    let hub = Hub::current();
    let mut users = lock(&hub.users);
    if users.is_aside {
        return Err(stood_aside());
    }
    attachment::attach(hub, library)?;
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
        library,
        key,
        is_recording: AtomicBool::new(false),
        is_resting: AtomicBool::new(false),
    };
    tracer.set_recording(true)?;
    Ok(Box::new(tracer))
}

struct CudaTracer {
    hub: &'static Hub,
    library: &'static Library,
    /// Its sink's.
    key: Moment,
    /// Both change only under the lock on the users.
    is_recording: AtomicBool,
    is_resting: AtomicBool,
}

impl CudaTracer {
    fn hub(&self) -> Result<&'static Hub> {
        (ptr::eq(self.hub, Hub::current()).then_some(self.hub)).ok_or_else(inherited)
    }

    fn count(&self, users: &mut Users, on: bool, rests: bool) -> Result<()> {
        users.recording -= usize::from(self.is_recording.swap(on, SeqCst));
        users.recording += usize::from(on);
        users.resting -= usize::from(self.is_resting.swap(rests, SeqCst));
        users.resting += usize::from(rests);
        switch::update(self.hub, self.library, users)
    }
}

impl Tracer for CudaTracer {
    fn set_recording(&self, on: bool) -> Result<()> {
        self.count(&mut lock(&self.hub()?.users), on, false)
    }

    fn rest(&self) -> Result<Rest> {
        let hub = self.hub()?;
        let users = &mut *lock(&hub.users);
        if callbacks::awaits_requests() {
            lock(&hub.hazards).stay(ON_REQUEST);
        }
        // On any other thread, this may come in the middle of a backward pass.
        if lock(&hub.hazards).is_leader() {
            hub.autograd_has_run.store(false, SeqCst);
        }
        let has_tried = mem::take(&mut users.has_had_a_chance);
        users.tries = users.tries.saturating_sub(has_tried.into());
        self.count(users, false, true)?;
        Ok(match lock(&hub.hazards).lasting() {
            _ if !hub.is_attached.load(SeqCst) || hub.awaits_driver.load(SeqCst) => Rest::Free,
            _ if users.tries == 0 => Rest::Stays(NOT_IDLE),
            Some(why) => Rest::Stays(why),
            None if users.resting < users.tracers => Rest::Stays(OTHER_USER),
            None => Rest::Leaving,
        })
    }

    fn flush(&self) -> Result<()> {
        self.hub()?.flush(self.library.cupti, false)
    }

    fn force_flush(&self) -> Result<()> {
        self.hub()?.flush(self.library.cupti, true)
    }
}

impl Drop for CudaTracer {
    fn drop(&mut self) {
        let Ok(hub) = self.hub() else {
            return;
        };
        let _sink = lock(&hub.reader).sinks.remove(self.key);
        let mut users = lock(&hub.users);
        users.tracers -= 1;
        _ = self.count(&mut users, false, false);
        if users.tracers == 0 {
            if hub.is_attached.load(SeqCst) {
                switch::let_go(hub, self.library.cupti, &mut users);
            }
            lock(&hub.hazards).announced = 0;
            lock(&hub.reader).clear();
            *lock(&hub.graphs) = Graphs::default();
        }
    }
}
