//! Cuts a table down to a screen.

use std::cmp::Reverse;
use std::time::Duration;

use super::{Row, Table};
use crate::tree;
use crate::units::counted;

/// `table` with at most `most` rows for people: the longest, each under its parents. If any go, a
/// note says so, and ends in `cure`.
pub fn abridged(mut table: Table, most: usize, cure: &str) -> Table {
    table.rows.retain(|row| !row.cells.is_empty());
    let count = table.rows.len();
    if count <= most {
        return table;
    }
    let parents = tree::parents(table.rows.iter().map(Row::level));
    // A heading or a remainder weighs what its parent does, and no row weighs more.
    let mut weights: Vec<Duration> = Vec::with_capacity(count);
    for (row, parent) in table.rows.iter().zip(&parents) {
        let limit = parent.map_or(Duration::MAX, |parent| weights[parent]);
        weights.push(match &row.key {
            Some((_, Some(time), _)) => limit.min(*time),
            Some((_, None, _)) => Duration::MAX.min(limit),
            None if parent.is_some_and(|parent| table.rows[parent].key.is_some()) => Duration::ZERO,
            None => limit,
        });
    }
    let mut order = Vec::from_iter(0..count);
    order.sort_by_key(|&row| Reverse(weights[row]));
    order[..most].sort_unstable();
    let kept = order[..most].iter();
    table.rows = Vec::from_iter(kept.map(|&row| std::mem::take(&mut table.rows[row])));
    let left_out = counted((count - most) as u64, "shorter row");
    table.notes.push(format!("Left out: {left_out}. {cure}."));
    table
}
