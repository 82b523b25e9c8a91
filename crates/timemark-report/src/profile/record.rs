//! What every table says of a region: its notes for people, and its fields for programs.

use std::time::Duration;

use serde_json::Value;

use super::{RegionStats, advice};
use crate::Role;
use crate::raw::{Named, Share};
use crate::table::{Record, ms};
use crate::units::{Scaled, grouped, percent, ratio};

/// A smaller share of the calls, or of the work, is not worth a note.
const NOTED_SHARE: f64 = 0.005;
const NOTED_DOUBT: f64 = 0.02;
/// With answers for this share of the timed calls, they stand for all.
const ANSWERED_SHARE: f64 = 0.9;

/// What may make a region's times mislead. Only a track that `has_neighbours` can be overlapped.
pub(crate) fn region_notes(region: &RegionStats, has_neighbours: bool) -> Vec<String> {
    let tally = &region.tally;
    let mut notes = Vec::new();
    let each = region
        .per_call_ns()
        .filter(|&ns| ns > 0 && region.is_rare() && region.is_region());
    notes.extend(each.map(|ns| format!("{} a call", Scaled(Duration::from_nanos(ns)))));
    notes.extend(told_doubt(region).map(doubt_note));
    notes.extend(region.lasting_change().map(|change| change.to_string()));
    // The idle share measures what this one guesses.
    if region.idle().is_none() {
        let share = share_note(tally.launch_bound, region.timed(), region.marked);
        notes.extend(share.map(|share| format!("launch-bound {share}")));
    }
    let share = share_note(
        tally.overlapped,
        region.timed(),
        region.marked && has_neighbours,
    );
    notes.extend(share.map(|share| format!("overlapped {share}")));
    let elsewhere = region
        .share_elsewhere()
        .filter(|&share| share > NOTED_SHARE);
    notes.extend(elsewhere.map(|share| format!("work elsewhere {}", percent(share))));

    let is_collective = tally.collective_ns > tally.fully_seen_busy_ns / 2;
    let hidden = region.hidden().filter(|_| is_collective);
    notes.extend(hidden.map(|share| format!("{} hidden", percent(share))));

    notes.extend(advice::reads_its_floor(region).then(|| "marks only".to_owned()));

    let losses = region
        .losses()
        .filter(|&(reason, _)| reason != crate::Loss::Other);
    let losses = losses.map(|(reason, count)| (count, format!("lost ({reason})")));
    let other_losses = tally.other_losses.iter();
    let other_losses = other_losses.map(|(reason, &count)| (count, format!("lost ({reason})")));
    let carried = if region.is_mostly_own() {
        0
    } else {
        tally.carried.calls
    };
    let others = [
        (tally.too_deep, "too deep to time"),
        (tally.captured, "skipped in capture"),
        (carried, "from an earlier window"),
        (region.open(), "open"),
        (region.pending(), "pending"),
    ];
    let others = others.map(|(count, what)| (count, what.to_owned()));
    let counts = losses.chain(other_losses).chain(others);
    let counts = counts.filter(|(count, _)| *count > 0);
    notes.extend(counts.map(|(count, what)| format!("{} {what}", grouped(count))));
    if region.clock.is_none() {
        notes.push("mixed clocks".to_owned());
    }
    notes
}

/// The doubt of an estimated total, if it is worth a note.
pub(super) fn told_doubt(region: &RegionStats) -> Option<f64> {
    region.doubt().filter(|&share| share >= NOTED_DOUBT)
}

/// An interval that reaches below 0 has only an upper end.
fn doubt_note(share: f64) -> String {
    match share < 1.0 {
        true => format!("+-{}", percent(share)),
        false => format!("may be {:.1} times as long", 1.0 + share),
    }
}

/// The share of `timed` calls for which the answer is yes, if that is worth telling. Where many
/// lack an answer, it is only a lower bound.
fn share_note(Share { yes, known }: Share, timed: u64, possible: bool) -> Option<String> {
    if ratio(known, timed)? >= ANSWERED_SHARE {
        return ratio(yes, known)
            .filter(|&share| share > NOTED_SHARE)
            .map(percent);
    }
    match ratio(yes, timed)? {
        share if share > NOTED_SHARE => Some(format!("{} or more", percent(share))),
        _ => possible.then(|| "?".to_owned()),
    }
}

