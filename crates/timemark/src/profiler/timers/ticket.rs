use timemark_core::{AsCommand, Command, Error, ErrorKind, Result};

use super::placed::Marks;
use super::tracing::Tracing;
use crate::profiler::link::Link;
use crate::profiler::totals::Untimed;

/// What an open call carries for its timer, and what is done with that outside the lane's lock.
pub(crate) enum Ticket {
    Untimed(Untimed),
    Host { opened_ns: i64, closed_ns: i64 },
    Marks(Marks),
    Graph { ring: usize },
    Traced { opened_ns: i64 },
}

impl Ticket {
    /// When it opened, if its span will lie after that.
    #[inline(always)]
    pub(crate) fn opened_ns(&self) -> Option<i64> {
        match self {
            Self::Host { opened_ns, .. } | Self::Traced { opened_ns } => Some(*opened_ns),
            Self::Marks(marks) => Some(marks.opened_ns),
            Self::Untimed(_) | Self::Graph { .. } => None,
        }
    }

    #[inline(always)]
    pub(crate) fn place_start(&mut self, link: &Link, tracing: &Tracing) {
        if let Self::Marks(marks) = self {
            marks.place_start(link, tracing);
        }
    }

    /// Ends a call that `thread` opened. Returns about the time, if it is a good one for upkeep.
    #[inline(always)]
    pub(crate) fn place_end(&mut self, link: &Link, thread: u64) -> Option<i64> {
        match self {
            Self::Host { closed_ns, .. } => {
                *closed_ns = link.now_ns();
                None
            }
            Self::Marks(marks) => marks.place_end(link, thread),
            Self::Traced { opened_ns } => Some(*opened_ns),
            Self::Untimed(_) | Self::Graph { .. } => None,
        }
    }

    pub(crate) fn attach<C: Command>(&mut self, command: &impl AsCommand<C>) -> Result<()> {
        match self {
            Self::Marks(marks) => {
                (marks.commands.get_or_insert_default()).attach(command.as_command())
            }
            Self::Host { .. } | Self::Traced { .. } => Err(Error::new(
                ErrorKind::Misuse,
                "a command was attached on a track with no queue; attach it on its queue's track",
            )),
            Self::Untimed(_) | Self::Graph { .. } => Ok(()),
        }
    }
}
