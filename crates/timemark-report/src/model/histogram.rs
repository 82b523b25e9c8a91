/// Each power of two is cut into `2^PRECISION` buckets, so a bucket's middle is within 0.4% of
/// every time in it. Saved files hold bucket numbers: this cannot change.
const PRECISION: u32 = 7;

/// Times in nanoseconds, kept as exact totals and a histogram whose merging ignores order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    count: u64,
    total_ns: u64,
    min_ns: u64,
    max_ns: u64,
    /// The buckets in use, with their counts, in rising order.
    buckets: Vec<(u16, u64)>,
}

/// Where recent times went in a histogram's list. A stale hint only costs a search.
#[derive(Debug)]
pub struct Hints([u16; 64]);

impl Default for Hints {
    fn default() -> Self {
        Self([0; 64])
    }
}

/// What a histogram knows exactly.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Totals {
    pub(crate) total_ns: u64,
    pub(crate) min_ns: u64,
    pub(crate) max_ns: u64,
}

#[inline]
fn bucket_of(ns: u64) -> u16 {
    let shift = (ns | 1).ilog2().saturating_sub(PRECISION);
    ((u64::from(shift) << PRECISION) + (ns >> shift)) as u16
}

fn middle_of(bucket: u16) -> u64 {
    let shift = (u32::from(bucket) >> PRECISION).saturating_sub(1);
    let low = (u64::from(bucket) - (u64::from(shift) << PRECISION)) << shift;
    low + ((1 << shift) >> 1)
}

impl Histogram {
    /// Adds one time.
    #[inline]
    pub fn record(&mut self, ns: u64) {
        self.add_totals(1, ns, ns, ns);
        self.add_to_bucket(bucket_of(ns), 1);
    }

    /// As [`record`](Self::record), and with no search for a time like a recent one.
    #[inline]
    pub fn record_hinted(&mut self, ns: u64, hints: &mut Hints) {
        self.add_totals(1, ns, ns, ns);
        let bucket = bucket_of(ns);
        let hint = &mut hints.0[usize::from(bucket) % hints.0.len()];
        match self.buckets.get_mut(usize::from(*hint)) {
            Some((found, count)) if *found == bucket => *count += 1,
            _ => *hint = self.add_to_bucket(bucket, 1) as u16,
        }
    }

    /// Adds every time of `other`.
    pub fn merge(&mut self, other: &Self) {
        if other.count > 0 {
            self.add_totals(other.count, other.total_ns, other.min_ns, other.max_ns);
        }
        // Both lists rise, so one walk finds every bucket that they share.
        let old_len = self.buckets.len();
        let mut at = 0;
        for &(bucket, count) in &other.buckets {
            while at < old_len && self.buckets[at].0 < bucket {
                at += 1;
            }
            match self.buckets[..old_len].get_mut(at) {
                Some(ours) if ours.0 == bucket => ours.1 = ours.1.saturating_add(count),
                _ => self.buckets.push((bucket, count)),
            }
        }
        if self.buckets.len() > old_len {
            self.buckets.sort();
        }
    }

    /// How many times it holds.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The time that a `share` of the calls did not exceed.
    pub fn quantile_ns(&self, share: f64) -> Option<u64> {
        let rank = (share * self.count as f64).ceil() as u64;
        self.nth_ns(rank.min(self.count).saturating_sub(1))
    }

    /// The time at `index` in rising order. The first and the last are exact.
    pub(crate) fn nth_ns(&self, index: u64) -> Option<u64> {
        let mut seen = 0_u64;
        let &(bucket, _) = self.buckets.iter().find(|&&(_, count)| {
            seen = seen.saturating_add(count);
            seen > index
        })?;
        Some(match index {
            0 => self.min_ns,
            _ if index == self.count - 1 => self.max_ns,
            _ => self.typical_ns(bucket),
        })
    }

