//! A track's ways to the lanes of its own queue, and of those that `region_on` names.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::calls::{OTHER, RowId};
use super::devices::{Device, Devices, Lane, Ready};
use super::link::{Kind, Link};
use super::problems::Limit;
use super::shared::Shared;
use crate::Queue;
use crate::lock::lock;
use crate::queue::QueueKey;
use crate::thread::ByThread;

/// The other queues that a track keeps, so that a long-lived one does not keep every stream alive.
const MAX_AWAY: usize = 256;

/// All the routes of one track.
pub(super) struct Routes {
    pub(super) shared: Arc<Shared>,
    pub(super) home: Route,
    away: Mutex<FxHashMap<QueueKey, Arc<Route>>>,
    pub(super) name: Box<str>,
    pub(super) queue: Queue,
    devices: Arc<Devices>,
}

/// One track on one queue.
pub(super) struct Route {
    lanes: Lanes,
    device: Arc<Device>,
    link: Arc<Link>,
    pub(super) root: RowId,
    pub(super) family: (u32, u32),
    /// No other route of the profiler has this number.
    pub(super) track: u64,
    /// Its track is past the limit on tracks, so calls are only counted.
    pub(super) is_refused: bool,
}

enum Lanes {
    One(Arc<Lane>),
    PerThread(Box<ByThread<Arc<Lane>>>),
}

impl Routes {
    pub(super) fn new(devices: &Arc<Devices>, name: &str, queue: &Queue) -> Self {
        let shared = devices.shared.clone();
        let has_room = |live| (live < shared.limits.tracks).then_some(live + 1);
        let is_refused = (shared.live_tracks.fetch_update(Relaxed, Relaxed, has_room)).is_err();
        shared.problems.pass(Limit::Tracks, is_refused.into());
        let name = match is_refused {
            true => OTHER,
            false => shared.names.clip(name),
        };
        Self {
            home: Route::new(devices, name, queue, is_refused),
            away: Mutex::default(),
            name: name.into(),
            queue: queue.clone(),
            devices: devices.clone(),
            shared,
        }
    }

    /// Its route to `queue`, or `None` for its own.
    pub(super) fn away(&self, queue: &Queue) -> Option<Arc<Route>> {
        // A queue that was forgotten may have left its handle to this one.
        if self.queue.is_same(queue) && !self.home.link.is_forgotten() {
            return None;
        }
        let known = lock(&self.away).get(queue.key()).cloned();
        if let Some(route) = known.filter(|route| !route.link.is_forgotten()) {
            return Some(route);
        }
        let route = Route::new(&self.devices, &self.name, queue, self.home.is_refused);
        let (route, mut away) = (Arc::new(route), lock(&self.away));
        let full = away.len() >= MAX_AWAY;
        // Bound, so that the queues are dropped after the lock is.
        let _unused = Vec::from_iter(away.extract_if(|_, route| full || route.link.is_forgotten()));
        away.insert(queue.key().clone(), route.clone());
        drop(away);
        Some(route)
    }
}

impl Drop for Routes {
    fn drop(&mut self) {
        let was_live = !self.home.is_refused;
        self.shared.live_tracks.fetch_sub(was_live.into(), Relaxed);
    }
}

impl Route {
    fn new(devices: &Devices, name: &str, queue: &Queue, is_refused: bool) -> Self {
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
                    let route = Self::new(devices, name, &queue.its_host(), is_refused);
                    (shared.names).root(name, route.device.index, |track| {
                        track.untraced_because = Some(why.to_string());
                    });
                    return route;
                }
            },
            _ => Lanes::One(device.attach(&link, 0)),
        };
        Self {
            lanes,
            device,
            link,
            root,
            family: (shared.number, FxBuildHasher.hash_one(name) as u32),
            track: shared.next_route.fetch_add(1, Relaxed),
            is_refused,
        }
    }

    /// Sees to what a lane has ready. The caller holds no lock.
    #[inline(always)]
    pub(super) fn pass_on(&self, slot: u32, ready: Ready) {
        self.device.pass_on(self.lane(slot), ready);
    }

    /// The lane for the calls that the thread with that `slot` opens.
    #[inline(always)]
    pub(super) fn lane(&self, slot: u32) -> &Lane {
        match &self.lanes {
            Lanes::One(lane) => lane,
            Lanes::PerThread(lanes) => lanes.get_or(slot, || self.device.attach(&self.link, slot)),
        }
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        match &self.lanes {
            Lanes::One(lane) => lane.detach(self.track),
            Lanes::PerThread(lanes) => lanes.iter().for_each(|lane| lane.detach(self.track)),
        }
    }
}
