//! Opens and closes calls: those on a thread's stack, detached ones, and those with no guard.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Locked, Route};
use crate::profiler::callback;
use crate::profiler::calls::{Parent, RowId, Rows};
use crate::profiler::devices::{Lane, Ready};
use crate::profiler::stack::{Begun, Own};
use crate::profiler::timers::{Edge, Marks, Mode, OpenCall};
use crate::{changes, thread};

impl Route {
    /// The parent of a call that was `given` one. It counts if it is of this profiler, and its track
    /// has this one's name.
    #[inline(always)]
    pub(crate) fn parent<'a>(&'a self, given: &'a Option<Parent>) -> &'a Parent {
        let top = &self.origin.top;
        (given.as_ref().filter(|it| it.family == top.family)).unwrap_or(top)
    }

    /// Opens a call on the stack of this thread, which has that `slot`, inside the `given` parent or
    /// else the innermost. Returns its id, and lends its guard its `marks`.
    #[inline(never)]
    pub(crate) fn open(
        &self,
        slot: u32,
        (name, mode): (&str, Mode),
        given: Option<&Parent>,
        marks: &mut Marks,
    ) -> Option<u64> {
        let lane = self.lane(slot);
        lane.prepare();
        lane.metered(|| {
            let mut stack = self.stack(slot);
            let open = self.open_on(&mut stack, (lane, slot), (name, mode), given)?;
            let id = open.call.own.id;
            if open.marks.is_some() {
                std::mem::swap(marks, &mut open.marks);
                drop(stack);
                lane.place(marks, Edge::Start);
            }
            Some(id)
        })
    }

