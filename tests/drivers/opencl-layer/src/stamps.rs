//! What events report, and the lies in it.

use std::ptr;
use std::sync::OnceLock;

use timemark_sim::setting;

use crate::objects::{self, refusal};
use crate::real::real;
use crate::{Handle, SUCCESS, Status, is_on};

const EXECUTION_STATUS: u32 = 0x11D3;
const STATUS_QUEUED: Status = 3;
const STAMP_QUEUED: u32 = 0x1280;
const STAMP_END: u32 = 0x1283;
const NOT_AVAILABLE: Status = -7;
const MARKER: &str = "clEnqueueMarkerWithWaitList";
const BARRIER: &str = "clEnqueueBarrierWithWaitList";
const FILL: &str = "clEnqueueFillBuffer";

/// How an event came to be.
#[derive(Clone, Copy)]
pub(crate) struct Command {
    call: &'static str,
    queue: usize,
    /// The queue's count of flushes when it was enqueued.
    flushes: Option<u64>,
    spoil: Option<fn(u64) -> u64>,
    /// The event whose end a stale marker reads.
    ends_with: Option<usize>,
}

impl Command {
    pub(crate) fn new(call: &'static str, queue: Handle, event: Handle) -> Self {
        let aimed_here = |name| setting(name) == Some(queue.addr() as f64);
        let spoil: Option<fn(u64) -> u64> = if aimed_here("REVERSE") {
            Some(|ns| ns.saturating_sub(600_000_000_000).max(1))
        } else if aimed_here("WRAP") {
            Some(|ns| ns.wrapping_neg())
        } else if aimed_here("FORGET") {
            Some(|_| 0)
        } else {
            None
        };
        Self {
            call,
            queue: queue.addr(),
            flushes: objects::with(queue, |queue| queue.flushes),
            spoil,
            ends_with: is_on("STALE_MARKERS")
                .then(|| batch(call, queue, event))
                .flatten(),
        }
    }

    fn of(event: Handle) -> Option<Self> {
        objects::with(event, |event| event.command).flatten()
    }

    fn queue(self) -> Handle {
        ptr::without_provenance_mut(self.queue)
    }

    fn is_unflushed(self) -> bool {
        objects::with(self.queue(), |queue| queue.flushes) == self.flushes
    }
}

/// Keeps track of each queue's last work, and gives a marker that of its batch.
fn batch(call: &str, queue: Handle, event: Handle) -> Option<usize> {
    let (flushes, last_work) = objects::with(queue, |queue| (queue.flushes, queue.last_work))?;
    if [MARKER, BARRIER].contains(&call) {
        return last_work
            .filter(|work| work.0 == flushes)
            .map(|work| work.1);
    }
    // For good, since a marker may ask at any time.
    real!(clRetainEvent(event: Handle) -> Status);
    let work = Some((flushes, event.expose_provenance()));
    objects::with(queue, |queue| queue.last_work = work);
    if call == FILL && !objects::a_user_event_is_unset() {
        // A GPU runs a fill at once, however loaded the host is.
        let (count, events) = (1, &raw const event);
        real!(clWaitForEvents(count: u32, events: *const Handle) -> Status);
    }
    None
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clWaitForEvents(count: u32, events: *const Handle) -> Status {
    // SAFETY: the caller passes that many events.
    for &event in unsafe { std::slice::from_raw_parts(events, count as usize) } {
        if let Some(refusal) = refusal("clWaitForEvents", Some(event)) {
            return refusal;
        }
        if let Some(command) = Command::of(event) {
            objects::with(command.queue(), |queue| queue.flushes += 1);
        }
    }
    real!(clWaitForEvents(count: u32, events: *const Handle) -> Status)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetEventInfo(
    event: Handle,
    name: u32,
    room: usize,
    value: Handle,
    size: Handle,
) -> Status {
    let status = refusal("clGetEventInfo", Some(event)).unwrap_or_else(|| {
        real!(clGetEventInfo(event: Handle, name: u32, room: usize, value: Handle, size: Handle) -> Status)
    });
    let held_back = is_on("NEEDS_FLUSH") && Command::of(event).is_some_and(Command::is_unflushed);
    if status == SUCCESS && name == EXECUTION_STATUS && !value.is_null() && held_back {
        // SAFETY: the driver has just written a status there.
        unsafe { value.cast::<Status>().write(STATUS_QUEUED) };
    }
    status
}

/// opencl3 always asks for a stamp with room for it, and never for its size.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetEventProfilingInfo(
    event: Handle,
    name: u32,
    _room: usize,
    value: &mut u64,
    _size: Handle,
) -> Status {
    if let Some(refusal) = refusal("clGetEventProfilingInfo", Some(event)) {
        return refusal;
    }
    *value = match stamp(event, name) {
        Ok(ns) => ns,
        Err(NOT_AVAILABLE) if is_on("NO_REFUSALS") => 0,
        Err(status) => return status,
    };
    SUCCESS
}

fn stamp(event: Handle, name: u32) -> Result<u64, Status> {
    if is_on("FAKE_STAMPS") {
        return Ok((name - STAMP_QUEUED).into());
    }
    let ns = at_rate(true_stamp(event, name)?);
    let Some(command) = Command::of(event) else {
        return Ok(ns);
    };
    Ok(match (command.call, command.spoil) {
        (_, Some(spoil)) if name == STAMP_END => spoil(ns),
        (MARKER, _) if is_on("UNSTAMPED_MARKERS") => return Err(NOT_AVAILABLE),
        (FILL, _) if is_on("UNSTAMPED_FILLS") => return Err(NOT_AVAILABLE),
        (MARKER, _) if let Some(work) = command.ends_with => at_rate(true_stamp(
            ptr::with_exposed_provenance_mut(work),
            STAMP_END,
        )?),
        (MARKER, _) if is_on("ZERO_MARKERS") => 0,
        (BARRIER, _) if is_on("ZERO_BARRIERS") => 0,
        (MARKER, _) if is_on("EARLY_MARKERS") => at_rate(true_stamp(event, STAMP_QUEUED)?),
        _ => ns,
    })
}

fn true_stamp(event: Handle, name: u32) -> Result<u64, Status> {
    let mut ns = 0;
    let (room, value, size) = (size_of::<u64>(), &raw mut ns, ptr::null_mut());
    match real!(clGetEventProfilingInfo(event: Handle, name: u32, room: usize, value: *mut u64, size: Handle) -> Status)
    {
        SUCCESS => Ok(ns),
        status => Err(status),
    }
}

/// Scales about the first stamp, which keeps the product within an `f64`'s precision.
fn at_rate(ns: u64) -> u64 {
    static ORIGIN_NS: OnceLock<u64> = OnceLock::new();
    let origin_ns = *ORIGIN_NS.get_or_init(|| ns);
    let since_ns = ns.wrapping_sub(origin_ns).cast_signed() as f64;
    origin_ns.saturating_add_signed((since_ns * setting("CLOCK_RATE").unwrap_or(1.0)) as i64)
}
