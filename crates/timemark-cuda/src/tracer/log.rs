//! The launches that the reader has not yet taken, and the buffers that CUPTI holds.
//!
//! A launch takes its records' places in a buffer before it returns, and CUPTI holds the buffer
//! until all the work in it has run. Each thread may have its own. So a buffer holds records only
//! of launches that were in progress when it was lent, or began later.
//!
//! Moments are taken under this one lock, so that none can fall behind a frontier.

use std::cmp::Reverse;
use std::mem;

use timemark_core::{Launch, Moment, thread_number};

use super::calls::Action;
use super::cost::{self, LaunchCost};

/// So many launches wait for the reader before the launching thread flushes.
pub(super) const MOST_WAITING: usize = 1 << 15;
/// So many threads can be in a launch at once before one allocates.
const FEW: usize = 64;
/// A buffer is overdue once so many have been lent after it.
const MOST_OVERTAKEN: u64 = 16;

/// One call that launched work.
#[derive(Clone, Copy)]
pub(super) struct Heard {
    pub(super) correlation: u32,
    pub(super) action: Action,
    /// Its queue is set only for a replay: other records name their own.
    pub(super) launch: Launch,
    pub(super) replayed: Option<Replayed>,
    /// Records may be on for an earlier launch's sake, and this one's are then thrown away.
    pub(super) is_wanted: bool,
    /// Whether any of its records has come, or it failed.
    pub(super) is_answered: bool,
}

/// What the launch of a graph replays, and where.
#[derive(Clone, Copy)]
pub(super) struct Replayed {
    pub(super) capture: u64,
    pub(super) executable: usize,
    pub(super) device: u32,
}

struct Lent {
    address: usize,
    number: u64,
    /// No earlier launch has a record in it.
    since: Moment,
}

#[derive(Default)]
pub(super) struct Log {
    /// Whether any tracer wants the activities of what is launched now.
    pub(super) is_wanted: bool,
    /// Whether a call that begins will be heard to return.
    pub(super) is_open: bool,
    /// The addresses of buffers to lend again.
    pub(super) spare: Vec<usize>,
    launches: Vec<Heard>,
    /// The indices of those that have not returned.
    in_progress: Vec<usize>,
    lent: Vec<Lent>,
    lendings: u64,
    has_overdue: bool,
    launch_cost: LaunchCost,
    last_wanted_replay: Option<Moment>,
}

impl Log {
    /// Notes a call's entry. A replay gives its `queue` and what it `replayed`.
    #[inline]
    pub(super) fn enter(
        &mut self,
        correlation: u32,
        action: Action,
        queue: u64,
        replayed: Option<Replayed>,
    ) {
        if !self.is_open {
            return;
        }
        let launch = Launch {
            moment: Moment::now(),
            thread: thread_number(),
            queue,
            added_ns: 0,
            cost_ns: self.launch_cost.of(action),
        };
        if action == Action::Replay && self.is_wanted {
            self.last_wanted_replay = Some(launch.moment);
        }
        self.in_progress.push(self.launches.len());
        self.launches.push(Heard {
            correlation,
            action,
            launch,
            replayed,
            is_wanted: self.is_wanted,
            is_answered: false,
        });
    }

    /// Notes a call's exit, and says whether the caller must flush to keep memory bounded.
    #[inline]
    pub(super) fn exit(&mut self, correlation: u32, succeeded: bool) -> bool {
        let is_it = |&index: &usize| self.launches[index].correlation == correlation;
        if let Some(at) = self.in_progress.iter().rposition(is_it) {
            let heard = &mut self.launches[self.in_progress.swap_remove(at)];
            match heard.action {
                _ if !succeeded => (heard.is_answered, heard.replayed) = (true, None),
                _ if !heard.is_wanted => {}
                Action::Replay => heard.launch.added_ns = cost::of_replay(&heard.launch),
                Action::Kernel => self.launch_cost.learn(&heard.launch),
                _ => {}
            }
        }
        mem::take(&mut self.has_overdue) || self.launches.len() >= MOST_WAITING
    }

    fn in_progress(&self) -> impl Iterator<Item = &Heard> {
        self.in_progress.iter().map(|&index| &self.launches[index])
    }

    /// Expects no record of the calling thread's kernel, which has become a graph's node. Returns
    /// whether the thread is in such a launch, and so in a capture.
    pub(super) fn captured(&mut self) -> bool {
        let mut is_launching = false;
        for &index in &self.in_progress {
            let heard = &mut self.launches[index];
            if heard.action != Action::Replay && heard.launch.thread == thread_number() {
                (heard.action, is_launching) = (Action::Other, true);
            }
        }
        is_launching
    }

