//! Times short bursts of steps, as rarely as a budget needs.
//!
//! A burst's cost is the time by which it outlasted as many usual steps. That holds all that timing
//! does to a program, whoever does it: marks, hooks, a tracer, and its coming and going. Counting
//! regions slows the usual step too, so its cost is told, and comes out of the budget first.

use timemark_report::raw::{BudgetData, Sum};

use super::choice::{Phase, mixed};

/// The warm-up ends once two steps in a row are alike.
const WARM_UP_STEPS: std::ops::RangeInclusive<u64> = 3..=10;
/// A burst is no shorter, since starting and stopping a tracer costs about as much.
const BURST_NS: u64 = 50_000_000;
/// The first burst may be a short run's only one. Long steps are dear, so a few of those will do.
const FIRST_BURST_STEPS: u64 = 8;
const LONG_FIRST_BURST: (u64, u64) = (2, 100_000_000);
const MOST_BURST_STEPS: u64 = 256;
/// The steps after a burst that count towards its cost: a device feels it later than the host.
const LEAD_OUT_STEPS: std::ops::RangeInclusive<u64> = 2..=8;
/// The steps between two bursts, at least. They tell what is usual.
const GAP_STEPS: u64 = 8;
const QUIET_STEPS: f64 = 256.0;
/// How many steps the usual time, how many bursts the usual cost, and how many steps the cost of
/// counting are a mean of.
const MEMORY: (u64, u64, u64) = (16, 4, 256);
/// The part of the budget that bursts get. The rest is for what slows the usual step unseen: hooks,
/// the program's caches, and a driver that has had a tracer. Counting takes from their part, down to
/// the least, or nothing would be timed.
const FOR_BURSTS: std::ops::RangeInclusive<f64> = 0.1..=0.5;
/// A step that takes this many times the usual is a stall, and its time is not believed whole.
const STALL: f64 = 3.0;
/// What starting or stopping a tracer may add to one step, at most.
const LONGEST_SWITCH_NS: f64 = 250e6;
/// Less than this above the usual is the system's doing, and not worth telling.
const SHORTEST_STALL_NS: f64 = 10e6;
/// Steps that stay this much slower than at the last burst are worth a new one.
const SLOWDOWN: f64 = 1.25;
/// CUPTI keeps about 100 KB each time that it is unloaded. So after the first of these numbers of
/// times, gaps last at least the square of the further ones over the second, in seconds. That comes
/// to about 1,100 times in a day, and 2,900 in a month.
const DEPARTURES: (u64, f64) = (200, 50.0);

pub(super) struct Budget {
    share: f64,
    /// Slices of time stand for steps. They all last as long, so a burst is charged whole.
    by_time: bool,
    stage: Stage,
    /// The steps of this stage so far.
    steps: Sum,
    /// Those of the latest burst, with the steps that lead in and out.
    burst: Sum,
    /// The least that the next burst times. It grows where timing is cheap.
    burst_steps: u64,
    usual_ns: Mean,
    /// Of a usual step, in square nanoseconds.
    variance: Mean,
    cost_ns: Mean,
    /// Of one step in a gap.
    counting_ns: Mean,
    /// The last step of the warm-up, and later the usual time at the last burst.
    reference_ns: f64,
    /// What has been spent beyond the budget. Below 0, what may still be.
    debt_ns: f64,
    slower_steps: u64,
    is_hurried: bool,
    /// A tracer has yet to let go.
    pub(super) is_leaving: bool,
    /// How many bursts a tracer has left after.
    departures: u64,
    /// For the profile's current window.
    told: BudgetData,
    told_cost_ns: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    WarmUp,
    LeadIn,
    Burst,
    LeadOut,
    Gap,
}

/// A mean that forgets.
#[derive(Default)]
struct Mean {
    value: f64,
    count: u64,
}

impl Mean {
    fn add(&mut self, value: f64, memory: u64) {
        self.count += 1;
        self.value += (value - self.value) / self.count.min(memory) as f64;
    }
}

impl Budget {
    pub(super) fn new(share: f64, by_time: bool) -> Self {
        Self {
            share,
            by_time,
            stage: Stage::WarmUp,
            steps: Sum::default(),
            burst: Sum::default(),
            burst_steps: if by_time { 1 } else { FIRST_BURST_STEPS },
            usual_ns: Mean::default(),
            variance: Mean::default(),
            cost_ns: Mean::default(),
            counting_ns: Mean::default(),
            reference_ns: 0.0,
            debt_ns: 0.0,
            slower_steps: 0,
            is_hurried: false,
            is_leaving: false,
            departures: 0,
            told: BudgetData::default(),
            told_cost_ns: 0.0,
        }
    }

    pub(super) fn set_share(&mut self, share: f64) {
        self.share = share;
    }

    pub(super) fn is_by_time(&self) -> bool {
        self.by_time
    }

    pub(super) fn is_in_gap(&self) -> bool {
        self.stage == Stage::Gap
    }

