//! The state of one lane: it lists the open calls, and gives each to the first timer that takes it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use slab::Slab;
use timemark_core::{Error, ErrorKind};
use timemark_report::Loss;

use crate::process::run::Injected;
use crate::profiler::calls::{Call, Ids, Origin, RowId};
use crate::profiler::link::{Kind, Link};
use crate::profiler::problems::Limit;
use crate::profiler::shared::Shared;
use crate::profiler::timers::{Backlog, Mode, OpenCall, Reach, Ticket, Timer};
use crate::profiler::totals::{Cost, Handover, Totals, Untimed};

/// A failed poll is not free, so regions that close faster than this share one.
const POLL_INTERVAL_NS: i64 = 50_000;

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
    pub(super) timers: Vec<Box<dyn Timer>>,
    pub(super) totals: Totals,
    pub(super) cost: Cost,
    call_ids: Ids,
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
            timers,
            totals: Totals::new(shared.clone(), link.clone()),
            cost: Cost::default(),
            call_ids: Ids::default(),
            poll_at_ns: i64::MIN,
            injected: Injected::get(),
            shared: shared.clone(),
            link: link.clone(),
        }
    }

    /// Opens the call that `open` describes, unless it is one too many. It may follow a sibling that
    /// the timer `after` has just stopped.
    #[inline(always)]
    pub(super) fn open(
        &mut self,
        open: &mut OpenCall,
        origin: &Origin,
        name: &str,
        after: Option<u8>,
    ) -> bool {
        if self.link.is_per_thread && self.owner != Some(open.call.thread) {
            self.change_owner(open.call.thread);
        }
        (open.timer, open.ticket, open.opened_ns) = Default::default();
        open.call.own.lane = self.id;
        open.call.beside_parent = open.call.parent_id.is_some() && open.parent.lane != self.id;
        open.call.own.id = self.call_ids.next(&self.shared.next_call_id);
        if self.open.len() >= self.most_open {
            self.refuse_leak(&open.call);
            return false;
        }
        if let Some(injected) = self.injected {
            let (key, parent) = ((self.shared.number, open.call.own.id), open.call.parent_id);
            injected.open(key, name, parent, open.mode == Mode::Detached);
        }
        let was_skipping = self.totals.skipped.is_skipping();
        self.start_timer(open, origin, after);
        let is_skipping = self.totals.skipped.is_skipping();
        if was_skipping && !is_skipping {
            crate::changes::note();
        }
        open.needs_lane = match (open.ticket, self.link.kind) {
            (Ticket::Untimed(Untimed::Unsampled), Kind::Queue) => {
                !is_skipping || self.link.passes.is_some() || self.shared.settings.times_graphs()
            }
            (ticket, _) => !matches!(ticket, Ticket::Traced | Ticket::Untimed(Untimed::Unsampled)),
        };
        self.list(open);
        true
    }

    /// Makes a call known to the profiles that are read while it is open.
    #[inline(always)]
    pub(super) fn list(&mut self, open: &mut OpenCall) {
        open.key = Some(self.open.insert(Open {
            row: open.call.own.row,
            window: open.call.window,
            step: open.call.own.choice.step,
            opened_ns: open.opened_ns.unwrap_or(i64::MAX),
            counts: !matches!(open.ticket, Ticket::Graph { .. }),
            mode: open.mode,
        }));
    }

    /// Gives a call to the first timer that takes it.
    #[inline(always)]
    fn start_timer(&mut self, open: &mut OpenCall, origin: &Origin, after: Option<u8>) {
        open.track = origin.track;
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
        open.key.map(|key| self.open.remove(key));
        if let Some(injected) = self.injected {
            let key = (self.shared.number, open.call.own.id);
            injected.close(key, open.call.is_cancelled);
        }
    }

    /// Learns the `name` of a call whose row has changed.
    pub(super) fn rename(&mut self, open: &OpenCall, name: &str) {
        let key = (self.shared.number, open.call.own.id);
        (self.injected).inspect(|injected| injected.rename(key, name));
        (open.key).inspect(|&key| self.open[key].row = open.call.own.row);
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
