//! The notes on rows that marks measured: why a queue was idle, or its work is missing. Each is for
//! the worst region only: the rest have their figures in the table.

use std::time::Duration;

use timemark_core::Clock;

use super::{RegionMethod, RegionStats, family};
use crate::tree;
use crate::units::{Scaled, percent, ratio};

/// A region gets advice from this share of idle time, or of launch-bound calls.
const ADVISED_SHARE: f64 = 0.25;
/// Work that is done only a few times, such as an upload, is not worth advice.
const ADVISED_CALLS: u64 = 10;
/// Two marks with nothing between them read less than this, and around any kernel more.
const FLOOR: Duration = Duration::from_micros(3);
/// The host needs this long to launch anything.
const LAUNCH: Duration = Duration::from_micros(5);

const ALL_QUEUES: &str =
    "a track on all queues (Queue::all, Queue.all or timemark_queue_all) follows it to any stream";

pub(super) fn of(regions: &[&RegionStats], wall_ns: u64) -> impl Iterator<Item = String> {
    let regions = &Vec::from_iter(regions.iter().copied().filter(|region| !region.is_traced()));
    let notes = [
        elsewhere(regions).or_else(|| floor(regions)),
        idle(regions, wall_ns),
        launches(regions),
    ];
    notes.into_iter().flatten()
}

fn ran_dry(region: &RegionStats) -> bool {
    region.launch_bound() >= Some(ADVISED_SHARE)
}

/// Each region's idle time on a dry queue. It may end on a full one, after parts that ran it dry.
fn dry_idle_ns(regions: &[&RegionStats]) -> Vec<u64> {
    let parents = tree::parents(regions.iter().map(|region| region.depth()));
    let mut dry_ns = vec![0_u64; regions.len()];
    for (index, parent) in parents.into_iter().enumerate().rev() {
        if ran_dry(regions[index]) {
            dry_ns[index] = regions[index].idle_ns().unwrap_or(0);
        }
        if let Some(parent) = parent.filter(|_| family::is_within_parent(regions[index])) {
            dry_ns[parent] = dry_ns[parent].saturating_add(dry_ns[index]);
        }
    }
    dry_ns
}

/// Whether only its dry queue hints that it was idle.
pub(super) fn seems_launch_bound(region: &RegionStats) -> bool {
    region.idle().is_none() && ran_dry(region) && region.calls() >= ADVISED_CALLS
}

/// Whether most of the work ran on queues that no region timed meanwhile.
fn misses_its_work(region: &RegionStats) -> bool {
    region.share_elsewhere() > Some(0.5) && region.overlapped() < Some(0.5)
}

fn elsewhere(regions: &[&RegionStats]) -> Option<String> {
    let missing = regions.iter().filter(|region| misses_its_work(region));
    let region = missing.max_by_key(|region| region.tally.elsewhere.ns)?;
    let (path, share) = (region.path(), percent(region.share_elsewhere()?));
    Some(format!(
        "Of the work launched during {path}, {share} ran on other queues and is not in its time: \
         is its track on the right stream? If there are several, {ALL_QUEUES}."
    ))
}

/// Whether its queue ran nothing in it, though the host stayed long enough to launch work.
pub(super) fn reads_its_floor(region: &RegionStats) -> bool {
    let host = region.tally.host.without(region.tally.warm_up_host);
    let host = if host.calls > 0 {
        host
    } else {
        region.tally.host
    };
    region.method == Some(RegionMethod::Marks)
        && region.clock == Some(Clock::Span)
        && region.busy_calls() == 0
        && region.quantile(0.75).is_some_and(|most| most < FLOOR)
        && host.ns.checked_div(host.calls).map(Duration::from_nanos) >= Some(LAUNCH)
}

fn floor(regions: &[&RegionStats]) -> Option<String> {
    let empty = regions.iter().filter(|region| reads_its_floor(region));
    let region = empty.max_by_key(|region| region.tally.host.ns)?;
    let (path, host) = (region.path(), region.tally.host);
    let host = Scaled(Duration::from_nanos(host.ns / host.calls));
    Some(format!(
        "{path} reads {}, as two marks around nothing do, yet the host spent {host} in it. Its \
         work may be on another stream: {ALL_QUEUES}.",
        Scaled(region.median()?)
    ))
}

fn idle(regions: &[&RegionStats], wall_ns: u64) -> Option<String> {
    let matters = |region: &RegionStats| {
        let of_wall = region.total_ns().and_then(|ns| ratio(ns, wall_ns));
        region.idle() >= Some(ADVISED_SHARE)
            && !misses_its_work(region)
            && (region.calls() >= ADVISED_CALLS || of_wall >= Some(ADVISED_SHARE))
    };
    // Of equals the last is taken, which is the innermost.
    let (region, dry_ns) = (regions.iter().zip(dry_idle_ns(regions)))
        .filter(|(region, _)| matters(region))
        .max_by_key(|(region, _)| region.idle_ns())?;
    let cause = if Some(dry_ns) > region.idle_ns().map(|ns| ns / 2) {
        ", and ran dry: use a graph, or fewer launches"
    } else if region.launch_bound().is_some() {
        ", though work was waiting at its end: look for a wait on another queue, or very short kernels"
    } else {
        ""
    };
    let (path, share) = (region.path(), percent(region.idle()?));
    Some(format!(
        "The queue ran nothing for {share} of {path}{cause}."
    ))
}

fn launches(regions: &[&RegionStats]) -> Option<String> {
    let bound = regions.iter().filter(|region| seems_launch_bound(region));
    let region = bound.max_by_key(|region| region.total())?;
    let (path, share) = (region.path(), percent(region.launch_bound()?));
    Some(format!(
        "{path} left its queue dry in {share} of its calls: it ends in a wait, or launches hold it \
         back, or its work is on another stream. To find out on CUDA, set TIMEMARK_KERNELS=on, or \
         use a track on all queues."
    ))
}
