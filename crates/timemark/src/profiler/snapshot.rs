//! Gathers what the devices have counted into a profile.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use timemark_report::raw::{DeviceData, ProfileData, RowData, Sum, TrackData};

use super::calls::RowId;
use super::devices::{Devices, Gathered, Reading};
use super::route::AllStacks;
use super::shared::Shared;
use super::timers::{Flush, Tracing};
use super::totals::RowStats;
use crate::lock::lock;

/// Reads profiles, one at a time.
pub(super) struct Reader {
    window: Mutex<Window>,
    /// It has its own lock, so that a step does not wait for a reading.
    steps: Mutex<Steps>,
    labels: Mutex<BTreeMap<String, String>>,
    pub(super) stacks: AllStacks,
    pub(super) devices: Arc<Devices>,
}

#[derive(Default)]
struct Steps {
    /// When the current one began.
    began_ns: i64,
    /// Those that ended since the last reading, for the timeline.
    ends: VecDeque<(u64, i64)>,
    /// The wall time of the window's steps that sampling skipped, and of those that it timed.
    sums: [Sum; 2],
    first_ns: Option<u64>,
    /// The window's time in pauses that have ended, and when the profiler was last turned off.
    paused_ns: i64,
    off_since_ns: Option<i64>,
}

impl Steps {
    fn paused_until(&self, now_ns: i64) -> i64 {
        self.paused_ns + self.off_since_ns.map_or(0, |since_ns| now_ns - since_ns)
    }

    fn forget_pauses(&mut self, now_ns: i64) {
        (self.paused_ns, self.off_since_ns) = (0, self.off_since_ns.and(Some(now_ns)));
    }
}

/// The stretch of time that the next profile will cover.
struct Window {
    start_ns: i64,
    start_unix_ns: Option<u64>,
    first_step: u64,
    step_ends: VecDeque<(u64, i64)>,
}

impl Reader {
    pub(super) fn new(devices: Arc<Devices>) -> Self {
        Self {
            window: Mutex::new(Window::begin(&devices.shared, 0)),
            steps: Mutex::new(Steps {
                began_ns: devices.shared.now_ns(),
                ..Steps::default()
            }),
            labels: Mutex::default(),
            stacks: AllStacks::default(),
            devices,
        }
    }

    /// Starts the wall time again, on a clock that has changed.
    pub(super) fn restart_clock(&self) {
        let (mut window, shared) = (lock(&self.window), &self.devices.shared);
        *window = Window::begin(shared, shared.sampler.step());
        let steps = &mut *lock(&self.steps);
        steps.began_ns = window.start_ns;
        steps.forget_pauses(window.start_ns);
    }

    /// After the profiler was turned on or off.
    pub(super) fn follow_switch(&self) {
        let (shared, steps) = (&self.devices.shared, &mut *lock(&self.steps));
        steps.began_ns = shared.now_ns();
        steps.paused_ns = steps.paused_until(steps.began_ns);
        steps.off_since_ns = (!shared.settings.is_enabled()).then_some(steps.began_ns);
    }

    /// Leaves the time so far out of the current step.
    fn restart_step(&self) {
        lock(&self.steps).began_ns = self.devices.shared.now_ns();
    }

    pub(super) fn label(&self, key: String, value: String) {
        lock(&self.labels).insert(key, value);
    }

    pub(super) fn end_step(&self) {
        let (shared, steps) = (&self.devices.shared, &mut *lock(&self.steps));
        let now_ns = shared.now_ns();
        let began_ns = std::mem::replace(&mut steps.began_ns, now_ns);
        let ns = (now_ns - began_ns).max(0) as u64;
        let (step, was_timed) = shared.sampler.advance(ns);
        steps.sums[usize::from(was_timed)].record(ns);
        steps.first_ns.get_or_insert(ns);
        if let Some(others) = shared.settings.timeline_spans().checked_sub(1) {
            keep_latest(&mut steps.ends, others);
            steps.ends.push_back((step, now_ns));
        }
    }

    /// Ends a slice of time, if such slices stand for steps.
    pub(super) fn end_slice(&self, length: Duration) {
        let (steps, ns) = (&mut *lock(&self.steps), length.as_nanos() as u64);
        let was_timed = self.devices.shared.sampler.advance_slice(ns);
        was_timed.inspect(|&was_timed| steps.sums[usize::from(was_timed)].record(ns));
    }

