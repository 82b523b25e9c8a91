//! The state of one lane: it records each call, and gives it to the first timer that takes it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use slab::Slab;
use timemark_core::{Error, ErrorKind};
use timemark_report::Loss;

use crate::process::run::Injected;
use crate::profiler::callback;
use crate::profiler::calls::{Call, Parent, RowId, Rows, Source};
use crate::profiler::link::Link;
use crate::profiler::problems::Limit;
use crate::profiler::shared::Shared;
use crate::profiler::timers::{Backlog, Reach, Start, Stop, Ticket, Timer};
use crate::profiler::totals::{Cost, Handover, Operation, Totals, Untimed};
use crate::thread;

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
    /// How many calls those may have open, and how many pending.
    room: (usize, usize),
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

/// A call that is to open.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) name: &'a str,
    /// The number of calls that are open around it, if it opens in whichever is innermost.
    pub(crate) nested: Option<usize>,
    pub(crate) root: RowId,
    pub(crate) family: (u32, u32),
    pub(crate) track: u64,
    pub(crate) is_refused: bool,
    pub(crate) is_begun: bool,
    pub(crate) is_detached: bool,
}

/// What a region holds of its call, for use outside the lane's lock.
pub(crate) struct OpenCall {
    pub(crate) id: u64,
    /// The one that opened it.
    pub(crate) thread: u64,
    key: u32,
    pub(super) timer: Option<u8>,
    pub(super) ticket: Ticket,
}

/// What the lane holds of it.
struct Open {
    call: Call,
    parent: Option<Parent>,
    opened_ns: Option<i64>,
    /// Whether it will be counted, as a region in a graph is not.
    counts: bool,
    is_begun: bool,
    is_changed: bool,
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
            room: (0, 0),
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

    /// Opens a call in `open`, unless it is one too many. It may follow a sibling that the timer
    /// `after` has just stopped. The caller places its first mark, if it has one.
    #[inline(always)]
    pub(super) fn open(
        &mut self,
        open: &mut Option<OpenCall>,
        request: Request,
        parent: Option<&Parent>,
        after: Option<u8>,
    ) -> Option<Parent> {
        if self.open.len() >= self.room.0 {
            self.refuse_leak(request, parent);
            return None;
        }
        // Both halves are put in their places first and completed there, since they are large.
        let (call, too_deep) = self.describe(request, parent);
        let key = self.open.insert(Open {
            call,
            parent: None,
            opened_ns: None,
            counts: true,
            is_begun: request.is_begun,
            is_changed: false,
        });
        let held = &mut self.open[key];
        held.parent = parent.copied();
        let call = &held.call;
        let open = open.insert(OpenCall {
            id: call.own.id,
            thread: call.thread,
            key: key as u32,
            timer: None,
            ticket: Ticket::Untimed(Untimed::Unsampled),
        });
        if let Some(injected) = self.injected {
            let key = (self.shared.number, call.own.id);
            injected.open(key, request.name, call.parent_id, request.is_detached);
        }
        if request.is_refused {
            open.ticket = Ticket::Untimed(Loss::TrackLimit.into());
        } else if too_deep && self.link.passes.is_none() {
            open.ticket = Ticket::Untimed(Untimed::TooDeep);
        } else {
            for (index, timer) in (0..).zip(&mut self.timers) {
                let start = Start {
                    track: request.track,
                    joins: after == Some(index),
                    too_deep,
                };
                if let Some(ticket) = timer.start(call, start, &mut self.totals) {
                    held.opened_ns = ticket.opened_ns();
                    held.counts = !matches!(ticket, Ticket::Graph { .. });
                    (open.timer, open.ticket) = (Some(index), ticket);
                    break;
                }
            }
        }
        Some(call.own)
    }

