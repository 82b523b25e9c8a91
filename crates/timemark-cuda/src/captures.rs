//! The graph captures that we can know of. The driver lists none, and an event of the whole
//! context spoils them all.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use timemark_core::Result;
use timemark_core::lock::lock;
use timemark_cuda_sys::{self as sys, CUstream, Driver};

use crate::context::Context;
use crate::error::Outcome;

/// A borrowed stream may have been destroyed, so it is never asked on another's behalf. A capture
/// that was seen on one is taken to last this long, unless the stream is seen again.
const PRESUMED: Duration = Duration::from_secs(2);

/// By the id of the context, and the number of the watch.
static STREAMS: Mutex<BTreeMap<(u64, u64), Known>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy)]
enum Known {
    /// The address of a stream that is alive.
    Alive(usize),
    SeenCapturing(Instant),
}

/// Keeps one stream known, until it is dropped.
#[derive(Debug)]
pub(crate) struct Watch {
    key: (u64, u64),
    can_be_asked: bool,
    was_capturing: AtomicBool,
}

impl Watch {
    /// # Safety
    ///
    /// The stream `kept`, if there is one, outlives the watch.
    pub(crate) unsafe fn new(context: &Context, kept: Option<CUstream>) -> Self {
        static WATCHES: AtomicU64 = AtomicU64::new(0);
        let key = (context.id(), WATCHES.fetch_add(1, Relaxed));
        if let Some(stream) = kept {
            lock(&STREAMS).insert(key, Known::Alive(stream.expose_provenance()));
        }
        Self {
            key,
            can_be_asked: kept.is_some(),
            was_capturing: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(crate) fn saw(&self, is_capturing: bool) {
        if !self.can_be_asked && (is_capturing || self.was_capturing.load(Relaxed)) {
            self.note(is_capturing);
        }
    }

    #[cold]
    fn note(&self, is_capturing: bool) {
        self.was_capturing.store(is_capturing, Relaxed);
        match is_capturing {
            true => _ = lock(&STREAMS).insert(self.key, Known::SeenCapturing(Instant::now())),
            false => self.end(),
        }
    }

    pub(crate) fn end(&self) {
        lock(&STREAMS).remove(&self.key);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.end();
    }
}

/// Whether any blocking stream of `context` is capturing, or any other that we know.
pub(crate) fn any_in(context: &Context) -> Result<bool> {
    context.bound(|driver| {
        let (streams, id) = (lock(&STREAMS), context.id());
        let known = streams
            .range((id, 0)..=(id, u64::MAX))
            .map(|(_, known)| *known);
        for known in known.chain([Known::Alive(0)]) {
            let is_capturing = match known {
                // SAFETY: the lock keeps its watch, and so the stream, from ending.
                Known::Alive(at) => unsafe { is_on(driver, ptr::with_exposed_provenance_mut(at)) }?,
                Known::SeenCapturing(at) => at.elapsed() < PRESUMED,
            };
            if is_capturing {
                return Ok(true);
            }
        }
        Ok(false)
    })
}

/// Whether work on `stream` would go into a graph, or spoil its capture.
///
/// # Safety
///
/// `stream` is a live stream or a default one.
#[inline]
pub(crate) unsafe fn is_on(driver: &Driver, stream: CUstream) -> Result<bool> {
    let mut status = sys::CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: the caller vouches for the stream, and the pointer is to a local.
    let answered = unsafe { driver.cuStreamIsCapturing(stream, &mut status) }
        // The null stream while a blocking stream captures: using it would spoil that.
        .succeeded_unless(sys::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)?;
    Ok(!answered || status != sys::CU_STREAM_CAPTURE_STATUS_NONE)
}
