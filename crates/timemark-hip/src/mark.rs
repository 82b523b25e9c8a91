//! Events, which are read by `hipEventElapsedTime` alone.
//!
//! `hipEventQuery` and `hipEventSynchronize` follow the event's pointer to its last stream, which
//! may be gone, and destroy a capture that they find there. The second also holds the event's lock
//! while it waits, so that another thread's poll would block. A wait is therefore a series of polls.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use timemark_core::{ErrorKind, Result, duration_from_reading};
use timemark_hip_sys as sys;

use crate::error::error;
use crate::stream::Stream;

/// The first release whose events flush the caches unless they are told not to.
const FIRST_WITH_A_FENCE: (i32, i32) = (5, 6);
/// A wait sleeps for this share of the time that it has taken, and so ends that much late.
const NAP_PARTS: u32 = 16;
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// An event that has been recorded in a [`HipQueue`](crate::HipQueue).
#[derive(Debug)]
pub struct HipMark {
    stream: Arc<Stream>,
    raw: sys::Event,
    /// Rises with each placing, of any mark.
    order: u64,
}

// SAFETY: an event belongs to a device, not to a thread.
unsafe impl Send for HipMark {}
// SAFETY: shared references only read it, under HIP's own lock. Recording needs `&mut`.
unsafe impl Sync for HipMark {}

impl HipMark {
    /// Records `spent` again, or a new event.
    pub(crate) fn place(stream: &Arc<Stream>, spent: Option<Self>) -> Result<Self> {
        static PLACED: AtomicU64 = AtomicU64::new(0);
        let runtime = stream.device.runtime;
        let spent = spent.filter(|mark| Arc::ptr_eq(&mark.stream, stream));
        stream.device.bound(|| {
            let mut mark = spent.map_or_else(|| Self::create(stream), Ok)?;
            // SAFETY: both handles are alive, and of the current device.
            runtime.check(unsafe { runtime.hip.hipEventRecord(mark.raw, stream.raw) })?;
            mark.order = PLACED.fetch_add(1, Ordering::Relaxed);
            Ok(mark)
        })
    }

    /// Creates an event of the current device.
    fn create(stream: &Arc<Stream>) -> Result<Self> {
        let (runtime, mut raw) = (stream.device.runtime, ptr::null_mut());
        let mut create = |flags| {
            // SAFETY: the pointer is to a local.
            runtime.check(unsafe { runtime.hip.hipEventCreateWithFlags(&mut raw, flags) })
        };
        if runtime.version < FIRST_WITH_A_FENCE {
            create(0)?;
        } else {
            create(sys::EVENT_DISABLE_SYSTEM_FENCE).or_else(|error| {
                let is_unknown = error.code() == Some(sys::INVALID_VALUE.into());
                if is_unknown { create(0) } else { Err(error) }
            })?;
        }
        Ok(Self {
            stream: Arc::clone(stream),
            raw,
            order: 0,
        })
    }

    /// Blocks until what is now in `stream` has run.
    pub(crate) fn drain(stream: &Arc<Stream>) -> Result<()> {
        stream.refuse_capture()?;
        Self::place(stream, None)?.wait()
    }

    pub(crate) fn wait(&self) -> Result<()> {
        let began = Instant::now();
        while self.ms_to(self)?.is_none() {
            match began.elapsed() / NAP_PARTS {
                nap if nap < SHORTEST_NAP => thread::yield_now(),
                nap => thread::sleep(nap.min(LONGEST_NAP)),
            }
        }
        Ok(())
    }

    /// The span from `self` to `end`, or `None` while either is pending.
    pub(crate) fn span_to(&self, end: &Self) -> Result<Option<Duration>> {
        // HIP locks one event and then the other, so all threads must name two in the same order.
        let in_order = self.order <= end.order;
        let ms = match in_order {
            true => self.ms_to(end)?,
            false => end.ms_to(self)?.map(|ms| -ms),
        };
        let Some(ms) = ms else { return Ok(None) };
        if ms < 0.0 && in_order && Arc::ptr_eq(&self.stream, &end.stream) {
            let message = format!(
                "HIP gave {ms} ms for two marks in order, as it can for a very short span; time \
                 more work"
            );
            return Err(error(ErrorKind::InvalidTime, message));
        }
        let span = duration_from_reading(ms, Duration::from_millis(1));
        span.map(Some).map_err(|error| error.with_backend("hip"))
    }

    fn ms_to(&self, end: &Self) -> Result<Option<f32>> {
        // A reading that HIP leaves unwritten must not pass for a time.
        let (runtime, mut ms) = (self.stream.device.runtime, f32::NAN);
        // SAFETY: both events are alive, and the pointer is to a local.
        let read = unsafe { runtime.hip.hipEventElapsedTime(&mut ms, self.raw, end.raw) };
        Ok(runtime.poll(read)?.then_some(ms))
    }
}

impl Drop for HipMark {
    fn drop(&mut self) {
        let runtime = self.stream.device.runtime;
        // SAFETY: the event is ours. It may be pending, and HIP looks whether its stream still lives.
        let _ = runtime.check(unsafe { runtime.hip.hipEventDestroy(self.raw) });
    }
}
