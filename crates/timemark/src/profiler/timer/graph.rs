//! Times a call inside a graph by two stamps, which each replay appends to a ring.

use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use slab::Slab;
use timemark_core::{Error, ErrorKind, Replay, Result, StampRing};
use timemark_report::Loss;

use super::finished::{Outcome, Timed, Untimed};
use super::switches::Switches;
use crate::host_time::nanos;
use crate::profiler::align::StampClock;
use crate::profiler::limits::Limits;
use crate::profiler::link::Link;
use crate::profiler::problems::Limit;

/// A graph that calls one region more often spreads the calls over more rings, so that the launches
/// that may be in flight do not shrink with its size.
const CALLS_A_RING: usize = 16;
/// A ring is never freed, so further calls share these.
const RINGS_A_REGION: usize = 32;

/// The regions of one lane that are inside graphs. Each is a track's number and a record `R`.
pub(crate) struct GraphTimer<R> {
    rings: Slab<((u64, R), Box<dyn StampRing>)>,
    regions: FxHashMap<(u64, R), Captured>,
    /// The tracks that are gone while their graphs may still run, oldest first.
    dropped: VecDeque<u64>,
    clock: Option<StampClock>,
    switches: Switches,
    /// How many replays have been read.
    replays: u64,
    longest_ns: i64,
    collected_at_ns: i64,
    ring_capacity: usize,
    max_dropped: usize,
    link: Arc<Link>,
}

/// Every capture of a region shares its rings.
#[derive(Default)]
struct Captured {
    rings: Vec<usize>,
    /// Its calls that were captured since it was last replayed.
    calls: usize,
}

