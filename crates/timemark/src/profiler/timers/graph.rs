//! Times a call inside a graph by two stamps, which each replay appends to a ring.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use slab::Slab;
use timemark_core::{Error, ErrorKind, Replay, StampRing};
use timemark_report::Loss;

use super::open_call::{OpenCall, Ticket};
use super::switches::Switches;
use super::timer::{Backlog, Reach, Timer};
use crate::host_time::nanos;
use crate::profiler::calls::RowId;
use crate::profiler::clocks::StampClock;
use crate::profiler::link::Link;
use crate::profiler::problems::Limit;
use crate::profiler::shared::Shared;
use crate::profiler::totals::{Handover, Timed, Totals, Untimed};

/// A graph that calls one region more often spreads the calls over more rings, so that the launches
/// that may be in flight do not shrink with its size.
const CALLS_A_RING: usize = 16;
/// A ring is never freed, so further calls share these.
const RINGS_A_REGION: usize = 32;
/// Past this many rings of tracks that are gone, a new capture takes over the oldest of its row.
/// If that one's graph still runs, its replays still count.
const LEFT_RINGS: usize = 64;

/// The regions of one lane that are inside graphs.
pub(crate) struct GraphTimer {
    rings: Slab<Ring>,
    /// By track and row.
    regions: FxHashMap<(u64, RowId), Captured>,
    /// The rings of tracks that are gone while their graphs may still run, oldest first.
    left: VecDeque<usize>,
    clock: Option<StampClock>,
    switches: Switches,
    is_prepared: bool,
    /// How many replays have been read.
    replays: u64,
    longest_ns: i64,
    polled_ns: i64,
    shared: Arc<Shared>,
    link: Arc<Link>,
}

struct Ring {
    region: (u64, RowId),
    lane: u64,
    stamps: Box<dyn StampRing>,
}

/// Every capture of a region shares its rings.
#[derive(Default)]
struct Captured {
    rings: Vec<usize>,
    /// Its calls that were captured since it was last replayed.
    calls: usize,
}

impl Timer for GraphTimer {
    fn start(&mut self, open: &mut OpenCall, totals: &mut Totals) -> Option<Ticket> {
        let call = &open.call;
        // A graph is captured once, so it needs its stamps whichever step this is.
        if !self.shared.settings.times_graphs() {
            return None;
        }
        let ring = match self.link.is_capturing() {
            Ok(true) => self.stamp((open.track, call.own.row), call.own.lane),
            Ok(false) => return self.prepare(),
            Err(loss) => Err(loss.into()),
        };
        totals.has_company |= ring.is_ok();
        Some(ring.map_or_else(Ticket::Untimed, |ring| Ticket::Graph { ring: ring as u32 }))
    }

    fn stop(&mut self, open: &mut OpenCall, totals: &mut Totals) {
        let call = &open.call;
        let ring = match open.ticket {
            Ticket::Graph { ring } => &mut self.rings[ring as usize],
            Ticket::Untimed(why) => return totals.count(call, &Err(why), None),
            _ => return,
        };
        if self.link.is_capturing() != Ok(true) {
            let message = "a region opened during a capture closed after it, so its graph cannot \
                           time it; close it before the capture ends";
            self.link.fail(Error::new(ErrorKind::Misuse, message));
            // Its graph has a start stamp and no end, so later captures must keep off this ring.
            self.regions.remove(&ring.region);
        } else if let Err(loss) = self.link.checked(ring.stamps.end()) {
            totals.count_stamps(ring.region.1, ring.lane, &Err(loss.into()), 1);
        }
    }

    fn is_due(&self, _: i64) -> bool {
        !self.rings.is_empty()
    }

    fn poll(&mut self, now_ns: i64, _: Reach, totals: &mut Totals) -> bool {
        if !self.rings.is_empty() {
            self.count_replays(now_ns, totals);
        }
        false
    }

    fn backlog(&self) -> Backlog {
        Backlog {
            progress: self.replays,
            has_graphs: !self.rings.is_empty(),
            ..Backlog::default()
        }
    }

    fn earliest_ns(&self) -> Option<i64> {
        (!self.rings.is_empty()).then(|| self.polled_ns.saturating_sub(self.longest_ns))
    }

    fn hand_over(&mut self, _: &mut Totals, handover: &mut Handover) {
        handover.add_alignment_error(self.clock.as_ref().and_then(|clock| clock.worst_error_ns));
    }

    /// Replays count only while the profiler is on, from the work enqueued so far onwards.
    fn follow_switch(&mut self) {
        if self.switches.is_on() != self.shared.settings.is_enabled() {
            self.switches.flip(&self.link, !self.rings.is_empty());
        }
    }

    /// Keeps reading the track's rings, as long as there is room.
    fn leave(&mut self, track: u64) {
        let regions = self.regions.extract_if(|region, _| region.0 == track);
        self.left
            .extend(regions.flat_map(|(_, region)| region.rings));
        while self.left.len() > self.shared.limits.paths.max(LEFT_RINGS)
            && let Some(oldest) = self.left.pop_front()
        {
            self.link.problems.pass(Limit::Tracks, 1);
            self.rings.remove(oldest);
        }
    }
}

