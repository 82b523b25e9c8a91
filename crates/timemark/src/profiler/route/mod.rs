//! A track on one queue: the lane that records its calls, and the stacks that nest them.

mod calls;
mod usual;

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::calls::{OTHER, Origin, Parent};
use super::devices::{Device, Devices, Lane};
use super::link::{Kind, Link};
use super::problems::Limit;
use super::shared::Shared;
use super::stack::Stack;
use crate::Queue;
use crate::lock::{HotGuard, HotLock, lock};
use crate::process::run::Injected;
use crate::queue::QueueKey;
use crate::thread::ByThread;

/// The other queues that a track keeps, so that a long-lived one does not keep every stream alive.
const MAX_AWAY: usize = 256;
const MAX_SPARE_ROWS: usize = 64;

type Stacks = ByThread<Box<HotLock<Stack<Arc<Route>>>>>;
type Locked<'a> = HotGuard<'a, Stack<Arc<Route>>>;

pub(super) struct Route {
    pub(super) shared: Arc<Shared>,
    /// All the routes of a track share them.
    stacks: Arc<Stacks>,
    lanes: Lanes,
    pub(super) origin: Origin,
    has_marks: bool,
    /// It leads to the track's own queue, and nothing refuses or repeats its calls.
    is_plain: bool,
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
        route.is_plain = !is_refused && Injected::get().is_none();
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
            is_plain: false,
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
    pub(super) fn lane(&self, slot: u32) -> &Arc<Lane> {
        match &self.lanes {
            Lanes::One(lane) => lane,
            Lanes::PerThread(lanes) => lanes.get_or(slot, || self.device.attach(&self.link, slot)),
        }
    }

    /// The stack of the thread with that `slot`.
    #[inline(always)]
    pub(super) fn stack(&self, slot: u32) -> Locked<'_> {
        let rows = || lock(&self.shared.spare_rows).pop().unwrap_or_default();
        let new = || Box::new(HotLock::new(Stack::new(rows())));
        self.stacks.get_or(slot, new).lock()
    }

    /// The slots of the threads that have used its track.
    pub(super) fn slots(&self) -> impl Iterator<Item = u32> {
        self.stacks.slots()
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        if self.away.is_some() {
            let was_live = !self.origin.is_refused;
            self.shared.live_tracks.fetch_sub(was_live.into(), Relaxed);
            for slot in self.slots() {
                let mut stack = self.stack(slot);
                stack.hand_in();
                // The begun hold other routes, which hold the stacks.
                let (own, _begun) = (std::mem::take(&mut stack.own), stack.abandon_begun());
                drop(stack);
                let mut spare = lock(&self.shared.spare_rows);
                if spare.len() < MAX_SPARE_ROWS {
                    spare.push(own.rows);
                }
            }
        }
        let track = self.origin.track;
        match &self.lanes {
            Lanes::One(lane) => lane.detach(track),
            Lanes::PerThread(lanes) => lanes.iter().for_each(|lane| lane.detach(track)),
        }
    }
}

/// The stacks of a profiler's tracks.
#[derive(Default)]
pub(super) struct AllStacks(Mutex<Vec<Weak<Stacks>>>);

impl AllStacks {
    pub(super) fn add(&self, route: &Route) {
        let mut all = lock(&self.0);
        if all.len() == all.capacity() {
            all.retain(|stacks| stacks.strong_count() > 0);
        }
        all.push(Arc::downgrade(&route.stacks));
    }

    /// Tells the lanes of all that threads have done without them.
    pub(super) fn hand_in(&self) {
        let all = Vec::from_iter(lock(&self.0).iter().filter_map(Weak::upgrade));
        (all.iter().flat_map(|stacks| stacks.iter())).for_each(|stack| stack.lock().hand_in());
    }
}
