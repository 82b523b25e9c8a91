//! Joins activities to calls, and charges each moment of the device once.
//!
//! - **Busy.** An activity belongs to the call that was open on the thread that launched it. If that
//!   thread had none, it belongs to the open call of the last thread that launched on its queue with
//!   one open, which finds autograd's threads.
//! - **Idle.** If the next activity had been launched, the time goes to that one's call. If not, it
//!   goes to what was open on the thread that then launched it. After the last activity, that is
//!   the last such thread.
//!
//! Activities are complete by the order of their launches, and are charged by that of their starts.
//! None starts before its launch, so all that start before the first incomplete launch are known.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use timemark_core::{Activity, Capture, DeviceInfo, Error, ErrorKind, Launch, Moment};
use timemark_report::Loss;
use timemark_report::raw::Role;

use super::collectives::Collectives;
use super::delay::Delay;
use super::history::{History, Place, Threads};
use super::journal::{Event, Journal, Page};
use super::replays::Replays;
use super::tree::{Flaw, Tree, extend};
use crate::process::run;
use crate::profiler::calls::{Call, RowId, Source};
use crate::profiler::link::Link;
use crate::profiler::shared::Shared;
use crate::profiler::timers::timer::Backlog;
use crate::profiler::totals::{Handover, Timed, Totals};
use crate::queue::joint_device;

/// Activities wait for the earlier launches that may overlap them. Past this many, half go on.
const MOST_HELD: usize = 1 << 17;
/// Idle time waits for the next activity to tell whose it is, for this long or this many calls.
const LONGEST_WAIT_NS: i64 = 1_000_000_000;
const MOST_WAITING: usize = 1 << 12;
/// The first activity after a gap in the records found the device at other work if it took this
/// long to start.
const LONGEST_START_NS: i64 = 200_000;

pub(super) struct Account {
    pub(super) totals: Totals,
    pub(super) replays: Replays,
    tree: Tree,
    threads: Threads,
    /// The calls that have closed and are not over, in that order.
    closed: VecDeque<u64>,
    /// The activities of launches that are not yet complete.
    held: Vec<Activity>,
    /// Those that have their calls, and that started too late to be charged yet.
    owned: Vec<Owned>,
    complete: Moment,
    /// The time up to which all has been charged.
    charged_ns: i64,
    /// When the last launch that tracing made longer returned.
    ours_until_ns: i64,
    /// The thread that answered for the last activity.
    last_thread: Option<u64>,
    /// Whether activities were made. The moment of a `true` is the end of a gap in them.
    recording: History<bool>,
    /// The end of the last gap that an activity has followed.
    resumed: Moment,
    /// Under `timemark run`, until the first activity.
    is_starting_up: bool,
    devices: Vec<Arc<DeviceInfo>>,
    /// Those of each of the `devices`.
    collectives: Vec<Collectives>,
    /// How many calls have left `closed`, and how many activities have come.
    progress: (u64, u64),
    pub(super) delay: Delay,
    /// Kept for its capacity.
    page: Page,
    journal: Arc<Journal>,
    root: RowId,
    lane: u64,
    shared: Arc<Shared>,
}

struct Owned {
    name: Arc<str>,
    time_ns: Range<i64>,
    device: usize,
    launch: Launch,
    call: Option<u64>,
    thread: u64,
}

impl Account {
    pub(super) fn new(
        shared: &Arc<Shared>,
        link: &Arc<Link>,
        journal: Arc<Journal>,
        (root, lane): (RowId, u64),
    ) -> Self {
        Self {
            totals: Totals::new(shared.clone(), link.clone()),
            replays: Replays::new(shared.clone(), root),
            tree: Tree::default(),
            threads: Threads::default(),
            closed: VecDeque::new(),
            held: Vec::new(),
            owned: Vec::new(),
            complete: Moment::default(),
            charged_ns: link.now_ns(),
            ours_until_ns: i64::MIN,
            last_thread: None,
            recording: History::default(),
            resumed: Moment::default(),
            is_starting_up: run::is_injected(),
            devices: Vec::new(),
            collectives: Vec::new(),
            progress: (0, 0),
            delay: Delay::default(),
            page: Page::default(),
            journal,
            root,
            lane,
            shared: shared.clone(),
        }
    }