impl<R: Copy + Eq + Hash> GraphTimer<R> {
    pub(crate) fn new(link: Arc<Link>, limits: &Limits) -> Self {
        Self {
            rings: Slab::new(),
            regions: FxHashMap::default(),
            dropped: VecDeque::new(),
            clock: None,
            switches: Switches::default(),
            replays: 0,
            longest_ns: 0,
            collected_at_ns: 0,
            ring_capacity: limits.graph_ring,
            max_dropped: limits.tracks,
            link,
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.rings.is_empty()
    }

    /// Adds a start stamp to the capture, and returns its ring.
    #[cold]
    pub(crate) fn start(&mut self, track: u64, record: R) -> Result<usize, Untimed> {
        let key = (track, record);
        let region = self.regions.entry(key).or_default();
        let turn = region.calls / CALLS_A_RING % RINGS_A_REGION;
        region.calls += 1;
        let ring = match region.rings.get(turn) {
            Some(&ring) => ring,
            None => self.add_ring(key)?,
        };
        self.link.checked(self.rings[ring].1.start())?;
        Ok(ring)
    }

    fn add_ring(&mut self, key: (u64, R)) -> Result<usize, Untimed> {
        let link = &self.link;
        let Some(ring) = link.checked(link.queue.erased().stamp_ring(self.ring_capacity))? else {
            let device = link.queue.info().device();
            let message = format!("{device} cannot time regions inside a graph; time its launch");
            link.fail(Error::new(ErrorKind::Unsupported, message));
            self.regions.remove(&key);
            return Err(Untimed::Captured);
        };
        if self.rings.is_empty() {
            self.collected_at_ns = link.now_ns();
            let clock = StampClock::new(&link.context.anchors, &link.queue);
            self.clock = link.checked(clock).ok().flatten();
        }
        let ring = self.rings.insert((key, ring));
        self.regions.entry(key).or_default().rings.push(ring);
        Ok(ring)
    }

    /// Adds the end stamp, if the capture still goes on.
    #[cold]
    pub(crate) fn stop(&mut self, ring: usize) -> Result<(), Loss> {
        let (key, stamps) = &mut self.rings[ring];
        if self.link.is_capturing() == Ok(true) {
            return self.link.checked(stamps.end());
        }
        let message = "a region opened during a capture closed after it, so its graph cannot time \
                       it; close it before the capture ends";
        self.link.fail(Error::new(ErrorKind::Misuse, message));
        // Its graph has a start stamp and no end, so later captures must keep off this ring.
        self.regions.remove(key);
        Ok(())
    }

    /// Replays count only while the profiler is `on`, from the work enqueued so far onwards.
    pub(crate) fn switch(&mut self, on: bool) {
        if self.switches.is_on() != on {
            self.switches.flip(&self.link, !self.rings.is_empty());
        }
    }

    /// Keeps reading the rings of a track that was dropped, as long as there is room.
    pub(crate) fn leave(&mut self, track: u64) {
        if !self.rings.iter().any(|(_, (key, _))| key.0 == track) {
            return;
        }
        self.dropped.push_back(track);
        if self.dropped.len() > self.max_dropped
            && let Some(oldest) = self.dropped.pop_front()
        {
            self.link.problems.pass(Limit::Tracks, 1);
            self.rings.retain(|_, (key, _)| key.0 != oldest);
            self.regions.retain(|key, _| key.0 != oldest);
        }
    }

    /// Yields the replays that have run, each outcome with its number of calls.
    pub(crate) fn collect(&mut self, now_ns: i64, mut each: impl FnMut(R, &Outcome, u64)) {
        let mut counted = false;
        if let Some(clock) = &mut self.clock {
            clock.poll();
        }
        let passed_switches = self.switches.poll();
        for (_, (key, ring)) in &mut self.rings {
            let replays_before = self.replays;
            // One lap at most, so that a device that outruns us cannot hold us here.
            let lap = std::iter::from_fn(|| ring.read()).take(self.ring_capacity.saturating_add(1));
            for replay in lap {
                self.replays += 1;
                let stamps = match replay {
                    Replay::Timed { start_ns, end_ns } if start_ns <= end_ns => {
                        Some((start_ns, end_ns))
                    }
                    _ => None,
                };
                if !self.switches.counts(stamps.map(|(start_ns, _)| start_ns)) {
                    continue;
                }
                counted = true;
                match (stamps, replay) {
                    (Some((start_ns, end_ns)), _) => {
                        let timed = Timed {
                            ns: nanos(Duration::from_nanos(end_ns - start_ns)),
                            end_ns: self.clock.as_mut().and_then(|clock| clock.locate(end_ns)),
                            ..Timed::default()
                        };
                        self.longest_ns = self.longest_ns.max(timed.ns);
                        each(key.1, &Ok(timed), 1);
                    }
                    (None, Replay::Overwritten(calls)) => {
                        self.link.problems.pass(Limit::GraphRing, calls);
                        each(key.1, &Err(Loss::RingOverflow.into()), calls);
                    }
                    (None, _) => each(key.1, &Err(self.link.fail(mixed_stamps()).into()), 1),
                }
            }
            if self.replays > replays_before
                && let Some(region) = self.regions.get_mut(key)
            {
                region.calls = 0;
            }
        }
        self.switches.settle(passed_switches);
        self.collected_at_ns = now_ns;
        if let Some(clock) = &mut self.clock
            && counted
            && !self.link.is_lost()
        {
            _ = self.link.checked(clock.renew_if_due());
        }
    }

    /// How many replays have been read. `None` if no graph holds a region of this lane.
    pub(crate) fn replays(&self) -> Option<u64> {
        (!self.is_empty()).then_some(self.replays)
    }

    /// No replay that is yet to be read is expected to have begun before this.
    pub(crate) fn horizon_ns(&self) -> Option<i64> {
        (!self.is_empty()).then(|| self.collected_at_ns.saturating_sub(self.longest_ns))
    }

    pub(crate) fn alignment_error_ns(&self) -> Option<i64> {
        self.clock.as_ref()?.worst_error_ns
    }
}

fn mixed_stamps() -> Error {
    let message = "two replays of one region ran at once, or it was left open in its capture; \
                   give graphs that run side by side a track each";
    Error::new(ErrorKind::InvalidTime, message)
}
