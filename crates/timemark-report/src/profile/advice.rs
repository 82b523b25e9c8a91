//! The notes that say why a queue was idle. Each is for the worst region only: the rest have
//! their figures in the table.

use super::{RegionStats, family};
use crate::tree;
use crate::units::{percent, ratio};

/// A region gets advice from this share of idle time, or of launch-bound calls.
const ADVISED_SHARE: f64 = 0.25;
/// Work that is done only a few times, such as an upload, is not worth advice.
const ADVISED_CALLS: u64 = 10;

pub(super) fn of(regions: &[&RegionStats], wall_ns: u64) -> impl Iterator<Item = String> {
    let notes = [
        elsewhere(regions),
        idle(regions, wall_ns),
        launches(regions),
    ];
    notes.into_iter().flatten()
}

fn ran_dry(region: &RegionStats) -> bool {
    region.launch_bound() >= Some(ADVISED_SHARE)
}

fn idle_ns(region: &RegionStats) -> Option<u64> {
    Some((region.idle()? * region.total_ns()? as f64) as u64)
}

/// Each region's idle time on a dry queue. It may end on a full one, after parts that ran it dry.
fn dry_idle_ns(regions: &[&RegionStats]) -> Vec<u64> {
    let parents = tree::parents(regions.iter().map(|region| region.depth()));
    let mut dry_ns = vec![0_u64; regions.len()];
    for (index, parent) in parents.into_iter().enumerate().rev() {
        if ran_dry(regions[index]) {
            dry_ns[index] = idle_ns(regions[index]).unwrap_or(0);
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
         is its track on the right stream?"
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
        .max_by_key(|(region, _)| idle_ns(region))?;
    let cause = if Some(dry_ns) > idle_ns(region).map(|ns| ns / 2) {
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
         back. To find out, turn on profiler.time_kernels (CUDA), or benchmark its work."
    ))
}