impl GraphTimer {
    pub(crate) fn new(shared: Arc<Shared>, link: Arc<Link>) -> Self {
        Self {
            rings: Slab::new(),
            regions: FxHashMap::default(),
            left: VecDeque::new(),
            clock: None,
            switches: Switches::default(),
            is_prepared: false,
            replays: 0,
            longest_ns: 0,
            polled_ns: 0,
            shared,
            link,
        }
    }

    /// Loads the stamps' kernels before the lane's first mark, so that no span holds that time.
    #[inline]
    fn prepare(&mut self) -> Option<Ticket> {
        if !std::mem::replace(&mut self.is_prepared, true) {
            self.start_clock();
        }
        None
    }

    #[cold]
    fn start_clock(&mut self) {
        let link = &self.link;
        let clock = StampClock::new(&link.context.anchors, &link.queue);
        self.clock = link.checked(clock).ok().flatten();
    }

    /// Adds a start stamp to the capture, and returns its ring.
    #[cold]
    fn stamp(&mut self, key: (u64, RowId), lane: u64) -> Result<usize, Untimed> {
        let region = self.regions.entry(key).or_default();
        let turn = region.calls / CALLS_A_RING % RINGS_A_REGION;
        region.calls += 1;
        let ring = match region.rings.get(turn) {
            Some(&ring) => ring,
            None => self.add_ring(key, lane)?,
        };
        self.link.checked(self.rings[ring].stamps.start())?;
        Ok(ring)
    }

    fn add_ring(&mut self, region: (u64, RowId), lane: u64) -> Result<usize, Untimed> {
        let mut spare = (self.left.iter()).take(self.left.len().saturating_sub(LEFT_RINGS));
        let spare = spare.position(|&ring| self.rings[ring].region.1 == region.1);
        let ring = match spare.and_then(|at| self.left.remove(at)) {
            Some(ring) => ring,
            None => {
                let stamps = self.new_stamps();
                let stamps = stamps.inspect_err(|_| _ = self.regions.remove(&region))?;
                self.rings.insert(Ring {
                    region,
                    lane,
                    stamps,
                })
            }
        };
        self.rings[ring].region = region;
        self.regions.entry(region).or_default().rings.push(ring);
        Ok(ring)
    }

    fn new_stamps(&mut self) -> Result<Box<dyn StampRing>, Untimed> {
        let (link, capacity) = (&self.link, self.shared.limits.graph_ring);
        let Some(stamps) = link.checked(link.queue.erased().stamp_ring(capacity))? else {
            let device = link.queue.info().device();
            let message = format!("{device} cannot time regions inside a graph; time its launch");
            link.fail(Error::new(ErrorKind::Unsupported, message));
            return Err(Untimed::Captured);
        };
        if self.rings.is_empty() {
            self.polled_ns = link.now_ns();
            self.is_prepared = true;
            self.start_clock();
        }
        Ok(stamps)
    }

    fn count_replays(&mut self, now_ns: i64, totals: &mut Totals) {
        let mut counted = false;
        if let Some(clock) = &mut self.clock {
            clock.poll();
        }
        let passed_switches = self.switches.poll();
        for (_, ring) in &mut self.rings {
            let replays_before = self.replays;
            // One lap at most, so that a device that outruns us cannot hold us here.
            let lap = self.shared.limits.graph_ring.saturating_add(1);
            for replay in std::iter::from_fn(|| ring.stamps.read()).take(lap) {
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
                let (outcome, calls) = match (stamps, replay) {
                    (Some((start_ns, end_ns)), _) => {
                        let timed = Timed {
                            ns: nanos(Duration::from_nanos(end_ns - start_ns)),
                            end_ns: self.clock.as_mut().and_then(|clock| clock.locate(end_ns)),
                            ..Timed::default()
                        };
                        self.longest_ns = self.longest_ns.max(timed.ns);
                        (Ok(timed), 1)
                    }
                    (None, Replay::Overwritten(calls)) => {
                        self.link.problems.pass(Limit::GraphRing, calls);
                        (Err(Loss::RingOverflow.into()), calls)
                    }
                    (None, _) => (Err(self.link.fail(mixed_stamps()).into()), 1),
                };
                totals.count_stamps(ring.region.1, ring.lane, &outcome, calls);
            }
            if self.replays > replays_before
                && let Some(region) = self.regions.get_mut(&ring.region)
            {
                region.calls = 0;
            }
        }
        self.switches.settle(passed_switches);
        self.polled_ns = now_ns;
        if let Some(clock) = &mut self.clock
            && counted
            && !self.link.is_lost()
        {
            _ = self.link.checked(clock.renew_if_due());
        }
    }
}

fn mixed_stamps() -> Error {
    let message = "two replays of one region ran at once, or it was left open in its capture; \
                   give graphs that run side by side a track each";
    Error::new(ErrorKind::InvalidTime, message)
}
