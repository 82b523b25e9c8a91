use std::borrow::Cow;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::{fmt, ptr};

use timemark_core::{AsCommand, Command, PassStamps, Unstamped};

use super::calls::Parent;
use super::devices::Lane;
use super::route::Route;
use super::timers::{Marks, Mode, OpenCall};
use crate::thread;

/// An open region, from [`Track::region`](crate::Track::region) or [`region`](crate::region).
/// Dropping it closes it.
///
/// It borrows nothing and may move to another thread. No method waits for the device or fails.
#[must_use = "a region closes when it is dropped; bind it, as in `let _region = ...`"]
pub struct Region {
    /// `None` if it never records. The program's track is borrowed, which saves counting handles.
    route: Option<Cow<'static, Arc<Route>>>,
    /// That of the thread that opened it.
    slot: u32,
    /// That of its call. `None` if the profiler was off or had no room, and once it has closed.
    id: Option<u64>,
    mode: Mode,
    /// The call of a detached one, or only its parent. Any other's is on the thread's stack.
    detached: Option<Box<OpenCall>>,
    /// On loan from its call, so that placing them needs no lock of the stack. They go back as it
    /// closes, and code to drop them would slow a region that never records.
    marks: ManuallyDrop<Marks>,
}

impl Region {
    /// One of no track, which never records.
    #[inline(always)]
    pub(super) fn inert() -> Self {
        Self::at(None, 0, None, Mode::Nested)
    }

    /// One for the call `id` on the stack of the thread with that `slot`.
    #[inline(always)]
    pub(super) fn at(
        route: Option<Cow<'static, Arc<Route>>>,
        slot: u32,
        id: Option<u64>,
        mode: Mode,
    ) -> Self {
        Self {
            route,
            slot,
            id,
            mode,
            detached: None,
            marks: ManuallyDrop::default(),
        }
    }

    /// Opens one on this thread's stack, inside the `given` parent or else the innermost.
    #[inline(always)]
    pub(super) fn nested(
        route: Cow<'static, Arc<Route>>,
        name: &str,
        given: Option<&Option<Parent>>,
    ) -> Self {
        Self::on_stack(route, name, given, Mode::Nested)
    }

    #[inline(always)]
    fn on_stack(
        route: Cow<'static, Arc<Route>>,
        name: &str,
        given: Option<&Option<Parent>>,
        mode: Mode,
    ) -> Self {
        let (slot, given) = (thread::slot(), given.map(|given| route.parent(given)));
        let mut region = Self::at(None, slot, None, mode);
        if route.is_enabled() {
            region.id = route.open(slot, (name, mode), given, &mut region.marks);
        }
        region.route = Some(route);
        region
    }

    /// Opens one that is no parent of the thread's later calls.
    pub(super) fn detached(route: Arc<Route>, name: &str, parent: Option<Parent>) -> Self {
        let (slot, is_enabled, mut id) = (thread::slot(), route.is_enabled(), None);
        let detached = (is_enabled || parent.is_some()).then(|| {
            let mut open = Box::<OpenCall>::default();
            open.parent = *route.parent(&parent);
            id = is_enabled
                .then(|| route.open_detached(slot, name, &mut open))
                .flatten();
            open
        });
        let mut region = Self::at(Some(Cow::Owned(route)), slot, id, Mode::Detached);
        region.detached = detached;
        region
    }

    /// Leaves its call open, and gives its route and its id. If this thread could not end it on the
    /// track of `home`, it is closed.
    pub(super) fn into_begun(mut self, home: &Route) -> (Option<Arc<Route>>, Option<u64>) {
        if self.marks.is_some() {
            self.with(|_, _, _| ());
        }
        let is_here = self.mode != Mode::Detached && self.slot == thread::slot();
        let route = (self.route).take_if(|route| is_here && route.is_of_track(home));
        let id = route.as_ref().and(self.id);
        let away = route.filter(|route| !ptr::eq(&***route, home));
        (away.map(Cow::into_owned), id)
    }

    /// Runs `job` if its call is open, which takes back its marks.
    #[inline(always)]
    fn with<T>(&mut self, job: impl FnOnce(&mut OpenCall, &Lane, &Route) -> T) -> Option<T> {
        let (route, slot, id) = (self.route.as_ref()?, self.slot, self.id?);
        Some(match &mut self.detached {
            Some(open) => job(open, route.lane(slot), route),
            None => {
                let mut stack = route.stack(slot);
                let open = stack.get(id)?;
                self.marks.give_to(&mut open.marks);
                job(open, route.lane(slot), route)
            }
        })
    }

    /// Its place in the tree, for regions of other threads and tasks. `None` if it is not being
    /// recorded.
    pub fn as_parent(&self) -> Option<Parent> {
        let (route, id) = (self.route.as_ref()?, self.id?);
        Some(match &self.detached {
            Some(open) => open.call.own,
            None => route.stack(self.slot).get(id)?.call.own,
        })
    }

    /// Closes this region and opens its sibling `name`, with one mark for both.
    pub fn next(&mut self, name: &str) {
        if self.next_in_place(name).is_none() {
            self.reopen(name);
        }
    }

    /// `None` if the two cannot share a mark.
    #[inline(always)]
    fn next_in_place(&mut self, name: &str) -> Option<()> {
        let route = self.route.as_ref().filter(|route| route.is_enabled())?;
        self.id = match (self.id?, &mut self.detached) {
            (id, None) => route.next((self.slot, id), name, &mut self.marks)?,
            (_, Some(open)) => route.next_detached(self.slot, open, name)?,
        };
        Some(())
    }

