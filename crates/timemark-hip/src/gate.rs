use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use timemark_core::lock::lock;
use timemark_core::{ErrorKind, Gate, Result};
use timemark_hip_sys as sys;

use crate::error::error;
use crate::memory::Memory;
use crate::stream::Stream;

/// The n-th `close` makes the stream wait until n closes have been opened. That count only rises, so
/// a wait that the device reaches late is not caught by a later `close`.
pub(crate) struct HipGate {
    stream: Arc<Stream>,
    counts: Arc<Counts>,
    /// Where the device reads the count. Without it a host function does the waiting.
    signal: Option<Memory>,
}

#[derive(Default)]
struct Counts {
    /// The closes begun, and those opened. Never locked across a HIP call.
    closed_and_opened: Mutex<(i32, i32)>,
    changed: Condvar,
}

impl Counts {
    fn lock(&self) -> MutexGuard<'_, (i32, i32)> {
        lock(&self.closed_and_opened)
    }
}

impl HipGate {
    /// `None` where the device can neither wait on a value nor run a host function.
    pub(crate) fn new(stream: &Arc<Stream>) -> Result<Option<Self>> {
        let can_wait = stream.device.attribute(sys::ATTRIBUTE_CAN_WAIT_ON_VALUE);
        let ways = can_wait.map(|_| true).into_iter().chain([false]);
        for by_signal in ways {
            match Self::tried(stream, by_signal) {
                Err(error) if error.kind() == ErrorKind::Unsupported => {}
                tried => return tried.map(Some),
            }
        }
        Ok(None)
    }

    fn tried(stream: &Arc<Stream>, by_signal: bool) -> Result<Self> {
        let allocate = || {
            // SAFETY: the pointer is valid for a write, and a signal has 8 bytes.
            Memory::new(stream, |hip, out| unsafe {
                hip.hipExtMallocWithFlags(out, 8, sys::MALLOC_SIGNAL_MEMORY)
            })
        };
        let gate = Self {
            stream: Arc::clone(stream),
            counts: Arc::default(),
            signal: by_signal.then(allocate).transpose()?,
        };
        // A new signal does not hold 0.
        gate.open()?;
        gate.close()?;
        gate.open()?;
        Ok(gate)
    }

    fn wait_on_the_host(&self, count: i32) -> Result<()> {
        type Wait = (Arc<Counts>, i32);

        /// # Safety
        ///
        /// `wait` is a boxed `Wait`, and is given up.
        unsafe extern "C" fn until_opened(wait: *mut c_void) {
            // SAFETY: the caller's promise.
            let (counts, count) = *unsafe { Box::from_raw(wait.cast::<Wait>()) };
            let is_closed = |&mut (_, opened): &mut (i32, i32)| opened < count;
            drop(counts.changed.wait_while(counts.lock(), is_closed));
        }

        self.stream.device.call(|hip| {
            let wait = Box::<Wait>::into_raw(Box::new((Arc::clone(&self.counts), count)));
            // SAFETY: the stream is alive. Outside a graph, HIP calls the function at most once.
            unsafe { hip.hipLaunchHostFunc(self.stream.raw, until_opened, wait.cast()) }
                // SAFETY: nothing was enqueued, so `wait` is still ours.
                .inspect_err(|_| drop(unsafe { Box::from_raw(wait) }))
        })
    }
}

impl Gate for HipGate {
    fn close(&self) -> Result<()> {
        let count = {
            let (closed, _) = &mut *self.counts.lock();
            // Nothing says how the device compares past this.
            *closed = closed.checked_add(1).ok_or_else(|| {
                let message = "this gate has closed 2^31 times; use a new Bench";
                error(ErrorKind::Unsupported, message)
            })?;
            *closed
        };
        self.stream.refuse_capture()?;
        let Some(signal) = &self.signal else {
            return self.wait_on_the_host(count);
        };
        let (stream, count, flags) = (self.stream.raw, count as u32, sys::WAIT_VALUE_AT_LEAST);
        // SAFETY: the stream is alive, and so is the signal until the wait has run.
        (self.stream.device).call(|hip| unsafe {
            hip.hipStreamWaitValue32(stream, signal.address, count, flags, u32::MAX)
        })
    }

    fn open(&self) -> Result<()> {
        let (closed, opened) = &mut *self.counts.lock();
        *opened = *closed;
        match &self.signal {
            Some(signal) => {
                // SAFETY: a signal is an aligned word that the host may write, and only we do.
                let word = unsafe { AtomicU64::from_ptr(signal.address.cast()) };
                word.store(*opened as u64, SeqCst);
            }
            None => self.counts.changed.notify_all(),
        }
        Ok(())
    }
}

impl Drop for HipGate {
    fn drop(&mut self) {
        let _ = self.open();
    }
}
