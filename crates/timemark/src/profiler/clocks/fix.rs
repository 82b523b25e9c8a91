//! When an anchor ran.

/// How old an anchor gets: `f32` milliseconds from it then step by 61 ns.
pub(super) const RENEWAL_NS: i64 = 1_000_000_000;

/// How far the two clocks may drift apart in `ns`: 50 parts in a million, as common crystals do.
#[inline]
pub(super) fn drift_in(ns: i64) -> i64 {
    ns.abs() / 20_000
}

/// On the host's clock, an anchor ran no earlier than `at_ns` and at most `error_ns` later.
#[derive(Clone, Copy)]
pub(super) struct Fix {
    pub(super) at_ns: i64,
    pub(super) error_ns: i64,
}

impl Fix {
    pub(super) fn between(from_ns: i64, to_ns: i64) -> Self {
        Self {
            at_ns: from_ns,
            error_ns: to_ns - from_ns,
        }
    }

    /// Narrows this by an anchor that ran `gap_ns` earlier, since one can be held up behind other
    /// work or seen late. `None` if the two disagree.
    pub(super) fn narrowed(self, earlier: Self, gap_ns: i64) -> Option<Self> {
        let from_ns = self.at_ns.max(earlier.at_ns + gap_ns - drift_in(gap_ns));
        let to_ns = self
            .latest_ns()
            .min(earlier.latest_ns() + gap_ns + drift_in(gap_ns));
        (from_ns <= to_ns).then(|| Self::between(from_ns, to_ns))
    }

    pub(super) fn latest_ns(self) -> i64 {
        self.at_ns + self.error_ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrowed_fix_holds_exactly_the_times_that_both_anchors_allow() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let gap_ns = rng.i64(..1_000_000).rem_euclid(1_000_000);
            let mut near = |ns| Fix::between(ns - rng.i64(0..60), ns + rng.i64(0..60));
            let (earlier, later) = (near(0), near(gap_ns + gap_ns % 200));
            let allowed = (later.at_ns..=later.latest_ns()).filter(|ns| {
                (earlier.at_ns..=earlier.latest_ns())
                    .any(|then_ns| (ns - then_ns - gap_ns).abs() <= drift_in(gap_ns))
            });
            let narrowed = later.narrowed(earlier, gap_ns).into_iter();
            assert!(allowed.eq(narrowed.flat_map(|fix| fix.at_ns..=fix.latest_ns())));
        }
    }
}
