//! The current step, and which calls sampling times.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::lock::lock;
use crate::thread::{self, ByThread};

#[derive(Default)]
pub(crate) struct Sampler {
    /// The step's number, above one bit that is set if it is skipped: one load reads both.
    current: AtomicU64,
    /// One step in this many is timed. Its lock orders the writers of `current`.
    every: Mutex<u64>,
    /// The step that each thread's last call of `step()` began.
    stepped_to: ByThread<AtomicU64>,
}

/// When a call opened, and why it is timed, if it is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Choice {
    pub(crate) step: u64,
    /// The sampler chose it.
    pub(crate) sampled: bool,
    /// It is timed whatever the sampler chose, so it is no fair sample of its row.
    pub(crate) apart: bool,
}

impl Choice {
    #[inline]
    pub(crate) fn is_timed(self) -> bool {
        self.sampled || self.apart
    }
}

impl Sampler {
    #[inline]
    pub(crate) fn step(&self) -> u64 {
        self.current.load(Relaxed) >> 1
    }

    /// The choice for a call that opens now. It follows its `parent`, so that a request is timed
    /// whole while other threads end steps, unless the parent spans steps of this thread.
    #[inline]
    pub(crate) fn choose(&self, parent: Option<Choice>) -> Choice {
        let word = self.current.load(Relaxed);
        let step = word >> 1;
        match parent.filter(|parent| parent.step == step || !self.stepped_since(parent.step)) {
            Some(parent) => Choice {
                step,
                sampled: parent.sampled,
                apart: parent.apart && !parent.sampled,
            },
            None => Choice {
                step,
                sampled: word & 1 == 0,
                apart: false,
            },
        }
    }

    fn stepped_since(&self, step: u64) -> bool {
        self.stepped_to().load(Relaxed) > step
    }

    fn stepped_to(&self) -> &AtomicU64 {
        self.stepped_to.get_or(thread::slot(), AtomicU64::default)
    }

    /// Ends the current step, and returns its number and whether it was timed.
    pub(crate) fn advance(&self) -> (u64, bool) {
        let every = lock(&self.every);
        let Choice {
            step: ended,
            sampled,
            ..
        } = self.choose(None);
        self.enter(ended + 1, *every);
        self.stepped_to().store(ended + 1, Relaxed);
        (ended, sampled)
    }

    pub(crate) fn skips_steps(&self) -> bool {
        *lock(&self.every) > 1
    }

    pub(crate) fn sample_every(&self, steps: u64) {
        let mut every = lock(&self.every);
        *every = steps;
        self.enter(self.step(), steps);
    }

    fn enter(&self, step: u64, every: u64) {
        let skipped = every > 1 && step % every != chosen_in(step / every, every);
        self.current.store(step << 1 | u64::from(skipped), Relaxed);
    }
}

/// Which of the `every` steps of a block is timed: one round of the wyrand mixer. Ranks that were
/// built apart must agree on it, so it is no library's to change.
fn chosen_in(block: u64, every: u64) -> u64 {
    let seed = block.wrapping_add(0x2d35_8dcc_aa6c_78a5);
    let product = u128::from(seed) * u128::from(seed ^ 0x8bb8_4b93_962e_acc9);
    let mixed = product as u64 ^ (product >> 64) as u64;
    ((u128::from(mixed) * u128::from(every)) >> 64) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chosen_steps_are_those_of_the_first_release() {
        let chosen = |every| std::array::from_fn::<_, 8, _>(|block| chosen_in(block as u64, every));
        assert_eq!(chosen(10), [6, 6, 2, 5, 1, 1, 7, 7]);
        assert_eq!(chosen(1000), [602, 657, 202, 581, 123, 173, 715, 773]);
    }
}
