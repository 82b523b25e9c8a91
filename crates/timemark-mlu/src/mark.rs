//! Notifiers and their two clocks.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use cnrt_sys::Generation::{Legacy, Modern};
use cnrt_sys::cnrtNotifier_t;
use timemark_core::{ErrorKind, Result, duration_from_reading};

use crate::error::error;
use crate::handle::QueueHandle;
use crate::runtime::call;

/// What a reading holds until CNRT writes it, so that it cannot pass for a time.
const UNWRITTEN: f32 = f32::NAN;

/// A notifier that has been placed in an [`MluQueue`](crate::MluQueue).
#[derive(Debug)]
pub struct MluMark {
    queue: Arc<QueueHandle>,
    raw: cnrtNotifier_t,
    /// Rises with each placing. The busy clock cannot tell which of two marks came first.
    order: u64,
}

// SAFETY: a notifier belongs to a device, not to a thread, and each use makes that device current.
unsafe impl Send for MluMark {}
// SAFETY: shared references only poll and wait. Placing and destroying need `&mut`.
unsafe impl Sync for MluMark {}

impl MluMark {
    /// Places the notifier in `slot`, or a new one. After an error `slot` is empty, so that an old
    /// stamp cannot be read as the new one.
    pub(crate) fn place(queue: &Arc<QueueHandle>, slot: &mut Option<Self>) -> Result<()> {
        static PLACED: AtomicU64 = AtomicU64::new(0);
        let spent = slot.take().filter(|mark| Arc::ptr_eq(&mark.queue, queue));
        *slot = Some(queue.device.bound(|| {
            let mut mark = spent.map_or_else(|| Self::create(queue), Ok)?;
            // SAFETY: both handles are valid, and of one device.
            unsafe { call!(queue.device.runtime, cnrtPlaceNotifier(mark.raw, queue.raw)) }?;
            mark.order = PLACED.fetch_add(1, Ordering::Relaxed);
            Ok(mark)
        })?);
        Ok(())
    }

    /// Creates a notifier on the current device.
    fn create(queue: &Arc<QueueHandle>) -> Result<Self> {
        let runtime = queue.device.runtime;
        let mut raw = ptr::null_mut();
        match runtime.generation {
            // SAFETY: the pointer is valid for a write.
            Legacy => unsafe { call!(runtime, cnrtCreateNotifier(&mut raw)) },
            // SAFETY: as above.
            Modern => unsafe { call!(runtime, cnrtNotifierCreate(&mut raw)) },
        }?;
        Ok(Self {
            queue: Arc::clone(queue),
            raw,
            order: 0,
        })
    }

    pub(crate) fn wait(&self) -> Result<()> {
        let device = self.queue.device;
        // SAFETY: the notifier is valid.
        device.bound_beside_capture(|| unsafe { call!(device.runtime, cnrtWaitNotifier(self.raw)) })
    }

    /// The span from `self` to `end`. Modern only.
    pub(crate) fn span_to(&self, end: &Self) -> Result<Option<Duration>> {
        let ms = self.queue.device.bound(|| self.span_ms(end))?;
        ms.map(|ms| convert(ms, Duration::from_millis(1)))
            .transpose()
    }

    /// The busy time from `self` to `end`.
    pub(crate) fn busy_to(&self, end: &Self) -> Result<Option<Duration>> {
        if self.queue.raw != end.queue.raw {
            let message = "busy time needs two marks of one queue; place both on the same one";
            return Err(error(ErrorKind::Mismatch, message));
        }
        if end.order < self.order {
            let message = "the end mark was placed before the start mark; swap them";
            return Err(error(ErrorKind::Reversed, message));
        }
        let device = self.queue.device;
        device.bound(|| {
            // Not every release says what cnrtNotifierDuration does with a pending notifier.
            if !self.has_reached(end)? {
                return Ok(None);
            }
            if self.raw == end.raw {
                return Ok(Some(Duration::ZERO));
            }
            let mut us = UNWRITTEN;
            // SAFETY: both notifiers are valid, and the pointer is valid for a write.
            unsafe {
                call!(
                    device.runtime,
                    cnrtNotifierDuration(self.raw, end.raw, &mut us)
                )
            }?;
            convert(us, Duration::from_micros(1)).map(Some)
        })
    }

    fn span_ms(&self, end: &Self) -> Result<Option<f32>> {
        let runtime = self.queue.device.runtime;
        let mut ms = UNWRITTEN;
        // SAFETY: both notifiers are valid, and the pointer is valid for a write.
        let ran = unsafe {
            call!(
                poll,
                runtime,
                cnrtNotifierElapsedTime(self.raw, end.raw, &mut ms)
            )
        }?;
        Ok(ran.then_some(ms))
    }

    /// Whether the queue has come from `self` as far as `end`.
    fn has_reached(&self, end: &Self) -> Result<bool> {
        let runtime = self.queue.device.runtime;
        match runtime.generation {
            // SAFETY: the notifier is valid.
            Legacy => unsafe { call!(poll, runtime, cnrtQueryNotifier(end.raw)) },
            // Captures follow CUDA's design, in which a query destroys one and a reading does not.
            Modern => Ok(self.span_ms(end)?.is_some()),
        }
    }
}

fn convert(reading: f32, unit: Duration) -> Result<Duration> {
    duration_from_reading(reading, unit).map_err(|error| error.with_backend("mlu"))
}

impl Drop for MluMark {
    fn drop(&mut self) {
        let runtime = self.queue.device.runtime;
        let _ = self.queue.device.bound(|| match runtime.generation {
            // SAFETY: the notifier is ours. If it is pending, CNRT frees it once it has run.
            Legacy => unsafe { call!(runtime, cnrtDestroyNotifier(&mut self.raw)) },
            // SAFETY: as above.
            Modern => unsafe { call!(runtime, cnrtNotifierDestroy(self.raw)) },
        });
    }
}
