//! A track on one queue: the lane that records its calls, and the stacks that nest them.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::calls::{OTHER, Origin, Parent};
use super::devices::{Device, Devices, Lane, Ready};
use super::link::{Kind, Link};
use super::problems::Limit;
use super::shared::Shared;
use super::stack::{Begun, Stack};
use super::timers::{Edge, Mode, OpenCall};
use crate::Queue;
use crate::lock::{HotGuard, HotLock, lock};
use crate::queue::QueueKey;
use crate::thread::{self, ByThread};

/// The other queues that a track keeps, so that a long-lived one does not keep every stream alive.
const MAX_AWAY: usize = 256;

type Stacks = ByThread<Box<HotLock<Stack<Arc<Route>>>>>;
type Locked<'a> = HotGuard<'a, Stack<Arc<Route>>>;

pub(super) struct Route {
    pub(super) shared: Arc<Shared>,
    /// All the routes of a track share them.
    stacks: Arc<Stacks>,
    lanes: Lanes,
    pub(super) origin: Origin,
    has_marks: bool,
    device: Arc<Device>,
    link: Arc<Link>,
    /// Only the route to the track's own queue has these: those to the queues of `region_on`.
    away: Option<Mutex<FxHashMap<QueueKey, Arc<Route>>>>,
    pub(super) name: Box<str>,
    pub(super) queue: Queue,
    devices: Arc<Devices>,
}

enum Lanes {
    One(Arc<Lane>),
    PerThread(Box<ByThread<Arc<Lane>>>),
}

impl Route {
    /// That of a new track to its own queue.
    pub(super) fn home(devices: &Arc<Devices>, name: &str, queue: &Queue) -> Self {
        let shared = &devices.shared;
        let has_room = |live| (live < shared.limits.tracks).then_some(live + 1);
        let is_refused = (shared.live_tracks.fetch_update(Relaxed, Relaxed, has_room)).is_err();
        shared.problems.pass(Limit::Tracks, is_refused.into());
        let name = match is_refused {
            true => OTHER,
            false => shared.names.clip(name),
        };
        let mut route = Self::new(devices, Arc::default(), name, queue, is_refused);
        route.away = Some(Mutex::default());
        route
    }

    fn new(
        devices: &Arc<Devices>,
        stacks: Arc<Stacks>,
        name: &str,
        queue: &Queue,
        is_refused: bool,
    ) -> Self {
        let (shared, device) = (&devices.shared, devices.of(queue));
        let link = device.link(queue);
        let root = shared.names.root(name, device.index, |track| {
            track.ordered_by_marks |= queue.info().is_ordered_by_marks();
            track.traced = link.kind == Kind::All;
        });
        let lanes = match link.kind {
            _ if link.is_per_thread => Lanes::PerThread(Box::default()),
            Kind::All => match device.attach_traced(&link, root) {
                Ok(lane) => Lanes::One(lane),
                Err(why) => {
                    let mut route = Self::new(devices, stacks, name, &queue.its_host(), is_refused);
                    (shared.names).root(name, route.device.index, |track| {
                        track.untraced_because = Some(why.to_string());
                    });
                    route.queue = queue.clone();
                    return route;
                }
            },
            _ => Lanes::One(device.attach(&link, 0)),
        };
        Self {
            shared: shared.clone(),
            stacks,
            lanes,
            origin: Origin {
                top: Parent {
                    row: root,
                    family: (shared.number, FxBuildHasher.hash_one(name) as u32),
                    ..Parent::default()
                },
                track: shared.next_route.fetch_add(1, Relaxed),
                is_refused,
            },
            has_marks: link.kind == Kind::Queue && link.passes.is_none(),
            device,
            link,
            away: None,
            name: name.into(),
            queue: queue.clone(),
            devices: devices.clone(),
        }
    }

