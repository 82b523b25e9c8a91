//! What the host did, in order. It is all that a region writes, so that it never waits while
//! activities are joined to calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use timemark_core::Moment;

use crate::lock::HotLock;
use crate::profiler::calls::{Call, Ids, Source};
use crate::profiler::link::Link;
use crate::profiler::shared::Shared;
use crate::thread;

/// Events that gather before they go on the page.
const FEW: usize = 64;

/// A call is four times the size of an event, so it stands apart, as the next of [`Page::calls`].
#[derive(Clone, Copy)]
pub(super) enum Event {
    Open,
    /// The call with this id closes as it opened.
    Close(u64),
    /// A call closes, and replaces the one that opened.
    CloseChanged,
    /// From here on, a call takes what no region holds.
    Cut,
    Recording(bool),
    Ours {
        thread: u64,
        is_ours: bool,
    },
}

/// What was written since the journal was last read.
#[derive(Default)]
pub(super) struct Page {
    pub(super) events: Vec<(Moment, Event)>,
    pub(super) calls: Vec<Call>,
}

impl Page {
    #[cold]
    fn append(&mut self, later: &mut Self) {
        self.events.append(&mut later.events);
        self.calls.append(&mut later.calls);
    }
}

/// Another core reads the page, which makes each of its cache lines dear to write again. So the
/// latest few events stay where this core has them, and go on it in one copy.
#[derive(Default)]
struct Pages {
    page: Page,
    latest: Page,
    /// Taken here, so that they rise in the order of the events.
    ids: Ids,
}

pub(super) struct Journal {
    pages: HotLock<Pages>,
    is_recording: AtomicBool,
    /// Whether the profiler was off at the last cut.
    was_off: AtomicBool,
    shared: Arc<Shared>,
    link: Arc<Link>,
}

impl Journal {
    pub(super) fn new(shared: Arc<Shared>, link: Arc<Link>) -> Self {
        Self {
            pages: HotLock::default(),
            is_recording: true.into(),
            was_off: false.into(),
            shared,
            link,
        }
    }

    /// Gives a call a new id, and writes that it opens. Nothing has kept the lane's, since a profiler
    /// whose calls are repeated under `timemark run` has no tracer.
    #[inline(always)]
    pub(super) fn open(&self, call: &mut Call) -> Moment {
        let pages = &mut *self.pages.lock();
        call.own.id = pages.ids.next(&self.shared.next_call_id);
        self.write_on(pages, Event::Open, Some(call))
    }

    /// Writes an event, and the call that it bears. Returns about how many wait.
    #[inline(always)]
    pub(super) fn write(&self, event: Event, call: Option<&Call>) -> usize {
        let pages = &mut *self.pages.lock();
        self.write_on(pages, event, call);
        pages.page.events.len()
    }

    #[inline(always)]
    fn write_on(&self, pages: &mut Pages, event: Event, call: Option<&Call>) -> Moment {
        let Pages { page, latest, .. } = pages;
        // Under the lock, so that whoever knows of a later moment finds this event.
        let moment = match event {
            Event::Open | Event::Close(_) => Moment::between(self.link.now_ns()),
            _ => Moment::at(self.link.now_ns()),
        };
        latest.events.push((moment, event));
        call.inspect(|&&call| latest.calls.push(call));
        if latest.events.len() >= FEW {
            page.append(latest);
        }
        moment
    }

    pub(super) fn cut(&self) {
        let is_off = !self.shared.settings.is_enabled();
        if self.was_off.swap(is_off, Relaxed) && is_off {
            return;
        }
        let mut call = Call {
            thread: thread::id(),
            window: self.shared.window(),
            source: Source::Rest,
            is_cancelled: is_off,
            ..Call::default()
        };
        call.own.id = self.shared.next_call_id.fetch_add(1, Relaxed);
        call.own.choice = self.shared.sampler.choose();
        self.write(Event::Cut, Some(&call));
    }

    pub(super) fn set_recording(&self, on: bool) {
        if self.is_recording.swap(on, Relaxed) != on {
            self.write(Event::Recording(on), None);
        }
    }

    /// Swaps its page for one that has been read, whose capacity it then uses.
    pub(super) fn turn(&self, page: &mut Page) {
        page.events.clear();
        page.calls.clear();
        let mut pages = self.pages.lock();
        std::mem::swap(&mut pages.page, page);
        page.append(&mut pages.latest);
    }
}
