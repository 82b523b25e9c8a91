//! Times a call by what it launched, on any queue, and by the time that the device waited for it.
//!
//! A region only writes to the `journal`. The rest happens as the tracer delivers, mostly on a
//! thread of the vendor's:
//!
//! ```text
//! account     takes the journal and the activities, and counts the calls that are over
//!   history   which call each thread had open, and when
//!   tree      the calls that are not over, and what is charged to them
//!   replays   the regions of captured graphs
//!   delay     how much of the tracing the program felt
//! ```

mod account;
mod collectives;
mod delay;
mod history;
mod journal;
mod replays;
mod tree;

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use timemark_core::{Activity, Capture, Error, Moment, Result, TraceSink};
use timemark_report::Loss;

use self::account::Account;
use self::journal::{Event, Journal};
use super::open_call::{OpenCall, Ticket};
use super::timer::{Backlog, Reach, Timer};
use super::tracing::{Listener, Tracing};
use crate::lock::{lock, try_lock};
use crate::profiler::calls::RowId;
use crate::profiler::link::Link;
use crate::profiler::shared::Shared;
use crate::profiler::totals::{Handover, Totals};
use crate::thread;

/// Events that make a flush worth its cost, however soon after the last.
const FULL_JOURNAL: usize = 1 << 14;

/// The calls of the tracks of one name.
#[derive(Clone)]
pub(crate) struct TracedTimer {
    journal: Arc<Journal>,
    books: Arc<Books>,
    tracing: Arc<Tracing>,
    shared: Arc<Shared>,
    link: Arc<Link>,
}

/// The account's lock is taken from inside the driver, so it is never held across a driver call.
struct Books {
    journal: Arc<Journal>,
    account: Mutex<Account>,
    /// When the tracer last delivered.
    delivered_ns: AtomicI64,
    link: Arc<Link>,
}

impl TracedTimer {
    /// Starts a tracer for the tracks under `root`, which have the lane of that id.
    pub(crate) fn start(
        shared: &Arc<Shared>,
        link: &Arc<Link>,
        (root, lane): (RowId, u64),
    ) -> Result<(Self, Arc<Tracing>)> {
        let journal = Arc::new(Journal::new(shared.clone(), link.clone()));
        let account = Account::new(shared, link, journal.clone(), (root, lane));
        let account = Mutex::new(account);
        let books = Arc::new(Books {
            journal,
            account,
            delivered_ns: i64::MIN.into(),
            link: link.clone(),
        });
        let tracing = Arc::new(Tracing::new(shared.clone(), books.clone()));
        books.cut();
        books.set_ours(true);
        tracing.start(&link.queue)?;
        books.set_ours(false);
        let timer = Self {
            journal: books.journal.clone(),
            books,
            tracing: tracing.clone(),
            shared: shared.clone(),
            link: link.clone(),
        };
        Ok((timer, tracing))
    }

    /// Writes that a call opens. One that sampling skips is written too: it may be in a capture, or
    /// launch a replay.
    #[inline(always)]
    pub(crate) fn open(&self, open: &mut OpenCall) {
        let choice = open.call.own.choice;
        if choice.is_timed() && !choice.between {
            self.tracing.resume();
        }
        open.opened_ns = Some(self.journal.open(&mut open.call).ns);
        (open.timer, open.ticket) = (Some(0), Ticket::Traced);
    }

    #[inline(always)]
    pub(crate) fn close(&self, open: &OpenCall) {
        let call = &open.call;
        let waiting = match open.is_changed {
            true => self.journal.write(Event::CloseChanged, Some(call)),
            false => self.journal.write(Event::Close(call.own.id), None),
        };
        if waiting >= FULL_JOURNAL {
            self.tracing.hurry();
        }
    }
}

impl Timer for TracedTimer {
    fn start(&mut self, open: &mut OpenCall, _: &mut Totals) -> Option<Ticket> {
        if open.call.own.choice.is_only_counted() {
            return None;
        }
        if self.link.is_forgotten() {
            return Some(Ticket::Untimed(self.link.refuse_forgotten().into()));
        }
        self.open(open);
        Some(open.ticket)
    }

    fn stop(&mut self, open: &mut OpenCall, totals: &mut Totals) {
        let call = &open.call;
        match open.ticket {
            Ticket::Untimed(why) => totals.count(call, &Err(why), None),
            _ if self.link.is_forgotten() => {
                totals.count(call, &Err(self.link.refuse_forgotten().into()), None);
            }
            _ => self.close(open),
        }
    }

    fn is_due(&self, _: i64) -> bool {
        self.shared.callback.is_set()
    }

    fn poll(&mut self, _: i64, reach: Reach, totals: &mut Totals) -> bool {
        let account = match reach {
            Reach::All => Some(lock(&self.books.account)),
            _ => try_lock(&self.books.account),
        };
        if let Some(mut account) = account {
            if reach == Reach::All {
                account.settle();
            }
            totals.outbox.append(&mut account.totals.outbox);
        }
        false
    }

    fn backlog(&self) -> Backlog {
        lock(&self.books.account).backlog()
    }

    fn hand_over(&mut self, totals: &mut Totals, handover: &mut Handover) {
        let mut account = lock(&self.books.account);
        account.hand_over(handover);
        totals.batch.append(&mut account.totals.batch);
    }

    fn abandon_pending(&mut self, reason: Loss, _: &mut Totals) {
        let mut account = lock(&self.books.account);
        account.delay.since = Moment::at(self.link.now_ns());
        if self.link.is_forgotten() {
            account.abandon(reason);
        }
    }
}

impl TraceSink for Books {
    fn add(&self, activities: &[Activity]) {
        lock(&self.account).add(activities);
    }

    fn complete_before(&self, moment: Moment) {
        lock(&self.account).advance(moment);
        self.delivered_ns.store(self.link.now_ns(), Relaxed);
    }

    fn lose(&self, why: Error) {
        lock(&self.account).lose(why);
    }

    fn add_capture(&self, capture: &Capture) {
        lock(&self.account).add_capture(capture);
    }

    fn drop_capture(&self, id: u64, moment: Moment) {
        lock(&self.account).replays.drop_after(id, moment);
    }
}

impl Listener for Books {
    fn set_recording(&self, on: bool) {
        self.journal.set_recording(on);
    }

    fn waiting(&self) -> usize {
        lock(&self.account).backlog().pending as usize
    }

    fn has_news_since(&self, ns: i64) -> bool {
        self.delivered_ns.load(Relaxed) > ns
    }

    fn cut(&self) {
        self.journal.cut();
    }

    fn set_ours(&self, is_ours: bool) {
        let thread = thread::id();
        self.journal.write(Event::Ours { thread, is_ours }, None);
    }
}
