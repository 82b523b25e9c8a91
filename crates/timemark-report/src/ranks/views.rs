//! A job's kernels and history, as means over its ranks.

use super::roll::Roll;
use super::{Spread, table};
use crate::profile::cells::Scale;
use crate::profile::section::Section;
use crate::{Table, View};

/// `groups` gives the regions of each track name, or all of them under no name.
pub(super) fn of<'a>(
    roll: &Roll,
    groups: Vec<(Option<&'a str>, Vec<&'a Spread>)>,
    view: View,
) -> Table {
    let steps = roll.steps().unwrap_or(0);
    let section = |&(track, ref spreads): &(Option<&'a str>, Vec<&'a Spread>)| {
        let regions = spreads.iter().map(|&spread| {
            let members = spread.members();
            (spread.stats(), Scale { steps, members })
        });
        Section {
            heading: track.map(str::to_owned),
            track,
            device: None,
            regions: regions.collect(),
        }
    };
    let Some(mut table) = view.table(&Vec::from_iter(groups.iter().map(section))) else {
        return table::of(roll, groups);
    };
    table.title = roll.title();
    table.about = roll.about();
    table.notes.push(
        match view {
            View::OverTime => {
                "Times are means over the ranks; show --by-rank tells when each changed."
            }
            _ => "Times are means over the ranks, and calls are sums.",
        }
        .to_owned(),
    );
    table.notes.extend(roll.notes());
    table
}
