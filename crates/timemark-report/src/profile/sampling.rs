//! Makes sampled totals stand for the steps that were not timed.
//!
//! A skipped call is first taken at the mean of the timed ones. But only timed steps pay for being
//! timed, so that reads high. The wall times of both kinds of step tell by how much, and what the
//! skipped steps held that the timed ones did not.

use std::time::Duration;

use super::estimate::Estimate;
use crate::Role;
use crate::raw::{ProfileData, Sum, Tally};
use crate::units::{Scaled, percent, ratio};

/// Unexplained time under this share of the wall time may be the scatter of the steps.
const TOLD_SHARE: f64 = 0.05;

/// A row's sums over all its calls.
pub(super) struct Estimates {
    pub(super) total: Estimate,
    pub(super) busy: Estimate,
    pub(super) host: Estimate,
}

impl Estimates {
    fn at_the_mean(tally: &Tally, role: Role) -> Self {
        // Steps that are not traced have none of these.
        let skipped = if matches!(role, Role::Tracing | Role::StartUp) {
            0
        } else {
            tally.unsampled
        };
        let busy = Sum {
            ns: tally.busy_ns,
            calls: tally.busy_calls,
        };
        let lack_busy = tally.timed().without(busy).calls;
        Self {
            total: Estimate::new(tally.timed(), tally.warm_up, skipped),
            busy: Estimate::new(busy, tally.warm_up_busy, lack_busy.saturating_add(skipped)),
            host: Estimate::new(tally.host, tally.warm_up_host, skipped),
        }
    }

    /// The busy time of the skipped calls, where it is complete.
    fn skipped_busy_ns(&self, tally: &Tally) -> Option<u64> {
        let ns = self.busy.at_the_mean_ns(tally.unsampled)?;
        (tally.fully_seen.calls > 0).then_some(ns.min(self.total.others_ns()))
    }
}

/// The share that stays of each part of the time that a track's skipped calls were given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Fit {
    busy: f64,
    /// Of all that is not known to be busy.
    idle: f64,
    host: f64,
}

impl Fit {
    const WHOLE: Self = Self {
        busy: 1.0,
        idle: 1.0,
        host: 1.0,
    };

    pub(super) fn apply(self, tally: &Tally, role: Role) -> Estimates {
        let all = Estimates::at_the_mean(tally, role);
        let cut = |ns: u64, share: f64| (ns as f64 * (1.0 - share)).round() as u64;
        let less = |sum: Estimate, ns| sum.with_others_ns(sum.others_ns().saturating_sub(ns));
        let busy_ns = all.skipped_busy_ns(tally).unwrap_or(0);
        let busy_cut_ns = cut(busy_ns, self.busy);
        let idle_cut_ns = cut(all.total.others_ns() - busy_ns, self.idle);
        Estimates {
            total: less(all.total, busy_cut_ns.saturating_add(idle_cut_ns)),
            busy: less(all.busy, busy_cut_ns),
            host: less(all.host, cut(all.host.others_ns(), self.host)),
        }
    }
}

/// One clock's time in some rows, in nanoseconds.
#[derive(Clone, Copy, Default)]
struct Time {
    /// Of the calls that sampling chose.
    sampled: f64,
    /// Of those that were timed in any case, and may lie in either kind of step.
    warm_up: f64,
    /// Of the skipped calls, at the mean.
    skipped: f64,
}

impl Time {
    fn add(&mut self, sign: f64, timed: Sum, warm_up: Sum, all: &Estimate) {
        self.sampled += sign * timed.without(warm_up).ns as f64;
        self.warm_up += sign * warm_up.ns as f64;
        self.skipped += sign * all.others_ns() as f64;
    }
}

/// A track's outermost sampled rows together. A region around the loop is none of them.
#[derive(Clone, Copy, Default)]
struct Outermost {
    span: Time,
    host: Time,
    skipped_busy: f64,
    overlapped: bool,
}

fn outermost(data: &ProfileData) -> Vec<Outermost> {
    let mut tracks = vec![Outermost::default(); data.tracks.len()];
    let mut counted = Vec::with_capacity(data.rows.len());
    for row in &data.rows {
        let within = row.parent.is_some_and(|parent| counted[parent]);
        let is_sampled = row.tally.unsampled > row.tally.too_deep || row.role != Role::Region;
        counted.push(within || is_sampled);
        if within || !is_sampled {
            continue;
        }
        let tally = row.tally_for_role();
        let all = Estimates::at_the_mean(&tally, row.role);
        let sign = if row.role == Role::Overlap { -1.0 } else { 1.0 };
        let track = &mut tracks[row.track];
        track
            .span
            .add(sign, tally.timed(), tally.warm_up, &all.total);
        track
            .host
            .add(sign, tally.host, tally.warm_up_host, &all.host);
        track.skipped_busy += sign * all.skipped_busy_ns(&tally).unwrap_or(0) as f64;
        track.overlapped |= tally.overlapped.yes > 0;
    }
    tracks
}

