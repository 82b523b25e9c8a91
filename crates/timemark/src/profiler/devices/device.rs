use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use timemark_core::{Clock, DeviceInfo, Error, ErrorKind, Result};
use timemark_report::raw::{DeviceData, TimelineData};

use super::lane::{Lane, Ready};
use super::lanes::Lanes;
use super::ledger::Ledger;
use crate::Queue;
use crate::lock::{lock, try_lock};
use crate::process::run::Injected;
use crate::profiler::calls::RowId;
use crate::profiler::link::{Kind, Link};
use crate::profiler::shared::Shared;
use crate::profiler::timers::{
    GraphTimer, HostTimer, MarkTimer, PassTimer, Timer, TracedTimer, Tracing,
};
use crate::profiler::totals::RowStats;
use crate::queue::joint_device;

/// While a snapshot holds the ledger, a lane keeps its batches instead of waiting, up to this many.
const KEPT_BATCHES: u8 = 64;

/// A profiler's devices, in order of first use.
pub(crate) struct Devices {
    list: Mutex<Vec<Arc<Device>>>,
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Device {
    pub(crate) index: usize,
    info: DeviceInfo,
    kind: Kind,
    clock: Clock,
    ledger: Mutex<Ledger>,
    lanes: Mutex<Lanes>,
    /// The kernel times of its marks.
    pub(crate) tracing: Arc<Tracing>,
    /// Why all queues cannot be traced. Looking again for each new track would be slow.
    no_tracer: OnceLock<Error>,
    shared: Arc<Shared>,
}

/// What a reading does to the window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    /// It goes on.
    Snapshot,
    /// A new one begins, and inherits the calls that are not over.
    Take,
    /// A new one begins with nothing.
    Reset,
}

/// The devices' results, still under the profiler's own numbers and times.
#[derive(Default)]
pub(crate) struct Gathered {
    pub(crate) devices: Vec<DeviceData>,
    pub(crate) rows: BTreeMap<RowId, RowStats>,
    pub(crate) timeline: TimelineData,
}

impl Devices {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        let list = Mutex::default();
        Self { list, shared }
    }

    pub(crate) fn of(&self, queue: &Queue) -> Arc<Device> {
        let (info, mut list) = (queue.info().device(), lock(&self.list));
        if let Some(known) = list.iter().find(|known| known.info.id() == info.id()) {
            return known.clone();
        }
        let (kind, shared) = (Kind::of(queue), &self.shared);
        let device = Arc::new(Device {
            index: list.len(),
            info: info.clone(),
            kind,
            clock: queue.info().clock(),
            // Threads do not take time from each other as queues do.
            ledger: Mutex::new(Ledger::new(shared.clone(), kind == Kind::Queue)),
            lanes: Mutex::default(),
            tracing: Arc::new(Tracing::of_marks(shared.clone(), info.id())),
            no_tracer: OnceLock::new(),
            shared: shared.clone(),
        });
        list.push(device.clone());
        device
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Arc<Device>> {
        (0..).map_while(|index| lock(&self.list).get(index).cloned())
    }

    /// Every lane with its device. No lock is held between them.
    pub(crate) fn lanes(&self) -> impl Iterator<Item = (Arc<Device>, Arc<Lane>)> {
        self.iter().flat_map(|device| {
            let mut after = None;
            std::iter::from_fn(move || {
                let lane = lock(&device.lanes).next(&mut after)?;
                Some((device.clone(), lane))
            })
        })
    }

    /// Visits each use of a tracer.
    pub(crate) fn each_tracing(&self, visit: impl Fn(&Tracing)) {
        for device in self.iter() {
            match device.kind {
                Kind::All => device.lanes().for_each(|lane| visit(&lane.tracing)),
                Kind::Host | Kind::Queue => visit(&device.tracing),
            }
        }
    }

    /// Hands waiting spans to the user's callback, and lets go of the lanes that are done with.
    pub(crate) fn tidy(&self) {
        self.iter().for_each(|device| device.sweep());
        self.shared.callback.deliver(|spans| {
            (self.iter()).for_each(|device| spans.append(&mut lock(&device.lanes).left_spans));
            self.lanes().for_each(|(_, lane)| lane.take_spans(spans));
        });
    }
}

impl Device {
    /// It runs no callback, since its caller may hold a lock that the callback takes.
    pub(crate) fn link(&self, queue: &Queue) -> Arc<Link> {
        if lock(&self.lanes).should_sweep() {
            self.sweep();
        }
        lock(&self.lanes).link(queue, &self.shared)
    }

    /// Makes a later queue with this one's handle a new queue.
    pub(crate) fn unlink(&self, queue: &Queue) -> Option<Arc<Link>> {
        lock(&self.lanes).unlink(queue)
    }

    /// Adds a track to the lane of a queue, or of one thread's `slot` on it.
    #[cold]
    pub(crate) fn attach(&self, link: &Arc<Link>, slot: u32) -> Arc<Lane> {
        let (shared, mut lanes) = (&self.shared, lock(&self.lanes));
        lanes.attach(link, slot).unwrap_or_else(|| {
            let timers: Vec<Box<dyn Timer>> = match link.kind {
                Kind::Host => vec![Box::new(HostTimer::new(link.clone()))],
                Kind::Queue if let Some(stamps) = link.passes.clone() => {
                    vec![Box::new(PassTimer::new(link.clone(), stamps))]
                }
                Kind::Queue | Kind::All => vec![
                    Box::new(GraphTimer::new(shared.clone(), link.clone())),
                    Box::new(MarkTimer::new(link.clone())),
                ],
            };
            let id = shared.next_lane_id.fetch_add(1, Relaxed);
            lanes.add(
                slot,
                Lane::new(id, shared, link, self.tracing.clone(), timers, None),
            )
        })
    }

