//! The calls that are not over, and what is charged to them.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use timemark_core::Moment;
use timemark_report::Loss;

use super::history::History;
use crate::kernels::Executed;
use crate::profiler::calls::{Call, Source};
use crate::profiler::totals::{Outcome, Timed, Untimed};

/// The call that an activity belongs to, and when it was launched.
pub(super) type Owner = (Option<u64>, Moment);

#[derive(Default)]
pub(super) struct Tree {
    pub(super) nodes: FxHashMap<u64, Box<Node>>,
    /// The call that takes what no region holds. There is one for each step.
    pub(super) rest: History<Option<u64>>,
}

pub(super) struct Node {
    pub(super) call: Call,
    pub(super) opened: Moment,
    pub(super) closed: Option<Moment>,
    pub(super) flaw: Option<Flaw>,
    /// In the call of a step: the idle time that tracing caused, and the busy time that its top
    /// rows count more than once.
    pub(super) tracing_ns: i64,
    pub(super) overlap_ns: i64,
    /// And the time outside regions before the first launch, where that stands apart.
    pub(super) start_up_ns: i64,
    /// When the first time that was charged to it began.
    first_ns: Option<i64>,
    idle_ns: i64,
    /// When the last of all its activities, and of its own, ended.
    busy_until_ns: (i64, i64),
    executed: Executed,
}

/// Why a call's activities do not tell its time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flaw {
    /// Nothing was recorded for a part of it.
    Paused,
    Lost(Loss),
    /// It lay in a capture, so it launched nothing. Its time goes to the call around it.
    Captured,
}

impl Tree {
    pub(super) fn insert(&mut self, call: Call, opened: Moment, closed: Option<Moment>) {
        let node = Node {
            call,
            opened,
            closed,
            flaw: None,
            tracing_ns: 0,
            overlap_ns: 0,
            start_up_ns: 0,
            first_ns: None,
            idle_ns: 0,
            busy_until_ns: (i64::MIN, i64::MIN),
            executed: Executed::default(),
        };
        self.nodes.insert(call.own.id, Box::new(node));
    }

    /// Visits a call and then those around it, and says which is the first. What lies in no top
    /// region that was open, as `was_open` tells by its closing, ends up in the step's `rest`.
    fn climb(
        &mut self,
        (mut next, rest): (Option<u64>, Option<u64>),
        was_open: impl Fn(Moment) -> bool,
        mut visit: impl FnMut(&mut Node, bool),
    ) {
        let mut is_own = true;
        while let Some(node) = next.and_then(|id| self.nodes.get_mut(&id))
            && node.closed.is_none_or(&was_open)
        {
            next = node.call.parent_id;
            if node.flaw != Some(Flaw::Captured) {
                visit(node, std::mem::take(&mut is_own));
                if next.is_none() {
                    return;
                }
            }
        }
        if let Some(node) = rest.and_then(|id| self.nodes.get_mut(&id)) {
            visit(node, is_own);
        }
    }

    /// Charges an activity to the call that `launched` it. Activities come by their start.
    /// `fresh_ns` is the part of it in which nothing else ran.
    pub(super) fn charge_busy(
        &mut self,
        (owner, launched): Owner,
        (name, time_ns): (&Arc<str>, &Range<i64>),
        fresh_ns: i64,
        keep_slices: usize,
    ) {
        let (rest, mut top_ns) = (self.rest.at(launched).1, 0);
        let was_open = |closed| launched <= closed;
        self.climb((owner, rest), was_open, |node, is_own| {
            node.first_ns.get_or_insert(time_ns.start);
            top_ns = extend(&mut node.busy_until_ns.0, time_ns);
            node.executed.add(name, time_ns, top_ns);
            if is_own {
                let own_ns = extend(&mut node.busy_until_ns.1, time_ns);
                node.executed.add_own(name, time_ns, own_ns, keep_slices);
            }
        });
        if let Some(rest) = rest.and_then(|id| self.nodes.get_mut(&id)) {
            rest.overlap_ns += top_ns - fresh_ns;
        }
    }

    /// Adds to the time of a call's collectives, and to the part of it that other work hid.
    pub(super) fn charge_collective(&mut self, (owner, launched): Owner, ns: u64, hidden_ns: u64) {
        let calls = (owner, self.rest.at(launched).1);
        let was_open = |closed| launched <= closed;
        self.climb(calls, was_open, |node, _| {
            node.executed.collective_ns += ns;
            node.executed.hidden_ns += hidden_ns;
        });
    }

