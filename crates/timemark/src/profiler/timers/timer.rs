use timemark_report::Loss;

use super::open_call::{OpenCall, Ticket};
use crate::profiler::calls::RowId;
use crate::profiler::totals::{Handover, Totals};

/// Adds readings to calls. It counts each call that it is given once, in any order.
///
/// Its lane's lock is held, and no method waits for a device.
pub(crate) trait Timer: Send {
    /// Starts on a call, or leaves it to the lane's next timer.
    fn start(&mut self, open: &mut OpenCall, totals: &mut Totals) -> Option<Ticket>;

    /// Takes a call that has closed, with the ticket that it gave it.
    fn stop(&mut self, open: &mut OpenCall, totals: &mut Totals);

    /// Whether a poll is worth its cost.
    fn is_due(&self, _now_ns: i64) -> bool {
        false
    }

    /// Counts finished calls, and returns whether more may be finished.
    fn poll(&mut self, _now_ns: i64, _reach: Reach, _totals: &mut Totals) -> bool {
        false
    }

    fn backlog(&self) -> Backlog {
        Backlog::default()
    }

    /// No call that has closed and is yet to be counted began before this.
    fn earliest_ns(&self) -> Option<i64> {
        None
    }

    /// Adds its pending calls, and whatever else a profile needs of it.
    fn hand_over(&mut self, _totals: &mut Totals, _handover: &mut Handover) {}

    /// Gives up on its pending calls.
    fn abandon_pending(&mut self, _reason: Loss, _totals: &mut Totals) {}

    /// Learns that the profiler was turned on or off.
    fn follow_switch(&mut self) {}

    /// Learns that a track is gone.
    fn leave(&mut self, _track: u64) {}
}

/// How much one poll counts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    /// The replays of graphs.
    Replays,
    /// Those, and a batch of the calls that are old enough to have finished.
    Old,
    /// Those, and a batch, however young.
    Few,
    All,
}

/// How far a timer has got.
#[derive(Clone, Copy, Default)]
pub(crate) struct Backlog {
    /// The calls that were pending, and that the device has been seen to finish.
    pub(crate) finished: u64,
    /// Those that it has not.
    pub(crate) pending: u64,
    pub(crate) oldest: Option<RowId>,
    /// Grows with each sign that the device works.
    pub(crate) progress: u64,
    /// A graph holds its stamps, and may be replayed unseen.
    pub(crate) has_graphs: bool,
    /// A flush of the tracer may finish calls.
    pub(crate) awaits_records: bool,
}

impl Backlog {
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            finished: self.finished + other.finished,
            pending: self.pending + other.pending,
            oldest: self.oldest.or(other.oldest),
            progress: self.progress + other.progress,
            has_graphs: self.has_graphs || other.has_graphs,
            awaits_records: self.awaits_records || other.awaits_records,
        }
    }
}
