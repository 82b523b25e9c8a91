//! What is known of a call before its time is.

use super::watched::Watched;
use crate::kernels::Watch;
use crate::profiler::names::RowId;
use crate::profiler::sampling::Choice;
use crate::profiler::timer::{Opened, Outcome, Timed, Untimed};

/// What a call hands down to those that open inside it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Frame {
    pub(crate) id: u64,
    pub(crate) thread: u64,
    pub(crate) tag: Option<u64>,
    pub(super) row: RowId,
    /// 1 at the top.
    pub(super) depth: u32,
    pub(super) lane: u64,
    pub(super) choice: Choice,
}

/// What a timer keeps for a call, and hands back with its time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Record {
    pub(crate) frame: Frame,
    /// Bytes, floating-point operations and items.
    pub(crate) work: [u64; 3],
    pub(super) parent: Option<u64>,
    pub(super) beside_parent: bool,
    /// It opened inside the user's callback.
    pub(super) in_callback: bool,
    /// The number of the window in which it opened.
    pub(super) window: u32,
    pub(super) seat: u32,
}

/// A call's record, and its watch if kernel times were on.
pub(super) type Recorded = (Record, Option<Watch<Watched>>);

/// Asks for the kernels of a call that has a span, and no busy time from elsewhere.
#[inline]
pub(super) fn await_kernels((record, watch): &Recorded, outcome: &Outcome) {
    if let Some(watch) = watch
        && let &Ok(Timed {
            ns,
            end_ns,
            busy_ns: None,
            ..
        }) = outcome
    {
        watch.finish(Watched {
            row: record.frame.row,
            lane: record.frame.lane,
            apart: record.frame.choice.apart,
            work: record.work,
            ns,
            end_ns,
        });
    }
}

/// Where a new call goes in the tree.
#[derive(Clone, Copy)]
pub(crate) enum Parent<'a> {
    /// Inside the innermost call that its thread has open in this seat.
    Innermost,
    Given(Option<&'a Frame>),
}

/// A call that is to open, or to close.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) seat: u32,
    pub(crate) name: &'a str,
    pub(crate) thread: u64,
    /// Whether the thread's later calls in this seat open inside it.
    pub(crate) nests: bool,
}

/// Where a lane keeps the record of an open call.
pub(crate) type Key = u32;

/// What an open call needs outside its lane's lock. It is filled in where it lies.
#[derive(Default)]
pub(crate) struct OpenCall {
    pub(crate) key: Key,
    /// The one that opened it.
    pub(crate) thread: u64,
    /// `None` once it has closed.
    pub(super) timer: Option<Timer>,
    pub(super) marks: Option<Opened>,
}

#[derive(Clone, Copy)]
pub(super) enum Timer {
    Host,
    Marks,
    Graph { ring: u32 },
    Untimed(Untimed),
}

impl OpenCall {
    #[inline(always)]
    pub(crate) fn is_open(&self) -> bool {
        self.timer.is_some()
    }
}
