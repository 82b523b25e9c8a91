use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{ptr, thread};

use timemark_core::{EmptyKernel, ErrorKind, Gate, Result};
use timemark_hip_sys as sys;

use crate::compiler;
use crate::error::error;
use crate::gate::HipGate;
use crate::mark::HipMark;
use crate::stream::Stream;

const LAUNCHES_IN_CHAIN: u32 = 32;
const CHAINS: usize = 5;
/// How long a chain may take to enqueue, before its launches count as blocking.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct HipEmptyKernel {
    stream: Arc<Stream>,
    module: sys::Module,
    function: sys::Function,
}

// SAFETY: a module belongs to a device, which each use makes current.
unsafe impl Send for HipEmptyKernel {}

impl HipEmptyKernel {
    /// `None` where hiprtc is not installed.
    pub(crate) fn new(stream: &Arc<Stream>) -> Result<Option<Self>> {
        let device = stream.device;
        let Some(code) = compiler::empty_kernel(device)? else {
            return Ok(None);
        };
        let mut kernel = Self {
            stream: Arc::clone(stream),
            module: ptr::null_mut(),
            function: ptr::null_mut(),
        };
        device.call_beside_capture(|hip| {
            // SAFETY: hiprtc made the code, and it is kept for good.
            unsafe { hip.hipModuleLoadData(&mut kernel.module, code.as_ptr().cast()) }?;
            let name = compiler::KERNEL.as_ptr();
            // SAFETY: the module is loaded.
            unsafe { hip.hipModuleGetFunction(&mut kernel.function, kernel.module, name) }
        })?;
        Ok(Some(kernel))
    }

    fn enqueue(&self, launches: u32) -> Result<()> {
        self.stream.refuse_capture()?;
        let (kernel, stream, none) = (self.function, self.stream.raw, ptr::null_mut());
        self.stream.device.call(|hip| {
            // SAFETY: it takes no arguments, and `drop` keeps it until its launches have run.
            (0..launches).try_for_each(|_| unsafe {
                hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, none, none)
            })
        })
    }

    /// The span of a chain of launches, which `gate` makes run without a gap.
    fn time_chain(&self, gate: &HipGate) -> Result<Duration> {
        let (start, end) = thread::scope(|scope| {
            // Dropped on every way out. A launch that blocks behind the gate is freed in time too.
            let (_enqueued, done) = mpsc::channel::<()>();
            let opener = thread::Builder::new().spawn_scoped(scope, move || {
                while done.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                    let _ = gate.open();
                }
                gate.open()
            });
            opener.map_err(|why| {
                let message = format!("no thread to watch the gate ({why}); use `ungated`");
                error(ErrorKind::Unsupported, message)
            })?;
            gate.close()?;
            let start = HipMark::place(&self.stream, None)?;
            self.enqueue(LAUNCHES_IN_CHAIN)?;
            HipMark::place(&self.stream, None).map(|end| (start, end))
        })?;
        end.wait()?;
        start.span_to(&end)?.ok_or_else(|| {
            let message = "an event is pending after a later one; run `timemark check hip`";
            error(ErrorKind::InvalidTime, message)
        })
    }
}

impl EmptyKernel for HipEmptyKernel {
    fn launch(&mut self) -> Result<()> {
        self.enqueue(1)
    }

    /// A graph would do as well as a gate, but capturing one could spoil the program's own calls.
    fn own_time(&mut self) -> Result<Duration> {
        let gate = HipGate::new(&self.stream)?.ok_or_else(|| {
            let message = "this device has no gate to time launches behind; it needs a newer ROCm";
            error(ErrorKind::Unsupported, message)
        })?;
        let chains = (0..CHAINS).map(|_| self.time_chain(&gate));
        let mut chains = chains.collect::<Result<Vec<_>>>()?;
        chains.sort_unstable();
        Ok(chains[CHAINS / 2] / LAUNCHES_IN_CHAIN)
    }
}

impl Drop for HipEmptyKernel {
    fn drop(&mut self) {
        if !self.module.is_null() && HipMark::drain(&self.stream).is_ok() {
            // SAFETY: the module is ours, and its launches have run.
            let unload = |hip: &sys::Hip| unsafe { hip.hipModuleUnload(self.module) };
            let _ = self.stream.device.call_beside_capture(unload);
        }
    }
}
