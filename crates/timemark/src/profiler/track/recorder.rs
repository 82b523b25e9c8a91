//! The state of one lane: it gives each call its row and its timer, and counts what they yield.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use timemark_core::{Clock, Error, ErrorKind};
use timemark_report::Loss;

use super::cost::Cost;
use super::open_calls::OpenCalls;
use super::record::{
    Frame, Key, OpenCall, Parent, Record, Recorded, Request, Timer, await_kernels,
};
use super::rows::Rows;
use super::totals::{Batch, Handover, Then, Totals};
use crate::profiler::callback;
use crate::profiler::link::Link;
use crate::profiler::names::RowId;
use crate::profiler::problems::Limit;
use crate::profiler::shared::Shared;
use crate::profiler::timer::{GraphTimer, MarkTimer, Reach, SharedMark, Untimed, host};

/// A failed poll is not free, so regions that close faster than this share one.
const POLL_INTERVAL_NS: i64 = 50_000;

/// Ids that a lane takes at once, so that lanes do not contend for them.
const IDS: u64 = 4096;

/// The pending calls of dropped tracks that a lane has room for, beside those of live ones.
const ORPHANS: usize = 1 << 17;

pub(super) struct Recorder {
    /// Tells this queue from the others of its profiler.
    pub(super) id: u64,
    /// The thread whose queue it is, where each has its own.
    owner: Option<u64>,
    /// Whether its device has had another lane, whose spans may meet its own.
    pub(super) has_company: bool,
    pub(super) open: OpenCalls,
    rows: Rows,
    pub(super) totals: Totals,
    pub(super) marks: MarkTimer<Recorded>,
    pub(super) graphs: GraphTimer<RowId>,
    pub(super) cost: Cost,
    call_ids: Range<u64>,
    poll_at_ns: i64,
    shared: Arc<Shared>,
    link: Arc<Link>,
}

/// The moment or the mark that closed a call, for the next to open with.
enum Joint {
    Host(i64),
    Mark(SharedMark),
}

impl Recorder {
    pub(super) fn new(shared: &Arc<Shared>, link: &Arc<Link>) -> Self {
        Self {
            id: shared.next_lane_id.fetch_add(1, Relaxed),
            owner: None,
            has_company: false,
            open: OpenCalls::default(),
            rows: Rows::new(shared.clone()),
            totals: Totals::new(
                shared.clone(),
                link.clone(),
                shared.first_step.load(Relaxed),
            ),
            marks: MarkTimer::new(link.clone()),
            graphs: GraphTimer::new(link.clone(), &shared.limits),
            cost: Cost::default(),
            call_ids: 0..0,
            poll_at_ns: i64::MIN,
            shared: shared.clone(),
            link: link.clone(),
        }
    }

    /// Opens a call, unless it is one too many. The caller places its first mark, if it has one.
    #[inline(always)]
    pub(super) fn open(&mut self, call: &mut OpenCall, request: Request, parent: Parent) {
        if self.link.is_per_thread && self.owner != Some(request.thread) {
            self.change_owner(request.thread);
        }
        call.key = self.open.claim(request, parent);
        self.begin(call, request, matches!(parent, Parent::Innermost), None);
    }

    /// Closes a call, and opens its sibling in its place.
    #[inline(always)]
    pub(super) fn next(&mut self, call: &mut OpenCall, request: Request, closed_ns: i64) {
        let joint = self.end(call, request, closed_ns, true);
        self.begin(call, request, false, joint);
    }

    /// Closes a call whose last mark, if it has one, was placed at `closed_ns`.
    #[inline(always)]
    pub(super) fn close(&mut self, call: &mut OpenCall, request: Request, closed_ns: i64) {
        self.end(call, request, closed_ns, false);
        self.open.release(call.key);
    }

