use super::fix::Fix;

/// Ties the stamps of passes to the host's clock, with no work of its own on the device: a pass
/// starts after the host has begun it, and ends before the host reads it.
#[derive(Default)]
pub(crate) struct PassClock {
    /// One stamp, when it may have run, and when it is taken to have.
    latest: Option<(u64, Fix, i64)>,
}

impl PassClock {
    /// Learns that `stamp` ran between two of the host's times. Returns when it is taken to have
    /// run, and by how much that may be off.
    pub(crate) fn locate(&mut self, stamp: u64, from_ns: i64, to_ns: i64) -> (i64, i64) {
        let mut fix = Fix::between(from_ns.min(to_ns), to_ns);
        let mut at_ns = fix.at_ns;
        // Bounds that disagree mean that the device's clock has stopped or started again.
        if let Some((earlier_stamp, earlier, earlier_ns)) = self.latest
            && let Some(gap_ns) = gap_ns(earlier_stamp, stamp)
            && let Some(narrowed) = fix.narrowed(earlier, gap_ns)
        {
            fix = narrowed;
            // It moves only when it must, so that passes keep their distances.
            at_ns = (earlier_ns + gap_ns).clamp(fix.at_ns, fix.latest_ns());
        }
        self.latest = Some((stamp, fix, at_ns));
        (at_ns, (at_ns - fix.at_ns).max(fix.latest_ns() - at_ns))
    }
}

/// The distance between two stamps, unless it is so great that one of them is false.
pub(crate) fn gap_ns(from: u64, to: u64) -> Option<i64> {
    Some(to.wrapping_sub(from) as i64).filter(|ns| ns.unsigned_abs() < 1 << 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_keeps_its_distance_until_the_bounds_forbid_it() {
        let mut clock = PassClock::default();
        assert_eq!(clock.locate(5000, 100, 900), (100, 800));
        assert_eq!(clock.locate(6000, 1000, 1500), (1100, 400));
        assert_eq!(clock.locate(7000, 2300, 3000), (2300, 200));
        // The device's clock started again.
        assert_eq!(clock.locate(10, 4000, 4700), (4000, 700));
    }
}