    /// Adds a track on all queues to the lane of its `root`, and starts a tracer for a new one.
    pub(crate) fn attach_traced(&self, link: &Arc<Link>, root: RowId) -> Result<Arc<Lane>> {
        let (shared, mut lanes) = (&self.shared, lock(&self.lanes));
        if let Some(lane) = lanes.attach(link, root) {
            return Ok(lane);
        }
        if Injected::get().is_some() {
            let message = "`timemark run` holds the tracer, and its table has the devices' times";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.no_tracer.get().cloned().map_or(Ok(()), Err)?;
        let id = shared.next_lane_id.fetch_add(1, Relaxed);
        let (timer, tracing) = TracedTimer::start(shared, link, (root, id))
            .map_err(|why| self.no_tracer.get_or_init(|| why).clone())?;
        let timers: Vec<Box<dyn Timer>> = vec![Box::new(timer.clone())];
        let lane = Lane::new(id, shared, link, tracing, timers, Some(timer));
        Ok(lanes.add(root, lane))
    }

    fn lanes(&self) -> impl Iterator<Item = Arc<Lane>> {
        let mut after = None;
        std::iter::from_fn(move || lock(&self.lanes).next(&mut after))
    }

    /// Takes what `lane` has ready, and hands its spans to the user. The caller holds no lock.
    #[inline(always)]
    pub(crate) fn pass_on(&self, lane: &Lane, ready: Ready) {
        if ready != Ready::default() {
            self.see_to(lane, ready);
        }
    }

    #[cold]
    fn see_to(&self, lane: &Lane, ready: Ready) {
        let ready = lane.upkeep(ready);
        if ready.batches > 0 {
            self.take_batch(lane, ready.batches >= KEPT_BATCHES);
        }
        if ready.spans {
            self.deliver(lane);
        }
    }

    fn deliver(&self, lane: &Lane) {
        self.shared.callback.deliver(|spans| {
            lane.take_spans(spans);
            if let Some(mut lanes) = try_lock(&self.lanes) {
                spans.append(&mut lanes.left_spans);
            }
        });
    }

    /// Counts all the calls of `lane` that have finished.
    pub(crate) fn collect(&self, lane: &Lane) {
        self.pass_on(lane, lane.collect());
    }

    fn take_batch(&self, lane: &Lane, must: bool) {
        let Some(mut ledger) = try_lock(&self.ledger).or_else(|| must.then(|| lock(&self.ledger)))
        else {
            return;
        };
        let started_ns = lane.link.now_ns();
        ledger.take_batch(|batch| lane.hand_in(batch));
        self.settle_if_due(&mut ledger);
        lane.add_upkeep(lane.link.now_ns() - started_ns);
    }

    fn settle_if_due(&self, ledger: &mut Ledger) {
        if ledger.should_settle() {
            ledger.take_batch(|batch| self.lanes().for_each(|lane| lane.try_hand_in(batch)));
            ledger.settle(self.lanes().map(|lane| lane.earliest()));
        }
    }

    /// Lets go of the lanes that have no track and nothing left to count.
    fn sweep(&self) {
        let Some(mut ledger) = try_lock(&self.ledger) else {
            return;
        };
        let retired = lock(&self.lanes).sweep(|lane| {
            let handover = ledger.take_batch(|batch| lane.retire(batch));
            handover.map(|handover| ledger.take(handover)).is_some()
        });
        self.settle_if_due(&mut ledger);
        drop(ledger);
        // Outside the locks: the last handle of a queue may run the user's own `Drop`.
        drop(retired);
    }

    /// Adds its results to `gathered`. If the window ends, the next begins at `step`.
    pub(crate) fn read(&self, reading: Reading, step: u64, gathered: &mut Gathered) {
        let (mut ledger, max_steps) = (lock(&self.ledger), self.shared.limits.steps);
        for lane in self.lanes() {
            let is_reset = reading == Reading::Reset;
            let handover = ledger.take_batch(|batch| lane.hand_over(is_reset, batch));
            for &(row, window, step, is_open) in &handover.unfinished {
                if self.shared.counts(window) {
                    let stats = gathered.rows.entry(row).or_default();
                    stats.steps.add((step, None), max_steps);
                    if reading == Reading::Snapshot {
                        stats.tally.open += u64::from(is_open);
                        stats.tally.pending += u64::from(!is_open);
                    }
                }
            }
            ledger.take(handover);
        }
        ledger.settle(self.lanes().map(|lane| lane.earliest()));
        let tracer_ns = std::mem::take(&mut ledger.totals.tracer_ns);
        ledger.totals.cost_ns = ledger.totals.cost_ns.saturating_add(tracer_ns);

        let (totals, timeline) = (&ledger.totals, &mut gathered.timeline);
        for (&row, stats) in &totals.rows {
            let gathered = gathered.rows.entry(row).or_default();
            gathered.merge(stats, max_steps);
        }
        timeline.spans.extend(totals.timeline.iter().cloned());
        timeline.kernels.extend(totals.kernels.iter().cloned());
        timeline.dropped += totals.dropped;
        let is_traced = self.kind == Kind::All;
        gathered.devices.push(DeviceData {
            info: match is_traced {
                true => joint_device(&ledger.traced_devices),
                false => self.info.clone(),
            },
            clock: self.clock,
            covered_ns: (ledger.covered_ns()).filter(|_| self.clock == Clock::Span && !is_traced),
            mark_cost_ns: Some(totals.cost_ns),
            alignment_error_ns: totals.alignment_error_ns.map(|ns| ns as u64),
        });
        if reading != Reading::Snapshot {
            let in_progress = (reading == Reading::Take).then_some(step);
            ledger.restart(self.shared.now_ns(), in_progress);
        }
    }
}
