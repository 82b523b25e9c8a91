//! Queues, and the memory that they fill.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use timemark_sim::{Handles, Stamp, add, lock, setting};

use crate::device;
use crate::status::{Fault, MODERN, Result, Used, call, call_on, give};

pub(crate) type Handle = *mut c_void;

const PER_THREAD: usize = 1;
const LEGACY: usize = 2;
const MODE_RELAXED: c_int = 2;

thread_local! {
    pub(crate) static CAPTURE_MODE: Cell<c_int> = const { Cell::new(0) };
}

pub(crate) struct Queue {
    pub(crate) steps: timemark_sim::Queue,
    device: c_int,
    /// The busy clock, once all that is enqueued has run.
    busy_ns: AtomicU64,
}

pub(crate) struct Memory {
    bytes: usize,
    device: c_int,
    last_fill: Mutex<Option<Stamp>>,
}

pub(crate) static QUEUES: Handles<Queue> = Handles::new("queue");
pub(crate) static MEMORY: Handles<Memory> = Handles::new("memory");

impl Queue {
    fn new(device: c_int) -> Self {
        Self {
            steps: timemark_sim::Queue::default(),
            device,
            busy_ns: AtomicU64::new(0),
        }
    }

    /// The queue behind `handle`, which must be of the current device.
    pub(crate) fn get(handle: Handle) -> Result<Arc<Self>> {
        type Defaults = [Arc<Queue>; 8];
        fn defaults() -> Defaults {
            std::array::from_fn(|n| Queue::new(n as c_int).into())
        }
        static OF_THE_PROCESS: LazyLock<Defaults> = LazyLock::new(defaults);
        thread_local! {
            static OF_THE_THREAD: Defaults = defaults();
        }
        if is_default(handle) {
            let index = device::current()? as usize;
            return Ok(match handle.addr() {
                LEGACY => Arc::clone(&OF_THE_PROCESS[index]),
                _ => OF_THE_THREAD.with(|queues| Arc::clone(&queues[index])),
            });
        }
        let queue = QUEUES.get(handle).ok_or(Fault::INVALID)?;
        device::require_current(queue.device)?;
        Ok(queue)
    }

    pub(crate) fn busy(&self) -> Duration {
        Duration::from_nanos(self.busy_ns.load(Ordering::Relaxed))
    }

    fn run_kernel(&self, duration: Duration) {
        self.busy_ns
            .fetch_add(duration.as_nanos() as u64, Ordering::Relaxed);
        self.steps.work(duration);
    }
}

pub(crate) fn is_default(handle: Handle) -> bool {
    handle.is_null() || MODERN && [PER_THREAD, LEGACY].contains(&handle.addr())
}

/// Refuses a call that ends any queue's global capture, unless the thread is in relaxed mode.
pub(crate) fn refuse_beside_capture(what: &str) -> Result {
    let any_captures = is_capturing() || setting("CAPTURING_ELSEWHERE") == Some(1.0);
    if any_captures && CAPTURE_MODE.get() != MODE_RELAXED {
        return Err(Fault(100_360).blame(format_args!("{what} ended a capture")));
    }
    Ok(())
}

pub(crate) fn is_capturing() -> bool {
    setting("CAPTURING") == Some(1.0)
}

pub(crate) fn refuse_in_capture(what: &str) -> Result {
    if is_capturing() {
        return Err(Fault(100_360).blame(format_args!("{what} during a capture")));
    }
    Ok(())
}

pub(crate) fn create(out: Option<&mut Handle>) -> Result {
    give(out, QUEUES.insert(Queue::new(device::for_new_resource()?)))
}

pub(crate) fn destroy(handle: Handle) -> Result {
    if Queue::get(handle)?.steps.pending() > 0 {
        return Err(Fault::DRIVER.blame("destroying a busy queue"));
    }
    QUEUES.remove(handle).map(drop).ok_or(Fault::INVALID)
}

pub(crate) fn sync(handle: Handle) -> Result {
    add("waits", 1);
    refuse_in_capture("waiting for a queue")?;
    refuse_beside_capture("waiting for a queue")?;
    Queue::get(handle)?.steps.wait();
    Ok(())
}

pub(crate) fn fill(memory: Handle, bytes: usize, queue: Handle) -> Result {
    let queue = Queue::get(queue)?;
    let memory = MEMORY.get(memory).ok_or(Fault::INVALID)?;
    device::require_current(memory.device)?;
    if bytes > memory.bytes {
        return Err(Fault::INVALID.blame("a fill past the end"));
    }
    let ns = bytes as f64 / setting("FILL_GB_PER_S").unwrap_or(100.0);
    let duration = Duration::from_nanos(ns as u64);
    match setting("FILLS_ARE_IDLE") {
        Some(_) => queue.steps.work(duration),
        None => queue.run_kernel(duration),
    }
    *lock(&memory.last_fill) = Some(queue.steps.stamp());
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cnrtMalloc(out: Option<&mut Handle>, bytes: usize) -> c_int {
    call("cnrtMalloc", || {
        refuse_beside_capture("allocating")?;
        let memory = Memory {
            bytes,
            device: device::for_new_resource()?,
            last_fill: Mutex::default(),
        };
        give(out, MEMORY.insert(memory))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cnrtFree(handle: Handle) -> c_int {
    call_on("cnrtFree", &[Used::Memory(handle)], || {
        refuse_beside_capture("freeing")?;
        let memory = MEMORY.remove(handle).ok_or(Fault::INVALID)?;
        if lock(&memory.last_fill)
            .as_ref()
            .is_some_and(|fill| fill.times().is_none())
        {
            return Err(Fault::DRIVER.blame("freeing memory that is being filled"));
        }
        device::require_current(memory.device)
    })
}

/// Enqueues a kernel of `us` microseconds, whichever device is current. It is not a driver call.
#[unsafe(no_mangle)]
extern "C" fn sim_launch(handle: Handle, us: u64) {
    let queue = if is_default(handle) {
        Queue::get(handle).ok()
    } else {
        QUEUES.get(handle)
    };
    if let Some(queue) = queue {
        queue.run_kernel(Duration::from_micros(us));
    }
}
