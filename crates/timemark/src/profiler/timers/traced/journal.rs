//! What the host did, in order. It is all that a region writes, so that it never waits while
//! activities are joined to calls.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use timemark_core::Moment;

use crate::lock::lock;
use crate::profiler::calls::{Call, Source};
use crate::profiler::link::Link;
use crate::profiler::shared::Shared;
use crate::thread;

pub(super) enum Event {
    Open(Call),
    Close(Call),
    /// From here on, this call takes what no region holds.
    Cut(Call),
    Recording(bool),
    Ours {
        thread: u64,
        is_ours: bool,
    },
}

pub(super) struct Journal {
    events: Mutex<Vec<(Moment, Event)>>,
    is_recording: AtomicBool,
    /// Whether the profiler was off at the last cut.
    was_off: AtomicBool,
    shared: Arc<Shared>,
    link: Arc<Link>,
}

impl Journal {
    pub(super) fn new(shared: Arc<Shared>, link: Arc<Link>) -> Self {
        Self {
            events: Mutex::default(),
            is_recording: true.into(),
            was_off: false.into(),
            shared,
            link,
        }
    }

    /// Returns the event's moment, and how many events wait.
    #[inline(always)]
    pub(super) fn write(&self, event: Event) -> (Moment, usize) {
        let mut events = lock(&self.events);
        // Under the lock, so that whoever knows of a later moment finds this event.
        let moment = Moment::at(self.link.now_ns());
        events.push((moment, event));
        (moment, events.len())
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
        self.write(Event::Cut(call));
    }

    pub(super) fn set_recording(&self, on: bool) {
        if self.is_recording.swap(on, Relaxed) != on {
            self.write(Event::Recording(on));
        }
    }

    /// Swaps its events for an empty list, whose capacity it then uses.
    pub(super) fn take(&self, empty: &mut Vec<(Moment, Event)>) {
        std::mem::swap(&mut *lock(&self.events), empty);
    }
}