    /// Charges the wait for an activity to the call that `launched` it.
    pub(super) fn charge_wait(
        &mut self,
        owner: Option<u64>,
        launched: Moment,
        time_ns: Range<i64>,
    ) {
        let calls = (owner, self.rest.at(launched).1);
        if !time_ns.is_empty() {
            let was_open = |closed| launched <= closed;
            self.climb(calls, was_open, |node, own| node.add_idle(&time_ns, own));
        }
    }

    /// Charges idle time to a call that was open throughout, or with `is_ours` to tracing.
    pub(super) fn charge_idle(&mut self, call: Option<u64>, time_ns: Range<i64>, is_ours: bool) {
        let mut from_ns = time_ns.start;
        // Each step has its own rest.
        while let Some((part, rest)) = { self.rest.during(from_ns..time_ns.end).next() } {
            from_ns = part.end;
            if !is_ours {
                let was_open = |closed: Moment| part.start < closed.ns;
                self.climb((call, rest), was_open, |node, own| {
                    node.add_idle(&part, own)
                });
            } else if let Some(rest) = rest.and_then(|id| self.nodes.get_mut(&id)) {
                rest.tracing_ns += part.end - part.start;
            }
        }
    }

    pub(super) fn charge_start_up(&mut self, time_ns: Range<i64>) {
        for (part, rest) in self.rest.during(time_ns) {
            if let Some(rest) = rest.and_then(|id| self.nodes.get_mut(&id)) {
                rest.start_up_ns += part.end - part.start;
            }
        }
    }

    /// Notes that an activity of `owner` has no time. Returns whether a timed call loses by it.
    pub(super) fn spoil(&mut self, owner: Option<u64>, launched: Moment) -> bool {
        let (calls, mut loses) = ((owner, self.rest.at(launched).1), false);
        let was_open = |closed| launched <= closed;
        self.climb(calls, was_open, |node, _| loses |= node.lose(Loss::Records));
        loses
    }
}

impl Node {
    fn add_idle(&mut self, time_ns: &Range<i64>, is_own: bool) {
        let ns = time_ns.end - time_ns.start;
        self.first_ns.get_or_insert(time_ns.start);
        self.idle_ns += ns;
        self.executed.own_idle_ns += if is_own { ns as u64 } else { 0 };
    }

    /// Returns whether it would have had a time.
    pub(super) fn lose(&mut self, reason: Loss) -> bool {
        let is_timed = self.call.own.choice.is_timed() && !self.call.is_cancelled;
        let loses = is_timed && self.flaw.is_none();
        self.flaw = self.flaw.or(loses.then_some(Flaw::Lost(reason)));
        loses
    }

    /// Its time, and what it executed.
    pub(super) fn finish(self) -> (Outcome, Option<Executed>) {
        let host_ns = (self.opened.ns, self.closed.unwrap_or(self.opened).ns);
        let is_region = self.call.source == Source::Region;
        let timed = |start_ns, ns| Timed {
            ns,
            end_ns: Some(start_ns + ns),
            host_ns: is_region.then_some(host_ns),
            ..Timed::default()
        };
        match self.flaw {
            Some(Flaw::Captured) => (Err(Untimed::Captured), None),
            _ if !self.call.own.choice.is_timed() => (Err(Untimed::Unsampled), None),
            Some(Flaw::Lost(loss)) => (Err(loss.into()), None),
            Some(Flaw::Paused) if is_region => (Ok(timed(host_ns.0, host_ns.1 - host_ns.0)), None),
            Some(Flaw::Paused) => (Err(Untimed::Unsampled), None),
            None => {
                let ns = self.executed.busy_ns as i64 + self.idle_ns;
                let start_ns = self.first_ns.unwrap_or(self.opened.ns);
                (Ok(timed(start_ns, ns)), Some(self.executed))
            }
        }
    }
}

/// Moves the end of a union of times on to take in one that starts no earlier than any of them, and
/// returns by how much the union grew.
pub(super) fn extend(until_ns: &mut i64, time_ns: &Range<i64>) -> i64 {
    let grown_ns = (time_ns.end - time_ns.start.max(*until_ns)).max(0);
    *until_ns = time_ns.end.max(*until_ns);
    grown_ns
}
