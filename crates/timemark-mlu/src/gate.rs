use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use timemark_core::lock::lock;
use timemark_core::{ErrorKind, Gate, Result};

use crate::handle::QueueHandle;
use crate::runtime::call;

/// One closing of the gate, set when it is opened. Each has its own, so that a host function which
/// starts late cannot miss its opening.
type Latch = OnceLock<()>;

/// Holds a queue with a host function that blocks.
pub(crate) struct HostFunctionGate {
    queue: Arc<QueueHandle>,
    closed: Mutex<Vec<Arc<Latch>>>,
}

impl HostFunctionGate {
    /// `None` where the library or the device has no host functions.
    pub(crate) fn new(queue: &Arc<QueueHandle>) -> Result<Option<Self>> {
        let gate = Self {
            queue: Arc::clone(queue),
            closed: Mutex::default(),
        };
        match gate.close().and_then(|()| gate.open()) {
            Ok(()) => Ok(Some(gate)),
            Err(error) => match error.kind() {
                ErrorKind::DriverMissing | ErrorKind::Unsupported => Ok(None),
                _ => Err(error),
            },
        }
    }

    fn closed(&self) -> MutexGuard<'_, Vec<Arc<Latch>>> {
        lock(&self.closed)
    }
}

/// # Safety
///
/// `latch` comes from `Arc::into_raw`, and is given up.
unsafe extern "C" fn wait_for(latch: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe { Arc::from_raw(latch.cast::<Latch>()) }.wait();
}

impl Gate for HostFunctionGate {
    fn close(&self) -> Result<()> {
        self.queue.refuse_capture()?;
        let latch = Arc::new(Latch::new());
        self.closed().push(Arc::clone(&latch));
        let QueueHandle { device, raw, .. } = *self.queue;
        device.bound(|| {
            let data = Arc::into_raw(latch).cast_mut().cast();
            // SAFETY: the queue is valid. Outside a graph, CNRT calls `wait_for` at most once.
            unsafe {
                call!(
                    device.runtime,
                    cnrtInvokeHostFunc(raw, Some(wait_for), data)
                )
            }
            // SAFETY: nothing was enqueued, so `data` is still ours.
            .inspect_err(|_| drop(unsafe { Arc::from_raw(data.cast::<Latch>()) }))
        })
    }

    fn open(&self) -> Result<()> {
        for latch in self.closed().drain(..) {
            latch.get_or_init(|| ());
        }
        Ok(())
    }
}

impl Drop for HostFunctionGate {
    fn drop(&mut self) {
        let _ = self.open();
    }
}
