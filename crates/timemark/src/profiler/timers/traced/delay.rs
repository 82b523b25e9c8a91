//! By how much tracing has made the program slower.
//!
//! What it costs the host is felt only while the device waits for the host. That is so when work
//! starts soon after its launch, with nothing queued before it.

use timemark_core::{Launch, Moment};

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
}

impl Delay {
    /// Notes an activity that began `queued_ns` after its launch, and after `idle_ns` of no work.
    pub(super) fn add_launch(&mut self, launch: &Launch, queued_ns: i64, idle_ns: i64) {
        if std::mem::replace(&mut self.last, launch.moment) != launch.moment {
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

    /// The delay since it was last taken, in which regions cost the host `regions_ns`.
    pub(super) fn take_ns(&mut self, regions_ns: u64) -> u64 {
        let taken = std::mem::take(self);
        let felt = match taken.launches {
            0 => 1.0,
            launches => taken.awaited as f64 / launches as f64,
        };
        (taken.ns as u64).saturating_add((felt * regions_ns as f64) as u64)
    }
}