    pub(super) fn add(&mut self, activities: &[Activity]) {
        self.progress.1 += activities.len() as u64;
        self.held.extend_from_slice(activities);
        if self.held.len() > MOST_HELD {
            self.held.sort_by_key(|activity| activity.launch.moment);
            let middle = self.held[MOST_HELD / 2].launch.moment;
            self.advance(Moment {
                order: middle.order + 1,
                ..middle
            });
        }
    }

    pub(super) fn add_capture(&mut self, capture: &Capture) {
        self.read_journal();
        // Earlier launches, which are yet to come, must not find the capture's stand-ins.
        let stand_ins = self.threads.stand_ins.clone();
        (self.replays).add(capture, &mut self.tree, &mut self.threads);
        self.threads.stand_ins = stand_ins;
    }

    /// Goes as far as it can, now that every launch before `moment` has its activities.
    pub(super) fn advance(&mut self, moment: Moment) {
        self.complete = Moment {
            order: self.complete.order.max(moment.order),
            ns: self.complete.ns.max(moment.ns),
        };
        self.read_journal();
        self.find_owners();
        self.charge_activities();
        let waited_ns = self.complete.ns - self.charged_ns;
        match waited_ns > LONGEST_WAIT_NS || self.closed.len() > MOST_WAITING {
            true => self.settle(),
            false => self.count_finished(),
        }
    }

    /// Stops waiting for a next activity to tell whose the idle time so far is.
    pub(super) fn settle(&mut self) {
        if self.owned.is_empty() && self.charged_ns < self.complete.ns {
            let thread = self.last_thread.unwrap_or_default();
            self.charge_thread(thread, self.charged_ns..self.complete.ns);
            self.charged_ns = self.complete.ns;
        }
        self.count_finished();
    }

    fn read_journal(&mut self) {
        let mut page = std::mem::take(&mut self.page);
        self.journal.turn(&mut page);
        let mut calls = page.calls.iter();
        let mut next_call = || calls.next().copied().unwrap_or_default();
        for &(moment, event) in &page.events {
            match event {
                Event::Open => {
                    let call = next_call();
                    self.last_thread.get_or_insert(call.thread);
                    self.threads.open(call.thread, moment, call.own.id);
                    self.open(call, moment);
                }
                Event::Close(id) => self.close(id, None, moment),
                Event::CloseChanged => {
                    let call = next_call();
                    self.close(call.own.id, Some(&call), moment);
                }
                Event::Cut => self.cut(next_call(), moment),
                Event::Recording(on) => self.switch(on, moment),
                Event::Ours { thread, is_ours } => self.threads.set_ours(thread, moment, is_ours),
            }
        }
        self.page = page;
    }

    fn open(&mut self, call: Call, moment: Moment) {
        self.tree.insert(call, moment, None);
        // A step's call opens just before recording resumes for it.
        if self.recording.last() == Some(false)
            && call.source == Source::Region
            && let Some(node) = self.tree.nodes.get_mut(&call.own.id)
        {
            node.flaw = Some(Flaw::Paused);
        }
    }

    fn close(&mut self, id: u64, changed: Option<&Call>, moment: Moment) {
        if let Some(node) = self.tree.nodes.get_mut(&id) {
            self.threads.close(node.call.thread, id, moment);
            changed.inspect(|&&call| node.call = call);
            node.closed = Some(moment);
            self.closed.push_back(id);
        }
    }

    fn cut(&mut self, mut call: Call, moment: Moment) {
        if let Some(id) = self.tree.rest.last().flatten()
            && let Some(node) = self.tree.nodes.get_mut(&id)
        {
            node.closed = Some(moment);
            self.closed.push_back(id);
        }
        call.own.lane = self.lane;
        call.own.row = self.shared.names.special(self.root, Role::Outside);
        // The first holds the program's start, which is no sample of a step.
        call.own.choice.apart |=
            call.own.choice.sampled && self.progress.0 == 0 && self.closed.is_empty();
        self.tree.rest.push(moment, Some(call.own.id));
        self.open(call, moment);
    }

    fn switch(&mut self, on: bool, moment: Moment) {
        self.recording.push(moment, on);
        for node in self.tree.nodes.values_mut() {
            if !on && node.closed.is_none() {
                node.flaw.get_or_insert(Flaw::Paused);
            }
        }
    }