/// The wall times of a window that had both kinds of step, in nanoseconds.
struct Walls {
    all: f64,
    timed: f64,
    skipped: f64,
    /// The skipped steps for each timed one.
    weight: f64,
}

impl Walls {
    fn of(data: &ProfileData) -> Option<Self> {
        let (timed, skipped) = (data.timed_steps, data.skipped_steps);
        Some(Self {
            all: data.recorded_ns() as f64,
            timed: timed.ns as f64,
            skipped: skipped.ns as f64,
            weight: ratio(skipped.calls, timed.calls)?,
        })
        .filter(|walls| walls.weight > 0.0 && walls.timed > 0.0)
    }

    /// The time of the skipped calls, corrected.
    ///
    /// It shrinks as the skipped steps were shorter, but by no more than the profiler `cost` the
    /// timed ones: a stall in a timed step, or a host that runs ahead, makes steps differ too. And
    /// it fits what is left of the wall time, once for each of the calls that run `side_by_side`.
    /// Only that takes from its `busy` part.
    fn skipped_time(&self, time: Time, cost: f64, busy: f64, side_by_side: bool) -> f64 {
        let shorter = time.skipped * self.skipped / (self.timed * self.weight);
        let lanes = match side_by_side {
            true => (time.sampled / self.timed).max(1.0),
            false => 1.0,
        };
        let room = lanes * self.all - time.sampled - time.warm_up;
        let corrected = shorter.max(time.skipped - cost * self.weight).max(busy);
        corrected.min(time.skipped).min(room).max(0.0)
    }
}

/// The fit of each track. Being timed makes a queue wait and leaves its kernels as they are, so
/// idle time goes first.
pub(super) fn fits(data: &ProfileData) -> Vec<Fit> {
    let Some(walls) = Walls::of(data) else {
        return vec![Fit::WHOLE; data.tracks.len()];
    };
    let share = |part: f64, whole: f64| match whole > 0.0 {
        true => (part / whole).clamp(0.0, 1.0),
        false => 1.0,
    };
    let fits = data.tracks.iter().zip(outermost(data));
    let fits = fits.map(|(track, rows)| {
        let cost = data.devices[track.device].mark_cost_ns.unwrap_or(0) as f64;
        let on_threads = rows.host.sampled > walls.timed;
        let side_by_side = !track.traced && (on_threads || rows.overlapped);
        // A traced track's rows fill the wall time, so fitting it is all that they need.
        let span_cost = if track.traced { 0.0 } else { cost };
        let busy = rows.skipped_busy;
        let span = walls.skipped_time(rows.span, span_cost, busy, side_by_side);
        let host = walls.skipped_time(rows.host, cost, 0.0, on_threads);
        Fit {
            busy: share(span, busy),
            idle: share(span - busy, rows.span.skipped - busy),
            host: share(host, rows.host.skipped),
        }
    });
    fits.collect()
}

/// The wall time of the skipped steps, less the most that any track expects of them.
pub(super) fn unexplained_ns(data: &ProfileData) -> Option<u64> {
    let walls = Walls::of(data)?;
    let expected = outermost(data).into_iter().map(|Outermost { span, .. }| {
        let between = (walls.timed - span.sampled - span.warm_up).max(0.0);
        span.skipped + span.warm_up + between * walls.weight
    });
    let expected = expected.reduce(f64::max)?;
    Some((walls.skipped - expected).max(0.0) as u64)
}

/// The sentence on `unexplained` time, if it is worth telling.
pub(crate) fn unexplained_note(unexplained: Duration, wall: Duration) -> Option<String> {
    let share = unexplained.div_duration_f64(wall);
    (share >= TOLD_SHARE).then(|| {
        format!(
            "The steps that were not timed took {} ({} of the wall time) more than the timed ones \
             explain: a stall, or work that no timed step had. It is in no region.",
            Scaled(unexplained),
            percent(share.min(1.0)),
        )
    })
}
