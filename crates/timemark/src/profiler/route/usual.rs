//! The short way for a usual call: one that differs from the last at its depth only by its place.
//!
//! Such calls come by the hundred in a step. The first at each depth is described in full, and the others
//! follow it in its spare `OpenCall` until anything [`changes`], such as the step. One that is traced, or
//! only counted, needs nothing of its lane either. The lane hears of it in the next step, or before a
//! profile is read.

use super::Route;
use crate::profiler::calls::Parent;
use crate::profiler::devices::{Lane, Ready};
use crate::profiler::stack::{Own, Stack};
use crate::profiler::timers::{OpenCall, Ticket};
use crate::{changes, thread};

impl Route {
    /// Lets later calls follow one that was described since `changes`, if it is usual. It has opened
    /// `around` so many others.
    pub(super) fn set_pattern(
        &self,
        (open, own): (&mut OpenCall, &mut Own),
        (slot, around): (u32, usize),
        changes: u64,
    ) {
        let (call, shared) = (&open.call, &*self.shared);
        let is_usual = call.own.choice == shared.sampler.choose()
            && call.own.tag.is_none()
            && !(call.beside_parent || open.too_deep || shared.callback.is_set());
        if is_usual && self.is_plain && around < self.deepest() {
            open.usual_until = changes;
            own.lane.get_or_insert_with(|| self.lane(slot).clone());
            own.count_from((call.own.choice.step, call.window));
        }
    }

    /// The open calls of one thread that a lane need not know of, and so cannot hold to its limit:
    /// 64 by default, and none if the limit is small.
    pub(super) fn deepest(&self) -> usize {
        self.shared.limits.open.min(65_536) / 1024
    }

    /// Describes a call in the stack's spare, if it is usual.
    #[inline(always)]
    pub(super) fn describe_usual<'a, R>(
        &self,
        stack: &'a mut Stack<R>,
        name: &str,
        given: Option<&Parent>,
    ) -> Option<(&'a mut OpenCall, &'a mut Own)> {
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
        open.parent = *parent;
        if let Some(id) = &mut open.call.parent_id {
            *id = parent.id;
        }
        Some((open, own))
    }

    /// Opens a usual call that does not need its lane.
    #[inline(always)]
    pub(super) fn open_usual(&self, open: &mut OpenCall, own: &mut Own, lane: &Lane) {
        open.key = None;
        match (open.ticket, &lane.traced) {
            (Ticket::Traced, Some(timer)) => timer.open(open),
            _ => open.call.own.id = own.ids.next(&self.shared.next_call_id),
        }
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
        // The last test is for the moment between a change and its being noted.
        let counted_in = stack.own.counted_in;
        let (open, own) = stack.pop_if(id, |it| {
            let when = (it.call.own.choice.step, it.call.window);
            it.key.is_none() && it.usual_until == changes && when == counted_in
        })?;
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
