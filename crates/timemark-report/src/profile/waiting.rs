//! The sentence under a traced track: where the device waited for the host.

use std::time::Duration;

use super::RegionStats;
use crate::units::{Scaled, percent, ratio};
use crate::{Role, tree};

/// A child is named in place of its parent from this share of all the waiting.
const NAMED_SHARE: f64 = 0.25;
/// With less waiting, no place is worth naming.
const PLACED_SHARE: f64 = 0.01;
/// What follows the last step is the program's teardown if this share of it is idle.
const TEARDOWN_IDLE: f64 = 0.9;
/// A teardown is left out from this share of the run on.
const TEARDOWN_SHARE: f64 = 0.1;

/// A time of each of `rows`, and at least that of its children: a call that is open has none.
fn with_children(
    rows: &[RegionStats],
    parents: &[Option<usize>],
    own_ns: fn(&RegionStats) -> Option<u64>,
) -> Vec<u64> {
    let mut times_ns = vec![0_u64; rows.len()];
    for (index, row) in rows.iter().enumerate().rev() {
        times_ns[index] = own_ns(row).unwrap_or(times_ns[index]);
        if let Some(parent) = parents[index] {
            times_ns[parent] = times_ns[parent].saturating_add(times_ns[index]);
        }
    }
    times_ns
}

/// Each row's idle time in a long teardown, which would hide where the steps waited. All 0 if the
/// run has none, or if the device went on working after the last step.
fn teardown_ns(rows: &[RegionStats], parents: &[Option<usize>], run_ns: u64) -> Vec<u64> {
    let (mut idle_ns, mut after_ns) = (vec![0_u64; rows.len()], vec![0_u64; rows.len()]);
    let (mut all_idle_ns, mut all_ns) = (0_u64, 0_u64);
    for (at, row) in rows.iter().enumerate().rev() {
        if !matches!(row.role, Role::Region | Role::Outside) {
            continue;
        }
        // Busy time is not kept by step, so all of it may lie there.
        let own_ns = row.after_steps_ns();
        let own_idle_ns = own_ns.saturating_sub(row.whole_busy_ns().unwrap_or(own_ns));
        // A region around the whole program opened in the first step.
        (idle_ns[at], after_ns[at]) = (idle_ns[at].max(own_idle_ns), after_ns[at].max(own_ns));
        let (idle, after) = (idle_ns[at], after_ns[at]);
        let (idle_sum, after_sum) = match parents[at] {
            Some(parent) => (&mut idle_ns[parent], &mut after_ns[parent]),
            None => (&mut all_idle_ns, &mut all_ns),
        };
        *idle_sum = idle_sum.saturating_add(idle);
        *after_sum = after_sum.saturating_add(after);
    }
    let is_teardown = ratio(all_idle_ns, all_ns) >= Some(TEARDOWN_IDLE)
        && ratio(all_idle_ns, run_ns).is_some_and(|it| (TEARDOWN_SHARE..1.0).contains(&it));
    if !is_teardown {
        idle_ns.fill(0);
    }
    idle_ns
}

/// The sentence on `device`, for the rows of one traced track. `None` if its records were lost.
pub(super) fn sentence(rows: &[RegionStats], device: &str) -> Option<String> {
    let mut known = rows.iter().filter(|row| row.busy_calls() > 0).peekable();
    known.peek()?;
    if known.all(|row| row.tally.busy_ns == 0) {
        return Some(format!(
            "No work of {device} was seen; host tells where the time went."
        ));
    }
    let parents = tree::parents(rows.iter().map(RegionStats::depth));
    let total_ns = with_children(rows, &parents, RegionStats::total_ns);
    let mut idle_ns = with_children(rows, &parents, RegionStats::idle_ns);
    let under = |parent| {
        (0..rows.len())
            .filter(|&row| parents[row] == parent)
            .collect::<Vec<_>>()
    };
    let sum = |times_ns: &[u64], of: &[usize], roles: &[Role]| {
        let of = of.iter().filter(|&&row| roles.contains(&rows[row].role));
        of.fold(0_u64, |sum, &row| sum.saturating_add(times_ns[row]))
    };
    let (mut choice, programs) = (under(None), [Role::Region, Role::Outside]);
    let run_ns = sum(&total_ns, &choice, &programs)
        .saturating_add(sum(&total_ns, &choice, &[Role::Tracing]))
        .saturating_sub(sum(&total_ns, &choice, &[Role::Overlap]));
    let teardown_ns = teardown_ns(rows, &parents, run_ns);
    for (idle_ns, teardown_ns) in idle_ns.iter_mut().zip(&teardown_ns) {
        *idle_ns = idle_ns.saturating_sub(*teardown_ns);
    }
    let teardown_ns = sum(&teardown_ns, &choice, &programs);
    let teardown = match Duration::from_nanos(teardown_ns) {
        Duration::ZERO => String::new(),
        time => format!(" That leaves out {} after the last step.", Scaled(time)),
    };
    let waited_ns = sum(&idle_ns, &choice, &programs);
    let share = ratio(waited_ns, run_ns - teardown_ns)?.min(1.0);
    let mut subject = device.to_owned();
    subject[..1].make_ascii_uppercase();
    let waited = format!(
        "{subject} waited for the host for {} of the run",
        percent(share)
    );
    if share < PLACED_SHARE {
        return Some(format!("{waited}.{teardown}"));
    }

    choice.retain(|&row| programs.contains(&rows[row].role));
    let mut worst = *choice.iter().max_by_key(|&&row| idle_ns[row])?;
    loop {
        let children = under(Some(worst));
        let own_ns = idle_ns[worst].saturating_sub(sum(&idle_ns, &children, &programs));
        let tells_more = |&child: &usize| {
            idle_ns[child] > own_ns && ratio(idle_ns[child], waited_ns) >= Some(NAMED_SHARE)
        };
        let child = children.into_iter().max_by_key(|&row| idle_ns[row]);
        match child.filter(tells_more) {
            Some(child) => worst = child,
            None => break,
        }
    }
    let part = match ratio(idle_ns[worst], waited_ns)? {
        1.0.. => "all".to_owned(),
        0.9.. => "nearly all".to_owned(),
        part => percent(part),
    };
    Some(match rows[worst].role {
        Role::Region => format!(
            "{waited}, {part} of it in {}.{teardown}",
            rows[worst].path()
        ),
        _ => format!("{waited}, {part} of it outside any region.{teardown}"),
    })
}
