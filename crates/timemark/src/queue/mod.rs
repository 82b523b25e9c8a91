mod all;
mod erased;
#[cfg(any(test, all(feature = "opencl", target_os = "linux")))]
mod joint;

use std::any::Any;
use std::ffi::c_void;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use timemark_core::{AsQueue, Error, ErrorKind, QueueBackend, QueueInfo, Result};

pub(crate) use self::all::{AllQueues, joint_device};
use self::erased::Backend;
pub(crate) use self::erased::{Erased, Slot};
use crate::host::HostQueue;
use crate::host_time::HostTime;
use crate::lock::lock;

/// A dropped mark goes back to the driver if the pool holds this many.
const POOLED_MARKS: usize = 1024;

/// A stream or queue of any vendor. A clone is another handle of the same queue.
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    // Before the backend, so that marks are dropped before their queue.
    pool: Mutex<Vec<Slot>>,
    backend: Box<dyn Erased>,
    info: QueueInfo,
    key: QueueKey,
    host_time: HostTime,
    // Last, so that it outlives all that uses its queue.
    _owner: Box<dyn Any + Send + Sync>,
}

/// Equal for all the handles of one queue, however each was wrapped.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct QueueKey {
    identity: Identity,
    context: u64,
    device: Box<str>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity {
    Id(u64),
    /// A later queue may get it, once this one is destroyed.
    Handle(usize),
    /// The backend tells neither, so each wrapping is a queue of its own.
    Wrapping(u64),
}

impl QueueKey {
    fn new(info: &QueueInfo, handle: Option<*mut c_void>) -> Self {
        static WRAPPINGS: AtomicU64 = AtomicU64::new(0);
        let identity = match (info.id(), handle) {
            (Some(id), _) => Identity::Id(id),
            (None, Some(handle)) => Identity::Handle(handle.addr()),
            (None, None) => Identity::Wrapping(WRAPPINGS.fetch_add(1, Relaxed)),
        };
        Self {
            identity,
            context: info.context(),
            device: info.device().id().into(),
        }
    }
}

impl Queue {
    /// Wraps a vendor's queue, and keeps it and its context alive.
    ///
    /// | Feature | `queue` |
    /// |---|---|
    /// | `cudarc` | `&Arc<cudarc::driver::CudaStream>` |
    /// | `cust` | `&Arc<cust::stream::Stream>` |
    /// | `opencl` | `&opencl3::command_queue::CommandQueue`, made with profiling on |
    ///
    /// It does not wait for the queue. The first call for an OpenCL device blocks briefly, to
    /// test the driver's clock on a queue of its own.
    ///
    /// # Errors
    ///
    /// If the driver is missing or too old, or the queue cannot be timed truly.
    pub fn wrap<B: QueueBackend>(queue: &impl AsQueue<B>) -> Result<Self> {
        queue.as_queue().map(Self::from_backend)
    }

    /// The host as a queue: its marks read the monotonic clock at once.
    pub fn host() -> Self {
        Self::from_backend(HostQueue(HostTime::new(None)))
    }

    /// Whatever a region launches, on any queue of any device. It is only for a
    /// [`Profiler`](crate::Profiler)'s tracks.
    ///
    /// Such a track places no marks. A tracer tells it each region's kernels, its busy time, and the
    /// time that the device waited for it. That takes the feature `cupti` on CUDA, or `opencl` on
    /// Linux, where the track is best made before the queues. With no tracer its
    /// rows are the host's, and the profile says why.
    pub fn all() -> Self {
        Self::from_backend(AllQueues::new())
    }

    /// The host, on this queue's clock.
    pub(crate) fn its_host(&self) -> Self {
        Self::from_backend(HostQueue(self.host_time().clone()))
    }

    /// Takes a backend made by hand: one of your own, or one from a raw handle.
    pub fn from_backend(backend: impl QueueBackend) -> Self {
        Self::keeping(backend, ())
    }