/// The fields that every table of regions can give.
pub(crate) fn region_record(region: &RegionStats) -> Record {
    let clock = region
        .clock
        .map_or("mixed".to_owned(), |clock| clock.to_string());
    let (kernels, change) = (region.kernels(), region.lasting_change());
    let launches = kernels.iter().map(|kernel| kernel.calls());
    let elsewhere = Duration::from_nanos(region.tally.elsewhere.ns);
    let mut record = vec![
        ("region", Value::from(region.path())),
        ("clock", clock.into()),
        ("calls", region.calls().into()),
        ("timed", region.timed().into()),
        ("skipped", region.skipped().into()),
        ("open", region.open().into()),
        ("pending", region.pending().into()),
        ("lost", region.lost().into()),
        ("estimate", region.is_estimate().into()),
        ("total_ms", ms(region.total())),
        ("mean_ms", ms(region.mean())),
        ("min_ms", ms(region.min())),
        ("median_ms", ms(region.median())),
        ("p99_ms", ms(region.p99())),
        ("max_ms", ms(region.max())),
        ("busy_ms", ms(region.busy())),
        ("busy_calls", region.busy_calls().into()),
        ("launch_bound", region.launch_bound().into()),
        ("overlapped", region.overlapped().into()),
        ("overlap_known", region.tally.overlapped.known.into()),
        ("too_deep", region.tally.too_deep.into()),
        ("partial", region.is_partial().into()),
        ("host_ms", ms(region.host())),
        ("idle", region.idle().into()),
        ("kernel_calls", launches.reduce(u64::saturating_add).into()),
        ("top_kernel", kernels.first().map(|top| top.name()).into()),
        (
            "elsewhere_ms",
            ms(region.share_elsewhere().map(|_| elsewhere)),
        ),
        ("role", region.role.name().into()),
        ("method", region.method.map_or("mixed", Named::name).into()),
        ("replayed", region.replayed().into()),
        ("idle_ms", ms(region.idle_time())),
        ("self_busy_ms", ms(region.self_busy())),
        ("doubt", region.doubt().into()),
        ("change_step", change.map(|change| change.step()).into()),
        ("change_factor", change.map(|change| change.factor()).into()),
    ];
    record.extend(work_record(region));
    record
}

/// The `record` of a row with that `role`. One that is no region has no calls, and the overlap's
/// times are negative, so that a column can be summed.
pub(crate) fn for_role(role: Role, mut record: Record) -> Record {
    const OF_CALLS: &str = "calls timed skipped open pending lost too_deep replayed busy_calls \
        overlap_known self_busy_ms";
    if role != Role::Region {
        record.retain(|(field, _)| !OF_CALLS.split(' ').any(|of_calls| of_calls == *field));
    }
    for (field, value) in record.iter_mut().filter(|_| role == Role::Overlap) {
        let is_time = field.ends_with("_ms") || field.ends_with("ms_per_step");
        if let Some(time) = value.as_f64().filter(|_| is_time || *field == "wall_share") {
            *value = (0.0 - time).into();
        }
    }
    record
}

/// The work that a region stated, and its rates.
pub(crate) fn work_record(region: &RegionStats) -> [(&'static str, Value); 7] {
    // JSON's readers take no wider integer.
    let amount = |amount: Option<u128>| {
        let number = |amount| u64::try_from(amount).map_or(Value::from(amount as f64), Value::from);
        amount.map_or(Value::Null, number)
    };
    let clock = region.rate_clock().map(|clock| clock.to_string());
    [
        ("bytes", amount(region.bytes())),
        ("flops", amount(region.flops())),
        ("items", amount(region.items())),
        ("bytes_per_second", region.bytes_per_second().into()),
        ("flops_per_second", region.flops_per_second().into()),
        ("items_per_second", region.items_per_second().into()),
        ("rate_clock", clock.into()),
    ]
}
