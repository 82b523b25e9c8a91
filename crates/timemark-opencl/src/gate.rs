//! A gate made of user events.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};

use timemark_core::lock::lock;
use timemark_core::{Gate, Result};

use crate::object::{Context, Event, Queue};

/// Each `close` enqueues a barrier that waits for a new user event, and `open` ends those events.
pub(crate) struct UserEventGate {
    queue: Arc<Queue>,
    context: Arc<Context>,
    /// Never held across a driver call.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    openings: u64,
    closed: Vec<Arc<Event>>,
}

impl UserEventGate {
    pub(crate) fn new(queue: Arc<Queue>, context: Arc<Context>) -> Self {
        Self {
            queue,
            context,
            state: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl Gate for UserEventGate {
    fn close(&self) -> Result<()> {
        let openings = self.state().openings;
        let event = Arc::new(self.context.user_event()?);
        let mut state = self.state();
        if state.openings != openings {
            // It was opened while we were in the driver.
            drop(state);
            return event.complete();
        }
        state.closed.push(Arc::clone(&event));
        drop(state);
        self.queue.barrier(Some(&event))
    }

    fn open(&self) -> Result<()> {
        let mut state = self.state();
        state.openings += 1;
        let closed = mem::take(&mut state.closed);
        drop(state);

        let mut outcome = Ok(());
        for event in closed {
            if let Err(error) = event.complete() {
                // Kept for the next try, or the queue would wait for ever.
                self.state().closed.push(event);
                outcome = outcome.and(Err(error));
            }
        }
        outcome
    }
}

impl Drop for UserEventGate {
    fn drop(&mut self) {
        let _ = self.open();
    }
}