    /// As [`from_backend`](Self::from_backend), and keeps the `owner` of a borrowed handle alive.
    /// It is for the Python package, and is not public API.
    #[doc(hidden)]
    pub fn keeping(backend: impl QueueBackend, owner: impl Any + Send + Sync) -> Self {
        Self::new(Box::new(Backend(backend)), Box::new(owner))
    }

    /// Another queue of its context, which does not wait for this one.
    pub(crate) fn sibling(&self) -> Result<Option<Self>> {
        let backend = self.erased().sibling()?;
        Ok(backend.map(|backend| Self::new(backend, Box::new(()))))
    }

    fn new(backend: Box<dyn Erased>, owner: Box<dyn Any + Send + Sync>) -> Self {
        let info = backend.info();
        Self(Arc::new(Shared {
            pool: Mutex::default(),
            key: QueueKey::new(&info, backend.as_raw()),
            info,
            host_time: HostTime::new(backend.host_clock()),
            backend,
            _owner: owner,
        }))
    }

    /// The queue's device, and what its times measure.
    pub fn info(&self) -> &QueueInfo {
        &self.0.info
    }

    /// The vendor's handle, for launching work: a `CUstream`, a `cl_command_queue` or a
    /// `cnrtQueue_t`. It is valid while this queue lives. `None` for the host.
    pub fn as_raw(&self) -> Option<*mut c_void> {
        self.erased().as_raw()
    }

    /// The backend, if it is a `B`, for what only one vendor has.
    pub fn backend<B: QueueBackend>(&self) -> Option<&B> {
        let any: &dyn Any = self.erased();
        any.downcast_ref::<Backend<B>>().map(|backend| &backend.0)
    }

    #[inline]
    pub(crate) fn erased(&self) -> &dyn Erased {
        &*self.0.backend
    }

    pub(crate) fn host_time(&self) -> &HostTime {
        &self.0.host_time
    }

    #[inline]
    pub(crate) fn now(&self) -> Duration {
        self.0.host_time.now()
    }

    #[inline(always)]
    pub(crate) fn now_ns(&self) -> i64 {
        self.0.host_time.now_ns()
    }

    #[inline]
    pub(crate) fn key(&self) -> &QueueKey {
        &self.0.key
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.key() == other.key()
    }

    /// Room for a mark, with a spent one of this queue in it where there is any.
    pub(crate) fn spare_slot(&self) -> Slot {
        let spent = lock(&self.0.pool).pop();
        spent.unwrap_or_else(|| self.erased().new_slot())
    }

    /// Empties `slots` into the pool. A profiler's limits bound them, and it will need them again.
    pub(crate) fn recycle_all(&self, slots: &mut Vec<Slot>) {
        if !slots.is_empty() {
            lock(&self.0.pool).append(slots);
        }
    }

    pub(crate) fn recycle(&self, slot: Slot) {
        let mut pool = lock(&self.0.pool);
        if pool.len() < POOLED_MARKS {
            pool.push(slot);
        }
    }

    /// Refuses a `time` that is clearly longer than the host saw pass around it.
    #[inline]
    pub(crate) fn validate(&self, time: Duration, host_saw: Duration) -> Result<Duration> {
        if time <= host_saw {
            Ok(time)
        } else {
            self.validate_excess(time, host_saw)
        }
    }

    #[cold]
    fn validate_excess(&self, time: Duration, host_saw: Duration) -> Result<Duration> {
        // Clocks drift and are slewed by far less than 1%; each stamp can be off by a tick.
        let tick = self
            .info()
            .tick()
            .unwrap_or_default()
            .max(Duration::from_micros(5));
        if time - host_saw <= (host_saw / 100).saturating_add(tick.saturating_mul(2)) {
            return Ok(time);
        }
        let message = format!(
            "the clock of {} gave a time longer than the host saw pass; run `timemark check`",
            self.info().device()
        );
        Err(Error::new(ErrorKind::InvalidTime, message))
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Queue")
            .field(&self.info().device().id())
            .finish()
    }
}
