//! When the next periodic save is: often at first, so that a kill loses at most a third of a run.

use std::time::{Duration, Instant};

const SHORTEST: Duration = Duration::from_millis(20);
/// The longest between two looks at a profiler that has recorded nothing.
const LONGEST_IDLE: Duration = Duration::from_millis(200);

pub(super) struct Schedule {
    every: Option<Duration>,
    /// It grows with each restart, so that a program that resets in a loop does not save in one.
    shortest: Duration,
    began: Instant,
    has_begun: bool,
    due: Option<Instant>,
}

impl Schedule {
    pub(super) fn new(every: Option<Duration>) -> Self {
        let mut schedule = Self {
            every,
            shortest: SHORTEST,
            began: Instant::now(),
            has_begun: false,
            due: None,
        };
        schedule.advance(false);
        schedule
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.due
    }

    /// After a look at the profiler, which `has_begun` to record or not.
    pub(super) fn advance(&mut self, has_begun: bool) -> Option<Instant> {
        let now = Instant::now();
        if has_begun && !std::mem::replace(&mut self.has_begun, true) {
            self.began = now;
        }
        self.due = self.pause(now - self.began).map(|pause| now + pause);
        self.due
    }

    /// For a run that begins again. Returns whether the next save is now sooner.
    pub(super) fn restart(&mut self) -> bool {
        self.shortest = self.shortest.saturating_add(SHORTEST);
        self.began = Instant::now();
        let due = self.pause(Duration::ZERO).map(|pause| self.began + pause);
        let is_sooner = due < self.due;
        self.due = self.due.min(due);
        is_sooner
    }

    fn pause(&self, age: Duration) -> Option<Duration> {
        let pause = (age / 2).max(self.shortest).min(self.every?);
        let longest = if self.has_begun { pause } else { LONGEST_IDLE };
        Some(pause.min(longest).max(Duration::from_millis(1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saves_start_often_and_slow_to_the_interval() {
        let every = Duration::from_secs(60);
        let mut schedule = Schedule::new(Some(every));
        assert_eq!(schedule.pause(10 * every), Some(LONGEST_IDLE));
        schedule.advance(true);
        let (mut age, mut saves) = (2 * SHORTEST, 0);
        while age < 60 * every {
            let pause = schedule.pause(age).unwrap();
            assert!(pause <= every && pause <= age / 2);
            (age, saves) = (age + pause, saves + 1);
        }
        assert!(saves < 60 + 20, "{saves}");
        assert_eq!(Schedule::new(None).due(), None);
    }
}
