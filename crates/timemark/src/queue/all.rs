//! Every queue of every device, as one queue that takes no marks.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use timemark_core::{
    DeviceInfo, DeviceKind, Error, ErrorKind, HostClock, QueueBackend, QueueInfo, Result,
    TraceSink, Tracer,
};

use crate::host_time::HostTime;

type StartTracer = dyn Fn(Arc<dyn TraceSink>) -> Result<Box<dyn Tracer>> + Send + Sync;

pub(crate) struct AllQueues {
    pub(crate) time: HostTime,
    pub(crate) start_tracer: Box<StartTracer>,
}

impl AllQueues {
    /// Those of the real machine.
    pub(super) fn new() -> Self {
        let (time, start_tracer) = (HostTime::Real, Box::new(trace));
        Self { time, start_tracer }
    }
}

#[cfg(feature = "cupti")]
use timemark_cuda::trace as trace_cuda;

#[cfg(not(feature = "cupti"))]
fn trace_cuda(_: Arc<dyn TraceSink>) -> Result<Box<dyn Tracer>> {
    let message = "this build has no tracer for CUDA, which takes the feature `cupti`";
    Err(Error::new(ErrorKind::NotCompiled, message))
}

#[cfg(not(all(feature = "opencl", target_os = "linux")))]
use trace_cuda as trace;

/// Starts each vendor's tracer. One that is absent or unused is no error while the other traces.
#[cfg(all(feature = "opencl", target_os = "linux"))]
fn trace(sink: Arc<dyn TraceSink>) -> Result<Box<dyn Tracer>> {
    // A build for OpenCL alone is about to use it. Any other must not start drivers for nothing.
    let is_alone = !cfg!(any(feature = "cuda", feature = "hip", feature = "mlu"));
    if is_alone && !crate::process::run::is_injected() {
        timemark_opencl::devices()?;
    }
    let mut joint = super::joint::JointTracer::new(sink);
    // This fails only where OpenCL is in use, and would run unseen.
    joint.start(timemark_opencl::trace, timemark_opencl::is_dormant)?;
    if let Err(no_cuda) = joint.start(trace_cuda, || false) {
        let why = |no_opencl| no_cuda.clone().with_context(no_opencl);
        timemark_opencl::require_traced().map_err(why)?;
        // A program that merely links OpenCL must not seem idle while its CUDA runs unseen.
        #[cfg(feature = "cuda")]
        if timemark_cuda::has_started().is_some_and(|has| has || timemark_opencl::is_dormant()) {
            return Err(no_cuda);
        }
    }
    Ok(Box::new(joint))
}

/// The devices on which a tracer has seen work, as one.
pub(crate) fn joint_device(devices: &[Arc<DeviceInfo>]) -> DeviceInfo {
    let mut sorted = Vec::from_iter(devices);
    sorted.sort_by_key(|device| (device.id().len(), device.id()));
    let joined = |part: fn(&DeviceInfo) -> &str, between| {
        let mut parts = Vec::from_iter(sorted.iter().map(|device| part(device)));
        parts.dedup();
        parts.join(between)
    };
    let (id, name) = match devices {
        [device] => return DeviceInfo::clone(device),
        [] => ("all".to_owned(), "devices".to_owned()),
        _ => (joined(DeviceInfo::id, "+"), joined(DeviceInfo::name, ", ")),
    };
    DeviceInfo::new(id, name, DeviceKind::Accelerator)
}

impl QueueBackend for AllQueues {
    type Mark = Infallible;

    fn info(&self) -> QueueInfo {
        QueueInfo::new(joint_device(&[])).with_id(Some(self.time.id()))
    }

    fn place(&self, _: &mut Option<Infallible>) -> Result<()> {
        let message = "the queue that stands for all takes no marks, and is only for a profiler's \
                       tracks; give this one stream or queue";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    fn elapsed(&self, start: &Infallible, _: &Infallible) -> Result<Option<Duration>> {
        match *start {}
    }

    fn wait(&self, mark: &Infallible) -> Result<()> {
        match *mark {}
    }

    fn host_clock(&self) -> Option<Arc<dyn HostClock>> {
        self.time.steered()
    }

    fn trace(&self, sink: Arc<dyn TraceSink>) -> Result<Option<Box<dyn Tracer>>> {
        (self.start_tracer)(sink).map(Some)
    }
}
