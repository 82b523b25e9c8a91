//! The current step, and which calls sampling times.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use timemark_core::Rest;
use timemark_report::raw::BudgetData;

use super::budget::Budget;
use super::choice::{Choice, Phase, mixed};
use crate::changes;
use crate::lock::lock;
use crate::process::is_capture_announced;
use crate::thread::{self, ByThread};

const PHASE_BITS: u32 = 3;
const STEP_SHIFT: u32 = PHASE_BITS + u16::BITS;

#[derive(Default)]
pub(crate) struct Sampler {
    /// The step's number, above its era and its phase: one load reads all.
    current: AtomicU64,
    /// Its lock orders the writers of `current`.
    plan: Mutex<Plan>,
    /// The step that each thread's last call of `step()` began.
    stepped_to: ByThread<AtomicU64>,
    /// What counting regions has cost in this step.
    counting_ns: AtomicU64,
}

#[derive(Default)]
struct Plan {
    /// One step in this many is timed, unless there is a budget.
    every: u64,
    budget: Option<Budget>,
    /// The slices of time that have ended, in a program with no steps.
    slices: u64,
}

impl Sampler {
    #[inline]
    fn current(&self) -> (u64, u16, Phase) {
        let word = self.current.load(Relaxed);
        let phase = Phase::ALL.get((word % (1 << PHASE_BITS)) as usize);
        let phase = phase.copied().unwrap_or(Phase::Timed);
        (word >> STEP_SHIFT, (word >> PHASE_BITS) as u16, phase)
    }

    #[inline]
    pub(crate) fn step(&self) -> u64 {
        self.current().0
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        self.current().2
    }

    /// The choice for a call that opens now, and has no parent.
    #[inline(always)]
    pub(crate) fn choose(&self) -> Choice {
        let (step, era, phase) = self.current();
        Choice {
            step,
            era,
            sampled: phase == Phase::Timed,
            apart: phase == Phase::WarmUp,
            // A graph's regions are learned only from its capture.
            between: phase.is_between() && !is_capture_announced(),
            ..Choice::default()
        }
    }

    /// Turns a parent's `choice` into that of a call which opens in it now. That follows its parent,
    /// so that a request is timed whole while other threads end steps, unless the parent spans steps
    /// of this thread or an end of a burst.
    #[inline(always)]
    pub(crate) fn hand_down(&self, choice: &mut Choice) {
        let now = self.choose();
        if (choice.step, choice.era) != (now.step, now.era) || choice.hides_inside {
            return self.hand_down_later(choice, now);
        }
        choice.apart &= !choice.sampled;
        choice.between = now.between;
    }

    #[cold]
    fn hand_down_later(&self, choice: &mut Choice, now: Choice) {
        let parent = std::mem::replace(choice, now);
        if parent.hides_inside {
            (choice.sampled, choice.apart) = (false, false);
            (choice.between, choice.hides_inside, choice.is_hidden) = (true, true, true);
        } else if parent.era == now.era && self.stepped_to().load(Relaxed) <= parent.step {
            (choice.sampled, choice.apart) = (parent.sampled, parent.apart && !parent.sampled);
        }
    }

    fn stepped_to(&self) -> &AtomicU64 {
        self.stepped_to.get_or(thread::slot(), AtomicU64::default)
    }

    /// Ends the current step, which took `ns`, and returns its number and whether it was timed.
    pub(crate) fn advance(&self, ns: u64) -> (u64, bool) {
        let plan = &mut *lock(&self.plan);
        let (ended, _, phase) = self.current();
        if let Some(budget) = &mut plan.budget {
            if budget.is_by_time() {
                budget.restart(false);
            }
            budget.note_counting(self.counting_ns.swap(0, Relaxed));
            budget.advance(ended, ns);
        }
        self.enter(ended + 1, plan);
        self.stepped_to().store(ended + 1, Relaxed);
        (ended, phase == Phase::Timed)
    }

