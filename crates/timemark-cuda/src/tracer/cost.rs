//! What CUPTI adds to a launch. No untraced one can be had to compare with, so it is taken as a
//! known share of the time that the call is seen to take.

use timemark_core::{Launch, host_ns};

use super::calls::Action;

/// The least that an untraced launch of a graph takes.
const REPLAY_NS: i64 = 4_000;
/// About how many times as long tracing makes the launch of a large graph.
const REPLAY_SLOWDOWN: i64 = 50;
/// What tracing adds to the launch of a kernel, over that call's traced time. A launch is slow where
/// the program's own work leaves the caches cold, and there CUPTI's code suffers most: it added 1 us
/// to one that then took 4.3, and 4.5 us to one of 7.3. So the share is the call's time over this.
const WHOLE_SHARE_NS: f32 = 15_000.0;
const KERNEL_SHARE: (f32, f32) = (0.2, 0.6);
/// One launch in this many is timed. A prime, so that it does not fall in with a program's period.
const PERIOD: u32 = 13;
/// A launch that took longer waited for a full queue, or loaded code.
const LONGEST_NS: i64 = 40_000;
/// How many timed launches the usual time is a mean of.
const MEMORY: u32 = 64;

/// For the launch of a graph, which is returning.
pub(super) fn of_replay(launch: &Launch) -> u32 {
    let call_ns = host_ns() - launch.moment.ns;
    let untraced_ns = REPLAY_NS.max(call_ns / REPLAY_SLOWDOWN);
    (call_ns - untraced_ns).clamp(0, u32::MAX.into()) as u32
}

#[derive(Default)]
pub(super) struct LaunchCost {
    ns: u32,
    /// The launches until the next that is timed.
    wait: u32,
    timed: u32,
}

impl LaunchCost {
    /// A copy may wait for the device, so kernels stand for it.
    #[inline]
    pub(super) fn of(&self, action: Action) -> u32 {
        if action == Action::Replay { 0 } else { self.ns }
    }

    /// Learns from the launch of a kernel, which is returning.
    #[inline]
    pub(super) fn learn(&mut self, launch: &Launch) {
        match self.wait.checked_sub(1) {
            Some(wait) => self.wait = wait,
            None => self.add(host_ns() - launch.moment.ns),
        }
    }

    #[cold]
    fn add(&mut self, call_ns: i64) {
        if call_ns < LONGEST_NS {
            (self.wait, self.timed) = (PERIOD - 1, MEMORY.min(self.timed + 1));
            let share = (call_ns as f32 / WHOLE_SHARE_NS).clamp(KERNEL_SHARE.0, KERNEL_SHARE.1);
            let change = (share * call_ns as f32 - self.ns as f32) / self.timed as f32;
            self.ns = self.ns.saturating_add_signed(change.round() as i32);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_that_waited_is_no_cost() {
        let mut cost = LaunchCost::default();
        for call_ns in [5_000_000, 2_000, 900_000, 10_000] {
            cost.add(call_ns);
        }
        assert_eq!(cost.of(Action::Other), (400 + 6_000) / 2);
        assert_eq!(cost.of(Action::Replay), 0);
    }
}
