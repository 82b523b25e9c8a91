//! Times a pass by the two stamps that it carries, and a region by the passes inside it: from the
//! first one's start to the last one's end.

use std::sync::Arc;

use slab::Slab;
use timemark_core::{Error, ErrorKind, PassStamps, Stamped, Unstamped};
use timemark_report::Loss;

use super::open_call::{OpenCall, Ticket};
use super::timer::{Backlog, Reach, Timer};
use crate::host_time::{duration, nanos};
use crate::lock::lock;
use crate::profiler::calls::Call;
use crate::profiler::clocks::gap_ns;
use crate::profiler::link::Link;
use crate::profiler::totals::{Handover, Timed, Totals, Untimed};

/// A frame has many rows and calls each once, and its own work evicts them from the host's cache.
/// So several frames are counted together: after this long, or this many passes.
const POLL_INTERVAL_NS: i64 = 100_000_000;
const POLL_PASSES: u64 = 2048;

pub(crate) struct PassTimer {
    /// A pass's key is its place here.
    nodes: Slab<Node>,
    /// The ids of the open calls, which rise, with their keys.
    open: Vec<(u64, usize)>,
    /// The passes that have closed and are not settled, and those that are since.
    pending: u64,
    finished: u64,
    polled_ns: i64,
    pending_when_polled: u64,
    /// Kept for their capacity.
    settled: Vec<(u64, Result<Stamped, Unstamped>)>,
    checked: Vec<(usize, Result<Stamped, Loss>)>,
    /// A recent stamp, and its place on the host's clock.
    origin: Option<(u64, i64)>,
    error_ns: Option<i64>,
    stamps: Arc<dyn PassStamps>,
    link: Arc<Link>,
}

/// A call that is not yet counted.
struct Node {
    call: Call,
    parent: Option<usize>,
    /// What it still waits for: its own closing, its own stamps, and each call inside it.
    awaited: u32,
    own: Own,
    is_closed: bool,
    /// Why it is skipped itself, and timed only as a part of its parent.
    skipped: Option<Untimed>,
    opened_ns: i64,
    closed_ns: Option<i64>,
    /// Around all its passes so far.
    hull: Option<Stamped>,
    /// The sum of their own times.
    passes_ns: i64,
    loss: Option<Loss>,
}

/// The stamps of a call itself.
#[derive(Clone, Copy, PartialEq)]
enum Own {
    None,
    Awaited,
    Settled,
}

impl Timer for PassTimer {
    fn start(&mut self, open: &mut OpenCall, totals: &mut Totals) -> Option<Ticket> {
        let call = &open.call;
        let parent = call.parent_id.and_then(|id| self.place_of(id));
        let parent = parent.map(|at| self.open[at].1);
        let skipped = match open.too_deep {
            true => Some(Untimed::TooDeep),
            false => (!call.own.choice.is_timed()).then_some(Untimed::Unsampled),
        };
        if let (Some(why), None) = (skipped, parent) {
            if !open.too_deep {
                totals.skipped.skip(|| self.link.now_ns());
            }
            return Some(Ticket::Untimed(why));
        }
        if let Err(loss) = self.link.is_capturing() {
            if let Some(parent) = parent {
                self.nodes[parent].take_in(None, Some(loss));
            }
            return Some(Ticket::Untimed(loss.into()));
        }
        totals.skipped.time(call.own.id);
        if let Some(parent) = parent {
            self.nodes[parent].awaited += 1;
        }
        let opened_ns = self.link.now_ns();
        let key = self.nodes.insert(Node {
            call: *call,
            parent,
            awaited: 1,
            own: Own::None,
            is_closed: false,
            skipped,
            opened_ns,
            closed_ns: None,
            hull: None,
            passes_ns: 0,
            loss: None,
        });
        self.open.push((call.own.id, key));
        open.opened_ns = Some(opened_ns);
        let (key, stamped) = (key as u32, None);
        Some(Ticket::Pass { key, stamped })
    }

