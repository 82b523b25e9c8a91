//! The state of one lane: it records each call, and gives it to the first timer that takes it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use slab::Slab;
use timemark_core::{Error, ErrorKind};
use timemark_report::Loss;

use crate::process::run::Injected;
use crate::profiler::callback;
use crate::profiler::calls::{Call, Origin, RowId, Rows};
use crate::profiler::link::{Kind, Link};
use crate::profiler::problems::Limit;
use crate::profiler::shared::Shared;
use crate::profiler::timers::{Backlog, Mode, OpenCall, Reach, Ticket, Timer};
use crate::profiler::totals::{Cost, Handover, Totals, Untimed};

/// A failed poll is not free, so regions that close faster than this share one.
const POLL_INTERVAL_NS: i64 = 50_000;

/// Ids that a lane takes at once, so that lanes do not contend for them.
const IDS: u64 = 4096;

/// The open calls for which a lane keeps room once they have closed.
const FEW_OPEN: usize = 256;

/// The pending calls of dropped tracks that a lane has room for, beside those of live ones.
const ORPHANS: usize = 1 << 17;

pub(super) struct Recorder {
    /// Tells this queue from the others of its profiler.
    pub(super) id: u64,
    /// The thread whose queue it is, where each has its own.
    owner: Option<u64>,
    open: Slab<Open>,
    /// How many tracks it has now, and how many it has had.
    tracks: (usize, usize),
    /// How many calls those may have open.
    most_open: usize,
    rows: Rows,
    pub(super) timers: Vec<Box<dyn Timer>>,
    pub(super) totals: Totals,
    pub(super) cost: Cost,
    call_ids: Range<u64>,
    poll_at_ns: i64,
    /// Under `timemark run`, the copy of timemark in which each call is repeated.
    injected: Option<&'static Injected>,
    shared: Arc<Shared>,
    link: Arc<Link>,
}

/// What a lane knows of an open call, for profiles that are read meanwhile.
struct Open {
    row: RowId,
    window: u32,
    step: u64,
    /// The latest time, if it has none.
    opened_ns: i64,
    /// Whether it will be counted, as a region in a graph is not.
    counts: bool,
    mode: Mode,
}

impl Recorder {
    pub(super) fn new(
        id: u64,
        shared: &Arc<Shared>,
        link: &Arc<Link>,
        timers: Vec<Box<dyn Timer>>,
    ) -> Self {
        Self {
            id,
            owner: None,
            open: Slab::new(),
            tracks: (0, 0),
            most_open: 0,
            rows: Rows::new(shared.names.clone()),
            timers,
            totals: Totals::new(shared.clone(), link.clone()),
            cost: Cost::default(),
            call_ids: 0..0,
            poll_at_ns: i64::MIN,
            injected: Injected::get(),
            shared: shared.clone(),
            link: link.clone(),
        }
    }

    /// Opens a call in `open`, which has its thread, its parent and its mode, unless it is one too
    /// many. `nested` is the number of calls around it, if it opens in whichever is innermost. It
    /// may follow a sibling that the timer `after` has just stopped.
    #[inline(always)]
    pub(super) fn open(
        &mut self,
        open: &mut OpenCall,
        origin: &Origin,
        (name, nested): (&str, Option<usize>),
        after: Option<u8>,
    ) -> bool {
        self.describe(open, origin, name, nested);
        (open.timer, open.ticket) = (None, Ticket::default());
        if self.open.len() >= self.most_open {
            self.refuse_leak(&open.call);
            return false;
        }
        if let Some(injected) = self.injected {
            let (key, parent) = ((self.shared.number, open.call.own.id), open.call.parent_id);
            injected.open(key, name, parent, open.mode == Mode::Detached);
        }
        let mut known = Open {
            row: open.call.own.row,
            window: open.call.window,
            step: open.call.own.choice.step,
            opened_ns: i64::MAX,
            counts: true,
            mode: open.mode,
        };
        // Between bursts only a queue's timers have anything to do, and no tracer hears of a call.
        let choice = &open.call.own.choice;
        let is_plain = choice.between && !choice.is_timed() && !open.too_deep;
        if !is_plain || self.link.kind == Kind::Queue || origin.is_refused {
            self.start_timer(open, origin, after);
            known.opened_ns = open.opened_ns.unwrap_or(i64::MAX);
            known.counts = !matches!(open.ticket, Ticket::Graph { .. });
        }
        open.key = self.open.insert(known);
        true
    }

