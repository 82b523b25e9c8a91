//! Which ranks changed for good, and since when.

use std::cmp::Reverse;

use super::ByRank;
use crate::units::counted;

/// The most regions that the notes list.
const LISTED: usize = 8;

pub(super) fn notes(grid: &ByRank) -> Vec<String> {
    let changed = grid.in_order().into_iter().filter_map(|index| {
        let changes = grid.ranks.iter().filter_map(|rank| {
            let cell = rank.cells.get(&index)?;
            Some((cell.total_ns, &rank.member.name, cell.change?))
        });
        let others = changes.clone().count().checked_sub(1)?;
        let (total_ns, rank, change) = changes.min_by_key(|&(total_ns, ..)| Reverse(total_ns))?;
        let others = match others {
            0 => String::new(),
            _ => format!(
                " It changed on {} too.",
                counted(others as u64, "other rank")
            ),
        };
        let path = &grid.regions[index].path;
        Some((total_ns, format!("On {rank}, {path} is {change}.{others}")))
    });
    let mut changed = Vec::from_iter(changed);
    changed.sort_by_key(|&(total_ns, _)| Reverse(total_ns));
    let more = changed.len().saturating_sub(LISTED) as u64;
    let more = (more > 0).then(|| {
        let regions = counted(more, "more region");
        format!("{regions} changed; see show --by-rank --format csv.")
    });
    let listed = changed.into_iter().take(LISTED).map(|(_, note)| note);
    listed.chain(more).collect()
}