    /// Its track's route to `queue`, or `None` if this is that.
    pub(super) fn away(&self, queue: &Queue) -> Option<Arc<Self>> {
        // A queue that was forgotten may have left its handle to this one.
        if self.queue.is_same(queue) && !self.link.is_forgotten() {
            return None;
        }
        let away = self.away.as_ref()?;
        let known = lock(away).get(queue.key()).cloned();
        if let Some(route) = known.filter(|route| !route.link.is_forgotten()) {
            return Some(route);
        }
        let (stacks, is_refused) = (self.stacks.clone(), self.origin.is_refused);
        let route = Self::new(&self.devices, stacks, &self.name, queue, is_refused);
        let (route, mut away) = (Arc::new(route), lock(away));
        let full = away.len() >= MAX_AWAY;
        // Bound, so that the queues are dropped after the lock is.
        let _unused = Vec::from_iter(away.extract_if(|_, route| full || route.link.is_forgotten()));
        away.insert(queue.key().clone(), route.clone());
        drop(away);
        Some(route)
    }

    pub(super) fn is_of_track(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.stacks, &other.stacks)
    }

    #[inline(always)]
    pub(super) fn is_enabled(&self) -> bool {
        self.shared.settings.is_enabled()
    }

    /// The lane for the calls that the thread with that `slot` opens.
    #[inline(always)]
    pub(super) fn lane(&self, slot: u32) -> &Lane {
        match &self.lanes {
            Lanes::One(lane) => lane,
            Lanes::PerThread(lanes) => lanes.get_or(slot, || self.device.attach(&self.link, slot)),
        }
    }

    /// The stack of the thread with that `slot`.
    #[inline(always)]
    pub(super) fn stack(&self, slot: u32) -> Locked<'_> {
        let new = || Box::new(HotLock::new(Stack::new()));
        self.stacks.get_or(slot, new).lock()
    }

    /// The parent of a call that was `given` one. It counts if it is of this profiler, and its track
    /// has this one's name.
    #[inline(always)]
    pub(super) fn parent<'a>(&'a self, given: &'a Option<Parent>) -> &'a Parent {
        let top = &self.origin.top;
        (given.as_ref().filter(|it| it.family == top.family)).unwrap_or(top)
    }

    /// Opens a call on the stack of this thread, which has that `slot`, inside the `given` parent or
    /// else the innermost. Returns its id.
    #[inline(never)]
    pub(super) fn open(
        &self,
        slot: u32,
        name: &str,
        given: Option<&Parent>,
        mode: Mode,
    ) -> Option<u64> {
        let lane = self.lane(slot);
        lane.prepare();
        lane.metered(|| {
            self.open_on(self.stack(slot), (lane, slot), name, given, mode)
                .1
        })
    }

    #[inline(always)]
    fn open_on<'a>(
        &'a self,
        mut stack: Locked<'a>,
        (lane, slot): (&Lane, u32),
        name: &str,
        given: Option<&Parent>,
        mode: Mode,
    ) -> (Locked<'a>, Option<u64>) {
        let id = stack.push((given, &self.origin.top), |open, nested| {
            open.mode = mode;
            lane.open(open, &self.origin, name, nested)
        });
        if let Some(id) = id.filter(|_| self.has_marks) {
            stack = self.place(stack, slot, id, Edge::Start);
        }
        (stack, id)
    }

    /// Places a mark of the call `id`, if it has marks. A driver blocks when its queue is full, so
    /// the stack is unlocked meanwhile.
    #[inline(never)]
    fn place<'a>(&'a self, mut stack: Locked<'a>, slot: u32, id: u64, edge: Edge) -> Locked<'a> {
        let mut marks = stack.get(id).and_then(|open| open.marks.take());
        if marks.is_none() {
            return stack;
        }
        drop(stack);
        self.lane(slot).place(&mut marks, edge);
        let mut stack = self.stack(slot);
        if let Some(open) = stack.get(id) {
            open.marks = marks;
        }
        stack
    }

    /// Closes the call `id` of the thread with that `slot`.
    #[inline(never)]
    pub(super) fn close(&self, slot: u32, id: u64, is_cancelled: bool) {
        let lane = self.lane(slot);
        let ready =
            lane.metered(|| self.close_on(self.stack(slot), (lane, slot), id, is_cancelled));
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
        if self.has_marks && !is_cancelled {
            stack = self.place(stack, slot, id, Edge::End);
        }
        match stack.pop(id) {
            Some(open) => lane.close(open, is_cancelled),
            None => Ready::default(),
        }
    }

    /// Closes the call `id` of this thread, and opens its sibling with the same mark. Returns that
    /// one's id, or `None` if another thread opened the call, which it then leaves.
    pub(super) fn next(&self, slot: u32, id: u64, name: &str) -> Option<Option<u64>> {
        let lane = self.lane(slot);
        lane.prepare();
        let (id, ready) = lane.metered(|| {
            let mut stack = self.stack(slot);
            stack
                .get(id)
                .filter(|open| open.call.thread == thread::id())?;
            let mut stack = self.place(stack, slot, id, Edge::End);
            let (is_open, ready) = lane.next(stack.pop(id)?, &self.origin, name);
            let id = is_open.then(|| stack.push_again());
            drop(id.map(|id| self.place(stack, slot, id, Edge::Start)));
            Some((id, ready))
        })?;
        self.pass_on(lane, ready);
        Some(id)
    }

    /// Opens a call in `open`, which has its parent and is on no stack. Returns its id.
    pub(super) fn open_detached(&self, slot: u32, name: &str, open: &mut OpenCall) -> Option<u64> {
        let lane = self.lane(slot);
        lane.prepare();
        open.call.thread = thread::id();
        lane.metered(|| {
            let is_open = lane.open(open, &self.origin, name, None);
            lane.place(&mut open.marks, Edge::Start);
            is_open.then_some(open.call.own.id)
        })
    }

    pub(super) fn close_detached(&self, slot: u32, open: &mut OpenCall, is_cancelled: bool) {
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
    pub(super) fn next_detached(
        &self,
        slot: u32,
        open: &mut OpenCall,
        name: &str,
    ) -> Option<Option<u64>> {
        let lane = (open.call.thread == thread::id()).then(|| self.lane(slot))?;
        lane.prepare();
        let (is_open, ready) = lane.metered(|| {
            lane.place(&mut open.marks, Edge::End);
            let next = lane.next(open, &self.origin, name);
            lane.place(&mut open.marks, Edge::Start);
            next
        });
        self.pass_on(lane, ready);
        Some(is_open.then_some(open.call.own.id))
    }

    /// Opens a call that has no guard, unless too many are open. One with a `key` is ended by that.
    #[inline(always)]
    pub(super) fn begin<'a>(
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
            return (admitted().into_iter()).for_each(|mut it| it.begin(key, None, away.clone()));
        }
        let (lane, mode) = (route.lane(slot), key.map_or(Mode::Begun, |_| Mode::Nested));
        lane.prepare();
        lane.metered(|| {
            let name = name();
            if let Some(stack) = admitted() {
                let (mut stack, id) = route.open_on(stack, (lane, slot), name, None, mode);
                stack.begin(key, id, away.clone());
            }
        });
    }

    /// Closes the latest call that the thread with that `slot` began under `key`, and returns
    /// whether there was one.
    #[inline(never)]
    pub(super) fn end(&self, slot: u32, key: Option<u64>) -> bool {
        let mut stack = self.stack(slot);
        let Some(Begun { id, away, .. }) = stack.end(key) else {
            return key.is_none() && stack.end_unkept();
        };
        let route = away.as_deref().unwrap_or(self);
        match id.map(|id| (id, route.lane(slot))) {
            Some((id, lane)) => {
                route.pass_on(
                    lane,
                    lane.metered(|| route.close_on(stack, (lane, slot), id, false)),
                );
            }
            // Before its route, which may run the user's `Drop` of a queue.
            None => drop(stack),
        }
        true
    }

    /// The slots of the threads that have used its track.
    pub(super) fn slots(&self) -> impl Iterator<Item = u32> {
        self.stacks.slots()
    }

    /// Sees to what a lane has ready. The caller holds no lock.
    #[inline(always)]
    fn pass_on(&self, lane: &Lane, ready: Ready) {
        self.device.pass_on(lane, ready);
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        let track = self.origin.track;
        match &self.lanes {
            Lanes::One(lane) => lane.detach(track),
            Lanes::PerThread(lanes) => lanes.iter().for_each(|lane| lane.detach(track)),
        }
        if self.away.is_some() {
            let was_live = !self.origin.is_refused;
            self.shared.live_tracks.fetch_sub(was_live.into(), Relaxed);
            // They hold other routes, which hold the stacks.
            for slot in self.slots() {
                let _begun = self.stack(slot).abandon_begun();
            }
        }
    }
}