    /// The sum, the least and the greatest of the times. `None` if there are none.
    pub(crate) fn totals(&self) -> Option<Totals> {
        (self.count > 0).then_some(Totals {
            total_ns: self.total_ns,
            min_ns: self.min_ns,
            max_ns: self.max_ns,
        })
    }

    /// The sample variance about `mean_ns`, in square nanoseconds.
    pub(crate) fn variance(&self, mean_ns: f64) -> f64 {
        let squares = self.buckets.iter().map(|&(bucket, count)| {
            (self.typical_ns(bucket) as f64 - mean_ns).powi(2) * count as f64
        });
        squares.sum::<f64>() / self.count.saturating_sub(1).max(1) as f64
    }

    fn typical_ns(&self, bucket: u16) -> u64 {
        middle_of(bucket).max(self.min_ns).min(self.max_ns)
    }

    pub(crate) fn buckets(&self) -> &[(u16, u64)] {
        &self.buckets
    }

    /// Rebuilds a saved histogram from its rising `buckets`. `None` if no times could have made it.
    pub(crate) fn from_parts(totals: Totals, buckets: Vec<(u16, u64)>) -> Option<Self> {
        let Totals {
            total_ns,
            min_ns,
            max_ns,
        } = totals;
        let count = buckets
            .iter()
            .try_fold(0_u64, |sum, &(_, count)| sum.checked_add(count))?;
        let possible = min_ns.saturating_mul(count)..=max_ns.saturating_mul(count);
        let sound = possible.contains(&total_ns)
            && buckets.first()?.0 == bucket_of(min_ns)
            && buckets.last()?.0 == bucket_of(max_ns)
            && buckets.iter().all(|&(_, count)| count > 0);
        sound.then_some(Self {
            count,
            total_ns,
            min_ns,
            max_ns,
            buckets,
        })
    }

    #[inline]
    fn add_totals(&mut self, count: u64, total_ns: u64, min_ns: u64, max_ns: u64) {
        self.min_ns = if self.count == 0 {
            min_ns
        } else {
            self.min_ns.min(min_ns)
        };
        self.max_ns = self.max_ns.max(max_ns);
        self.count = self.count.saturating_add(count);
        self.total_ns = self.total_ns.saturating_add(total_ns);
    }

    /// Returns the bucket's place in the list.
    fn add_to_bucket(&mut self, bucket: u16, count: u64) -> usize {
        let at = self.buckets.partition_point(|&(lower, _)| lower < bucket);
        match self.buckets.get_mut(at) {
            Some((found, ours)) if *found == bucket => *ours = ours.saturating_add(count),
            _ => self.buckets.insert(at, (bucket, count)),
        }
        at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(times: &[u64]) -> Histogram {
        let mut histogram = Histogram::default();
        times.iter().for_each(|&ns| histogram.record(ns));
        histogram
    }

    fn random_times(seed: u64) -> Vec<u64> {
        let mut rng = fastrand::Rng::with_seed(seed);
        Vec::from_iter((0..rng.u32(1..300)).map(|_| rng.u64(..) >> rng.u32(0..64)))
    }

    #[test]
    fn every_quantile_is_within_four_thousandths() {
        for mut times in (0..30).map(random_times) {
            let histogram = of(&times);
            times.sort_unstable();
            for (index, &ns) in times.iter().enumerate() {
                assert!(histogram.nth_ns(index as u64).unwrap().abs_diff(ns) <= ns / 250);
            }
            assert_eq!(histogram.quantile_ns(0.0), times.first().copied());
            assert_eq!(histogram.quantile_ns(7.0), times.last().copied());
        }
        assert_eq!(of(&[]).quantile_ns(0.5), None);
    }

    #[test]
    fn merging_equals_recording_every_time_in_one() {
        for times in (0..30).map(random_times) {
            let (early, late) = times.split_at(times.len() / 3);
            let mut merged = of(late);
            merged.merge(&of(early));
            assert_eq!(merged, of(&times));
        }
    }
}
