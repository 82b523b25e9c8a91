//! Times a call by the host's own clock, so it is finished as soon as it closes.

use std::sync::Arc;

use super::open_call::{OpenCall, Ticket};
use super::timer::Timer;
use crate::profiler::link::Link;
use crate::profiler::totals::{Timed, Totals};

pub(crate) struct HostTimer {
    last_closed_ns: i64,
    link: Arc<Link>,
}

impl HostTimer {
    pub(crate) fn new(link: Arc<Link>) -> Self {
        let last_closed_ns = 0;
        Self {
            last_closed_ns,
            link,
        }
    }
}

impl Timer for HostTimer {
    fn start(&mut self, open: &mut OpenCall, _: &mut Totals) -> Option<Ticket> {
        open.call.own.choice.is_timed().then(|| {
            open.opened_ns = Some(match open.joins {
                true => self.last_closed_ns,
                false => self.link.now_ns(),
            });
            Ticket::Host
        })
    }

    fn stop(&mut self, open: &mut OpenCall, totals: &mut Totals) {
        if let (Some(opened_ns), closed_ns) = (open.opened_ns, open.closed_ns) {
            self.last_closed_ns = closed_ns;
            let timed = Timed {
                ns: closed_ns - opened_ns,
                end_ns: Some(closed_ns),
                host_ns: Some((opened_ns, closed_ns)),
                ..Timed::default()
            };
            totals.count(&open.call, &Ok(timed), None);
        }
    }
}