    /// Calls that may lack an activity get no time.
    pub(super) fn lose(&mut self, why: Error) {
        self.read_journal();
        let mut loses = false;
        for node in self.tree.nodes.values_mut() {
            if node.closed.is_none_or(|closed| closed > self.complete) {
                loses |= node.lose(Loss::Records);
            }
        }
        if loses {
            self.shared.problems.note(why);
        }
        if self.recording.last() != Some(false) {
            self.journal.write(Event::Recording(true), None);
        }
    }

    fn find_owners(&mut self) {
        let mut held = std::mem::take(&mut self.held);
        held.sort_by_key(|activity| activity.launch.moment);
        let ready = held.partition_point(|it| it.launch.moment.order < self.complete.order);
        for activity in held.drain(..ready) {
            let launch = activity.launch;
            let (around, thread) = self.threads.owner(&launch);
            let heard = (&launch, activity.time_ns.is_some());
            let inner = (activity.node)
                .and_then(|node| self.replays.owner(node, heard, around, &mut self.tree));
            let call = inner.or(around);
            match activity.time_ns {
                Some(time_ns) => {
                    let device = self.index_of(activity.device);
                    self.owned.push(Owned {
                        name: activity.name,
                        time_ns,
                        device,
                        launch,
                        call,
                        thread,
                    });
                }
                None if self.tree.spoil(call, launch.moment) => {
                    let message = "some kernels' records have no time, so the calls around them \
                                   have none; let the device finish before the profile ends";
                    (self.shared.problems).note(Error::new(ErrorKind::InvalidTime, message));
                }
                None => {}
            }
        }
        self.held = held;
    }

    fn index_of(&mut self, device: Arc<DeviceInfo>) -> usize {
        let is_it = |known: &Arc<_>| Arc::ptr_eq(known, &device) || *known == device;
        self.devices.iter().position(is_it).unwrap_or_else(|| {
            self.devices.push(device);
            self.collectives.push(Collectives::new());
            self.totals.set_device(joint_device(&self.devices));
            self.devices.len() - 1
        })
    }

    fn charge_activities(&mut self) {
        let mut owned = std::mem::take(&mut self.owned);
        owned.sort_by_key(|activity| activity.time_ns.start);
        let ready = owned.partition_point(|activity| activity.time_ns.start <= self.complete.ns);
        let keep_slices = self.shared.settings.timeline_spans();
        for activity in owned.drain(..ready) {
            let idle_ns = activity.time_ns.start - self.charged_ns;
            let queued_ns = activity.time_ns.start - returned_ns(&activity.launch);
            self.delay.add_launch(&activity.launch, queued_ns, idle_ns);
            self.charge_gap_before(&activity);
            if activity.launch.added_ns > 0 {
                self.ours_until_ns = self.ours_until_ns.max(returned_ns(&activity.launch));
            }
            self.is_starting_up = false;
            let fresh_ns = extend(&mut self.charged_ns, &activity.time_ns);
            let owner = (activity.call, activity.launch.moment);
            let run = (&activity.name, &activity.time_ns);
            self.tree.charge_busy(owner, run, fresh_ns, keep_slices);
            self.collectives[activity.device].add(&mut self.tree, owner, (run.0, run.1));
        }
        (self.collectives.iter_mut()).for_each(|it| it.trim(self.complete.ns));
        self.owned = owned;
    }

    fn charge_gap_before(&mut self, next: &Owned) {
        let (launch, from_ns, to_ns) = (&next.launch, self.charged_ns, next.time_ns.start);
        let (resumed, _) = self.recording.at(launch.moment);
        let follows_gap = resumed > self.resumed;
        (self.resumed, self.last_thread) = (self.resumed.max(resumed), Some(next.thread));
        if from_ns >= to_ns {
            return;
        }
        let within = |ns: i64| ns.clamp(from_ns, to_ns);
        let returned_ns = returned_ns(launch);
        if follows_gap && to_ns - returned_ns > LONGEST_START_NS {
            // From the end of the gap on, the device ran work that has no records.
            return self.charge_thread(next.thread, from_ns..within(resumed.ns));
        }
        let (launched_ns, returned_ns) = (within(launch.moment.ns), within(returned_ns));
        self.charge_thread(next.thread, from_ns..launched_ns);
        self.tree.charge_idle(None, launched_ns..returned_ns, true);
        (self.tree).charge_wait(next.call, launch.moment, returned_ns..to_ns);
    }

