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
        #[cfg(feature = "cupti")]
        let start_tracer = Box::new(timemark_cuda::trace);
        #[cfg(not(feature = "cupti"))]
        let start_tracer = Box::new(|_| {
            let message = "this build has no tracer; on CUDA, build with the feature `cupti`";
            Err(Error::new(ErrorKind::NotCompiled, message))
        });
        let time = HostTime::Real;
        Self { time, start_tracer }
    }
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
