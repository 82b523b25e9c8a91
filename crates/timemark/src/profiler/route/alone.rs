//! What a thread does with a call by itself.
//!
//! It describes every call. One that is traced, or only counted, then needs nothing of its lane, and
//! such calls come by the hundred in a step. So the lane hears of them only once a step, and before
//! a profile is read.

use std::sync::atomic::Ordering::Relaxed;

use super::Route;
use crate::profiler::callback;
use crate::profiler::calls::Rows;
use crate::profiler::devices::{Lane, Ready};
use crate::profiler::stack::Own;
use crate::profiler::timers::{OpenCall, Ticket};

impl Route {
    /// Fills in a call that has its thread and its parent. `nested` is the number of calls around
    /// it, if it opens in whichever is innermost.
    #[inline(always)]
    pub(super) fn describe(
        &self,
        open: &mut OpenCall,
        rows: &mut Rows,
        name: &str,
        nested: Option<usize>,
    ) {
        let (OpenCall { call, parent, .. }, shared) = (&mut *open, &*self.shared);
        let own = &mut call.own;
        *own = *parent;
        own.row = rows.find(&shared.names, self.origin.top.row, parent, name, nested);
        own.depth = parent.depth.saturating_add(1);
        call.parent_id = parent.if_real().map(|parent| parent.id);
        match call.parent_id {
            Some(_) => shared.sampler.hand_down(&mut own.choice),
            None => own.choice = shared.sampler.choose(),
        }
        let too_deep = own.depth as usize > shared.settings.depth.load(Relaxed);
        let is_seen = !too_deep && !own.choice.is_hidden;
        if is_seen && rows.note_call(&shared.names, own.row, shared.reset_window()) {
            own.choice.apart = true;
        }
        (call.work, call.window) = ([0; 3], shared.window());
        (call.in_callback, call.is_cancelled) = (callback::is_running(), false);
        (open.too_deep, open.is_changed) = (too_deep, false);
        (open.key, open.timer, open.opened_ns) = (None, None, None);
        open.ticket = Ticket::default();
    }

    /// Opens a call that has been described, unless it needs its lane.
    #[inline(always)]
    pub(super) fn open_alone(&self, open: &mut OpenCall, own: &mut Own, lane: &Lane) -> bool {
        if own.met.0 != open.call.thread || open.too_deep {
            return false;
        }
        open.join_lane(own.met.1);
        let choice = open.call.own.choice;
        match &lane.traced {
            Some(_) if self.link.is_forgotten() => return false,
            Some(timer) if !choice.is_only_counted() => timer.open(open),
            _ if choice.is_timed() || !lane.only_counts() => return false,
            None if self.shared.settings.times_graphs() => return false,
            _ => open.call.own.id = own.ids.next(&self.shared.next_call_id),
        }
        true
    }

    /// Closes a call, unless it needs its lane.
    #[inline(always)]
    pub(super) fn close_alone(&self, open: &OpenCall, own: &mut Own, lane: &Lane) -> Option<Ready> {
        let call = &open.call;
        match (open.key, open.ticket, &lane.traced) {
            (Some(_), ..) => None,
            (_, Ticket::Traced, Some(timer)) => {
                (!self.link.is_forgotten() && !self.shared.callback.is_set()).then(|| {
                    timer.close(open);
                    lane.after_traced(open.opened_ns)
                })
            }
            _ if call.own.choice.is_hidden => Some(Ready::default()),
            _ => (!open.is_changed && lane.only_counts()).then(|| {
                let when = (call.own.choice.step, call.window);
                if own.counted_in != when {
                    count_from(when, own, lane);
                }
                own.rows.count(call.own.row);
                Ready::default()
            }),
        }
    }
}

#[cold]
fn count_from(when: (u64, u32), own: &mut Own, lane: &Lane) {
    let last = std::mem::replace(&mut own.counted_in, when);
    lane.count_untimed(last, own.rows.take_counts());
}