    /// For how long upkeep may wait: in a gap, a quarter of that so far, or some hundred steps.
    pub(super) fn quiet_ns(&self) -> u64 {
        let most_ns = (QUIET_STEPS * self.usual_ns.value) as u64;
        u64::from(self.is_in_gap()) * most_ns.min(self.steps.ns / 4)
    }

    /// Starts again, with steps or with slices of time.
    pub(super) fn restart(&mut self, by_time: bool) {
        *self = Self::new(self.share, by_time);
    }

    /// Brings the next burst forward, by as much as one burst costs.
    pub(super) fn hurry(&mut self) {
        self.is_hurried = matches!(self.stage, Stage::LeadOut | Stage::Gap);
    }

    pub(super) fn phase(&self) -> Phase {
        match self.stage {
            Stage::WarmUp => Phase::WarmUp,
            Stage::LeadIn => Phase::LeadIn,
            Stage::Burst => Phase::Timed,
            Stage::LeadOut | Stage::Gap => Phase::Rest,
        }
    }

    /// Learns what counting its regions cost the step that is about to end.
    pub(super) fn note_counting(&mut self, ns: u64) {
        if self.is_in_gap() {
            self.counting_ns.add(ns as f64, MEMORY.2);
            self.told_cost_ns += ns as f64;
        }
    }

    /// The share of the time that is left for bursts.
    fn spare_share(&self) -> f64 {
        let counting = self.counting_ns.value / self.usual_ns.value.max(1.0);
        (FOR_BURSTS.end() * self.share - counting).max(FOR_BURSTS.start() * self.share)
    }

    /// Ends the step `number`, which took `ns`.
    pub(super) fn advance(&mut self, number: u64, ns: u64) {
        self.steps.record(ns);
        self.told.untimed_steps += u64::from(self.phase().is_between());
        let believed_ns = (ns as f64).min(STALL * self.reference_ns + LONGEST_SWITCH_NS);
        if self.stage != Stage::WarmUp {
            self.debt_ns -= self.spare_share() * ns as f64;
        }
        if matches!(self.stage, Stage::LeadIn | Stage::Burst | Stage::LeadOut) {
            self.burst.record(believed_ns as u64);
        }
        let steps = self.steps.calls;
        let next = match self.stage {
            Stage::WarmUp => self.is_warm(ns as f64).then_some(Stage::Burst),
            Stage::LeadIn => Some(Stage::Burst),
            Stage::Burst => {
                let has = |least: (u64, u64)| steps >= least.0 && self.steps.ns >= least.1;
                let is_first = self.cost_ns.count == 0;
                (has((self.burst_steps, BURST_NS)) || is_first && has(LONG_FIRST_BURST))
                    .then_some(Stage::LeadOut)
            }
            Stage::LeadOut => {
                self.departures += u64::from(steps == 1 && self.is_leaving);
                let has_left = !self.is_leaving && steps >= *LEAD_OUT_STEPS.start();
                (has_left || steps >= *LEAD_OUT_STEPS.end()).then_some(Stage::Gap)
            }
            Stage::Gap => {
                self.watch(number, ns);
                if steps == GAP_STEPS {
                    self.charge_burst();
                }
                (steps >= GAP_STEPS && self.is_due(number + 1)).then_some(Stage::LeadIn)
            }
        };
        if let Some(next) = next {
            (self.stage, self.steps) = (next, Sum::default());
            self.is_hurried &= next != Stage::LeadIn;
        }
    }

    fn is_warm(&mut self, ns: f64) -> bool {
        let last_ns = std::mem::replace(&mut self.reference_ns, ns);
        let is_alike = ns.max(last_ns) <= SLOWDOWN * ns.min(last_ns);
        let steps = self.steps.calls;
        self.by_time || is_alike && steps >= *WARM_UP_STEPS.start() || steps >= *WARM_UP_STEPS.end()
    }

    /// Learns from a step that nothing of ours has slowed.
    fn watch(&mut self, number: u64, ns: u64) {
        let usual_ns = match self.usual_ns.count {
            0 => self.reference_ns,
            _ => self.usual_ns.value,
        };
        if ns as f64 > (STALL * usual_ns).max(usual_ns + SHORTEST_STALL_NS) && !self.by_time {
            self.told.add_stall(number, ns);
        }
        let believed_ns = (ns as f64).min(STALL * usual_ns.max(1.0));
        if self.usual_ns.count > 0 {
            self.variance
                .add((believed_ns - usual_ns).powi(2), MEMORY.0);
        }
        self.usual_ns.add(believed_ns, MEMORY.0);
        let is_slower = self.steps.calls > GAP_STEPS && ns as f64 > SLOWDOWN * self.reference_ns;
        self.slower_steps = if is_slower { self.slower_steps + 1 } else { 0 };
        self.is_hurried |= self.slower_steps >= GAP_STEPS;
    }

