//! A call while it is open.

use timemark_core::{AsCommand, Command, Error, ErrorKind, Result, Unstamped};
use timemark_report::Loss;

use super::placed::{Marks, State};
use crate::profiler::calls::{Call, Parent};
use crate::profiler::link::Link;
use crate::profiler::totals::Untimed;

/// It is large, so it is filled in where it lies, and used again for a later call.
#[derive(Default)]
pub(crate) struct OpenCall {
    pub(crate) call: Call,
    pub(crate) parent: Parent,
    pub(crate) mode: Mode,
    /// The number of its route.
    pub(crate) track: u64,
    /// Its key in its lane's list of open calls, if it is in that, and which timer there took it.
    pub(crate) key: Option<usize>,
    pub(crate) timer: Option<u8>,
    pub(crate) ticket: Ticket,
    /// When it opened, if its span will lie after that.
    pub(crate) opened_ns: Option<i64>,
    /// When it closed, if the host's clock times it.
    pub(super) closed_ns: i64,
    pub(crate) marks: Marks,
    /// It opens where its timer's last call closed, or another may open where it closes.
    pub(crate) joins: bool,
    /// It is too deep to be timed. Only passes are given such a call, which its parent needs.
    pub(crate) too_deep: bool,
    /// It may differ from the call that its timer started on, as by its name or its work.
    pub(crate) is_changed: bool,
    /// Its lane has more to do for it, and for others like it, than to count it.
    pub(crate) needs_lane: bool,
    /// The count of changes, if the calls after it may follow it for as long as that holds.
    pub(crate) usual_until: u64,
    /// The window that the last reset began.
    pub(crate) reset_window: u32,
}

/// What a call is to the thread that opens it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Mode {
    /// Nothing: its parent is given.
    #[default]
    Detached,
    /// It is the parent of the thread's later calls.
    Nested,
    /// As `Nested`, and no guard will close it.
    Begun,
}

/// What a timer needs to know again when a call closes. It fits a register.
#[derive(Clone, Copy)]
pub(crate) enum Ticket {
    Untimed(Untimed),
    Host,
    Marks,
    Traced,
    Graph {
        ring: u32,
    },
    Pass {
        key: u32,
        /// Whether it got its stamps, if it is a pass itself.
        stamped: Option<Result<(), Loss>>,
    },
}

impl Default for Ticket {
    fn default() -> Self {
        Self::Untimed(Untimed::Unsampled)
    }
}

impl Ticket {
    /// Has `reserve` give stamps to a call that can be a pass, and is none yet.
    #[inline]
    pub(crate) fn as_pass<T>(
        &mut self,
        link: &Link,
        reserve: impl FnOnce(u64) -> Result<T, Unstamped>,
    ) -> Option<T> {
        match self {
            Self::Pass { key, stamped } if stamped.is_none() => {
                let stamps = reserve((*key).into()).map_err(|why| link.lose(why));
                *stamped = Some(stamps.as_ref().map(drop).map_err(|loss| *loss));
                stamps.ok()
            }
            _ => None,
        }
    }
}

impl OpenCall {
    /// Its call, to be changed.
    #[inline]
    pub(crate) fn change(&mut self) -> &mut Call {
        (self.is_changed, self.usual_until) = (true, 0);
        &mut self.call
    }

    /// Notes that it closes. Returns about the time, if it is a good one for upkeep.
    #[inline(always)]
    pub(crate) fn note_end(&mut self, link: &Link) -> Option<i64> {
        match self.ticket {
            Ticket::Host => {
                self.closed_ns = link.now_ns();
                None
            }
            Ticket::Marks => {
                let pair = self.marks.0.as_ref()?;
                matches!(pair.state, State::Closed).then_some(pair.closed_ns)
            }
            _ => self.opened_ns,
        }
    }

    pub(crate) fn attach<C: Command>(&mut self, command: &impl AsCommand<C>) -> Result<()> {
        match (self.ticket, &mut self.marks.0) {
            (_, Some(marks)) => {
                (marks.commands.get_or_insert_default()).attach(command.as_command())
            }
            (Ticket::Untimed(_) | Ticket::Graph { .. }, _) => Ok(()),
            _ => Err(Error::new(
                ErrorKind::Misuse,
                "a command was attached on a track with no queue; attach it on its queue's track",
            )),
        }
    }
}