    /// It runs none of the user's code, so `Devices::tidy` should follow.
    pub(super) fn read_and(&self, reading: Reading) -> ProfileData {
        let window = &mut *lock(&self.window);
        let (shared, ends) = (&*self.devices.shared, reading != Reading::Snapshot);
        let (mut steps, capacity) = (lock(&self.steps), shared.settings.timeline_spans());
        let (step, sums, first_ns) = (shared.sampler.step(), steps.sums, steps.first_ns);
        window.step_ends.append(&mut steps.ends);
        let now_ns = shared.now_ns();
        let paused_ns = steps.paused_until(now_ns);
        if ends {
            (steps.sums, steps.first_ns) = Default::default();
            steps.forget_pauses(now_ns);
        }
        let budget = shared.sampler.tell_budget(ends);
        drop(steps);
        keep_latest(&mut window.step_ends, capacity);
        if reading == Reading::Reset {
            shared.forget_calls();
            shared.sampler.hurry();
            self.restart_step();
        }
        // A part of a step is no fair sample of one.
        if ends || !shared.sampler.skips_steps() {
            self.devices.each_tracing(Tracing::cut);
        }
        (self.devices).each_tracing(|tracing| tracing.flush(Flush::Ready));
        self.stacks.hand_in();
        let mut gathered = Gathered::default();
        for device in self.devices.iter() {
            device.read(reading, step, &mut gathered);
        }
        if reading == Reading::Take {
            shared.carry_calls();
        }
        let mut data = window.number(shared, gathered, step);
        [data.skipped_steps, data.timed_steps] = sums;
        data.paused_ns = paused_ns.max(0) as u64;
        (data.first_step_ns, data.budget) = (first_ns, budget);
        data.timeline.take_if(|_| capacity == 0);
        data.errors = shared.problems.errors(ends);
        data.limits_passed = shared.problems.limits_passed(ends);
        data.labels = lock(&self.labels).clone();
        if ends {
            *window = Window::begin(shared, step);
        }
        data
    }
}

impl Window {
    fn begin(shared: &Shared, first_step: u64) -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().ok();
        let since_epoch = since_epoch.filter(|_| !shared.clock().is_steered());
        shared.first_step.store(first_step, Relaxed);
        Self {
            start_ns: shared.now_ns(),
            start_unix_ns: since_epoch.map(|time| time.as_nanos() as u64),
            first_step,
            step_ends: VecDeque::new(),
        }
    }

    /// Numbers the rows that had calls, with their parents, tracks and devices, from 0.
    fn number(&self, shared: &Shared, gathered: Gathered, step: u64) -> ProfileData {
        let Gathered {
            devices,
            mut rows,
            mut timeline,
        } = gathered;
        let wall_ns = (shared.now_ns() - self.start_ns).max(0) as u64;
        rows.retain(|_, stats| stats.tally != Default::default());
        let mut names = BTreeMap::new();
        for &row in rows.keys() {
            let mut next = Some(row);
            while let Some(row) = next.filter(|row| !names.contains_key(row)) {
                next = names.entry(row).or_insert(shared.names.of_row(row)).parent;
            }
        }
        let row_ids = Vec::from_iter(names.keys().copied());
        let roots = distinct(names.values().map(|name| name.root));
        let tracks = Vec::from_iter(roots.iter().map(|&root| shared.names.track(root)));
        let device_ids = distinct(tracks.iter().map(|track| track.device));

        let device = |&id: &usize| DeviceData {
            covered_ns: devices[id].covered_ns.map(|ns| ns.min(wall_ns)),
            ..devices[id].clone()
        };
        let track = |track: TrackData| TrackData {
            device: index_in(&device_ids, track.device),
            ..track
        };
        let rows = names.into_iter().map(|(id, name)| {
            let mut stats: RowStats = rows.remove(&id).unwrap_or_default();
            stats.steps.keep(self.first_step..step);
            RowData {
                track: index_in(&roots, name.root),
                parent: name.parent.map(|parent| index_in(&row_ids, parent)),
                name: name.name,
                tally: stats.take_tally(),
                steps: stats.steps,
                history: stats.history,
                role: name.role,
            }
        });
        let since_start = |ns: i64| ns - self.start_ns;
        for span in &mut timeline.spans {
            span.row = index_in(&row_ids, span.row as RowId);
            span.start_ns = since_start(span.start_ns);
            span.enqueued_ns =
                (span.enqueued_ns).map(|(from, to)| (since_start(from), since_start(to)));
        }
        for kernel in &mut timeline.kernels {
            kernel.row = index_in(&row_ids, kernel.row as RowId);
            kernel.start_ns = since_start(kernel.start_ns);
        }
        let step_ends = self.step_ends.iter();
        timeline.step_ends = step_ends
            .map(|&(step, ns)| (step, since_start(ns)))
            .collect();
        ProfileData {
            start_unix_ns: self.start_unix_ns,
            wall_ns,
            first_step: self.first_step,
            steps: step - self.first_step,
            devices: device_ids.iter().map(device).collect(),
            tracks: tracks.into_iter().map(track).collect(),
            rows: rows.collect(),
            timeline: Some(timeline),
            ..ProfileData::default()
        }
    }
}

fn keep_latest<T>(items: &mut VecDeque<T>, count: usize) {
    items.drain(..items.len().saturating_sub(count));
}

fn distinct<T: Ord>(ids: impl Iterator<Item = T>) -> Vec<T> {
    let mut ids = Vec::from_iter(ids);
    ids.sort_unstable();
    ids.dedup();
    ids
}

fn index_in<T: Ord>(sorted: &[T], id: T) -> usize {
    sorted.partition_point(|other| *other < id)
}
