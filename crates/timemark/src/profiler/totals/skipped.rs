//! The stretches in which a lane may have run calls that sampling skipped. A span of another lane
//! that meets one cannot be said to have run alone.

use std::collections::VecDeque;

pub(crate) struct Skipped {
    max: usize,
    /// When each began on the host, and the id of the timed call that opened next.
    stretches: VecDeque<(i64, Option<u64>)>,
    /// When the latest timed call ended. Skipped calls that opened after it ran after it.
    seen_until_ns: Option<i64>,
}

impl Skipped {
    pub(crate) fn new(max: usize) -> Self {
        Self {
            max,
            stretches: VecDeque::new(),
            seen_until_ns: None,
        }
    }

    /// Notes that a skipped call opens or closes. Past `max` stretches, the last grows instead.
    #[inline]
    pub(crate) fn skip(&mut self, now_ns: impl FnOnce() -> i64) {
        let full = self.stretches.len() >= self.max;
        match self.stretches.back_mut() {
            Some((_, until)) if until.is_none() || full => *until = None,
            _ => self.stretches.push_back((now_ns(), None)),
        }
    }

    /// Whether the latest stretch goes on, so that another skipped call changes nothing.
    #[inline]
    pub(crate) fn is_skipping(&self) -> bool {
        (self.stretches.back()).is_some_and(|(_, until)| until.is_none())
    }

    /// Notes that a timed call opens.
    #[inline]
    pub(crate) fn time(&mut self, id: u64) {
        if let Some((_, until)) = self.stretches.back_mut() {
            until.get_or_insert(id);
        }
    }

    /// Learns where a timed call lay, and returns the stretch that this ends.
    #[inline]
    pub(crate) fn see(&mut self, id: u64, start_ns: i64, end_ns: i64) -> Option<(i64, i64)> {
        let from_ns = self.since_ns();
        self.seen_until_ns = Some(end_ns);
        let is_over = |(_, until): &mut (i64, Option<u64>)| until.is_some_and(|until| until <= id);
        self.stretches.pop_front_if(is_over)?;
        while self.stretches.pop_front_if(is_over).is_some() {}
        Some((from_ns?, start_ns))
    }

    /// The start of the oldest stretch that has not ended.
    #[inline]
    pub(crate) fn since_ns(&self) -> Option<i64> {
        let &(from_ns, _) = self.stretches.front()?;
        Some(
            self.seen_until_ns
                .map_or(from_ns, |seen_ns| from_ns.max(seen_ns)),
        )
    }
}