    /// Forgets every launch. A call in progress may never be heard to return.
    pub(super) fn forget_launches(&mut self) {
        (self.launches, self.in_progress) = Default::default();
        (self.last_wanted_replay, self.is_open) = (None, false);
    }

    /// Stops waiting for the buffers that are out, which have gone to another tool.
    pub(super) fn give_up_buffers(&mut self) {
        self.write_off(Moment {
            order: u64::MAX,
            ns: i64::MAX,
        });
    }

    /// Keeps the buffers that a finalized CUPTI has not returned, to lend them again.
    pub(super) fn recall_buffers(&mut self) {
        (self.spare).extend(self.lent.drain(..).map(|lent| lent.address));
    }

    /// The moment before which every launch has returned.
    pub(super) fn returned_before(&self) -> Moment {
        let moments = self.in_progress().map(|heard| heard.launch.moment);
        moments.min().unwrap_or_else(Moment::now)
    }

    /// The moment before which no launch has a record with CUPTI.
    pub(super) fn delivered_before(&self) -> Moment {
        let moments = self.lent.iter().map(|lent| lent.since);
        moments.fold(self.returned_before(), Moment::min)
    }

    /// Whether turning records off would harm a launch that needs them. A replay with records off
    /// writes its end over that of the last recorded one, until CUPTI has handed that back.
    pub(super) fn needs_records(&self) -> bool {
        self.is_wanted
            || self.in_progress().any(|heard| heard.is_wanted)
            || self.last_wanted_replay >= Some(self.delivered_before())
    }

    /// Swaps the launches that have returned for `empty`. Gives the numbers of those in progress.
    pub(super) fn take(&mut self, empty: &mut Vec<Heard>) -> Vec<u32> {
        let returned = empty;
        mem::swap(&mut self.launches, returned);
        // From the end, so that a removal moves none that is in progress.
        self.in_progress.sort_unstable_by_key(|&at| Reverse(at));
        for index in &mut self.in_progress {
            let heard = returned.swap_remove(mem::replace(index, self.launches.len()));
            self.launches.push(heard);
        }
        Vec::from_iter(self.in_progress().map(|heard| heard.correlation))
    }

    pub(super) fn lend(&mut self, address: usize) {
        self.lendings += 1;
        let (number, since) = (self.lendings, self.returned_before());
        // An idle thread's buffer never fills, and only a flush brings it back.
        let is_overdue = |lent: &Lent| (number - lent.number).is_multiple_of(MOST_OVERTAKEN);
        self.has_overdue |= self.lent.first().is_some_and(is_overdue);
        self.lent.push(Lent {
            address,
            number,
            since,
        });
    }

    /// Whether the buffer is ours. Another tool may have lent it before we took its place.
    pub(super) fn take_back(&mut self, address: usize) -> bool {
        let found = self.lent.iter().position(|lent| lent.address == address);
        found.map(|index| self.lent.remove(index)).is_some()
    }

    /// Stops waiting for launches before `moment`, at which a forced flush began. A buffer that
    /// it did not bring back is empty, or went to a tool that has registered callbacks of its own.
    pub(super) fn write_off(&mut self, moment: Moment) {
        (self.lent.iter_mut()).for_each(|lent| lent.since = lent.since.max(moment));
    }

    pub(super) fn has_lent(&self) -> bool {
        !self.lent.is_empty()
    }

    /// Makes room, so that a launch allocates nothing.
    pub(super) fn reserve(&mut self) {
        self.in_progress.reserve(FEW);
        self.launches.reserve(MOST_WAITING);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launches_in_progress_stay_behind_until_they_return() {
        let mut log = Log::default();
        (log.is_open, log.is_wanted) = (true, true);
        let take = |log: &mut Log| {
            let mut taken = Vec::new();
            let mut left = log.take(&mut taken);
            let mut taken = Vec::from_iter(taken.iter().map(|it| (it.correlation, it.is_answered)));
            taken.sort_by_key(|it| it.0);
            left.sort_unstable();
            (taken, left)
        };
        (1..=5).for_each(|call| log.enter(call, Action::Kernel, 0, None));
        [2, 4].into_iter().for_each(|call| _ = log.exit(call, true));
        let returned = vec![(2, false), (4, false)];
        assert_eq!(take(&mut log), (returned, vec![1, 3, 5]));

        log.exit(5, true);
        log.exit(1, false);
        let returned = vec![(1, true), (5, false)];
        assert_eq!(take(&mut log), (returned, vec![3]));
    }
}
