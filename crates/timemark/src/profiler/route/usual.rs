//! The short way for a usual call: one that differs from the last at its depth only by its place.
//!
//! Such calls come by the hundred in a step. One that is traced, or only counted, needs nothing of its
//! lane, and its spare `OpenCall` is right as it lies. So the first at each depth goes the long way, and
//! the others follow it until anything [`changes`], such as the step. The lane hears of
//! them then, or before a profile is read.

use super::Route;
use crate::profiler::calls::Parent;
use crate::profiler::devices::{Lane, Ready};
use crate::profiler::stack::{Own, Stack};
use crate::profiler::timers::{Mode, OpenCall, Ticket};
use crate::{changes, thread};

/// The open calls of one thread that a lane need not know of, and so cannot hold to its limit.
const DEEPEST: usize = 64;

impl Route {
    /// Lets later calls follow one that has opened the long way since `changes`, if it is usual.
    pub(super) fn set_pattern(&self, open: &mut OpenCall, own: &mut Own, slot: u32, changes: u64) {
        let (call, shared) = (&open.call, &*self.shared);
        let needs_no_lane = match open.ticket {
            Ticket::Traced => !shared.callback.is_set(),
            _ => open.is_only_counted && !shared.settings.times_graphs(),
        };
        if needs_no_lane && call.own.tag.is_none() && call.own.choice == shared.sampler.choose() {
            open.usual_until = changes;
            own.lane.get_or_insert_with(|| self.lane(slot).clone());
            own.count_from((call.own.choice.step, call.window));
        }
    }

    /// Whether a call that opens inside so many others may be usual.
    pub(super) fn allows_usual(&self, around: usize) -> bool {
        self.is_plain && around < DEEPEST.min(self.shared.limits.open)
    }

    /// Opens a call if it is usual, and returns its id.
    #[inline(always)]
    pub(super) fn open_usual<R>(
        &self,
        (stack, lane): (&mut Stack<R>, &Lane),
        name: &str,
        given: Option<&Parent>,
        mode: Mode,
    ) -> Option<u64> {
        let (changes, thread) = (changes::count(), thread::id());
        let is_usual = |it: &OpenCall| it.usual_until == changes && it.call.thread == thread;
        let (around, open, own) = stack.spare().filter(|_| self.is_plain)?;
        let parent = match around {
            Some(around) => &is_usual(around).then_some(around)?.call.own,
            None => &self.origin.top,
        };
        let is_other = |given: &Parent| (given.id, given.depth) != (parent.id, parent.depth);
        if !is_usual(open) || open.parent.depth != parent.depth || given.is_some_and(is_other) {
            return None;
        }
        open.call.own.row = own.rows.find_called(parent.row, name, open.reset_window)?;
        (open.parent.id, open.parent.row) = (parent.id, parent.row);
        (open.call.parent_id.as_mut()).map(|id| *id = parent.id);
        (open.mode, open.key) = (mode, None);
        match (open.ticket, &lane.traced) {
            (Ticket::Traced, Some(timer)) => timer.open(open),
            _ => open.call.own.id = own.ids.next(&self.shared.next_call_id),
        }
        Some(stack.push_again())
    }

    /// Closes the call `id` if it is the innermost, and still usual.
    #[inline(always)]
    pub(super) fn close_usual<R>(
        &self,
        stack: &mut Stack<R>,
        lane: &Lane,
        id: u64,
    ) -> Option<Ready> {
        let changes = changes::count();
        let (open, own) = stack.pop_if(id, |it| it.key.is_none() && it.usual_until == changes)?;
        Some(match (open.ticket, &lane.traced) {
            (Ticket::Traced, Some(timer)) => {
                timer.close(open);
                lane.after_traced(open.opened_ns)
            }
            _ => {
                own.rows.count(open.call.own.row);
                Ready::default()
            }
        })
    }
}
