//! A device: the one list of its lanes, and what takes all of them to know.

mod coverage;
mod lanes;
mod ledger;
mod overlap;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use timemark_core::{Clock, DeviceInfo, DeviceKind};
use timemark_report::raw::{DeviceData, TimelineData};

use self::lanes::Lanes;
use self::ledger::Ledger;
use super::link::Link;
use super::names::RowId;
use super::shared::Shared;
use super::timer::{Flush, KernelTimer, Reach};
use super::track::{Lane, Ready, RowStats, Then, Watched};
use crate::Queue;
use crate::lock::{lock, try_lock};

/// While a snapshot holds the ledger, a lane keeps its batches instead of waiting, up to this many.
const KEPT_BATCHES: usize = 64;

/// A profiler's devices, in order of first use.
pub(crate) struct Devices {
    list: Mutex<Vec<Arc<Device>>>,
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Device {
    pub(crate) index: usize,
    info: DeviceInfo,
    clock: Clock,
    ledger: Mutex<Ledger>,
    lanes: Mutex<Lanes>,
    pub(crate) kernels: Arc<KernelTimer<Watched>>,
    shared: Arc<Shared>,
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
        // Threads do not take time from each other as queues do.
        let ledger = Ledger::new(self.shared.clone(), info.kind() != DeviceKind::Host);
        let device = Arc::new(Device {
            index: list.len(),
            info: info.clone(),
            clock: queue.info().clock(),
            ledger: Mutex::new(ledger),
            lanes: Mutex::default(),
            kernels: Arc::new(KernelTimer::new(self.shared.clone())),
            shared: self.shared.clone(),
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

    /// Hands waiting spans to the user's callback, and lets go of the lanes that are done with.
    pub(crate) fn tidy(&self) {
        let gather = |spans: &mut _| self.lanes().for_each(|(_, lane)| lane.take_spans(spans));
        self.shared.callback.deliver(gather);
        self.iter().for_each(|device| device.sweep());
    }
}

impl Device {
    pub(crate) fn link(&self, queue: &Queue) -> Arc<Link> {
        if lock(&self.lanes).should_sweep() {
            let gather = |spans: &mut _| self.lanes().for_each(|lane| lane.take_spans(spans));
            self.shared.callback.deliver(gather);
            self.sweep();
        }
        lock(&self.lanes).link(queue, &self.shared)
    }

    /// Makes a later queue with this one's handle a new queue.
    pub(crate) fn unlink(&self, queue: &Queue) -> Option<Arc<Link>> {
        lock(&self.lanes).unlink(queue)
    }

    /// Seats a track in the lane of a queue, or of one thread's `berth` on it.
    pub(crate) fn seat(
        &self,
        link: &Arc<Link>,
        berth: Option<u32>,
        root: RowId,
        refused: bool,
    ) -> (Arc<Lane>, u32) {
        let mut lanes = lock(&self.lanes);
        let lane = lanes.lane(link, berth, &self.shared, &self.kernels);
        // Still under the lock, or a sweep could retire the lane.
        let seat = lane.add_seat(root, refused);
        (lane, seat)
    }

    fn lanes(&self) -> impl Iterator<Item = Arc<Lane>> {
        let mut after = None;
        std::iter::from_fn(move || lock(&self.lanes).next(&mut after))
    }

    /// Takes what `lane` has ready. The caller holds no lock.
    #[inline(always)]
    pub(crate) fn tend(&self, lane: &Lane, ready: Ready) {
        if ready.batches > 0 {
            self.take_batch(lane, ready.batches >= KEPT_BATCHES);
        }
        if ready.spans {
            self.shared.callback.deliver(|spans| lane.take_spans(spans));
        }
        if self.kernels.is_running() {
            self.tend_kernels(lane);
        }
    }

    #[cold]
    fn tend_kernels(&self, lane: &Lane) {
        let started_ns = lane.link.now_ns();
        if self.kernels.take_turn(started_ns) {
            self.kernels.flush(Flush::Ready);
            if let Some(mut ledger) = try_lock(&self.ledger) {
                ledger.take_kernels(&self.kernels);
            }
            lane.add_upkeep(lane.link.now_ns() - started_ns);
        }
    }

    /// Follows the setting of kernel times. Before they end, it counts all that has finished.
    pub(crate) fn switch_kernels(&self) {
        if self.kernels.is_running() && !self.shared.settings.times_kernels() {
            self.lanes().for_each(|lane| self.collect(&lane));
            self.kernels.flush(Flush::Forced);
            lock(&self.ledger).take_kernels(&self.kernels);
        }
        self.kernels.switch();
    }

    /// Counts all the calls of `lane` that have finished.
    pub(crate) fn collect(&self, lane: &Lane) {
        self.tend(lane, lane.collect(Reach::All));
    }

    fn take_batch(&self, lane: &Lane, must: bool) {
        let Some(mut ledger) = try_lock(&self.ledger).or_else(|| must.then(|| lock(&self.ledger)))
        else {
            return;
        };
        let started_ns = lane.link.now_ns();
        ledger.take_batch(|batch| lane.hand_in(batch));
        if ledger.should_settle() {
            ledger.take_batch(|batch| self.lanes().for_each(|lane| lane.try_hand_in(batch)));
            ledger.settle(self.lanes().map(|lane| lane.horizon()));
        }
        lane.add_upkeep(lane.link.now_ns() - started_ns);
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
        if ledger.should_settle() {
            ledger.take_batch(|batch| self.lanes().for_each(|lane| lane.try_hand_in(batch)));
            ledger.settle(self.lanes().map(|lane| lane.horizon()));
        }
        drop(ledger);
        // Outside the locks: the last handle of a queue may run the user's own `Drop`.
        drop(retired);
    }

    /// Adds its results to `gathered`. If the window ends, the next begins at `step` and `now_ns`.
    pub(crate) fn read(
        &self,
        then: Then,
        step: u64,
        now_ns: impl Fn() -> i64,
        gathered: &mut Gathered,
    ) {
        let (mut ledger, max_steps) = (lock(&self.ledger), self.shared.limits.steps);
        for lane in self.lanes() {
            let handover = ledger.take_batch(|batch| lane.hand_over(then, step, batch));
            for &(row, step, is_open) in &handover.unfinished {
                let stats = gathered.rows.entry(row).or_default();
                stats.steps.add((step, None), max_steps);
                if then == Then::Keep {
                    stats.tally.open += u64::from(is_open);
                    stats.tally.pending += u64::from(!is_open);
                }
            }
            ledger.take(handover);
        }
        ledger.settle(self.lanes().map(|lane| lane.horizon()));
        match then {
            Then::Discard => self.kernels.discard(),
            Then::Keep | Then::Take => self.kernels.flush(Flush::Ready),
        }
        ledger.take_kernels(&self.kernels);

        let totals = &ledger.totals;
        for (&row, stats) in &totals.rows {
            gathered
                .rows
                .entry(row)
                .or_default()
                .merge(stats, max_steps);
        }
        gathered
            .timeline
            .spans
            .extend(totals.timeline.iter().cloned());
        (gathered.timeline.kernels).extend(totals.kernels.iter().cloned());
        gathered.timeline.dropped += totals.dropped;
        gathered.devices.push(DeviceData {
            info: self.info.clone(),
            clock: self.clock,
            covered_ns: ledger.covered_ns().filter(|_| self.clock == Clock::Span),
            mark_cost_ns: Some(totals.cost_ns),
            alignment_error_ns: totals.alignment_error_ns.map(|ns| ns as u64),
        });
        if then != Then::Keep {
            ledger.restart(now_ns(), (then == Then::Take).then_some(step));
        }
    }
}
