//! The mock's tracer.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use timemark_core::{
    Activity, Capture, DeviceInfo, Error, ErrorKind, HostClock, Launch, Moment, Result, TraceSink,
    Tracer,
};

use crate::host_time::nanos;
use crate::lock::lock;

/// The name of work that was given none.
static UNNAMED: LazyLock<Arc<str>> = LazyLock::new(|| "kernel".into());

/// The activities that one machine owes.
#[derive(Default)]
pub(super) struct Tracing {
    listeners: Vec<Listener>,
    /// When each capture that is in progress began.
    capturing: Vec<Moment>,
}

struct Listener {
    sink: Arc<dyn TraceSink>,
    recording: bool,
    /// Each with the stamps of its start and end, if it is being recorded.
    owed: Vec<(Activity, Option<[Arc<AtomicU64>; 2]>)>,
}

pub(super) struct MockTracer {
    tracing: Arc<Mutex<Tracing>>,
    clock: Arc<dyn HostClock>,
    sink: Arc<dyn TraceSink>,
}

impl Tracing {
    /// Notes work that was launched. If it needs a time, gives the stamps to fill in around it.
    pub(super) fn launch(
        &mut self,
        launch: Launch,
        (name, node): (Option<&Arc<str>>, Option<(u64, u32)>),
        device: impl FnOnce() -> DeviceInfo,
    ) -> Option<[Arc<AtomicU64>; 2]> {
        self.listeners.first()?;
        let activity = Activity {
            name: name.unwrap_or(&UNNAMED).clone(),
            device: Arc::new(device()),
            launch,
            time_ns: None,
            node,
        };
        let stamps = [(); 2].map(|()| Arc::new(AtomicU64::new(u64::MAX)));
        for listener in &mut self.listeners {
            let stamps = listener.recording.then(|| stamps.clone());
            if listener.recording || node.is_some_and(|(_, index)| index == 0) {
                listener.owed.push((activity.clone(), stamps));
            }
        }
        Some(stamps)
    }

    pub(super) fn begin_capture(&mut self, moment: Moment) {
        self.capturing.push(moment);
    }

    pub(super) fn end_capture(&mut self, capture: &Capture) {
        self.capturing
            .retain(|&began| began != capture.during.start);
        (self.listeners.iter()).for_each(|listener| listener.sink.add_capture(capture));
    }

    pub(super) fn drop_records(&mut self) {
        for listener in &mut self.listeners {
            listener.owed.clear();
            let message = "kernel records were dropped as the test asked";
            (listener.sink).lose(Error::new(ErrorKind::Driver, message).with_backend("mock"));
        }
    }
}

impl MockTracer {
    pub(super) fn start(
        tracing: Arc<Mutex<Tracing>>,
        clock: Arc<dyn HostClock>,
        sink: Arc<dyn TraceSink>,
    ) -> Box<dyn Tracer> {
        lock(&tracing).listeners.push(Listener {
            sink: sink.clone(),
            recording: true,
            owed: Vec::new(),
        });
        Box::new(Self {
            tracing,
            clock,
            sink,
        })
    }

    fn with_listener(&self, job: impl FnOnce(&mut Listener, &[Moment])) -> Result<()> {
        let tracing = &mut *lock(&self.tracing);
        let is_ours = |listener: &&mut Listener| Arc::ptr_eq(&listener.sink, &self.sink);
        if let Some(listener) = tracing.listeners.iter_mut().find(is_ours) {
            job(listener, &tracing.capturing);
        }
        Ok(())
    }

    /// As with a vendor's buffers, one launch in flight holds back all later ones.
    fn deliver(&self, forced: bool) -> Result<()> {
        self.with_listener(|Listener { sink, owed, .. }, capturing| {
            let now = Moment::at(nanos(self.clock.now()));
            let time_ns = |stamps: &[Arc<AtomicU64>; 2]| {
                let [start_ns, end_ns] = stamps.each_ref().map(|stamp| stamp.load(Relaxed));
                (end_ns <= now.ns as u64).then_some(start_ns as i64..end_ns as i64)
            };
            let has_run = |stamps: &_| forced || time_ns(stamps).is_some();
            let ready = owed
                .iter()
                .take_while(|it| it.1.as_ref().is_none_or(has_run));
            let ready = ready.count();
            let finish = |(activity, stamps): (Activity, Option<_>)| Activity {
                time_ns: stamps.as_ref().and_then(time_ns),
                ..activity
            };
            sink.add(&Vec::from_iter(owed.drain(..ready).map(finish)));
            let next = owed.first().map(|(next, _)| next.launch.moment);
            sink.complete_before(capturing.iter().copied().chain(next).fold(now, Ord::min));
        })
    }
}

impl Tracer for MockTracer {
    fn set_recording(&self, on: bool) -> Result<()> {
        self.with_listener(|listener, _| listener.recording = on)
    }

    fn flush(&self) -> Result<()> {
        self.deliver(false)
    }

    fn force_flush(&self) -> Result<()> {
        self.deliver(true)
    }
}

impl Drop for MockTracer {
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