    /// Its first mark is yet to be placed.
    #[inline(always)]
    fn open_on<'a>(
        &self,
        stack: &'a mut Locked<'_>,
        (lane, slot): (&Lane, u32),
        (name, mode): (&str, Mode),
        given: Option<&Parent>,
    ) -> Option<&'a mut OpenCall> {
        let is_open = match self.describe_usual(stack, name, given) {
            Some((open, own)) if !open.needs_lane => {
                open.mode = mode;
                self.open_usual(open, own, lane);
                true
            }
            Some((open, _)) => {
                open.mode = mode;
                lane.open(open, &self.origin, name)
            }
            None => self.open_in_full(stack, (lane, slot), (name, mode), given),
        };
        is_open.then(|| stack.push())
    }

    #[inline(never)]
    fn open_in_full(
        &self,
        stack: &mut Locked<'_>,
        (lane, slot): (&Lane, u32),
        (name, mode): (&str, Mode),
        given: Option<&Parent>,
    ) -> bool {
        let (changes, around) = (changes::count(), stack.depth());
        if around == self.deepest() {
            stack.hand_in();
        }
        let parent = *(given.or(stack.innermost())).unwrap_or(&self.origin.top);
        let (open, own) = stack.make_spare();
        (open.call.thread, open.parent, open.mode) = (thread::id(), parent, mode);
        self.describe(open, &mut own.rows, name, given.is_none().then_some(around));
        let is_open = lane.open(open, &self.origin, name);
        if is_open {
            self.set_pattern((open, own), (slot, around), changes);
        }
        is_open
    }

    /// Fills in a call that has its thread and its parent. `nested` is the number of calls around
    /// it, if it opens in whichever is innermost.
    #[inline(always)]
    fn describe(&self, open: &mut OpenCall, rows: &mut Rows, name: &str, nested: Option<usize>) {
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
        let (is_seen, reset_window) = (!too_deep && !own.choice.is_hidden, shared.reset_window());
        if is_seen && rows.note_call(&shared.names, own.row, reset_window) {
            own.choice.apart = true;
        }
        (call.work, call.window) = ([0; 3], shared.window());
        (call.in_callback, call.is_cancelled) = (callback::is_running(), false);
        (open.too_deep, open.is_changed) = (too_deep, false);
        (open.usual_until, open.reset_window) = (0, reset_window);
    }

    /// Places a mark of the call `id`, if it has marks. A driver blocks when its queue is full, so
    /// the stack is unlocked meanwhile.
    #[inline(never)]
    fn place<'a>(&'a self, mut stack: Locked<'a>, slot: u32, id: u64, edge: Edge) -> Locked<'a> {
        let Some(open) = stack.get(id).filter(|open| open.marks.is_some()) else {
            return stack;
        };
        let mut marks = std::mem::take(&mut open.marks);
        drop(stack);
        self.lane(slot).place(&mut marks, edge);
        let mut stack = self.stack(slot);
        if let Some(open) = stack.get(id) {
            open.marks = marks;
        }
        stack
    }

    /// Closes the call `id` of the thread with that `slot`. Its guard may hold its `marks`.
    #[inline(never)]
    pub(crate) fn close(&self, slot: u32, id: u64, marks: &mut Marks, is_cancelled: bool) {
        let lane = self.lane(slot);
        let ready = lane.metered(|| {
            if !marks.is_some() {
                return self.close_on(self.stack(slot), (lane, slot), id, is_cancelled);
            }
            if !is_cancelled {
                lane.place(marks, Edge::End);
            }
            (self.stack(slot).pop(id)).map_or_else(Ready::default, |(open, _)| {
                std::mem::swap(marks, &mut open.marks);
                lane.close(open, is_cancelled)
            })
        });
        self.pass_on(lane, ready);
    }

    #[inline(always)]
    fn close_on<'a>(
        &'a self,
        mut stack: Locked<'a>,
        (lane, slot): (&Lane, u32),
        id: u64,
        is_cancelled: bool,
    ) -> Ready {
        if !is_cancelled {
            if let Some(ready) = self.close_usual(&mut stack, lane, id) {
                return ready;
            }
            if self.has_marks {
                stack = self.place(stack, slot, id, Edge::End);
            }
        }
        (stack.pop(id)).map_or_else(Ready::default, |(open, _)| lane.close(open, is_cancelled))
    }

    /// Closes the call `id` of this thread, and opens its sibling with the same mark. Returns that
    /// one's id, or `None` if another thread opened the call, which it then leaves. The guard holds
    /// the `marks` of both.
    pub(crate) fn next(
        &self,
        (slot, id): (u32, u64),
        name: &str,
        marks: &mut Marks,
    ) -> Option<Option<u64>> {
        let lane = self.lane(slot);
        lane.prepare();
        let (id, ready) = lane.metered(|| {
            lane.place(marks, Edge::End);
            let mut stack = self.stack(slot);
            let open = stack.get(id).filter(|it| it.call.thread == thread::id())?;
            if open.marks.is_some() {
                stack = self.place(stack, slot, id, Edge::End);
            }
            let (open, own) = stack.pop(id)?;
            marks.give_to(&mut open.marks);
            let (is_open, ready) = self.follow(open, own, lane, name);
            open.marks.give_to(marks);
            let id = is_open.then(|| stack.push().call.own.id);
            drop(stack);
            lane.place(marks, Edge::Start);
            Some((id, ready))
        })?;
        self.pass_on(lane, ready);
        Some(id)
    }

    /// Closes a call, and opens its sibling in its place.
    #[inline(always)]
    fn follow(&self, open: &mut OpenCall, own: &mut Own, lane: &Lane, name: &str) -> (bool, Ready) {
        let describe = |open: &mut OpenCall| self.describe(open, &mut own.rows, name, None);
        lane.next(open, (&self.origin, name), describe)
    }

    /// The row that a call in `parent` has under `name`.
    pub(crate) fn row_of(&self, slot: u32, parent: &Parent, name: &str) -> RowId {
        let rows = &mut self.stack(slot).own.rows;
        rows.find(&self.shared.names, self.origin.top.row, parent, name, None)
    }

    /// Opens a call in `open`, which has its parent and is on no stack. Returns its id.
    pub(crate) fn open_detached(&self, slot: u32, name: &str, open: &mut OpenCall) -> Option<u64> {
        let lane = self.lane(slot);
        lane.prepare();
        open.call.thread = thread::id();
        lane.metered(|| {
            self.describe(open, &mut self.stack(slot).own.rows, name, None);
            let is_open = lane.open(open, &self.origin, name);
            lane.place(&mut open.marks, Edge::Start);
            is_open.then_some(open.call.own.id)
        })
    }

    pub(crate) fn close_detached(&self, slot: u32, open: &mut OpenCall, is_cancelled: bool) {
        let lane = self.lane(slot);
        let ready = lane.metered(|| {
            if !is_cancelled {
                lane.place(&mut open.marks, Edge::End);
            }
            lane.close(open, is_cancelled)
        });
        self.pass_on(lane, ready);
    }

    /// As [`next`](Self::next).
    pub(crate) fn next_detached(
        &self,
        slot: u32,
        open: &mut OpenCall,
        name: &str,
    ) -> Option<Option<u64>> {
        let lane = (open.call.thread == thread::id()).then(|| self.lane(slot))?;
        lane.prepare();
        let (is_open, ready) = lane.metered(|| {
            lane.place(&mut open.marks, Edge::End);
            let next = self.follow(open, &mut self.stack(slot).own, lane, name);
            lane.place(&mut open.marks, Edge::Start);
            next
        });
        self.pass_on(lane, ready);
        Some(is_open.then_some(open.call.own.id))
    }

    /// Opens a call that has no guard, unless too many are open. One with a `key` is ended by that.
    #[inline(always)]
    pub(crate) fn begin<'a>(
        &self,
        key: Option<u64>,
        away: Option<Arc<Self>>,
        name: impl FnOnce() -> &'a str,
    ) {
        let (route, slot) = (away.as_deref().unwrap_or(self), thread::slot());
        let admitted = || {
            let mut stack = self.stack(slot);
            stack.admit(key).then_some(stack)
        };
        if !self.is_enabled() {
            if let Some(mut stack) = admitted() {
                stack.begin(key, None, away.clone());
            }
            return;
        }
        let (lane, mode) = (route.lane(slot), key.map_or(Mode::Begun, |_| Mode::Nested));
        lane.prepare();
        lane.metered(|| {
            let name = name();
            if let Some(mut stack) = admitted() {
                let open = route.open_on(&mut stack, (lane, slot), (name, mode), None);
                let id = open.map(|open| open.call.own.id);
                if let Some(id) = id.filter(|_| route.has_marks) {
                    stack = route.place(stack, slot, id, Edge::Start);
                }
                stack.begin(key, id, away.clone());
            }
        });
    }

    /// Closes the latest call that the thread with that `slot` began under `key`, and returns
    /// whether there was one.
    #[inline(never)]
    pub(crate) fn end(&self, slot: u32, key: Option<u64>) -> bool {
        let mut stack = self.stack(slot);
        let Some(Begun { id, away, .. }) = stack.end(key) else {
            return key.is_none() && stack.end_unkept();
        };
        let Some(id) = id else {
            // Before its route, which may run the user's `Drop` of a queue.
            drop(stack);
            return true;
        };
        let route = away.as_deref().unwrap_or(self);
        let lane = route.lane(slot);
        let ready = lane.metered(|| route.close_on(stack, (lane, slot), id, false));
        route.pass_on(lane, ready);
        true
    }

    /// Sees to what a lane has ready. The caller holds no lock.
    #[inline(always)]
    fn pass_on(&self, lane: &Lane, ready: Ready) {
        self.device.pass_on(lane, ready);
    }
}