    #[inline(always)]
    fn describe(
        &mut self,
        open: &mut OpenCall,
        origin: &Origin,
        name: &str,
        nested: Option<usize>,
    ) {
        let OpenCall { call, parent, .. } = open;
        if self.link.is_per_thread && self.owner != Some(call.thread) {
            self.change_owner(call.thread);
        }
        let own = &mut call.own;
        *own = *parent;
        own.row = self.rows.find(origin.top.row, parent, name, nested);
        own.id = self.call_ids.next().unwrap_or_else(|| self.more_ids());
        (own.depth, own.lane) = (parent.depth.saturating_add(1), self.id);
        match parent.if_real() {
            Some(parent) => {
                self.shared.sampler.hand_down(&mut own.choice);
                (call.parent_id, call.beside_parent) = (Some(parent.id), parent.lane != self.id);
            }
            None => {
                own.choice = self.shared.sampler.choose();
                (call.parent_id, call.beside_parent) = (None, false);
            }
        }
        open.too_deep = own.depth as usize > self.shared.settings.depth.load(Relaxed);
        if !open.too_deep && !own.choice.is_hidden && self.rows.note_call(own.row) {
            own.choice.apart = true;
        }
        (call.work, call.window) = ([0; 3], self.shared.window());
        (call.in_callback, open.is_changed) = (callback::is_running(), false);
        call.is_cancelled = false;
    }

    /// Gives a call to the first timer that takes it.
    #[inline(always)]
    fn start_timer(&mut self, open: &mut OpenCall, origin: &Origin, after: Option<u8>) {
        (open.track, open.opened_ns) = (origin.track, None);
        if origin.is_refused {
            open.ticket = Ticket::Untimed(Loss::TrackLimit.into());
        } else if open.too_deep && self.link.passes.is_none() {
            open.ticket = Ticket::Untimed(Untimed::TooDeep);
        } else {
            for (index, timer) in (0..).zip(&mut self.timers) {
                open.joins = after == Some(index);
                if let Some(ticket) = timer.start(open, &mut self.totals) {
                    (open.timer, open.ticket) = (Some(index), ticket);
                    return;
                }
            }
        }
    }

    /// Closes a call whose last mark, if it has one, has been placed. A sibling may follow that
    /// `joins` it.
    #[inline(always)]
    pub(super) fn close(&mut self, open: &mut OpenCall, joins: bool) {
        if let Some(timer) = open.timer {
            open.joins = joins;
            self.timers[timer as usize].stop(open, &mut self.totals);
        } else if let Ticket::Untimed(why) = open.ticket {
            self.totals.count(&open.call, &Err(why), None);
        }
        self.open.remove(open.key);
        if let Some(injected) = self.injected {
            let key = (self.shared.number, open.call.own.id);
            injected.close(key, open.call.is_cancelled);
        }
    }

    pub(super) fn rename(&mut self, open: &mut OpenCall, root: RowId, name: &str) {
        let row = self.rows.find(root, &open.parent, name, None);
        let key = (self.shared.number, open.call.own.id);
        (self.injected).inspect(|injected| injected.rename(key, name));
        (open.change().own.row, self.open[open.key].row) = (row, row);
    }

    pub(super) fn sample_cost(&mut self, ns: i64) {
        (self.shared.sampler).add_cost(self.cost.sample(ns));
    }

    pub(super) fn attach(&mut self) {
        self.set_tracks(self.tracks.0 + 1, self.tracks.1 + 1);
    }

    pub(super) fn detach(&mut self, track: u64) {
        self.set_tracks(self.tracks.0 - 1, self.tracks.1);
        self.timers.iter_mut().for_each(|timer| timer.leave(track));
    }

    fn set_tracks(&mut self, live: usize, ever: usize) {
        let (open, pending) = (self.shared.limits.open, self.shared.limits.pending);
        let with_orphans = pending.saturating_mul(live).saturating_add(ORPHANS);
        self.totals.room = with_orphans.min(pending.saturating_mul(ever));
        (self.tracks, self.most_open) = ((live, ever), open.saturating_mul(live));
    }

    /// Whether a call that closes at `now_ns` should poll in passing.
    #[inline]
    pub(super) fn is_due(&self, now_ns: i64) -> bool {
        now_ns >= self.poll_at_ns && self.timers.iter().any(|timer| timer.is_due(now_ns))
    }

    /// Counts calls that have finished. Never blocks.
    pub(super) fn poll(&mut self, now_ns: i64, reach: Reach) {
        let before = (reach == Reach::All).then(|| self.backlog().progress);
        let mut more = false;
        for timer in &mut self.timers {
            more |= timer.poll(now_ns, reach, &mut self.totals);
        }
        if reach != Reach::Replays {
            self.poll_at_ns = now_ns + if more { 0 } else { POLL_INTERVAL_NS };
        }
        // The empty polls of a program that waits are no cost of its regions.
        if before.is_none_or(|before| self.backlog().progress > before) {
            self.cost.add_upkeep(self.link.now_ns() - now_ns);
        }
    }

