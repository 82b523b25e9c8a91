use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use timemark::backend::{Gate, QueueBackend};

const PATIENCE: Duration = Duration::from_secs(60);

/// Holds a queue back, so that what follows runs with no gap however slow the host is. A call
/// that waits for the queue meanwhile fails the test.
#[derive(Debug)]
#[must_use]
pub struct Hold {
    release: Sender<()>,
    keeper: JoinHandle<(Box<dyn Gate>, bool)>,
}

impl Hold {
    /// Holds what is enqueued on `queue` from now on.
    pub fn new(queue: &impl QueueBackend) -> Self {
        let gate = queue.gate().expect("no gate").expect("it has no gates");
        gate.close().expect("cannot close the gate");
        let (release, released) = mpsc::channel();
        let keeper = thread::spawn(move || {
            let gave_up = released.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout);
            gate.open().expect("cannot open the gate");
            (gate, gave_up)
        });
        Self { release, keeper }
    }

    /// Lets the queue run.
    #[track_caller]
    pub fn run(self) {
        drop(self.release);
        let (_gate, gave_up) = self.keeper.join().expect("the gate failed");
        assert!(!gave_up, "a call waited for a queue that was held");
    }
}
