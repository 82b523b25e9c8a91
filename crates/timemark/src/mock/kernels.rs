//! The mock's kernel records, which it makes only while kernel times are on.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use timemark_core::{
    Error, ErrorKind, HostClock, KernelRecord, KernelRecorder, KernelSink, Position, Result,
};

use crate::host_time::nanos;
use crate::lock::lock;

/// The name of work that was given none.
static UNNAMED: LazyLock<Arc<str>> = LazyLock::new(|| "kernel".into());

/// The records that one machine owes.
#[derive(Default)]
pub(super) struct Tracing {
    order: u64,
    listeners: Vec<Listener>,
}

struct Listener {
    sink: Arc<dyn KernelSink>,
    device: usize,
    recording: bool,
    launches: Vec<Launch>,
}

#[derive(Clone)]
struct Launch {
    name: Arc<str>,
    position: Position,
    stamps: [Arc<AtomicU64>; 2],
}

pub(super) struct MockRecorder {
    tracing: Arc<Mutex<Tracing>>,
    clock: Arc<dyn HostClock>,
    sink: Arc<dyn KernelSink>,
}

impl Tracing {
    pub(super) fn next_position(&mut self, queue: u64) -> Position {
        self.order += 1;
        Position::new(queue, self.order)
    }

    /// Notes a launch that needs a record, and gives the stamps to fill in before and after it.
    pub(super) fn launch(
        &mut self,
        (device, queue): (usize, u64),
        name: Option<&Arc<str>>,
    ) -> Option<[Arc<AtomicU64>; 2]> {
        let wants = |listener: &&mut Listener| listener.recording && listener.device == device;
        self.listeners.iter_mut().find(wants)?;
        let launch = Launch {
            name: name.unwrap_or(&UNNAMED).clone(),
            position: self.next_position(queue),
            stamps: [(); 2].map(|()| Arc::new(AtomicU64::new(u64::MAX))),
        };
        for listener in self.listeners.iter_mut().filter(wants) {
            listener.launches.push(launch.clone());
        }
        Some(launch.stamps)
    }

    pub(super) fn drop_records(&mut self) {
        for listener in &mut self.listeners {
            listener.launches.clear();
            let message = "kernel records were dropped as the test asked";
            (listener.sink).lose(Error::new(ErrorKind::Driver, message).with_backend("mock"));
        }
    }
}

impl MockRecorder {
    pub(super) fn start(
        tracing: Arc<Mutex<Tracing>>,
        clock: Arc<dyn HostClock>,
        device: usize,
        sink: Arc<dyn KernelSink>,
    ) -> Self {
        lock(&tracing).listeners.push(Listener {
            sink: sink.clone(),
            device,
            recording: true,
            launches: Vec::new(),
        });
        Self {
            tracing,
            clock,
            sink,
        }
    }

    fn with_listener(&self, job: impl FnOnce(&mut Listener, u64)) -> Result<()> {
        let Tracing { order, listeners } = &mut *lock(&self.tracing);
        let is_ours = |listener: &&mut Listener| Arc::ptr_eq(&listener.sink, &self.sink);
        if let Some(listener) = listeners.iter_mut().find(is_ours) {
            job(listener, *order);
        }
        Ok(())
    }

    /// As with a vendor's buffers, one launch in flight holds back all later ones.
    fn deliver(&self, forced: bool) -> Result<()> {
        let now_ns = self.now_ns()?;
        self.with_listener(|Listener { sink, launches, .. }, latest| {
            let time_ns = |launch: &Launch| {
                let [start_ns, end_ns] = launch.stamps.each_ref().map(|stamp| stamp.load(Relaxed));
                (end_ns <= now_ns).then_some(start_ns..end_ns)
            };
            let is_ready = |launch: &&Launch| forced || time_ns(launch).is_some();
            let ready = launches.iter().take_while(is_ready).count();
            let record = |launch: Launch| {
                KernelRecord::new(launch.name.clone(), launch.position, time_ns(&launch))
            };
            sink.add(&launches.drain(..ready).map(record).collect::<Vec<_>>());
            sink.complete_before(
                launches
                    .first()
                    .map_or(latest, |next| next.position.order()),
            );
        })
    }
}

impl KernelRecorder for MockRecorder {
    fn set_recording(&self, on: bool) -> Result<()> {
        self.with_listener(|listener, _| listener.recording = on)
    }

    fn flush(&self) -> Result<()> {
        self.deliver(false)
    }

    fn force_flush(&self) -> Result<()> {
        self.deliver(true)
    }

    fn now_ns(&self) -> Result<u64> {
        Ok(nanos(self.clock.now()) as u64)
    }
}

impl Drop for MockRecorder {
    fn drop(&mut self) {
        let listeners = &mut lock(&self.tracing).listeners;
        listeners.retain(|listener| !Arc::ptr_eq(&listener.sink, &self.sink));
    }
}

impl std::fmt::Debug for Tracing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tracing").finish_non_exhaustive()
    }
}
