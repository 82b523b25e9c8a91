//! What the host did, in order. It is all that a region writes, so that it never waits while
//! activities are joined to calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use timemark_core::Moment;

use crate::lock::HotLock;
use crate::profiler::calls::{Call, Source};
use crate::profiler::link::Link;
use crate::profiler::shared::Shared;
use crate::thread;

/// A call is four times the size of an event, so it stands apart, at an index of [`Page::calls`].
/// Another core reads the journal, which makes each cache line dear to write again.
#[derive(Clone, Copy)]
pub(super) enum Event {
    Open(usize),
    /// The call with this id closes as it opened.
    Close(u64),
    /// This call closes, and replaces the one that opened.
    CloseChanged(usize),
    /// From here on, this call takes what no region holds.
    Cut(usize),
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

pub(super) struct Journal {
    page: HotLock<Page>,
    is_recording: AtomicBool,
    /// Whether the profiler was off at the last cut.
    was_off: AtomicBool,
    shared: Arc<Shared>,
    link: Arc<Link>,
}

impl Journal {
    pub(super) fn new(shared: Arc<Shared>, link: Arc<Link>) -> Self {
        Self {
            page: HotLock::default(),
            is_recording: true.into(),
            was_off: false.into(),
            shared,
            link,
        }
    }

    /// Returns the event's moment, and how many events wait.
    #[inline(always)]
    pub(super) fn write(&self, event: Event) -> (Moment, usize) {
        self.append(&mut self.page.lock(), event)
    }

    /// As `write`, for an event that bears a call.
    #[inline(always)]
    pub(super) fn write_call(&self, event: fn(usize) -> Event, call: &Call) -> (Moment, usize) {
        let page = &mut *self.page.lock();
        page.calls.push(*call);
        self.append(page, event(page.calls.len() - 1))
    }

    #[inline(always)]
    fn append(&self, page: &mut Page, event: Event) -> (Moment, usize) {
        // Under the lock, so that whoever knows of a later moment finds this event.
        let moment = Moment::at(self.link.now_ns());
        page.events.push((moment, event));
        (moment, page.events.len())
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
        call.own.choice = self.shared.sampler.choose(None);
        self.write_call(Event::Cut, &call);
    }

    pub(super) fn set_recording(&self, on: bool) {
        if self.is_recording.swap(on, Relaxed) != on {
            self.write(Event::Recording(on));
        }
    }

    /// Swaps its page for one that has been read, whose capacity it then uses.
    pub(super) fn turn(&self, page: &mut Page) {
        page.events.clear();
        page.calls.clear();
        std::mem::swap(&mut *self.page.lock(), page);
    }
}
