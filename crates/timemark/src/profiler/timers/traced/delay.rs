//! By how much tracing has made the program slower.
//!
//! What it costs the host is felt only while the device waits for the host. That is so when work
//! starts soon after its launch, with nothing queued before it.
//!
//! A launch behind other work is left out, though a device that later runs dry feels it too. It does
//! not if the host waits first, and waits are not recorded: to count it would overstate a solver's
//! loop many times over.

use timemark_core::{Launch, Moment};

use crate::profiler::totals::Handover;

/// Work that starts later than this after its launch stood in a queue.
const PROMPT_NS: i64 = 50_000;

#[derive(Default)]
pub(super) struct Delay {
    ns: i64,
    launches: u64,
    /// Those that the device was waiting for.
    awaited: u64,
    /// The activities of a graph share their launch.
    last: Moment,
    /// That of the last reset. Earlier launches may still get their activities.
    pub(super) since: Moment,
}

impl Delay {
    /// Notes an activity that began `queued_ns` after its launch, and after `idle_ns` of no work.
    pub(super) fn add_launch(&mut self, launch: &Launch, queued_ns: i64, idle_ns: i64) {
        if std::mem::replace(&mut self.last, launch.moment) != launch.moment
            && launch.moment > self.since
        {
            self.launches += 1;
            if queued_ns < PROMPT_NS {
                self.awaited += 1;
                self.ns += idle_ns.clamp(0, launch.cost_ns.into());
            }
        }
    }

    /// Adds idle time that is known to be ours.
    pub(super) fn add_idle(&mut self, ns: i64) {
        self.ns += ns.max(0);
    }

    /// Tells the delay since it last did, and cuts the regions' cost down to what was felt.
    pub(super) fn hand_over(&mut self, handover: &mut Handover) {
        if self.launches > 0 {
            let felt = self.awaited as f64 / self.launches as f64;
            handover.cost_ns = (felt * handover.cost_ns as f64) as u64;
        }
        handover.tracer_ns = self.ns as u64;
        (self.ns, self.launches, self.awaited) = (0, 0, 0);
    }
}
