//! The worst conditions of a device while it is sampled.

use std::time::Duration;

use timemark_core::Conditions;

use crate::Queue;

/// Asking can take a few hundred microseconds, and drivers renew their answer about this often.
const PERIOD: Duration = Duration::from_millis(100);

pub(super) struct Watch<'a> {
    queue: &'a Queue,
    looked_at: Duration,
    worst: Option<Conditions>,
}

impl<'a> Watch<'a> {
    /// Takes the first look.
    pub(super) fn start(queue: &'a Queue) -> Self {
        Self {
            queue,
            worst: queue.erased().conditions(),
            looked_at: queue.now(),
        }
    }

    pub(super) fn look_if_due(&mut self) {
        if self.queue.now().saturating_sub(self.looked_at) >= PERIOD {
            self.look();
        }
    }

    /// Takes the last look.
    pub(super) fn finish(mut self) -> Option<Conditions> {
        self.look();
        self.worst
    }

    fn look(&mut self) {
        let both = [self.worst.take(), self.queue.erased().conditions()];
        self.worst = both.into_iter().flatten().reduce(worse);
        self.looked_at = self.queue.now();
    }
}

fn worse(a: Conditions, b: Conditions) -> Conditions {
    Conditions::default()
        .with_clock_mhz(a.clock_mhz().into_iter().chain(b.clock_mhz()).min())
        .with_throttles([a.throttles(), b.throttles()].concat())
        .with_other_processes(a.other_processes().max(b.other_processes()))
}
