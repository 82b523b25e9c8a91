//! The table of several ranks.

use std::collections::HashMap;
use std::time::Duration;

use super::Spread;
use super::roll::Roll;
use crate::profile::cells::{calls_cell, idle_cell, signed};
use crate::profile::{
    ESTIMATE_NOTE, NO_REGION_NOTE, OVER_WALL, SIDE_BY_SIDE, for_role, region_notes, region_record,
    remainder_notes,
};
use crate::table::{Row, Table, ms};
use crate::units::{fixed, grouped, millis, or_unknown, percent, prefixed, time_text};

const HEADINGS: [&str; 17] = [
    "region",
    "on",
    "calls",
    "min",
    "mean",
    "max",
    "imbalance",
    "slowest",
    "step max",
    "of steps",
    "fastest",
    "busy",
    "idle",
    "rate",
    "its rate",
    "its work",
    "notes",
];

const FIELDS: &str = "region track clock members timed_members calls timed skipped open pending \
    lost estimate total_ms member_min_ms member_mean_ms member_max_ms imbalance slowest \
    step_max_sum_ms step_max_mean_ms step_coverage mean_ms min_ms median_ms p99_ms max_ms busy_ms \
    busy_calls launch_bound overlapped fastest step_max_capped member_max_busy_ms host_ms idle \
    bytes flops items bytes_per_second flops_per_second items_per_second rate_clock \
    slowest_relative_rate slowest_relative_work role method absent_from";

/// A region may be a wait if its members differ by this share of the slowest's time.
const UNEVEN_SHARE: f64 = 0.1;
/// A wait is not worth a note under this share of the wall time.
const WALL_SHARE: f64 = 0.02;

/// `groups` gives the regions of each track name, or all of them under no name.
pub(super) fn of<'a>(
    roll: &Roll,
    groups: impl IntoIterator<Item = (Option<&'a str>, Vec<&'a Spread>)>,
) -> Table {
    let mut table = Table::new(HEADINGS, FIELDS);
    table.title = roll.title();
    table.about = roll.about();
    let (mut all, mut delays) = (Vec::new(), Delays::default());
    for (track, spreads) in groups {
        table
            .rows
            .extend(track.map(|name| Row::heading(name.to_owned())));
        for spread in spreads {
            table
                .rows
                .push(row(spread, track, roll, delays.awaited(spread, roll)));
            all.push(spread);
        }
    }
    let legend = match roll.steps() {
        _ if table.rows.is_empty() => NO_REGION_NOTE,
        Some(_) => {
            "min, mean and max are ms a step, over the ranks and devices that a region ran on."
        }
        None => "min, mean and max are totals, over the ranks and devices that a region ran on.",
    };
    let any = |has: &dyn Fn(&Spread) -> bool| all.iter().any(|spread| has(spread));
    let notes = [
        (true, legend),
        (
            any(&|spread| spread.step_coverage().is_some()),
            "step max takes the slowest of them in each step, and is in ms a step.",
        ),
        (
            any(&|spread| step_cap(spread, roll).is_some()),
            "< marks a step max cut to the wall time: the ranks' steps do not line up.",
        ),
        (
            delays.found,
            "In a region that waits for other ranks, the slowest waited longest and the fastest came last.",
        ),
        (
            any(&|spread| spread.max_busy().is_some()),
            "busy is that of the busiest, in the unit of max.",
        ),
        (
            any(&|spread| spread.pace().is_some()),
            "rate is that of all; its rate and its work (against the mean) are the slowest's.",
        ),
        (any(&|spread| spread.stats().is_estimate()), ESTIMATE_NOTE),
        (
            any(&|spread| spread.stats().uncounted() > 0),
            "~ marks an estimate: lost and pending calls are taken at the mean.",
        ),
    ];
    let notes = notes.into_iter().filter(|&(applies, _)| applies);
    table.notes = notes.map(|(_, note)| note.to_owned()).collect();
    table.notes.extend(remainder_notes(&Vec::from_iter(
        all.iter().map(|spread| spread.stats()),
    )));
    table.notes.extend(roll.notes());
    table
}

/// The most by which each member was the slowest in the regions so far.
#[derive(Default)]
struct Delays<'a> {
    by_member: HashMap<&'a str, Duration>,
    found: bool,
}