    /// Charges idle time to whatever `thread` was in.
    fn charge_thread(&mut self, thread: u64, time_ns: Range<i64>) {
        // A short graph is over before its launch returns.
        let free_ns = self.ours_until_ns.min(time_ns.end).max(time_ns.start);
        self.tree.charge_idle(None, time_ns.start..free_ns, true);
        for (part, place) in self.threads.during(thread, free_ns..time_ns.end) {
            let call = match place {
                Place::Call(id) => Some(id),
                _ if self.is_starting_up => {
                    self.tree.charge_start_up(part);
                    continue;
                }
                Place::Outside | Place::Ours => None,
            };
            self.tree.charge_idle(call, part, place == Place::Ours);
        }
    }

    /// Counts the calls to which nothing more can be charged.
    fn count_finished(&mut self) {
        let orders = self.owned.iter().map(|it| it.launch.moment.order);
        let running = self.collectives.iter().flat_map(Collectives::launches);
        let orders = orders.chain(running.map(|launched| launched.order));
        let charged = Moment {
            order: orders.fold(self.complete.order, u64::min),
            ns: self.charged_ns,
        };
        let is_over = |tree: &Tree, id: &u64| {
            let closed = tree.nodes.get(id).and_then(|node| node.closed);
            closed.is_none_or(|closed| closed.order < charged.order && closed.ns <= charged.ns)
        };
        while let Some(id) = self
            .replays
            .calls
            .pop_front_if(|id| is_over(&self.tree, id))
        {
            self.count(id);
        }
        while let Some(id) = self.closed.pop_front_if(|id| is_over(&self.tree, id)) {
            self.progress.0 += 1;
            self.count(id);
        }
        self.threads.trim(charged);
        self.tree.rest.trim(charged);
        self.recording.trim(charged);
        self.replays.trim(self.complete);
        self.totals.trim();
    }

    fn count(&mut self, id: u64) {
        let Some(node) = self.tree.nodes.remove(&id) else {
            return;
        };
        let (mut call, tracing_ns, overlap_ns) = (node.call, node.tracing_ns, node.overlap_ns);
        let start_up = (node.start_up_ns > 0).then_some((Role::StartUp, node.start_up_ns));
        let (outcome, executed) = node.finish();
        self.totals.count(&call, &outcome, executed);
        if call.source == Source::Rest {
            let counts = !call.is_cancelled && self.shared.counts(call.window);
            self.delay.add_idle(if counts { tracing_ns } else { 0 });
            let always = [(Role::Tracing, tracing_ns), (Role::Overlap, overlap_ns)];
            for (role, ns) in always.into_iter().chain(start_up) {
                call.own.row = self.shared.names.special(self.root, role);
                let ns = ns.max(0);
                let outcome = outcome.map(|timed| Timed { ns, ..timed });
                self.totals.count(&call, &outcome, None);
            }
        }
    }

    /// Counts the calls that have closed as lost, since no more activities will come.
    pub(super) fn abandon(&mut self, reason: Loss) {
        self.read_journal();
        let (replays, closed) = (&mut self.replays.calls, &mut self.closed);
        for id in Vec::from_iter(replays.drain(..).chain(closed.drain(..))) {
            if let Some(node) = self.tree.nodes.get_mut(&id) {
                node.call.is_cancelled |= node.call.source == Source::Rest;
                node.lose(reason);
            }
            self.count(id);
        }
    }

    pub(super) fn backlog(&mut self) -> Backlog {
        self.read_journal();
        let oldest = self.closed.front().and_then(|id| self.tree.nodes.get(id));
        Backlog {
            finished: self.progress.0,
            pending: self.closed.len() as u64,
            oldest: oldest.map(|node| node.call.own.row),
            progress: self.progress.0 + self.progress.1,
            has_graphs: false,
            awaits_records: !self.closed.is_empty(),
        }
    }

    pub(super) fn hand_over(&mut self, handover: &mut Handover) {
        self.read_journal();
        let ids = self.replays.calls.iter().chain(&self.closed);
        for node in ids.filter_map(|id| self.tree.nodes.get(id)) {
            if node.call.source != Source::Rest {
                handover.add_pending(&node.call);
            }
        }
        self.delay.hand_over(handover);
        handover.devices.clone_from(&self.devices);
        self.totals.hand_over(handover);
    }
}

/// When the part of a launch that tracing added was over.
fn returned_ns(launch: &Launch) -> i64 {
    launch.moment.ns + i64::from(launch.added_ns)
}