    /// Describes and starts a call whose parent is known, and may have been the `innermost`.
    #[inline(always)]
    fn begin(
        &mut self,
        call: &mut OpenCall,
        request: Request,
        innermost: bool,
        joint: Option<Joint>,
    ) {
        let id = self.call_ids.next().unwrap_or_else(|| self.more_ids());
        let (seat, open) = self.open.seat_and_call(request.seat, call.key);
        let (parent, nested) = (open.parent.as_ref(), innermost.then_some(seat.stack.len()));
        let row = self.rows.find(seat.root, parent, request.name, nested);
        let depth = parent.map_or(0, |parent| parent.depth).saturating_add(1);
        let too_deep = depth as usize > self.shared.settings.depth.load(Relaxed);
        let mut choice = (self.shared.sampler).choose(parent.map(|parent| parent.choice));
        choice.apart |= !too_deep && self.rows.note_call(row);
        open.record = Record {
            frame: Frame {
                id,
                thread: request.thread,
                tag: parent.and_then(|parent| parent.tag),
                row,
                depth,
                lane: self.id,
                choice,
            },
            work: [0; 3],
            parent: parent.map(|parent| parent.id),
            beside_parent: parent.is_some_and(|parent| parent.lane != self.id),
            in_callback: callback::is_running(),
            window: self.totals.window.0,
            seat: request.seat,
        };
        if seat.open >= self.shared.limits.pending {
            return self.refuse_leak(call.key);
        }
        seat.open += 1;
        if request.nests {
            seat.stack.push((request.thread, call.key));
        }
        (call.thread, open.counts, open.opened_ns) = (request.thread, true, None);

        call.timer = Some(if seat.refused {
            Timer::Untimed(Loss::TrackLimit.into())
        } else if too_deep {
            Timer::Untimed(Untimed::TooDeep)
        } else if !self.link.is_host {
            let track = seat.number;
            let started = self.start_in_queue(call, (track, row), choice.is_timed(), joint);
            match started {
                Ok(Timer::Marks) => self.totals.blind.time(id),
                Err(Untimed::Unsampled) => self.note_skip(),
                _ => {}
            }
            started.unwrap_or_else(Timer::Untimed)
        } else if choice.is_timed() {
            open.opened_ns = Some(match joint {
                Some(Joint::Host(closed_ns)) => closed_ns,
                _ => self.link.now_ns(),
            });
            Timer::Host
        } else {
            Timer::Untimed(Untimed::Unsampled)
        });
    }

    #[inline(always)]
    fn start_in_queue(
        &mut self,
        call: &mut OpenCall,
        (track, row): (u64, RowId),
        timed: bool,
        joint: Option<Joint>,
    ) -> Result<Timer, Untimed> {
        // A graph is captured once, so it needs its stamps whichever step this is.
        let graphs = self.shared.settings.times_graphs();
        let marks = match joint {
            Some(Joint::Mark(mark)) if timed => self.marks.start_at(mark),
            _ => match ((timed || graphs) && self.link.is_capturing()?, timed) {
                (false, true) => self.marks.start(),
                (false, false) => return Err(Untimed::Unsampled),
                (true, _) if !graphs => return Err(Untimed::Captured),
                (true, _) => {
                    let ring = self.graphs.start(track, row)? as u32;
                    self.open.call(call.key).counts = false;
                    return Ok(Timer::Graph { ring });
                }
            },
        };
        self.open.call(call.key).opened_ns = Some(marks.opened_ns);
        call.marks = Some(marks);
        Ok(Timer::Marks)
    }

    #[inline]
    fn note_skip(&mut self) {
        if !self.link.is_host && self.link.queue.info().clock() == Clock::Span {
            let max = self.shared.limits.pending;
            self.totals.blind.skip(max, || self.link.now_ns());
        }
    }