    /// Ends a slice of time that took `ns`, and returns whether it was timed. `None` unless the
    /// program has a budget and no steps.
    pub(crate) fn advance_slice(&self, ns: u64) -> Option<bool> {
        let plan = &mut *lock(&self.plan);
        let (step, _, phase) = self.current();
        let budget = plan.budget.as_mut().filter(|_| step == 0)?;
        if !budget.is_by_time() {
            budget.restart(true);
        }
        budget.note_counting(self.counting_ns.swap(0, Relaxed));
        budget.advance(plan.slices, ns);
        plan.slices += 1;
        self.enter(step, plan);
        Some(phase == Phase::Timed)
    }

    /// Learns what some regions cost the host.
    pub(crate) fn add_cost(&self, ns: u64) {
        if self.phase() == Phase::Rest {
            self.counting_ns.fetch_add(ns, Relaxed);
        }
    }

    pub(crate) fn has_budget(&self) -> bool {
        lock(&self.plan).budget.is_some()
    }

    /// Whether slices of time have stood for steps so far.
    pub(crate) fn goes_by_time(&self) -> bool {
        self.step() == 0 && self.with_budget(|budget| budget.is_by_time()) == Some(true)
    }

    /// Whether the last burst is over, and no tracer is still leaving.
    pub(crate) fn is_in_gap(&self) -> bool {
        self.with_budget(|budget| budget.is_in_gap()) == Some(true)
    }

    /// As [`Budget::quiet_ns`].
    pub(crate) fn quiet_ns(&self) -> i64 {
        self.with_budget(|budget| budget.quiet_ns()).unwrap_or(0) as i64
    }

    pub(crate) fn skips_steps(&self) -> bool {
        let plan = lock(&self.plan);
        match &plan.budget {
            Some(budget) => budget.phase() != Phase::WarmUp,
            None => plan.every > 1,
        }
    }

    pub(crate) fn sample_every(&self, steps: u64) {
        let plan = &mut *lock(&self.plan);
        plan.every = steps;
        self.enter(self.step(), plan);
    }

    /// `None` lifts the budget.
    pub(crate) fn limit_cost(&self, share: Option<f64>) {
        let plan = &mut *lock(&self.plan);
        match (&mut plan.budget, share) {
            (Some(budget), Some(share)) => budget.set_share(share),
            (budget, _) => *budget = share.map(|share| Budget::new(share, false)),
        }
        self.enter(self.step(), plan);
    }

    /// Learns how far a tracer has come in letting go.
    pub(crate) fn note_rest(&self, rest: Rest) {
        self.with_budget(|budget| match rest {
            Rest::Leaving => budget.is_leaving = true,
            Rest::Stays(why) => budget.note_stay(why),
            _ => {}
        });
    }

    /// Brings the next burst forward, if there is a budget.
    pub(crate) fn hurry(&self) {
        self.with_budget(Budget::hurry);
    }

    /// What the budget has seen in the window, which `ends` or goes on.
    pub(crate) fn tell_budget(&self, ends: bool) -> Option<BudgetData> {
        self.with_budget(|budget| budget.tell(ends))
    }

    fn with_budget<T>(&self, job: impl FnOnce(&mut Budget) -> T) -> Option<T> {
        lock(&self.plan).budget.as_mut().map(job)
    }

    fn enter(&self, step: u64, plan: &mut Plan) {
        let (every, (_, mut era, last)) = (plan.every, self.current());
        let phase = match &mut plan.budget {
            Some(budget) => {
                budget.is_leaving = false;
                era = era.wrapping_add((budget.phase() != last).into());
                budget.phase()
            }
            None if every > 1 && step % every != chosen_in(step / every, every) => Phase::Skipped,
            None => Phase::Timed,
        };
        let word = step << STEP_SHIFT | u64::from(era) << PHASE_BITS | phase as u64;
        self.current.store(word, Relaxed);
        changes::note();
    }
}

/// Which of the `every` steps of a block is timed.
fn chosen_in(block: u64, every: u64) -> u64 {
    ((u128::from(mixed(block)) * u128::from(every)) >> 64) as u64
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