    #[cold]
    fn reopen(&mut self, name: &str) {
        // After a pause a nested one has none, since the parent that it had may have closed.
        let given = self.with(|open, _, _| open.parent.if_real().copied());
        self.end(false);
        if let Some(route) = self.route.take() {
            let parent = (self.detached.as_ref()).and_then(|it| it.parent.if_real().copied());
            *self = match self.mode {
                Mode::Detached => Self::detached(route.into_owned(), name, parent),
                mode => Self::on_stack(route, name, given.as_ref(), mode),
            };
        }
    }

    #[inline(always)]
    fn end(&mut self, is_cancelled: bool) {
        if let (Some(id), Some(route)) = (self.id.take(), &self.route) {
            match &mut self.detached {
                None => route.close(self.slot, id, &mut self.marks, is_cancelled),
                Some(open) => route.close_detached(self.slot, open, is_cancelled),
            }
        }
    }

    /// Closes it, as dropping it does.
    pub fn close(self) {}

    /// Closes it without counting it, for work that turned out not to happen. Regions inside it
    /// still count, and so do the replays of one that is in a graph.
    pub fn cancel(mut self) {
        // A row's first call is always timed, and this one will not be it.
        let call = self.with(|open, _, _| open.call.own);
        if let (Some(call), Some(route)) = (call.filter(|it| it.choice.apart), &self.route) {
            let rows = &mut route.stack(self.slot).own.rows;
            rows.forget_calls(&route.shared.names, call.row);
        }
        self.end(true);
    }

    /// Counts this call under `name`, for work whose kind is known only after it starts.
    ///
    /// Regions already opened inside it keep their paths. In a graph it has no effect.
    pub fn rename(&mut self, name: &str) {
        let parent = self.with(|open, _, _| open.parent);
        if let (Some(parent), Some(route)) = (parent, &self.route) {
            let row = route.row_of(self.slot, &parent, name);
            self.with(|open, lane, _| {
                open.change().own.row = row;
                lane.rename(open, name);
            });
        }
    }

    /// Gives this call a number, such as a request's id, which [`Span::tag`](crate::Span::tag)
    /// and the timeline hand back. Regions that open inside it from now on inherit it. A graph's
    /// replays carry none.
    pub fn tag(&mut self, tag: u64) {
        self.with(|open, _, _| open.change().own.tag = Some(tag));
    }

    /// Between a budget's bursts, leaves the calls inside it uncounted, so that hooks need not open
    /// them. Returns whether it does. It is not public API.
    #[doc(hidden)]
    pub fn hide_inside(&mut self) -> bool {
        let hide = |open: &mut OpenCall, _: &Lane, _: &Route| {
            let choice = &mut open.change().own.choice;
            // A first call stands apart from the estimates, and so must the first calls inside it.
            choice.hides_inside |= choice.is_only_counted();
            choice.hides_inside
        };
        self.with(hide) == Some(true)
    }

    /// Adds to the bytes that this call moves, from which its row gets a rate in GB/s. A graph's
    /// replays carry no work.
    #[inline]
    pub fn add_bytes(&mut self, bytes: u64) {
        self.add_work(0, bytes);
    }

    /// As [`add_bytes`](Self::add_bytes), for floating-point operations.
    #[inline]
    pub fn add_flops(&mut self, flops: u64) {
        self.add_work(1, flops);
    }

    /// As [`add_bytes`](Self::add_bytes), for cells, tokens, or whatever else the program counts.
    #[inline]
    pub fn add_items(&mut self, items: u64) {
        self.add_work(2, items);
    }

    #[inline]
    fn add_work(&mut self, kind: usize, more: u64) {
        self.with(|open, _, _| {
            let work = &mut open.change().work[kind];
            *work = work.saturating_add(more);
        });
    }

    /// For a backend with [`PassStamps`]: makes this call one pass.
    /// `reserve` finds room for it in `stamps`, which later tells of it by the key given there.
    ///
    /// `None` if the call needs no stamps, cannot have them, or is on a queue with other `stamps`.
    /// Then the pass runs without.
    #[inline]
    pub fn as_pass<T>(
        &mut self,
        stamps: &impl PassStamps,
        reserve: impl FnOnce(u64) -> Result<T, Unstamped>,
    ) -> Option<T> {
        // On a copy, since `reserve` is the backend's code and must run under no lock.
        let mut ticket = self.with(|open, _, _| open.ticket)?;
        let link = &self.route.as_ref()?.lane(self.slot).link;
        let own = Arc::as_ptr(link.passes.as_ref()?);
        let reserved = ptr::addr_eq(own, stamps).then(|| ticket.as_pass(link, reserve))?;
        self.with(|open, _, _| open.ticket = ticket);
        reserved
    }

    /// Adds a command's own execution time to this call's busy time. With the feature `opencl`
    /// it takes an opencl3 `Event`, which may be dropped at once.
    pub fn attach<C: Command>(&mut self, command: &impl AsCommand<C>) {
        self.with(|open, lane, _| lane.link.checked(open.attach(command)));
    }
}

impl Drop for Region {
    #[inline]
    fn drop(&mut self) {
        self.end(false);
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region")
            .field("recording", &self.id.is_some())
            .finish()
    }
}
