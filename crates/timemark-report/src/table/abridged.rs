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
    let has_time = |row: &Row| matches!(row.key, Some((_, Some(_), _)));
    let mut holds_time = Vec::from_iter(table.rows.iter().map(has_time));
    for (row, parent) in parents.iter().enumerate().rev() {
        if let Some(parent) = *parent {
            holds_time[parent] |= holds_time[row];
        }
    }
    // No row weighs more than its parent. Within a region, what has no time weighs nothing.
    let mut weights: Vec<Duration> = Vec::with_capacity(count);
    for ((row, parent), holds_time) in table.rows.iter().zip(&parents).zip(holds_time) {
        let is_nested = parent.is_some_and(|parent| table.rows[parent].key.is_some());
        let limit = parent.map_or(Duration::MAX, |parent| weights[parent]);
        weights.push(match &row.key {
            Some((_, Some(time), _)) => limit.min(*time),
            Some(_) if holds_time => limit,
            _ if is_nested => Duration::ZERO,
            _ => limit,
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
