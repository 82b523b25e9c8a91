//! Places a device's stamps on the host's clock.
//!
//! Few drivers have `clGetDeviceAndHostTimer`. But each stamps a command as queued during the call
//! that enqueues it, so every command bounds the offset between the clocks from both sides.

use std::ops::Range;

/// By the device's clock.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stamps {
    pub(super) queued_ns: u64,
    pub(super) start_ns: u64,
    pub(super) end_ns: u64,
}

/// That of one queue.
#[derive(Default)]
pub(super) struct Clock {
    /// From the device to the host. It moves only when it must, which follows drift.
    offset_ns: Option<i128>,
    /// The end of the last command by the device's clock, and where it was placed.
    last_end_ns: Option<(u64, i64)>,
}

impl Clock {
    /// Places a command that was enqueued during `call_ns` and had ended by `now_ns`. Its length is
    /// the device's own. `None` if the stamps cannot be true.
    pub(super) fn place(
        &mut self,
        stamps: Stamps,
        call_ns: Range<i64>,
        now_ns: i64,
    ) -> Option<Range<i64>> {
        let length_ns = i64::try_from(stamps.end_ns.checked_sub(stamps.start_ns)?).ok()?;
        let longest_ns = now_ns - call_ns.start;
        // Some drivers give zeros, and some the numbers up to 3. A clock may tick in milliseconds.
        if stamps.start_ns <= 3 || length_ns > longest_ns + longest_ns / 16 + 1_000_000 {
            return None;
        }
        let queued_ns = i128::from(match stamps.queued_ns {
            0 => stamps.start_ns,
            queued_ns => queued_ns.min(stamps.start_ns),
        });
        let [least, most] = [call_ns.start, call_ns.end].map(|ns| i128::from(ns) - queued_ns);
        let offset_ns = self.offset_ns.unwrap_or(least).min(most).max(least);
        self.offset_ns = Some(offset_ns);

        let mut start_ns = i64::try_from(i128::from(stamps.start_ns) + offset_ns).ok()?;
        start_ns = start_ns.min(now_ns - length_ns).max(call_ns.start);
        // A change of the offset must not make neighbours overlap.
        if let Some((stamp_ns, placed_ns)) = self.last_end_ns
            && stamp_ns <= stamps.start_ns
        {
            start_ns = start_ns.max(placed_ns);
        }
        self.last_end_ns = Some((stamps.end_ns, start_ns + length_ns));
        Some(start_ns..start_ns + length_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamps([queued_ns, start_ns, end_ns]: [u64; 3]) -> Stamps {
        Stamps {
            queued_ns,
            start_ns,
            end_ns,
        }
    }

    #[test]
    fn a_clock_that_drifts_either_way_is_followed_within_a_call() {
        for per_million in [-200, 0, 200] {
            let device = |ns: i64| (1 << 63) + (ns + ns * per_million / 1_000_000) as u64;
            let mut clock = Clock::default();
            for at_ns in (1..5_000).map(|call| call * 1_000_000) {
                let read = stamps([2_000, 50_000, 90_000].map(|ns| device(at_ns + ns)));
                let placed = clock.place(read, at_ns..at_ns + 5_000, at_ns + 900_000);
                let placed = placed.unwrap();
                assert!((placed.start - at_ns - 50_000).abs() <= 3_100);
                assert_eq!(
                    placed.end - placed.start,
                    (read.end_ns - read.start_ns) as i64
                );
            }
        }
    }

    #[test]
    fn neighbours_do_not_overlap_when_the_offset_falls() {
        let mut clock = Clock::default();
        let first = clock.place(stamps([100, 500, 600]), 1_100..1_110, 9_000);
        let second = clock.place(stamps([200, 600, 700]), 1_150..1_160, 9_000);
        assert_eq!((first, second), (Some(1_500..1_600), Some(1_600..1_700)));
    }

    #[test]
    fn stamps_that_cannot_be_true_give_no_time() {
        for read in [[0, 0, 0], [0, 2, 3], [50, 90, 80], [50, 90, 9_000_000]] {
            assert_eq!(Clock::default().place(stamps(read), 10..20, 1_000), None);
        }
    }
}
