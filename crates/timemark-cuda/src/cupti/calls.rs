//! Where marks and graph launches stand among the driver's calls.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use timemark_core::{Error, Position, Result};
use timemark_cuda_sys::cupti::{self as sys, CallbackData, Cupti, GraphLaunchParameters};
use timemark_cuda_sys::{CU_STREAM_PER_THREAD, CUcontext, CUstream};

use super::error::checked;
use crate::lock::lock;
use crate::stream::Stream;

/// The calls that [`on_call`] must hear.
pub(super) const HEARD: [u32; 3] = [
    sys::CBID_EVENT_RECORD,
    sys::CBID_GRAPH_LAUNCH,
    sys::CBID_GRAPH_LAUNCH_PTSZ,
];
/// The graph launches that are remembered: far more than the driver lets be in flight.
const MOST_LAUNCHES: usize = 1 << 16;

/// Set before the first subscription.
pub(super) static CUPTI: OnceLock<&'static Cupti> = OnceLock::new();
pub(super) static SUBSCRIBED: AtomicBool = AtomicBool::new(false);
/// The stream of each recent graph launch, by its order.
pub(super) static GRAPH_LAUNCHES: Mutex<BTreeMap<u64, u32>> = Mutex::new(BTreeMap::new());
/// Whether any recorder wants the records of what is launched now.
pub(super) static WANTED: AtomicBool = AtomicBool::new(false);
/// The order of the last graph that was launched while they were wanted.
pub(super) static LAST_WANTED_GRAPH: AtomicU64 = AtomicU64::new(0);
/// Why a mark since the last flush got no position.
pub(super) static REFUSAL: Mutex<Option<Error>> = Mutex::new(None);
/// The highest order so far, or 0 before the first.
static LATEST: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The order of this thread's last `cuEventRecord`.
    static RECORDED: Cell<Option<u64>> = const { Cell::new(None) };
}

pub(super) fn latest_order() -> u64 {
    LATEST.load(Relaxed)
}

/// Widens a call's number, which a long run wraps around, to the order nearest the latest.
pub(super) fn order_of(correlation: u32) -> u64 {
    let latest = latest_order();
    let order = match latest {
        // With room for earlier ones below it.
        0 => 1 << 32 | u64::from(correlation),
        _ => {
            latest.wrapping_add_signed(correlation.wrapping_sub(latest as u32).cast_signed().into())
        }
    };
    if order > latest {
        LATEST.fetch_max(order, Relaxed);
    }
    order
}

/// Gives positions to the marks of one stream.
#[derive(Debug, Default)]
pub(crate) struct Positions {
    stream_id: OnceLock<u32>,
}

impl Positions {
    /// Runs `record`, which records one event on `stream`.
    #[inline]
    pub(crate) fn of(
        &self,
        stream: &Stream,
        record: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Position>> {
        if !SUBSCRIBED.load(Relaxed) {
            return record().map(|()| None);
        }
        RECORDED.set(None);
        record()?;
        let position = |order| {
            let id = self
                .stream_id(stream)
                .map_err(|why| *lock(&REFUSAL) = Some(why))
                .ok()?;
            Some(Position::new(id.into(), order))
        };
        Ok(RECORDED.get().and_then(position))
    }

    fn stream_id(&self, stream: &Stream) -> Result<u32> {
        if let Some(&id) = self.stream_id.get() {
            return Ok(id);
        }
        let per_thread = stream.raw == CU_STREAM_PER_THREAD;
        // SAFETY: `stream` keeps both alive.
        let ask = |_: &_| unsafe { stream_id(stream.context.raw, stream.raw, per_thread) };
        let id = stream.context.bound(ask)?;
        if !per_thread {
            _ = self.stream_id.set(id);
        }
        Ok(id)
    }
}

/// The number that records give a stream. The driver gives it to no other in the process.
///
/// # Safety
///
/// `context` is alive, and `stream` is a live stream or a default one.
unsafe fn stream_id(context: CUcontext, stream: CUstream, per_thread: bool) -> Result<u32> {
    let (cupti, mut id) = (CUPTI.wait(), 0);
    // SAFETY: the caller's promise, and the pointer is to a local.
    checked(cupti, unsafe {
        cupti.cuptiGetStreamIdEx(context, stream, per_thread.into(), &mut id)
    })?;
    Ok(id)
}

/// # Safety
///
/// CUPTI calls it, for one of [`HEARD`].
pub(super) unsafe extern "system" fn on_call(
    _user: *mut c_void,
    domain: u32,
    call: u32,
    data: *const c_void,
) {
    if domain != sys::CUPTI_CB_DOMAIN_DRIVER_API {
        return;
    }
    // SAFETY: this is the data of the driver's domain.
    let data = unsafe { &*data.cast::<CallbackData>() };
    match call {
        _ if data.site != sys::CUPTI_API_ENTER => {}
        sys::CBID_EVENT_RECORD => RECORDED.set(Some(order_of(data.correlation))),
        sys::CBID_GRAPH_LAUNCH | sys::CBID_GRAPH_LAUNCH_PTSZ => {
            let order = order_of(data.correlation);
            if WANTED.load(Relaxed) {
                LAST_WANTED_GRAPH.fetch_max(order, Relaxed);
            }
            // SAFETY: both calls have these parameters.
            let stream = unsafe { &*data.parameters.cast::<GraphLaunchParameters>() }.stream;
            let per_thread = call == sys::CBID_GRAPH_LAUNCH_PTSZ || stream == CU_STREAM_PER_THREAD;
            // SAFETY: the program is launching on them.
            if let Ok(stream) = unsafe { stream_id(data.context, stream, per_thread) } {
                let mut launches = lock(&GRAPH_LAUNCHES);
                launches.insert(order, stream);
                if launches.len() > MOST_LAUNCHES {
                    launches.pop_first();
                }
            }
        }
        _ => {}
    }
}
