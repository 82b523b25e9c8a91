//! CUPTI. The library is also installed under CUPTI's name, so that the two share their state.
//!
//! As CUPTI 13 does, it keeps a buffer for each thread, holds a buffer back while any of its work
//! is in flight, and reports half of a graph's nodes on a stream of its own. A replay with records
//! off spoils those of the last recorded one, unless they have been handed back. Turning records
//! on before `cuInit` is a violation.
//!
//! `cuptiFinalize` is a violation wherever the real one has destroyed a context, or is not known
//! to be safe: see `leaving`.
//!
//! | Setting | Effect |
//! |---|---|
//! | `OTHER_TOOL` | Another tool has subscribed. Above 1, it keeps a buffer, and lets go at a `cuptiFinalize`. |
//! | `DROP_RECORDS` | While it is above 0, records are counted as dropped. |
//! | `STEAL_RECORDS` | While it is above 0, records go to another tool, and nothing says so. |
//! | `CUPTI_CLOCK_SKIP_S` | Added to CUPTI's clock, as when the system's time is set. |
//! | `FIRST_CORRELATION` | Added to the number of every call. |
//! | `RECORDS_PER_KERNEL` | Reports each kernel as that many in a row, for tests of volume. |
//!
//! It adds the counts `records` and `cupti`, which is 1 while CUPTI is in the process, and
//! a subscriber is `live`. No call of CUPTI's has a number.

mod activity;
mod callbacks;
mod leaving;
mod record;

use std::ffi::{c_char, c_int};

use timemark_sim::{fails, now, setting};

pub(crate) use self::activity::{launching, replaying, traced};
pub(crate) use self::callbacks::{Change, changed, graph_changed, heard, number_call};
pub(crate) use self::record::Work;
use crate::context::Context;
use crate::status::{Fault, Handle, Result, give};
use crate::stream::Stream;

/// CUPTI's clock counts from 1970.
fn clock_at_start_ns() -> u64 {
    1_700_000_000_000_000_000 + (setting("CUPTI_CLOCK_SKIP_S").unwrap_or(0.0) * 1e9) as u64
}

fn call(name: &str, body: impl FnOnce() -> Result) -> c_int {
    leaving::enter();
    let result = if fails(name) {
        Err(Fault::UNKNOWN)
    } else {
        body()
    };
    result.err().map_or(0, Fault::code)
}

/// Exports each function under its own name, through [`call`].
macro_rules! exports {
    ($($function:tt)*) => { timemark_sim::exports!($crate::cupti::call; $($function)*); };
}
use exports;

exports! {
    fn cuptiGetResultString(_status: c_int, text: Option<&mut *const c_char>) {
        give(text, c"the stand-in for CUPTI refused".as_ptr())
    }

    fn cuptiGetVersion(version: Option<&mut u32>) {
        give(version, if cfg!(feature = "recent") { 130_001 } else { 18 })
    }

    fn cuptiGetTimestamp(ns: Option<&mut u64>) {
        give(ns, clock_at_start_ns() + now().as_nanos() as u64)
    }

    fn cuptiGetDeviceId(context: Handle, id: Option<&mut c_int>) {
        if context.is_null() {
            return Err(Fault::INVALID_VALUE);
        }
        give(id, Context::get(context)?.device)
    }

    fn cuptiGetStreamIdEx(context: Handle, stream: Handle, _per_thread: u8, id: Option<&mut u32>) {
        let stream = Stream::get(stream)?;
        if !context.is_null() {
            Context::get(context)?.require_same(&stream.context)?;
        }
        give(id, stream.id)
    }

    fn cuptiGetGraphNodeId(node: Handle, id: Option<&mut u64>) {
        give(id, node.addr() as u64)
    }
}
