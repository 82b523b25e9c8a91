//! Counts each call once, with all its readings, into rows, histories and spans.

mod cost;
mod counter;
mod handover;
mod outcome;
mod row;
mod row_stats;
mod skipped;

pub(super) use self::cost::{Cost, Operation, Turns};
pub(super) use self::counter::Totals;
pub(super) use self::handover::{Batch, Handover, Stretch};
pub(super) use self::outcome::{Outcome, Timed, Untimed};
pub(super) use self::row_stats::RowStats;
