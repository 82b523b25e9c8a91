//! A region's time in each of the latest steps.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

/// A step, and a region's time in it. `None` if some call of that step has no time.
pub type StepTotal = (u64, Option<u64>);

/// A region's time in each step on record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StepTotals {
    /// The steps on record. One of them that is not in `totals` had no call.
    kept: Range<u64>,
    /// By rising step.
    totals: VecDeque<StepTotal>,
}

impl StepTotals {
    /// Those of the rising `totals` that lie in `kept`.
    pub fn new(kept: Range<u64>, totals: impl IntoIterator<Item = StepTotal>) -> Self {
        let totals = totals.into_iter().filter(|(step, _)| kept.contains(step));
        Self {
            totals: totals.collect(),
            kept: if kept.is_empty() { 0..0 } else { kept },
        }
    }

    /// A record of every step, with no call yet.
    pub fn unbounded() -> Self {
        Self::new(0..u64::MAX, [])
    }

    /// Adds calls to a step. Of the steps with calls, only the latest `max_steps` stay on record.
    pub fn add(&mut self, (step, ns): StepTotal, max_steps: usize) {
        if !self.kept.contains(&step) {
            return;
        }
        let at = match self.totals.back() {
            Some(&(last, _)) if last >= step => self.totals.partition_point(|&(at, _)| at < step),
            _ => self.totals.len(),
        };
        let has_room = self.totals.len() < max_steps;
        match self.totals.get_mut(at) {
            Some((found, total)) if *found == step => {
                *total = total.zip(ns).map(|(total, ns)| total.saturating_add(ns));
            }
            _ if has_room => self.totals.insert(at, (step, ns)),
            _ if at == 0 => self.keep(step + 1..u64::MAX),
            _ => {
                // The oldest goes first, so that a full ring never grows.
                self.keep(self.totals[0].0 + 1..u64::MAX);
                self.totals.insert(at - 1, (step, ns));
            }
        }
    }

    /// Takes every step outside `steps` off the record.
    pub fn keep(&mut self, steps: Range<u64>) {
        self.kept = overlap(&self.kept, &steps);
        let outside = |(step, _): &mut StepTotal| !self.kept.contains(step);
        while self.totals.pop_front_if(outside).is_some() {}
        while self.totals.pop_back_if(outside).is_some() {}
    }

    /// The steps on record, or `0..0`.
    pub fn kept(&self) -> Range<u64> {
        self.kept.clone()
    }

    /// The steps on record that had calls, rising.
    pub fn totals(&self) -> impl ExactSizeIterator<Item = StepTotal> {
        self.totals.iter().copied()
    }

    pub(crate) fn durations(&self) -> impl Iterator<Item = (u64, Option<Duration>)> {
        self.totals()
            .map(|(step, ns)| (step, ns.map(Duration::from_nanos)))
    }

    /// The times of the steps that had calls and have a time.
    pub(crate) fn known_ns(&self) -> impl Iterator<Item = u64> {
        self.totals().filter_map(|(_, ns)| ns)
    }

    /// How many steps are known, those with no call included.
    pub(crate) fn covered(&self) -> u64 {
        let unknown = self.totals.len() - self.known_ns().count();
        self.kept.end - self.kept.start - unknown as u64
    }

    /// Combines the two step by step. A step is known only if both know it.
    pub(crate) fn combine(&mut self, other: &Self, both: impl Fn(u64, u64) -> u64) {
        let both = |ours: Option<u64>, theirs: Option<u64>| Some(both(ours?, theirs?));
        // The ranks of a job mostly call a region in the same steps.
        let step = |(step, _)| step;
        if self.kept == other.kept && self.totals().map(step).eq(other.totals().map(step)) {
            for (ours, theirs) in self.totals.iter_mut().zip(&other.totals) {
                ours.1 = both(ours.1, theirs.1);
            }
            return;
        }
        let mut theirs = other.totals().peekable();
        let mut totals = Vec::with_capacity(self.totals.len());
        for (step, ours) in self.totals() {
            while let Some(earlier) = theirs.next_if(|&(other, _)| other < step) {
                totals.push(earlier);
            }
            totals.push(match theirs.next_if(|&(other, _)| other == step) {
                Some((_, ns)) => (step, both(ours, ns)),
                None => (step, ours),
            });
        }
        totals.extend(theirs);
        *self = Self::new(overlap(&self.kept, &other.kept), totals);
    }
}

/// The steps that are in both, or `0..0`.
fn overlap(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    let both = a.start.max(b.start)..a.end.min(b.end);
    if both.is_empty() { 0..0 } else { both }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_step_on_record_has_the_sum_of_its_calls() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let max_steps = rng.usize(0..12);
            let (mut parts, mut calls) = (vec![StepTotals::unbounded(); 2], Vec::new());
            for now in 0..60 {
                let call = (now / 2 + rng.u64(..9), rng.u64(..20).checked_sub(1));
                parts[rng.usize(..2)].add(call, max_steps);
                calls.push(call);
            }
            assert!(parts.iter().all(|part| part.totals.len() == max_steps));
            let mut all = parts.remove(0);
            all.combine(&parts[0], u64::saturating_add);
            let expected = (all.kept.start..40).filter_map(|step| {
                let own = Vec::from_iter(calls.iter().filter(|call| call.0 == step));
                (!own.is_empty()).then(|| (step, own.iter().map(|call| call.1).sum()))
            });
            assert_eq!(Vec::from_iter(all.totals()), Vec::from_iter(expected));
        }
    }
}
