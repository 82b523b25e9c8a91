//! Finds, once for each device, a kind of mark whose stamps are true.

mod round;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use opencl3::error_codes::CL_PROFILING_INFO_NOT_AVAILABLE;
use timemark_core::lock::lock;
use timemark_core::{DeviceKind, ErrorKind, Gate, QueueInfo, Result};

use self::round::{Fault, Round, Seen, choose};
use crate::device::Device;
use crate::error::error;
use crate::gate::UserEventGate;
use crate::mark::{MarkKind, Marking};
use crate::object::{Context, Event, Memory, Queue, WORD};

/// The kind of mark to use on `device`, which belongs to `context` and which `info` describes.
pub(crate) fn true_kind(
    context: &Arc<Context>,
    device: Device,
    info: &QueueInfo,
) -> Result<MarkKind> {
    type Slot = Arc<Mutex<Option<MarkKind>>>;
    static PASSED: Mutex<BTreeMap<Device, Slot>> = Mutex::new(BTreeMap::new());

    // A lock for each device, so that a busy one holds up no other.
    let root = device.root()?;
    let mut passed = lock(&PASSED);
    let slot = Arc::clone(passed.entry(root).or_default());
    drop(passed);
    let mut slot = lock(&slot);
    match *slot {
        Some(kind) => Ok(kind),
        None => Ok(*slot.insert(Trial::new(context, device, info)?.run(info)?)),
    }
}

struct Trial {
    work: Memory,
    word: Memory,
    queue: Arc<Queue>,
    context: Arc<Context>,
    epoch: Instant,
}

impl Trial {
    fn new(context: &Arc<Context>, device: Device, info: &QueueInfo) -> Result<Self> {
        // Large enough to outlast a marker, and small enough to fit beside the user's data.
        let bytes = match info.device().kind() {
            DeviceKind::Cpu => 2 << 20,
            _ => 16 << 20,
        };
        Ok(Self {
            work: context.memory(bytes)?,
            word: context.memory(WORD)?,
            queue: Arc::new(context.queue(device)?),
            context: Arc::clone(context),
            epoch: Instant::now(),
        })
    }

    fn run(&self, info: &QueueInfo) -> Result<MarkKind> {
        let tick = info.tick().unwrap_or_default();
        let Some(of_markers) = self.fault(MarkKind::Marker, tick)? else {
            return Ok(MarkKind::Marker);
        };
        let Some(of_fills) = self.fault(MarkKind::Fill, tick)? else {
            return Ok(MarkKind::Fill);
        };
        let device = info.device();
        let driver = device.driver().unwrap_or("unknown");
        let message = format!(
            "the profiling clock of {device} (driver: {driver}) is false: with markers \
             {of_markers}, and with buffer fills {of_fills}; update the driver, use another \
             device, or time from the host around clFinish"
        );
        Err(error(ErrorKind::BadClock, message))
    }

    fn fault(&self, kind: MarkKind, tick: Duration) -> Result<Option<Fault>> {
        let marking = Marking::new(kind, Some(&self.context), false)?;
        // A first use may allocate or load, which must not happen behind the gate.
        self.queue.fill(&self.work)?;
        self.queue.fill(&self.word)?;
        marking.enqueue(&self.queue)?.wait()?;
        choose(tick, |hold| self.round(&marking, hold))
    }

    fn round(&self, marking: &Marking, hold: Duration) -> Result<Round> {
        let first = self.lone_mark(marking)?;

        // The gate parts the moment of enqueueing from that of running, however fast the device.
        // It is a local so that an error opens it: to release a buffer behind it is undefined.
        let gate = UserEventGate::new(Arc::clone(&self.queue), Arc::clone(&self.context));
        gate.close()?;
        let start = marking.enqueue(&self.queue)?;
        let work = self.queue.fill(&self.work)?;
        let end = marking.enqueue(&self.queue)?;
        thread::sleep(hold / 2);
        let earliest = self.epoch.elapsed();
        gate.open()?;
        end.wait()?;
        let latest = self.epoch.elapsed();

        // AMD's driver gives a marker the stamp of the work before it, unless a flush parts them.
        self.queue.fill(&self.word)?;
        thread::sleep(hold / 2);
        let last = self.lone_mark(marking)?;
        // Drivers that complete events on a thread of their own need not do so in order.
        start.wait()?;
        work.wait()?;
        let seen = |mark: Event| {
            or_unwritten(mark.end_ns()).map(|stamp_ns| Seen {
                stamp_ns,
                earliest,
                latest,
            })
        };
        Ok(Round {
            marks: [first, seen(start)?, seen(end)?, last],
            work_ns: or_unwritten(work.start_ns())?..or_unwritten(work.end_ns())?,
        })
    }

    fn lone_mark(&self, marking: &Marking) -> Result<Seen> {
        let earliest = self.epoch.elapsed();
        let event = marking.enqueue(&self.queue)?;
        event.wait()?;
        let latest = self.epoch.elapsed();
        Ok(Seen {
            stamp_ns: or_unwritten(event.end_ns())?,
            earliest,
            latest,
        })
    }
}

/// A driver may have no stamps for one kind of command, and true ones for another.
fn or_unwritten(stamp_ns: Result<u64>) -> Result<u64> {
    match stamp_ns {
        Err(error) if error.code() == Some(CL_PROFILING_INFO_NOT_AVAILABLE.into()) => Ok(0),
        read => read,
    }
}