    fn charge_burst(&mut self) {
        let burst = std::mem::take(&mut self.burst);
        self.reference_ns = self.usual_ns.value;
        let usual_steps = if self.by_time {
            0.0
        } else {
            burst.calls as f64
        };
        let untimed_ns = usual_steps * self.reference_ns;
        // The steps' scatter may make it negative, and evens out over the bursts.
        let cost_ns = burst.ns as f64 - untimed_ns;
        self.cost_ns.add(cost_ns.max(0.0), MEMORY.1);
        self.debt_ns += cost_ns;
        // The usual steps that it was held against were slowed too.
        self.told_cost_ns += cost_ns + usual_steps * self.counting_ns.value;
        self.told.bursts += 1;
        // The burst's own steps scatter, and so does the mean that they are held against.
        let steps = burst.calls as f64;
        let weight = steps + steps * steps / self.usual_ns.count.min(2 * MEMORY.0) as f64;
        if !self.by_time {
            (self.told).add_doubt((2.0 * (weight * self.variance.value).sqrt()) as u64);
        }
        let is_cheap = self.cost_ns.value <= self.spare_share() * (burst.ns as f64);
        self.burst_steps = match is_cheap {
            true => (2 * self.burst_steps).min(MOST_BURST_STEPS),
            false => (self.burst_steps / 4).max(1),
        };
    }

    fn is_due(&mut self, step: u64) -> bool {
        let (cost_ns, earned_ns) = (self.cost_ns.value, self.spare_share() * self.usual_ns.value);
        // A quiet hour must not pay for a loud one.
        self.debt_ns = self.debt_ns.max(-2.0 * cost_ns);
        let least_gap_s =
            (self.departures.saturating_sub(DEPARTURES.0) as f64 / DEPARTURES.1).powi(2);
        if (self.steps.ns as f64) < least_gap_s * 1e9 {
            return false;
        }
        let level = (cost_ns / earned_ns).log2().ceil().clamp(0.0, 40.0) as u32;
        self.debt_ns <= 0.0 && is_chosen(step, level) || self.is_hurried && self.debt_ns <= cost_ns
    }

    pub(super) fn note_stay(&mut self, why: &str) {
        self.told.stays_because.get_or_insert_with(|| why.into());
    }

    /// What it has seen in the window, which `ends` or goes on.
    pub(super) fn tell(&mut self, ends: bool) -> BudgetData {
        let told = BudgetData {
            share: self.share,
            by_time: self.by_time,
            cost_ns: self.told_cost_ns as u64,
            ..self.told.clone()
        };
        if ends {
            (self.told, self.told_cost_ns) = Default::default();
        }
        told
    }
}

/// Whether `step` is the chosen one of its block of 2^`level`. It is then that of every smaller
/// block too, so ranks that time more often than others still share the others' bursts.
fn is_chosen(step: u64, level: u32) -> bool {
    (0..level).all(|bit| {
        let pair = (step >> (bit + 1)) ^ (u64::from(bit) << 56);
        mixed(pair) >> 63 == (step >> bit) & 1
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_block_has_one_chosen_step_which_smaller_blocks_share() {
        for level in 0..8 {
            let chosen = Vec::from_iter((0..1024).filter(|&step| is_chosen(step, level + 1)));
            let blocks = chosen.iter().map(|step| step >> (level + 1));
            assert!(blocks.eq(0..512 >> level));
            assert!(chosen.iter().all(|&step| is_chosen(step, level)));
        }
    }

    #[test]
    fn a_tracer_leaves_ever_more_rarely() {
        let mut budget = Budget::new(0.5, false);
        for step in 0..86_400 * 10 {
            budget.is_leaving = budget.stage == Stage::LeadOut && budget.steps.calls == 0;
            let added_ns = u64::from(budget.stage == Stage::Burst) * 300_000_000;
            budget.advance(step, 100_000_000 + added_ns);
        }
        assert!(
            (900..1200).contains(&budget.departures),
            "{}",
            budget.departures
        );
    }

    #[test]
    fn upkeep_waits_only_in_a_gap_and_for_few_steps() {
        let (mut budget, mut longest_ns) = (Budget::new(1e-4, false), 0);
        for step in 0..5000 {
            let added_ns = u64::from(budget.stage == Stage::Burst) * 1_000_000;
            budget.advance(step, 1_000_000 + added_ns);
            assert!(budget.is_in_gap() || budget.quiet_ns() == 0);
            longest_ns = longest_ns.max(budget.quiet_ns());
        }
        assert_eq!(longest_ns, 256_000_000);
    }

    #[test]
    fn slices_of_time_are_charged_whole() {
        let (mut budget, mut awake) = (Budget::new(0.01, true), 0);
        for _ in 0..100_000 {
            awake += u64::from(budget.stage != Stage::Gap);
            budget.advance(budget.told.untimed_steps, 25_000_000);
        }
        assert!((200..=510).contains(&awake), "{awake}");
    }
}