impl<'a> Delays<'a> {
    /// The region's fastest member, if it was so late from an earlier region that the others
    /// would wait for it here.
    fn awaited(&mut self, spread: &'a Spread, roll: &Roll) -> Option<&'a str> {
        let longest = spread.max().filter(|_| spread.stats().is_region())?;
        let fastest = spread.fastest()?;
        let gap = longest - spread.min()?;
        let late = self
            .by_member
            .get(fastest)
            .is_some_and(|&delay| delay >= gap / 2);
        if late
            && gap > longest.mul_f64(UNEVEN_SHARE)
            && gap > roll.longest_wall.mul_f64(WALL_SHARE)
        {
            self.found = true;
            return Some(fastest);
        }
        let delay = self.by_member.entry(spread.slowest()?).or_default();
        *delay = gap.max(*delay);
        None
    }
}

/// What a step can have cost the job, if the mean of the step maxima is more. It is where ranks
/// leave a collective at different times, so that one wait falls in different steps.
fn step_cap(spread: &Spread, roll: &Roll) -> Option<Duration> {
    let cap = roll.wall_per_step().max(spread.own_step());
    (spread.mean_step_maximum()? > cap).then_some(cap)
}

fn row(spread: &Spread, track: Option<&str>, roll: &Roll, awaited: Option<&str>) -> Row {
    let (stats, pace, cap) = (spread.stats(), spread.pace(), step_cap(spread, roll));
    let step_max = cap.or(spread.mean_step_maximum());
    let step_max_sum = match cap.zip(spread.mean_step_maximum()) {
        Some((cap, mean)) => {
            let sum = spread.sum_of_step_maxima();
            sum.map(|sum| sum.mul_f64(cap.div_duration_f64(mean)))
        }
        None => spread.sum_of_step_maxima(),
    };
    let mark = if stats.is_estimate() || stats.uncounted() > 0 {
        "~"
    } else {
        ""
    };
    let figure = |text: String| signed(stats.role(), format!("{mark}{text}"));
    let per_step = |time: Duration, steps: u64| figure(fixed(millis(time) / steps as f64, 3));
    let absent = roll.profiles().saturating_sub(spread.processes);
    // Alone among several, it has nothing to be even with.
    let imbalance = spread
        .imbalance()
        .filter(|_| absent == 0 || spread.members() > 1);
    let total = |time: Option<Duration>| match (time, roll.steps()) {
        (Some(time), Some(steps)) => per_step(time, steps),
        (Some(_), None) => figure(time_text(time)),
        (None, _) => time_text(None),
    };
    let mut cells = vec![
        stats.name().to_owned(),
        grouped(spread.members()),
        calls_cell(stats),
    ];
    if stats.calls() > 0 {
        cells.extend([spread.min(), spread.mean(), spread.max()].map(total));
        cells.push(or_unknown(imbalance.map(percent)));
        cells.push(or_unknown(spread.slowest().map(str::to_owned)));
        let bound = if cap.is_some() { "<" } else { "" };
        let step_max = or_unknown(step_max.map(|time| format!("{bound}{}", per_step(time, 1))));
        let coverage = spread.step_coverage();
        cells.extend(coverage.map_or_else(Default::default, |share| [step_max, percent(share)]));
        let fastest = spread.fastest().filter(|_| spread.timed_members() > 1);
        cells.push(fastest.unwrap_or_default().to_owned());
        cells.push(spread.max_busy().map(Some).map(total).unwrap_or_default());
        cells.push(idle_cell(stats));
        cells.extend(pace.as_ref().map_or_else(Default::default, |pace| {
            [
                prefixed(pace.rate, pace.unit),
                or_unknown(pace.slowest_rate.map(|rate| prefixed(rate, pace.unit))),
                format!("{:.2}x", pace.slowest_work),
            ]
        }));
        let mut notes = Vec::from_iter(awaited.map(|name| format!("may be waiting for {name}")));
        notes.extend((absent > 0 && stats.is_region()).then(|| {
            format!(
                "only on {} of {}",
                grouped(spread.processes),
                roll.size_text()
            )
        }));
        let is_over = spread.max() > Some(roll.longest_wall.mul_f64(OVER_WALL));
        let is_measured = !stats.is_inexact() && stats.tally.carried.calls == 0;
        notes.extend((is_over && is_measured).then(|| SIDE_BY_SIDE.to_owned()));
        notes.extend(region_notes(stats, false));
        let untimed = spread.members() - spread.timed_members();
        notes.extend((untimed > 0).then(|| format!("no time on {}", grouped(untimed))));
        cells.push(notes.join(", "));
    }
    let relative_rate = pace
        .as_ref()
        .and_then(|pace| Some(pace.slowest_rate? / pace.rate));
    let mut record = region_record(stats);
    record.extend([
        ("track", track.into()),
        ("members", spread.members().into()),
        ("timed_members", spread.timed_members().into()),
        ("member_min_ms", ms(spread.min())),
        ("member_mean_ms", ms(spread.mean())),
        ("member_max_ms", ms(spread.max())),
        ("imbalance", imbalance.into()),
        ("absent_from", absent.into()),
        ("slowest", spread.slowest().into()),
        ("step_max_sum_ms", ms(step_max_sum)),
        ("step_max_mean_ms", ms(step_max)),
        ("step_coverage", spread.step_coverage().into()),
        ("fastest", spread.fastest().into()),
        ("step_max_capped", cap.is_some().into()),
        ("member_max_busy_ms", ms(spread.max_busy())),
        ("slowest_relative_rate", relative_rate.into()),
        (
            "slowest_relative_work",
            pace.map(|pace| pace.slowest_work).into(),
        ),
    ]);
    let row = Row::new(
        cells,
        for_role(stats.role(), record),
        spread.max(),
        stats.calls(),
    );
    let row = if stats.is_region() { row } else { row.last() };
    row.nested(stats.depth(), usize::from(track.is_some()))
}
