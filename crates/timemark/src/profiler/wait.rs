//! Waits for what is pending, by polling: a driver's own wait cannot be given up on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use timemark_core::{Error, ErrorKind};
use timemark_report::raw::Scaled;

use super::devices::{Device, Lane};
use super::shared::Shared;
use crate::{Mark, process};

const SHORTEST_NAP: Duration = Duration::from_micros(20);
const USUAL_NAP: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(20);

/// What one lane had in flight when the wait began. Later regions cannot prolong it.
struct Goal {
    device: Arc<Device>,
    lane: Arc<Lane>,
    finished: u64,
    /// Behind the replays enqueued so far, which the profiler never saw being launched.
    fence: Option<Mark>,
    progress: u64,
}

/// Waits until the patience is out or it `gives_up`, which is told how long nothing has moved. False
/// if the user interrupted it.
pub(super) fn wait_for(
    lanes: impl Iterator<Item = (Arc<Device>, Arc<Lane>)>,
    shared: &Shared,
    gives_up: &dyn Fn(Duration) -> bool,
) -> bool {
    let (mut goals, clock) = (Vec::from_iter(lanes.map(Goal::new)), shared.clock());
    let (mut moved_at, mut asked_at) = (clock.now(), Instant::now());
    loop {
        let mut moved = false;
        goals.retain_mut(|goal| !goal.poll(&mut moved));
        let now = clock.now();
        if moved {
            moved_at = now;
        }
        if goals.is_empty() {
            return true;
        }
        let stalled = now.saturating_sub(moved_at);
        if stalled >= shared.limits.patience || gives_up(stalled) {
            goals
                .iter()
                .for_each(|goal| goal.report_stuck(shared, stalled));
            return true;
        }
        if asked_at.elapsed() >= LONGEST_NAP {
            asked_at = Instant::now();
            if process::is_interrupted() {
                return false;
            }
        }
        let nap = (stalled / 8).min(USUAL_NAP).max(stalled / 1000);
        clock.sleep(nap.clamp(SHORTEST_NAP, LONGEST_NAP));
    }
}

impl Goal {
    fn new((device, lane): (Arc<Device>, Arc<Lane>)) -> Self {
        let (backlog, link) = (lane.backlog(), &lane.link);
        if backlog.pending > 0 && !link.is_lost() {
            link.passes.iter().for_each(|passes| passes.flush());
        }
        let needs_fence = backlog.has_graphs && !link.is_lost() && !link.is_forgotten();
        let fence = needs_fence.then(|| link.checked(link.queue.mark()).ok());
        Self {
            device,
            lane,
            finished: backlog.finished + backlog.pending,
            fence: fence.flatten(),
            progress: 0,
        }
    }

    /// Returns whether the goal is met.
    fn poll(&mut self, moved: &mut bool) -> bool {
        let link = &self.lane.link;
        self.fence
            .take_if(|fence| link.checked(fence.try_since(fence)) != Ok(None));
        self.device.collect(&self.lane);
        let now = self.lane.backlog();
        *moved |= std::mem::replace(&mut self.progress, now.progress) != now.progress;
        now.finished >= self.finished && self.fence.is_none()
    }

    fn report_stuck(&self, shared: &Shared, stalled: Duration) {
        let names = &shared.names;
        let what = match self.lane.backlog().oldest {
            Some(row) => format!(
                "the region {:?} on the track {:?}",
                names.path(row),
                names.track(row).name
            ),
            None => "a graph on a queue".to_owned(),
        };
        let device = self.lane.link.queue.info().device();
        let message = match stalled >= shared.limits.patience {
            true => format!(
                "{what} of {device} made no progress in {}; look for a kernel that hangs, or raise \
                 the profiler's patience limit",
                Scaled(shared.limits.patience)
            ),
            false => format!("{what} of {device} had not finished when the program ended"),
        };
        shared
            .problems
            .note(Error::new(ErrorKind::Timeout, message));
    }
}