    /// A new call, and whether it is too deep to be timed.
    #[inline(always)]
    fn describe(&mut self, request: Request, parent: Option<&Parent>) -> (Call, bool) {
        let thread = thread::id();
        if self.link.is_per_thread && self.owner != Some(thread) {
            self.change_owner(thread);
        }
        let id = self.call_ids.next().unwrap_or_else(|| self.more_ids());
        let row = (self.rows).find(request.root, parent, request.name, request.nested);
        let depth = parent.map_or(0, |parent| parent.depth).saturating_add(1);
        let too_deep = depth as usize > self.shared.settings.depth.load(Relaxed);
        let mut choice = (self.shared.sampler).choose(parent.map(|parent| parent.choice));
        choice.apart |= !too_deep && !choice.is_hidden && self.rows.note_call(row);
        let call = Call {
            own: Parent {
                id,
                tag: parent.and_then(|parent| parent.tag),
                row,
                depth,
                lane: self.id,
                family: request.family,
                choice,
            },
            parent_id: parent.map(|parent| parent.id),
            thread,
            work: [0; 3],
            window: self.shared.window(),
            source: Source::Region,
            beside_parent: parent.is_some_and(|parent| parent.lane != self.id),
            in_callback: callback::is_running(),
            is_cancelled: false,
        };
        (call, too_deep)
    }

    /// Closes a call whose last mark, if it has one, has been placed. A sibling may follow that
    /// `joins` it.
    #[inline(always)]
    pub(super) fn close(&mut self, open: OpenCall, is_cancelled: bool, joins: bool) {
        let held = &mut self.open[open.key as usize];
        held.call.is_cancelled = is_cancelled;
        let call = &held.call;
        if let Some(timer) = open.timer {
            let stop = Stop {
                joins,
                room: self.room.1,
                is_changed: held.is_changed || is_cancelled,
            };
            self.timers[timer as usize].stop(call, open.ticket, stop, &mut self.totals);
        } else if let Ticket::Untimed(why) = open.ticket {
            self.totals.count(call, &Err(why), None);
        }
        self.open.remove(open.key as usize);
        if let Some(injected) = self.injected {
            injected.close((self.shared.number, open.id), is_cancelled);
        }
    }

    pub(super) fn call(&mut self, open: &OpenCall) -> &mut Call {
        let held = &mut self.open[open.key as usize];
        held.is_changed = true;
        &mut held.call
    }

    #[inline(always)]
    pub(super) fn parent_of(&self, open: &OpenCall) -> Option<Parent> {
        self.open[open.key as usize].parent
    }

    pub(super) fn rename(&mut self, open: &OpenCall, root: RowId, name: &str) -> Parent {
        let parent = self.parent_of(open);
        let row = self.rows.find(root, parent.as_ref(), name, None);
        (self.injected).inspect(|injected| injected.rename((self.shared.number, open.id), name));
        let call = self.call(open);
        call.own.row = row;
        call.own
    }

    pub(super) fn sample_cost(&mut self, operation: Operation, ns: i64) {
        (self.shared.sampler).add_cost(self.cost.sample(operation, ns));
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
        let pending = with_orphans.min(pending.saturating_mul(ever));
        (self.tracks, self.room) = ((live, ever), (open.saturating_mul(live), pending));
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
        open.filter(|open| open.counts && self.shared.counts(open.call.window))
    }

    pub(super) fn unended(&self) -> Vec<RowId> {
        let begun = self.counting().filter(|open| open.is_begun);
        begun.map(|open| open.call.own.row).collect()
    }

    /// The time before which no span that is yet to be counted begins.
    pub(super) fn earliest_ns(&mut self) -> i64 {
        // Or one burst of open calls would slow every later look.
        if self.open.is_empty() && self.open.capacity() > FEW_OPEN {
            self.open = Slab::new();
        }
        (self.counting().filter_map(|open| open.opened_ns))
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
        (self.counting()).for_each(|open| handover.add_unfinished(&open.call, true));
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
    fn refuse_leak(&mut self, request: Request, parent: Option<&Parent>) {
        let (call, _) = self.describe(request, parent);
        let message = format!(
            "{} regions are open on the queue of the track {:?}, so further ones are lost; close \
             those that were leaked or stored, which a reset does not, or make a new track",
            self.open.len(),
            self.shared.names.track(call.own.row).name
        );
        let problems = &self.shared.problems;
        problems.note(Error::new(ErrorKind::Misuse, message));
        problems.pass(Limit::Open, 1);
        self.totals.count(&call, &Err(Loss::Backlog.into()), None);
    }
}