    /// Polls if no region has done so for a while, since then nothing else will.
    pub(super) fn poll_if_quiet(&mut self, now_ns: i64) {
        let is_quiet = now_ns > self.poll_at_ns.saturating_add(100 * POLL_INTERVAL_NS);
        if is_quiet && self.is_due(now_ns) {
            self.poll(now_ns, Reach::All);
        }
    }

    pub(super) fn backlog(&self) -> Backlog {
        let backlogs = self.timers.iter().map(|timer| timer.backlog());
        backlogs.fold(Backlog::default(), Backlog::and)
    }

    pub(super) fn abandon_pending(&mut self, reason: Loss) {
        for timer in &mut self.timers {
            timer.abandon_pending(reason, &mut self.totals);
        }
    }

    /// The open calls of this window.
    fn counting(&self) -> impl Iterator<Item = &Open> {
        let open = self.open.iter().map(|(_, open)| open);
        open.filter(|open| open.counts && self.shared.counts(open.window))
    }

    pub(super) fn unended(&self) -> Vec<RowId> {
        let begun = self.counting().filter(|open| open.mode == Mode::Begun);
        begun.map(|open| open.row).collect()
    }

    /// The time before which no span that is yet to be counted begins.
    pub(super) fn earliest_ns(&mut self) -> i64 {
        // Or one burst of open calls would slow every later look.
        if self.open.is_empty() && self.open.capacity() > FEW_OPEN {
            self.open = Slab::new();
        }
        (self.counting().map(|open| open.opened_ns))
            .chain(self.timers.iter().filter_map(|timer| timer.earliest_ns()))
            .chain(self.totals.skipped.since_ns())
            .fold(self.link.now_ns(), i64::min)
    }

    /// Polls, and gives up all that it has counted.
    pub(super) fn hand_over(&mut self, is_reset: bool) -> Handover {
        if is_reset {
            // They are from before the reset, so they are not even counted as lost.
            self.abandon_pending(Loss::Forgotten);
            self.rows.forget_calls();
        }
        self.poll(self.link.now_ns(), Reach::All);
        let mut handover = Handover {
            cost_ns: self.cost.take_ns(),
            ..Handover::default()
        };
        for timer in &mut self.timers {
            timer.hand_over(&mut self.totals, &mut handover);
        }
        let open = (self.counting()).map(|open| (open.row, open.window, open.step, true));
        handover.unfinished.extend(open);
        self.totals.hand_over(&mut handover);
        handover
    }

    pub(super) fn is_unused(&self) -> bool {
        self.tracks.0 == 0 && self.open.is_empty()
    }

    /// Hands over for the last time, if it has no track and nothing left to count.
    pub(super) fn retire(&mut self) -> Option<Handover> {
        // A graph can be replayed at any time.
        if !self.is_unused() || self.backlog().has_graphs {
            return None;
        }
        let now_ns = self.link.now_ns();
        self.poll(now_ns, Reach::All);
        let backlog = self.backlog();
        if backlog.pending > 0 || backlog.awaits_records {
            return None;
        }
        if let Some(from_ns) = self.totals.skipped.since_ns() {
            self.totals.add_skipped(self.id, (from_ns, now_ns));
        }
        Some(self.hand_over(false))
    }

    /// A new thread has taken over the lane of one that ended, and its queue is a new one.
    #[cold]
    fn change_owner(&mut self, thread: u64) {
        if self.owner.replace(thread).is_some() {
            self.id = self.shared.next_lane_id.fetch_add(1, Relaxed);
            self.totals.has_company = true;
        }
    }

    #[cold]
    fn more_ids(&mut self) -> u64 {
        let first = self.shared.next_call_id.fetch_add(IDS, Relaxed);
        self.call_ids = first + 1..first + IDS;
        first
    }

    #[cold]
    fn refuse_leak(&mut self, call: &Call) {
        let message = format!(
            "{} regions are open on the queue of the track {:?}, so further ones are lost; close \
             those that were leaked or stored, which a reset does not, or make a new track",
            self.open.len(),
            self.shared.names.track(call.own.row).name
        );
        let problems = &self.shared.problems;
        problems.note(Error::new(ErrorKind::Misuse, message));
        problems.pass(Limit::Open, 1);
        self.totals.count(call, &Err(Loss::Backlog.into()), None);
    }
}
