//! What follows from a region and its children together.

use super::{RegionStats, share_of};
use crate::tree;

/// The children of each of `regions`, which are in depth-first order.
pub(super) fn children<'a>(regions: &[&'a RegionStats]) -> Vec<Vec<&'a RegionStats>> {
    let mut children = vec![Vec::new(); regions.len()];
    let parents = tree::parents(regions.iter().map(|region| region.depth()));
    for (&region, parent) in regions.iter().zip(parents) {
        if let Some(parent) = parent {
            children[parent].push(region);
        }
    }
    children
}

/// Whether any of its calls may have run on its parent's queue, and so be part of that one's time.
pub(super) fn is_within_parent(child: &RegionStats) -> bool {
    let beside = child.tally.beside_parent.calls;
    child.calls() > 0 && (beside == 0 || beside < child.timed())
}

/// The region's time outside its children. A difference is true only if no call is missing.
pub(super) fn self_ns(region: &RegionStats, children: &[&RegionStats]) -> Option<u64> {
    let total_ns = region.total_ns()?;
    let inner = Vec::from_iter(children.iter().filter(|child| is_within_parent(child)));
    if inner.is_empty() {
        return Some(total_ns);
    }
    // Children's kernels may overlap, so a traced row's own time is no difference.
    if let Some((busy_ns, idle_ns)) = region.self_busy_ns().zip(region.self_idle_ns()) {
        return Some(busy_ns.saturating_add(idle_ns));
    }
    if region.is_partial() || !region.is_mostly_own() {
        return None;
    }
    let (mut inner_ns, mut inner_carried_ns) = (0_u64, 0_u64);
    for child in inner {
        let (tally, timed_ns) = (&child.tally, child.tally.timed().ns);
        let within = |ns| {
            share_of(
                ns,
                timed_ns.saturating_sub(tally.beside_parent.ns),
                timed_ns.max(1),
            )
        };
        let child_ns = child.total_ns().filter(|_| !child.is_partial())?;
        inner_ns = inner_ns.saturating_add(within(child_ns));
        inner_carried_ns = inner_carried_ns.saturating_add(within(tally.carried.ns));
    }
    let rest_ns = total_ns.checked_sub(inner_ns)?;
    if region.tally.carried.ns == 0 {
        return Some(rest_ns);
    }
    // An earlier window may hold children of the calls carried from it. So those calls are taken
    // to be like the ones that opened in this window.
    let own_ns = total_ns.saturating_sub(region.tally.carried.ns);
    let own_rest_ns = own_ns.saturating_sub(inner_ns.saturating_sub(inner_carried_ns));
    Some(share_of(own_rest_ns, total_ns, own_ns.max(1)).min(rest_ns))
}
