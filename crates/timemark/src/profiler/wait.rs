//! Waits for what is pending, by polling: a driver's own wait cannot be given up on.

use std::sync::Arc;
use std::time::Duration;

use timemark_core::{Error, ErrorKind};

use super::device::Device;
use super::shared::Shared;
use super::track::Lane;
use crate::Mark;

const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// What one lane had in flight when the wait began. Later regions cannot prolong it.
struct Goal {
    device: Arc<Device>,
    lane: Arc<Lane>,
    collected: u64,
    /// Behind the replays enqueued so far, which the profiler never saw being launched.
    fence: Option<Mark>,
    progress: u64,
}

pub(super) fn wait_for(lanes: impl Iterator<Item = (Arc<Device>, Arc<Lane>)>, shared: &Shared) {
    let (mut goals, clock) = (Vec::from_iter(lanes.map(Goal::new)), shared.clock());
    let mut moved_at = clock.now();
    loop {
        let mut moved = false;
        goals.retain_mut(|goal| !goal.poll(&mut moved));
        let now = clock.now();
        if moved {
            moved_at = now;
        }
        if goals.is_empty() {
            return;
        }
        let stalled = now.saturating_sub(moved_at);
        if stalled >= shared.limits.patience {
            return goals.iter().for_each(|goal| goal.report_stuck(shared));
        }
        clock.sleep((stalled / 8).clamp(SHORTEST_NAP, LONGEST_NAP));
    }
}

impl Goal {
    fn new((device, lane): (Arc<Device>, Arc<Lane>)) -> Self {
        let (progress, link) = (lane.progress(), &lane.link);
        let fence = (progress.replays)
            .filter(|_| !link.is_lost() && !link.is_forgotten())
            .and_then(|_| link.checked(link.queue.mark()).ok());
        Self {
            device,
            lane,
            collected: progress.collected + progress.pending,
            fence,
            progress: 0,
        }
    }

    /// Returns whether the goal is met.
    fn poll(&mut self, moved: &mut bool) -> bool {
        let link = &self.lane.link;
        self.fence
            .take_if(|fence| link.checked(fence.try_since(fence)) != Ok(None));
        self.device.collect(&self.lane);
        let now = self.lane.progress();
        let progress = now.collected + now.replays.unwrap_or_default();
        *moved |= std::mem::replace(&mut self.progress, progress) != progress;
        now.collected >= self.collected && self.fence.is_none()
    }

    fn report_stuck(
        &self,
        Shared {
            names,
            problems,
            limits,
            ..
        }: &Shared,
    ) {
        let what = match self.lane.progress().oldest {
            Some(row) => format!(
                "the region {:?} on the track {:?}",
                names.path(row),
                names.track(row).name
            ),
            None => "a graph on a queue".to_owned(),
        };
        let message = format!(
            "{what} of {} made no progress in {:?}; look for a kernel that hangs, or raise \
             `Limits::patience`",
            self.lane.link.queue.info().device(),
            limits.patience
        );
        problems.note(Error::new(ErrorKind::Timeout, message));
    }
}
