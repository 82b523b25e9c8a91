//! The passes of a running program, on a track of a profiler.

use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use timemark::backend::{PassStamps, QueueBackend, Stamped, Unstamped};
use timemark::{ErrorKind, Profiler, Queue, QueueInfo, Region, Result, Track};

use crate::device::queue_info;
use crate::error::{error, guarded, lock, poll};
use crate::ledger::Ledger;
use crate::pages::Slot;

/// Times compute and render passes on one track of a [`Profiler`].
///
/// While the program records, it never waits, submits or fails: what goes wrong is a lost call in
/// the profile, with its cause. Threads may share it, and a clone is another handle of it.
#[derive(Clone)]
pub struct Timer {
    track: Track,
    stamps: Arc<Stamps>,
}

/// The stamps of one pass, for its descriptor. Give them to one pass only.
#[derive(Debug)]
#[must_use = "put `.compute()` or `.render()` in the pass's `timestamp_writes`"]
pub struct Pass(Option<Slot>);

struct Stamps {
    ledger: Mutex<Ledger<u64>>,
    /// What the profiler has yet to read. Its lock is taken after the ledger's.
    settled: Mutex<Vec<(u64, Result<Stamped, Unstamped>)>>,
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Timer {
    /// Creates a track `name` in `profiler`, for the passes that are submitted to `queue`.
    ///
    /// # Errors
    ///
    /// If the device was requested without [`features`](crate::features), or has no timestamps.
    pub fn new(
        profiler: &Profiler,
        name: &str,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
    ) -> Result<Self> {
        let info = queue_info(device, queue)?;
        let stamps = Arc::new(Stamps {
            ledger: Mutex::new(Ledger::new(device, queue)),
            settled: Mutex::default(),
            device: device.clone(),
            queue: queue.clone(),
        });
        let track = profiler.track(name, &Queue::from_backend(Passes(info, stamps.clone())));
        Ok(Self { track, stamps })
    }

    /// Names one pass, inside the innermost region that this thread has open.
    pub fn pass(&self, name: &str) -> Pass {
        self.pass_of(self.track.region(name))
    }

    /// Makes one pass of a region of this timer, which may have a parent, a tag or work of your
    /// choice. A region of any other track is closed, and gets no stamps.
    pub fn pass_of(&self, mut region: Region) -> Pass {
        let reserve = |key| lock(&self.stamps.ledger).reserve(key);
        Pass(region.as_pass(&*self.stamps, reserve))
    }

    /// Opens a parent of the passes that this thread names until it is dropped. It lasts from the
    /// start of the first to the end of the last, whichever encoders they are in.
    pub fn region(&self, name: &str) -> Region {
        self.track.region(name)
    }

    /// Its track, whose [`region_in`](Track::region_in) takes a parent to another thread.
    pub fn track(&self) -> &Track {
        &self.track
    }

    /// Has `encoder` fetch the stamps of the passes named so far. Call it once a frame, on the last
    /// encoder to be submitted. Their times reach the profile once the device has run it.
    ///
    /// A pass that is submitted later than `encoder` is fetched by a later call, for two seconds.
    /// [`Profiler::finish`] fetches all that is left, in a submit of its own.
    pub fn resolve(&self, encoder: &mut wgpu::CommandEncoder) {
        // Earlier frames first, so that this one can use their buffers.
        self.stamps.collected().resolve(encoder, false);
    }
}

impl Pass {
    /// For a compute pass. `None` if the profiler is off, skips this step, or has no room.
    pub fn compute(&self) -> Option<wgpu::ComputePassTimestampWrites<'_>> {
        self.0.as_ref().map(Slot::compute)
    }

    /// As [`compute`](Self::compute), for a render pass.
    pub fn render(&self) -> Option<wgpu::RenderPassTimestampWrites<'_>> {
        self.0.as_ref().map(Slot::render)
    }
}

impl Stamps {
    /// The ledger, less the passes that it could settle.
    fn collected(&self) -> MutexGuard<'_, Ledger<u64>> {
        let (mut ledger, mut settled) = (lock(&self.ledger), lock(&self.settled));
        ledger.collect(|key, stamped| settled.push((key, stamped)));
        ledger
    }
}

impl PassStamps for Stamps {
    fn read(&self, settled: &mut Vec<(u64, Result<Stamped, Unstamped>)>) {
        drop(self.collected());
        settled.append(&mut lock(&self.settled));
    }

    fn poll(&self) {
        if poll(&self.device, wgpu::PollType::Poll).is_err() {
            lock(&self.ledger).lose_device();
        }
    }

    fn flush(&self) {
        let submitted = guarded(&self.device, || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let mut ledger = lock(&self.ledger);
            ledger.recall();
            ledger.resolve(&mut encoder, true);
            // A submit runs the program's callbacks.
            drop(ledger);
            self.queue.submit([encoder.finish()]);
        });
        // A refused submit copies nothing, and that settles its passes too.
        drop(submitted);
    }
}

/// The profiler's view of the queue.
struct Passes(QueueInfo, Arc<Stamps>);

impl QueueBackend for Passes {
    type Mark = Infallible;

    fn info(&self) -> QueueInfo {
        self.0.clone()
    }

    fn place(&self, _: &mut Option<Infallible>) -> Result<()> {
        let message = "a Timer's queue takes no marks; use a WgpuQueue";
        Err(error(ErrorKind::Unsupported, message))
    }

    fn elapsed(&self, start: &Infallible, _: &Infallible) -> Result<Option<Duration>> {
        match *start {}
    }

    fn wait(&self, mark: &Infallible) -> Result<()> {
        match *mark {}
    }

    fn pass_stamps(&self) -> Option<Arc<dyn PassStamps>> {
        Some(self.1.clone())
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Timer").field(&self.track).finish()
    }
}
