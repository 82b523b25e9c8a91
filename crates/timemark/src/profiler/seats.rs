//! Where a track sits: in the lane of its own queue, and in those that `region_on` names.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::device::{Device, Devices};
use super::link::Link;
use super::names::{OTHER, RowId};
use super::problems::Limit;
use super::shared::Shared;
use super::track::Lane;
use crate::Queue;
use crate::lock::lock;
use crate::queue::QueueKey;
use crate::thread::ByBerth;

/// The other queues that a track keeps, so that a long-lived one does not keep every stream alive.
const MAX_AWAY: usize = 256;

/// What the handles of one track, and its open regions, share.
pub(super) struct TrackState {
    pub(super) shared: Arc<Shared>,
    pub(super) home: Seats,
    away: Mutex<FxHashMap<QueueKey, Arc<Seats>>>,
    pub(super) name: Box<str>,
    /// It is past the limit on tracks.
    refused: bool,
    devices: Arc<Devices>,
}

/// One track's seats on one queue.
pub(super) struct Seats {
    seats: Layout,
    pub(super) device: Arc<Device>,
    pub(super) link: Arc<Link>,
    root: RowId,
    refused: bool,
}

enum Layout {
    One(Seat),
    PerThread(Box<ByBerth<Seat>>),
}

pub(super) struct Seat {
    pub(super) lane: Arc<Lane>,
    pub(super) key: u32,
}

impl TrackState {
    pub(super) fn new(devices: &Arc<Devices>, name: &str, queue: &Queue) -> Self {
        let shared = devices.shared.clone();
        let has_room = |live| (live < shared.limits.tracks).then_some(live + 1);
        let refused = shared
            .live_tracks
            .fetch_update(Relaxed, Relaxed, has_room)
            .is_err();
        shared.problems.pass(Limit::Tracks, refused.into());
        let name = if refused {
            OTHER
        } else {
            shared.names.clip(name)
        };
        Self {
            home: Seats::new(devices, name, queue, refused),
            away: Mutex::default(),
            name: name.into(),
            refused,
            devices: devices.clone(),
            shared,
        }
    }

    /// Its seats on `queue`, or `None` for its own.
    pub(super) fn away(&self, queue: &Queue) -> Option<Arc<Seats>> {
        // A queue that was forgotten may have left its handle to this one.
        let home = &self.home.link;
        if home.queue.is_same(queue) && !home.is_forgotten() {
            return None;
        }
        let known = lock(&self.away).get(queue.key()).cloned();
        if let Some(seats) = known.filter(|seats| !seats.link.is_forgotten()) {
            return Some(seats);
        }
        let seats = Arc::new(Seats::new(&self.devices, &self.name, queue, self.refused));
        let mut away = lock(&self.away);
        let full = away.len() >= MAX_AWAY;
        // Bound, so that the queues are dropped after the lock is.
        let _unused = Vec::from_iter(away.extract_if(|_, seats| full || seats.link.is_forgotten()));
        away.insert(queue.key().clone(), seats.clone());
        drop(away);
        Some(seats)
    }

    /// Whether its rows are those of `other`.
    pub(super) fn shares_rows_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared) && self.name == other.name
    }
}

impl Drop for TrackState {
    fn drop(&mut self) {
        self.shared
            .live_tracks
            .fetch_sub((!self.refused).into(), Relaxed);
    }
}

impl Seats {
    fn new(devices: &Devices, name: &str, queue: &Queue, refused: bool) -> Self {
        let device = devices.of(queue);
        let link = device.link(queue);
        let ordered_by_marks = queue.info().is_ordered_by_marks();
        let root = devices
            .shared
            .names
            .root(name, device.index, ordered_by_marks);
        let seats = match link.is_per_thread {
            true => Layout::PerThread(Box::default()),
            false => Layout::One(Seat::new(&device, &link, None, root, refused)),
        };
        Self {
            seats,
            device,
            link,
            root,
            refused,
        }
    }

    /// The seat for the calls that the thread with that `berth` opens.
    #[inline(always)]
    pub(super) fn of(&self, berth: u32) -> &Seat {
        match &self.seats {
            Layout::One(seat) => seat,
            Layout::PerThread(seats) => seats.get_or(berth, || {
                Seat::new(
                    &self.device,
                    &self.link,
                    Some(berth),
                    self.root,
                    self.refused,
                )
            }),
        }
    }
}

impl Seat {
    #[cold]
    fn new(
        device: &Device,
        link: &Arc<Link>,
        berth: Option<u32>,
        root: RowId,
        refused: bool,
    ) -> Self {
        let (lane, key) = device.seat(link, berth, root, refused);
        Self { lane, key }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.lane.drop_seat(self.key);
    }
}
