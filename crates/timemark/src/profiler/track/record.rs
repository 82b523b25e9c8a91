//! What is known of a call before its time is.

use std::sync::{Mutex, PoisonError};

use timemark_core::{AsCommand, Command, Error, ErrorKind};

use super::watched::Watched;
use crate::kernels::Watch;
use crate::profiler::link::Link;
use crate::profiler::names::RowId;
use crate::profiler::sampling::Choice;
use crate::profiler::timer::{Commands, Opened, Outcome, Timed, Untimed};

/// What a call hands down to those that open inside it.
#[derive(Clone, Copy)]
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
#[derive(Clone, Copy)]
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
pub(crate) enum Parent {
    /// Inside the innermost call that its thread has open in this seat.
    Innermost,
    Given(Option<Frame>),
}

/// A call that is to open.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) seat: u32,
    pub(crate) name: &'a str,
    pub(crate) thread: u64,
    /// Whether the thread's later calls in this seat open inside it.
    pub(crate) nests: bool,
}

/// A call that has not closed.
pub(crate) struct OpenCall {
    pub(crate) record: Record,
    pub(crate) parent: Option<Frame>,
    /// `None` if there was no room for it: then it is already counted.
    pub(super) key: Option<u32>,
    pub(super) start: Start,
    /// Never locked: the mutex only makes a region `Sync`, whatever its commands are.
    pub(super) commands: Option<Box<Mutex<Commands>>>,
    pub(super) watch: Option<Watch<Watched>>,
}

/// What its timer needs to stop.
pub(super) enum Start {
    Host { opened_ns: i64 },
    Marks(Opened),
    Graph { ring: usize },
    Untimed(Untimed),
}

impl OpenCall {
    pub(crate) fn attach<C: Command>(&mut self, link: &Link, command: &impl AsCommand<C>) {
        let attached = match self.start {
            Start::Marks(_) => (self.commands.get_or_insert_default().get_mut())
                .unwrap_or_else(PoisonError::into_inner)
                .attach(command.as_command()),
            Start::Host { .. } => Err(Error::new(
                ErrorKind::Misuse,
                "a command was attached on a host track; attach it on its queue's track",
            )),
            Start::Graph { .. } | Start::Untimed(_) => Ok(()),
        };
        _ = link.checked(attached);
    }

    #[inline]
    pub(super) fn take_commands(&mut self) -> Option<Box<Commands>> {
        let commands = self.commands.take()?.into_inner();
        Some(Box::new(commands.unwrap_or_else(PoisonError::into_inner)))
    }
}
