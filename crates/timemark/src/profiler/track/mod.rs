//! What tracks record. A track is a name, rows and nesting, and a lane is one queue.
//!
//! All that a region changes lies in its lane, so that opening or closing it takes one lock. The
//! tracks of one queue share that lane, and each has a seat in it.

mod blind;
mod cost;
mod lane;
mod open_calls;
mod record;
mod recorder;
mod row_stats;
mod rows;
mod totals;
mod watched;

pub(super) use self::lane::{Lane, Ready};
pub(super) use self::record::{Frame, Key, OpenCall, Parent, Request};
pub(super) use self::row_stats::RowStats;
pub(super) use self::totals::{Batch, Handover, Stretch, Then};
pub(super) use self::watched::Watched;