    /// Counts a call or leaves it pending, if it still counts. One that is to `join` the next
    /// returns their joint.
    #[inline(always)]
    fn end(
        &mut self,
        call: &mut OpenCall,
        request: Request,
        closed_ns: i64,
        join: bool,
    ) -> Option<Joint> {
        let timer = call.timer.take()?;
        let has_room = matches!(timer, Timer::Marks) && self.has_room(request.seat, closed_ns);
        let (seat, open) = self.open.seat_and_call(request.seat, call.key);
        seat.open -= 1;
        if request.nests {
            seat.unnest(call.key);
        }
        let counts = std::mem::take(&mut open.counts);
        let why = match timer {
            Timer::Host => {
                if let Some(opened_ns) = open.opened_ns.filter(|_| counts) {
                    let timed = host::finished(opened_ns, closed_ns);
                    self.totals.count(&open.record, &Ok(timed));
                }
                return Some(Joint::Host(closed_ns));
            }
            Timer::Marks if counts && has_room => {
                let marks = call.marks.take()?;
                seat.pending += 1;
                if let Some(watch) = &mut open.watch {
                    watch.close(marks.end_position(&self.link));
                }
                let (recorded, commands) = ((open.record, open.watch.take()), open.commands.take());
                let joint = self.marks.stop(recorded, marks, closed_ns, commands, join);
                return joint.map(Joint::Mark);
            }
            Timer::Marks => {
                self.shared.problems.pass(Limit::Pending, counts.into());
                Loss::Backlog.into()
            }
            Timer::Graph { ring } => {
                if let Err(loss) = self.graphs.stop(ring as usize) {
                    let row = open.record.frame.row;
                    (self.totals).count_replays(row, self.id, &Err(loss.into()), 1);
                }
                return None;
            }
            Timer::Untimed(why) => why,
        };
        if counts {
            self.totals.count(&open.record, &Err(why));
        }
        if let Some(marks) = call.marks.take() {
            (open.commands, open.watch) = (None, None);
            self.marks.abandon(marks);
        }
        if matches!(why, Untimed::Unsampled) {
            self.note_skip();
        }
        None
    }

    /// Whether a seat may have one more pending call, after a poll if it takes one.
    #[inline(always)]
    fn has_room(&mut self, seat: u32, now_ns: i64) -> bool {
        let limit = self.shared.limits.pending;
        let has_room = |this: &mut Self| {
            this.open.seat(seat).pending < limit
                && this.marks.len() < limit.saturating_mul(this.open.live).saturating_add(ORPHANS)
        };
        has_room(self) || {
            self.collect(now_ns, Reach::Few);
            has_room(self)
        }
    }

    pub(super) fn rename(&mut self, key: Key, name: &str) -> Frame {
        let seat = self.open.call(key).record.seat;
        let (seat, call) = self.open.seat_and_call(seat, key);
        call.record.frame.row = self.rows.find(seat.root, call.parent.as_ref(), name, None);
        call.record.frame
    }

    /// Whether a call that closes at `now_ns` should collect in passing.
    #[inline]
    pub(super) fn should_collect(&self, now_ns: i64) -> bool {
        now_ns >= self.poll_at_ns && (self.marks.is_ripe(now_ns) || !self.graphs.is_empty())
    }

    /// Counts calls that have finished. Never blocks.
    pub(super) fn collect(&mut self, now_ns: i64, reach: Reach) {
        let exactly = self.has_company || self.totals.wants_spans() || !self.graphs.is_empty();
        let before = self.progress();
        let more = self
            .marks
            .collect(now_ns, reach, exactly, |recorded @ (record, _), outcome| {
                self.totals.count(record, outcome);
                await_kernels(recorded, outcome);
                self.open.end_pending(record.seat);
            });
        self.collect_replays(now_ns);
        self.poll_at_ns = now_ns + if more { 0 } else { POLL_INTERVAL_NS };
        // The empty polls of a program that waits are no cost of its regions.
        if reach != Reach::All || self.progress() > before {
            self.cost.add_upkeep(self.link.now_ns() - now_ns);
        }
    }

