//! What follows from a budget: the calls that nobody counted, and what timing cost.

use std::time::Duration;

use super::{Profile, share_of};
use crate::raw::{BudgetData, ProfileData, RowData, Tally};
use crate::units::{Scaled, counted, fixed, grouped, ratio};

impl Profile {
    /// The share of the wall time that the profiler was allowed to cost, if it had a budget.
    pub fn budget(&self) -> Option<f64> {
        Some(self.data.budget.as_ref()?.share)
    }

    /// By how much timing made the window longer.
    ///
    /// With a budget it is what the bursts took beyond the steps between them, and what counting
    /// regions took. It is `None` before the first such steps, and in a program with no steps it is
    /// the most that it can be. With no budget it is an estimate, which only traced tracks give.
    pub fn cost(&self) -> Option<Duration> {
        let data = &self.data;
        let ns = match &data.budget {
            Some(budget) => (budget.bursts > 0).then_some(budget.cost_ns),
            None => data.devices[data.tracks.iter().find(|it| it.traced)?.device].mark_cost_ns,
        };
        ns.map(Duration::from_nanos)
    }

    /// How many of the steps between a budget's bursts took over three times the usual, and their
    /// time together.
    pub fn stalls(&self) -> (u64, Duration) {
        let stalls = self.data.budget.as_ref().map(|budget| budget.stalls);
        let stalls = stalls.unwrap_or_default();
        (stalls.calls, Duration::from_nanos(stalls.ns))
    }
}

/// The timed calls that stand for others.
fn fair(tally: &Tally) -> u64 {
    tally.timed().without(tally.warm_up).calls
}

/// Gives each row the calls that it had between bursts where nothing counted them: as many for each
/// call of its parent as in the bursts.
pub(super) fn presume_calls(data: &mut ProfileData) {
    let steps = data.budget.as_ref().map(|budget| budget.untimed_steps);
    let steps = steps.map(|untimed| (untimed, data.timed_steps.calls));
    let scale = |calls, (others, timed)| (timed > 0).then(|| share_of(others, calls, timed));
    for index in 0..data.rows.len() {
        let row = &data.rows[index];
        let parent = row.parent.map(|parent| &data.rows[parent].tally);
        let parent = parent.filter(|parent| fair(parent) > 0 && parent.unsampled > 0);
        let (tally, is_traced) = (&row.tally, data.tracks[row.track].traced);
        let replays = match steps.filter(|_| is_traced) {
            Some(_) => scale(tally.replayed, (fair(tally), tally.timed().calls)).unwrap_or(0),
            None => 0,
        };
        let launches = parent.map(|it| (it.unsampled, fair(it))).or(steps);
        let hidden = parent.map(|it| (it.hiding.saturating_add(it.presumed), fair(it)));
        let parts = [
            launches.and_then(|launches| scale(replays, launches)),
            hidden.and_then(|hidden| scale(fair(tally).saturating_sub(replays), hidden)),
        ];
        let presumed = parts.into_iter().flatten().fold(0, u64::saturating_add);
        let RowData { tally, steps, .. } = &mut data.rows[index];
        if presumed > 0 {
            // A step with no counted call would read as one with none.
            steps.keep(0..0);
        }
        let counted = tally.unsampled.saturating_sub(tally.presumed);
        tally.unsampled = counted.saturating_add(presumed);
        tally.presumed = tally.unsampled - counted;
    }
}

/// The sentences on what timing cost, and on the steps that it did not see.
pub(crate) fn notes(profile: &Profile) -> Vec<String> {
    let Some(budget) = &profile.data.budget else {
        return Vec::new();
    };
    let stays = budget.stays_because.as_ref().map(|why| {
        format!(
            "CUPTI stayed on between bursts, since {why}. That costs more, and cannot be measured \
             from inside: expect 5 to 11% where the host is the limit, and up to 50% where each \
             short graph is waited for."
        )
    });
    let stalls = budget.longest_stall.map(|(ns, step)| {
        format!(
            "{} that sampling skipped took over three times the usual, {} in all. The longest was \
             step {}, with {}.",
            counted(budget.stalls.calls, "step"),
            Scaled(Duration::from_nanos(budget.stalls.ns)),
            grouped(step),
            Scaled(Duration::from_nanos(ns)),
        )
    });
    let cost = cost_note(&profile.data, budget);
    let all = [Some(cost), stays, stalls];
    all.into_iter().flatten().collect()
}

fn cost_note(data: &ProfileData, budget: &BudgetData) -> String {
    let allowed = format!("{}%", (budget.share * 1e8).round() / 1e6);
    let Some(share) = ratio(budget.cost_ns, data.recorded_ns()).filter(|_| budget.bursts > 0)
    else {
        return format!("The budget is {allowed}, and no burst's cost has been measured yet.");
    };
    let (share, bursts) = (fixed(100.0 * share, 2), counted(budget.bursts, "burst"));
    let doubt = 100.0 * ratio(budget.cost_doubt_ns, data.recorded_ns()).unwrap_or(0.0);
    let (timed, share) = match budget.by_time {
        true => (
            "With no steps, the profiler timed slices of time".to_owned(),
            format!("at most {share}%"),
        ),
        false => (
            format!(
                "The profiler timed {}",
                counted(data.timed_steps.calls, "step")
            ),
            format!("{share}% +- {}", fixed(doubt, 2)),
        ),
    };
    format!(
        "{timed} in {bursts}. With its counting that cost {share} of the wall time, on a budget of {allowed}."
    )
}
