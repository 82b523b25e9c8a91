//! The state of one lane: it gives each call its row and its timer, and counts what they yield.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use timemark_core::{Clock, Error, ErrorKind};
use timemark_report::Loss;

use super::cost::Cost;
use super::open_calls::{Open, OpenCalls};
use super::record::{Frame, OpenCall, Parent, Record, Recorded, Request, Start, await_kernels};
use super::rows::Rows;
use super::totals::{Batch, Handover, Then, Totals};
use crate::profiler::callback;
use crate::profiler::link::Link;
use crate::profiler::names::RowId;
use crate::profiler::problems::Limit;
use crate::profiler::sampling::Choice;
use crate::profiler::shared::Shared;
use crate::profiler::timer::{
    Closed, GraphTimer, MarkTimer, Opened, Reach, SharedMark, Untimed, host,
};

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

/// How a call ended.
pub(super) enum End {
    Host { opened_ns: i64, closed_ns: i64 },
    Marks(Closed),
    Graph { ring: usize },
    Untimed(Untimed, Option<Opened>),
}

/// The moment or the mark that closed a call, for the next to open with.
pub(super) enum Joint {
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

    /// Opens a call. The caller places its first mark, if it has one.
    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        request: Request,
        parent: Parent,
        joint: Option<Joint>,
    ) -> OpenCall {
        if self.link.is_per_thread && self.owner != Some(request.thread) {
            self.change_owner(request.thread);
        }
        let id = self.call_ids.next().unwrap_or_else(|| self.more_ids());
        let seat = self.open.seat(request.seat);
        let (parent, nested) = match parent {
            Parent::Innermost => (seat.innermost(request.thread), Some(seat.stack.len())),
            Parent::Given(parent) => (parent, None),
        };
        let row = self
            .rows
            .find(seat.root, parent.as_ref(), request.name, nested);
        let depth = parent.map_or(0, |parent| parent.depth).saturating_add(1);
        let too_deep = depth as usize > self.shared.settings.depth.load(Relaxed);
        let mut choice = self
            .shared
            .sampler
            .choose(parent.map(|parent| parent.choice));
        choice.apart |= !too_deep && self.rows.note_call(row);
        let frame = Frame {
            id,
            thread: request.thread,
            tag: parent.and_then(|parent| parent.tag),
            row,
            depth,
            lane: self.id,
            choice,
        };
        let record = Record {
            frame,
            work: [0; 3],
            parent: parent.map(|parent| parent.id),
            beside_parent: parent.is_some_and(|parent| parent.lane != self.id),
            in_callback: callback::is_running(),
            window: self.totals.window.0,
            seat: request.seat,
        };
        let (key, start) = if seat.open < self.shared.limits.pending {
            if request.nests {
                seat.stack.push(frame);
            }
            let start = match (seat.refused, too_deep, seat.number) {
                (true, ..) => Start::Untimed(Loss::TrackLimit.into()),
                (_, true, _) => Start::Untimed(Untimed::TooDeep),
                (.., track) => self.start(track, &frame, joint),
            };
            let open = Open {
                row,
                step: choice.step,
                opened_ns: match &start {
                    Start::Host { opened_ns } => Some(*opened_ns),
                    Start::Marks(marks) => Some(marks.opened_ns),
                    _ => None,
                },
                counts: !matches!(start, Start::Graph { .. }),
            };
            (Some(self.open.insert(request.seat, open)), start)
        } else {
            self.refuse_leak(&record);
            (None, Start::Untimed(Loss::Backlog.into()))
        };
        OpenCall {
            record,
            parent,
            key,
            start,
            commands: None,
            watch: None,
        }
    }

    /// Chooses the timer of a call, and starts it.
    #[inline(always)]
    fn start(&mut self, track: u64, frame: &Frame, joint: Option<Joint>) -> Start {
        let timed = Choice::is_timed(frame.choice);
        let start = match joint {
            Some(Joint::Host(opened_ns)) if timed => return Start::Host { opened_ns },
            _ if self.link.is_host && timed => {
                return Start::Host {
                    opened_ns: self.link.now_ns(),
                };
            }
            _ if self.link.is_host => return Start::Untimed(Untimed::Unsampled),
            Some(Joint::Mark(mark)) if timed => Ok(Start::Marks(self.marks.start_at(mark))),
            _ => self.start_in_queue(track, frame.row, timed),
        };
        match start {
            Ok(Start::Marks(_)) => self.totals.blind.time(frame.id),
            Err(Untimed::Unsampled) => self.note_skip(),
            _ => {}
        }
        start.unwrap_or_else(Start::Untimed)
    }

    #[inline]
    fn start_in_queue(&mut self, track: u64, row: RowId, timed: bool) -> Result<Start, Untimed> {
        // A graph is captured once, so it needs its stamps whichever step this is.
        let graphs = self.shared.settings.times_graphs();
        match ((timed || graphs) && self.link.is_capturing()?, timed) {
            (true, _) if graphs => self
                .graphs
                .start(track, row)
                .map(|ring| Start::Graph { ring }),
            (true, _) => Err(Untimed::Captured),
            (false, true) => Ok(Start::Marks(self.marks.start())),
            (false, false) => Err(Untimed::Unsampled),
        }
    }

    #[inline]
    fn note_skip(&mut self) {
        if !self.link.is_host && self.link.queue.info().clock() == Clock::Span {
            let max = self.shared.limits.pending;
            self.totals.blind.skip(max, || self.link.now_ns());
        }
    }

    /// Closes a call. Unless it `counts`, no trace of it is left.
    #[inline(always)]
    pub(super) fn end(
        &mut self,
        call: &mut OpenCall,
        end: End,
        counts: bool,
        join: bool,
    ) -> Option<Joint> {
        let seat = call.record.seat;
        let counts = self.open.remove(seat, call.key.take()?).counts && counts;
        let why = match end {
            End::Host {
                opened_ns,
                closed_ns,
            } => {
                if counts {
                    self.totals
                        .count(&call.record, &Ok(host::finished(opened_ns, closed_ns)));
                }
                return Some(Joint::Host(closed_ns));
            }
            End::Marks(marks) if counts && self.has_room(seat, marks.closed_ns) => {
                self.open.seat(seat).pending += 1;
                let commands = call.take_commands();
                return self
                    .marks
                    .stop((call.record, call.watch.take()), marks, commands, join)
                    .map(Joint::Mark);
            }
            End::Marks(marks) => {
                self.marks.abandon(marks.into_marks());
                self.shared.problems.pass(Limit::Pending, counts.into());
                Loss::Backlog.into()
            }
            End::Graph { ring } => {
                if let Err(loss) = self.graphs.stop(ring) {
                    let row = call.record.frame.row;
                    self.totals
                        .count_replays(row, self.id, &Err(loss.into()), 1);
                }
                return None;
            }
            End::Untimed(why, marks) => {
                marks
                    .into_iter()
                    .for_each(|marks| self.marks.abandon(marks));
                why
            }
        };
        if matches!(why, Untimed::Unsampled) {
            self.note_skip();
        }
        if counts {
            self.totals.count(&call.record, &Err(why));
        }
        None
    }

    /// Whether a seat may have one more pending call, after a poll if it takes one.
    #[inline]
    fn has_room(&mut self, seat: u32, now_ns: i64) -> bool {
        let limit = self.shared.limits.pending;
        let has_room = |this: &mut Self| {
            this.open.seat(seat).pending < limit
                && this.marks.pending().len()
                    < limit.saturating_mul(this.open.live).saturating_add(ORPHANS)
        };
        has_room(self) || {
            self.collect(now_ns, Reach::Few);
            has_room(self)
        }
    }

    pub(super) fn rename(&mut self, call: &mut OpenCall, name: &str) {
        let Some(key) = call.key else { return };
        let root = self.open.seat(call.record.seat).root;
        call.record.frame.row = self.rows.find(root, call.parent.as_ref(), name, None);
        self.open.call(key).row = call.record.frame.row;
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
            reason.inspect(|&loss| self.totals.count(&record, &Err(loss.into())));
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
            .chain(self.totals.blind.from_ns())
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
        let open = self.open.counting().map(|call| (call.row, call.step, true));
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
    fn refuse_leak(&mut self, record: &Record) {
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
    }
}