    fn stop(&mut self, open: &mut OpenCall, totals: &mut Totals) {
        let call = &open.call;
        let (key, stamped) = match open.ticket {
            Ticket::Pass { key, stamped } => (key as usize, stamped),
            Ticket::Untimed(why) => return totals.count(call, &Err(why), None),
            _ => return,
        };
        if let Some(at) = self.place_of(call.own.id) {
            self.open.remove(at);
        }
        let node = &mut self.nodes[key];
        (node.call, node.is_closed) = (*call, true);
        match stamped {
            // A pass closes before it is recorded, so its host time would say nothing.
            None => node.closed_ns = Some(self.link.now_ns()),
            Some(Err(loss)) => node.take_in(None, Some(loss)),
            Some(Ok(())) if node.own == Own::Settled => {}
            Some(Ok(())) => {
                node.own = Own::Awaited;
                self.pending += 1;
                return;
            }
        }
        self.release(key, totals);
    }

    fn is_due(&self, now_ns: i64) -> bool {
        self.pending >= self.pending_when_polled + POLL_PASSES
            || self.pending > 0 && now_ns - self.polled_ns >= POLL_INTERVAL_NS
    }

    fn poll(&mut self, now_ns: i64, reach: Reach, totals: &mut Totals) -> bool {
        if reach == Reach::Replays {
            return false;
        }
        self.polled_ns = now_ns;
        if !self.link.is_lost() {
            self.read(totals);
        }
        if self.link.is_lost() {
            let awaited = (self.nodes.iter()).filter(|(_, node)| node.own == Own::Awaited);
            for key in Vec::from_iter(awaited.map(|(key, _)| key)) {
                self.settle(key, Err(Loss::DeviceLost), totals);
            }
        }
        self.pending_when_polled = self.pending;
        false
    }

    fn backlog(&self) -> Backlog {
        let mut nodes = self.nodes.iter().map(|(_, node)| node);
        let awaited = nodes.find(|node| node.own == Own::Awaited);
        Backlog {
            finished: self.finished,
            pending: self.pending,
            oldest: awaited.map(|node| node.call.own.row),
            progress: self.finished,
            ..Backlog::default()
        }
    }

    fn earliest_ns(&self) -> Option<i64> {
        let closed = self.nodes.iter().filter(|(_, node)| node.is_closed);
        closed.map(|(_, node)| node.opened_ns).min()
    }

    fn hand_over(&mut self, _: &mut Totals, handover: &mut Handover) {
        let closed = self.nodes.iter().filter(|(_, node)| node.is_closed);
        closed.for_each(|(_, node)| handover.add_pending(&node.call));
        handover.add_alignment_error(self.error_ns.take());
    }

    /// The nodes stay, since the backend still holds their keys.
    fn abandon_pending(&mut self, reason: Loss, totals: &mut Totals) {
        for (_, node) in self.nodes.iter_mut().filter(|(_, node)| node.is_closed) {
            totals.count(&node.call, &Err(reason.into()), None);
            node.call.is_cancelled = true;
        }
    }
}

impl PassTimer {
    pub(crate) fn new(link: Arc<Link>, stamps: Arc<dyn PassStamps>) -> Self {
        Self {
            nodes: Slab::new(),
            open: Vec::new(),
            pending: 0,
            finished: 0,
            polled_ns: link.now_ns(),
            pending_when_polled: 0,
            settled: Vec::new(),
            checked: Vec::new(),
            origin: None,
            error_ns: None,
            stamps,
            link,
        }
    }

    fn place_of(&self, id: u64) -> Option<usize> {
        self.open.binary_search_by_key(&id, |open| open.0).ok()
    }

    fn read(&mut self, totals: &mut Totals) {
        self.stamps.read(&mut self.settled);
        if self.settled.is_empty() {
            return;
        }
        let (link, now_ns) = (&*self.link, self.link.now_ns());
        let mut checked = std::mem::take(&mut self.checked);
        for (key, stamped) in self.settled.drain(..) {
            let Some(node) = self.nodes.get(key as usize) else {
                continue;
            };
            let stamped = stamped.and_then(|stamped| node.validate(stamped, link, now_ns));
            let stamped = stamped.map_err(|why| match node.call.is_cancelled {
                true => Loss::NotRun,
                false => link.lose(why),
            });
            checked.push((key as usize, stamped));
        }
        self.align(&checked, now_ns);
        for (key, stamped) in checked.drain(..) {
            self.settle(key, stamped, totals);
        }
        self.checked = checked;
    }