    pub(super) fn collect_replays(&mut self, now_ns: i64) {
        if !self.graphs.is_empty() {
            self.graphs.collect(now_ns, |row, outcome, calls| {
                self.totals.count_replays(row, self.id, outcome, calls);
            });
        }
    }

    /// Collects if no region has done so for a while, since then nothing else will.
    pub(super) fn collect_if_quiet(&mut self, now_ns: i64) {
        let is_quiet = now_ns > self.poll_at_ns.saturating_add(100 * POLL_INTERVAL_NS);
        if is_quiet && self.should_collect(now_ns) {
            self.collect(now_ns, Reach::All);
        }
    }

    /// Grows with each call that is collected.
    pub(super) fn progress(&self) -> u64 {
        self.marks.collected() + self.graphs.replays().unwrap_or(0)
    }

    /// Gives up on the pending calls, and counts them as lost if there is a reason.
    pub(super) fn abandon_pending(&mut self, reason: Option<Loss>) {
        self.marks.abandon_pending(|(record, _)| {
            reason.inspect(|&loss| self.totals.count(record, &Err(loss.into())));
            self.open.end_pending(record.seat);
        });
    }

    /// Moves its batch into `batch`. Returns the time before which no later span of it begins.
    pub(super) fn hand_in(&mut self, batch: &mut Batch) -> i64 {
        batch.stretches.append(&mut self.totals.batch.stretches);
        batch.spans.append(&mut self.totals.batch.spans);
        let open = self.open.counting().filter_map(|open| open.opened_ns);
        open.chain(self.marks.pending().map(|(_, opened_ns)| opened_ns))
            .chain(self.graphs.horizon_ns())
            .chain(self.totals.blind.since_ns())
            .fold(self.link.now_ns(), i64::min)
    }

    /// Collects, and gives up all that it has counted. If the window ends, the next is from `step`.
    pub(super) fn hand_over(&mut self, then: Then, step: u64) -> Handover {
        if then == Then::Discard {
            self.open.disown_all();
            self.abandon_pending(None);
            self.rows.forget_calls();
        }
        self.collect(self.link.now_ns(), Reach::All);
        let pending = self
            .marks
            .pending()
            .map(|((call, _), _)| (call.frame.row, call.frame.choice.step, false));
        let open = self.open.counting().map(|call| &call.record.frame);
        let open = open.map(|frame| (frame.row, frame.choice.step, true));
        let unfinished = pending.chain(open).collect();
        let handover = Handover {
            unfinished,
            cost_ns: self.cost.take_ns(),
            alignment_error_ns: (self.marks.take_alignment_error_ns())
                .max(self.graphs.alignment_error_ns()),
            ..self.totals.take()
        };
        if then != Then::Keep {
            self.totals.window = (self.totals.window.0.wrapping_add(1), step);
        }
        handover
    }

    /// A new thread has taken over the lane of one that ended, and its queue is a new one.
    #[cold]
    fn change_owner(&mut self, thread: u64) {
        if self.owner.replace(thread).is_some() {
            self.id = self.shared.next_lane_id.fetch_add(1, Relaxed);
            self.has_company = true;
        }
    }

    #[cold]
    fn more_ids(&mut self) -> u64 {
        let first = self.shared.next_call_id.fetch_add(IDS, Relaxed);
        self.call_ids = first + 1..first + IDS;
        first
    }

    #[cold]
    fn refuse_leak(&mut self, key: Key) {
        let record = &self.open.call(key).record;
        let Shared {
            names,
            problems,
            limits,
            ..
        } = &*self.shared;
        let message = format!(
            "{} regions are open on the track {:?}, so further ones are lost; close those that were \
             leaked or stored, which `reset` does not, or make a new track",
            limits.pending,
            names.track(record.frame.row).name
        );
        problems.note(Error::new(ErrorKind::Misuse, message));
        problems.pass(Limit::Pending, 1);
        self.totals.count(record, &Err(Loss::Backlog.into()));
        self.open.release(key);
    }
}
