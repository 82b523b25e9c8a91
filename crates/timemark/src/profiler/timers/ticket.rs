use timemark_core::{AsCommand, Command, Error, ErrorKind, Result, Unstamped};
use timemark_report::Loss;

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
    Pass(PassTicket),
}

pub(crate) struct PassTicket {
    pub(super) key: usize,
    pub(super) opened_ns: i64,
    /// Whether it got its stamps, if it is a pass itself.
    pub(super) stamped: Option<Result<(), Loss>>,
}

impl Ticket {
    /// When it opened, if its span will lie after that.
    #[inline(always)]
    pub(crate) fn opened_ns(&self) -> Option<i64> {
        match self {
            Self::Host { opened_ns, .. } | Self::Traced { opened_ns } => Some(*opened_ns),
            Self::Marks(marks) => Some(marks.opened_ns),
            Self::Pass(pass) => Some(pass.opened_ns),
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
            Self::Pass(pass) => Some(pass.opened_ns),
            Self::Untimed(_) | Self::Graph { .. } => None,
        }
    }

    /// Has `reserve` give stamps to a call that can be a pass, and is none yet.
    #[inline]
    pub(crate) fn as_pass<T>(
        &mut self,
        link: &Link,
        reserve: impl FnOnce(u64) -> Result<T, Unstamped>,
    ) -> Option<T> {
        match self {
            Self::Pass(pass) if pass.stamped.is_none() => {
                let stamps = reserve(pass.key as u64).map_err(|why| link.lose(why));
                pass.stamped = Some(stamps.as_ref().map(drop).map_err(|loss| *loss));
                stamps.ok()
            }
            _ => None,
        }
    }

    pub(crate) fn attach<C: Command>(&mut self, command: &impl AsCommand<C>) -> Result<()> {
        match self {
            Self::Marks(marks) => {
                (marks.commands.get_or_insert_default()).attach(command.as_command())
            }
            Self::Host { .. } | Self::Traced { .. } | Self::Pass(_) => Err(Error::new(
                ErrorKind::Misuse,
                "a command was attached on a track with no queue; attach it on its queue's track",
            )),
            Self::Untimed(_) | Self::Graph { .. } => Ok(()),
        }
    }
}