    /// Places all the passes of a batch at once, so that they keep their distances.
    fn align(&mut self, batch: &[(usize, Result<Stamped, Loss>)], now_ns: i64) {
        let mut passes = (batch.iter()).filter_map(|(key, it)| Some((*key, it.ok()?)));
        let Some((_, first)) = passes.clone().next() else {
            return;
        };
        let (stamp, mut from_ns, mut to_ns) = (first.start_ns(), i64::MIN, i64::MAX);
        passes.by_ref().for_each(|(key, pass)| {
            if let Some(start_ns) = gap_ns(stamp, pass.start_ns()) {
                from_ns = from_ns.max(self.nodes[key].opened_ns - start_ns);
                to_ns = to_ns.min(now_ns - start_ns - length_ns(pass));
            }
        });
        let (at_ns, error_ns) = lock(&self.link.context.passes).locate(stamp, from_ns, to_ns);
        self.origin = Some((stamp, at_ns));
        self.error_ns = self.error_ns.max(Some(error_ns));
    }

    fn settle(&mut self, key: usize, stamped: Result<Stamped, Loss>, totals: &mut Totals) {
        let Some(node) = self.nodes.get_mut(key) else {
            return;
        };
        node.take_in(stamped.ok(), stamped.err());
        node.passes_ns += stamped.map_or(0, length_ns);
        if std::mem::replace(&mut node.own, Own::Settled) == Own::Awaited {
            (self.pending, self.finished) = (self.pending - 1, self.finished + 1);
            self.release(key, totals);
        }
    }

    /// Ends one of a call's waits. After the last it is counted, which ends one of its parent's.
    fn release(&mut self, mut key: usize, totals: &mut Totals) {
        loop {
            self.nodes[key].awaited -= 1;
            if self.nodes[key].awaited > 0 {
                return;
            }
            let node = self.nodes.remove(key);
            if !node.call.is_cancelled {
                totals.count(&node.call, &self.outcome(&node), None);
            }
            let Some(parent) = node.parent else { return };
            let loss = node.loss.filter(|_| !node.call.is_cancelled);
            self.nodes[parent].take_in(node.hull, loss);
            self.nodes[parent].passes_ns += node.passes_ns;
            key = parent;
        }
    }

    fn outcome(&self, node: &Node) -> Result<Timed, Untimed> {
        if let Some(why) = node.skipped.or(node.loss.map(Untimed::Lost)) {
            return Err(why);
        }
        let hull = node.hull.ok_or_else(|| self.link.lose(no_pass()))?;
        // Its passes may each be true, and the clock have started again between them.
        let ns = length_ns(hull);
        if node.closed_ns.is_some() {
            let whole = node.validate(hull, &self.link, self.link.now_ns());
            whole.map_err(|why| self.link.lose(why))?;
        }
        let end_ns = (self.origin).and_then(|(stamp, ns)| Some(ns + gap_ns(stamp, hull.end_ns())?));
        // A longer gap may be the host's, or work that has no stamps.
        let gapless =
            ns - node.passes_ns <= (ns / 10).max(nanos(self.link.queue.info().dry_delay()));
        Ok(Timed {
            ns,
            end_ns: end_ns.map(|end_ns| end_ns.max(node.opened_ns + ns)),
            host_ns: node.closed_ns.map(|closed_ns| (node.opened_ns, closed_ns)),
            launch_bound: gapless.then_some(false),
            ..Timed::default()
        })
    }
}

impl Node {
    fn take_in(&mut self, pass: Option<Stamped>, loss: Option<Loss>) {
        let around = |a: Stamped, b: Stamped| {
            Stamped::new(a.start_ns().min(b.start_ns()), a.end_ns().max(b.end_ns()))
        };
        self.hull = self.hull.into_iter().chain(pass).reduce(around);
        self.loss = self.loss.or(loss);
    }

    fn validate(&self, pass: Stamped, link: &Link, now_ns: i64) -> Result<Stamped, Unstamped> {
        if pass.end_ns() < pass.start_ns() {
            return Err(Error::new(ErrorKind::Reversed, "the end ran first").into());
        }
        let host_saw = duration(now_ns - self.opened_ns);
        link.queue.validate(duration(length_ns(pass)), host_saw)?;
        Ok(pass)
    }
}

fn length_ns(pass: Stamped) -> i64 {
    (pass.end_ns() - pass.start_ns()).min(1 << 60) as i64
}

#[cold]
fn no_pass() -> Unstamped {
    let message = "a region held no timed pass, and this device stamps nothing else; time a pass \
                   inside it, or cancel it";
    Unstamped::NotRun(Error::new(ErrorKind::Misuse, message))
}
