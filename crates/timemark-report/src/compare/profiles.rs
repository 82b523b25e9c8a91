//! Reads a profile for a comparison.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use timemark_core::ErrorKind;

use super::estimate::Estimate;
use super::reading::{Figures, Process, Progress, Reading, Setting};
use crate::jobs::Identity;
use crate::labels::Member;
use crate::profile::{region_notes, share_of};
use crate::raw::{ErrorData, Median};
use crate::{Loss, Profile, RegionStats};

/// Makes a reading for each region of each track name.
pub(super) fn read(profile: &Profile, path: Option<&Path>, any_device: bool) -> Process {
    let data = &profile.data;
    let mut readings = Vec::new();
    for (track, rows) in profile.rows_by_track_name() {
        let mut devices: HashMap<&str, Vec<_>> = HashMap::new();
        for &row in &rows {
            let device = &data.devices[data.tracks[data.rows[row].track].device];
            devices
                .entry(&profile.paths[row])
                .or_default()
                .push((&device.info, device.clock));
        }
        let regions = profile.fold(rows.into_iter());
        // A region around the loop has one call, and yet its time grows with the steps.
        let mut around_loop = HashSet::new();
        let first = readings.len();
        for region in regions.iter().rev() {
            let mut recurs = recurs(region, profile.window());
            if around_loop.contains(region.path()) {
                recurs = Some(true);
            }
            around_loop.extend(region.parent_path().filter(|_| recurs == Some(true)));
            readings.extend((work_calls(region) > 0).then(|| Reading {
                track: Some(track.to_owned()),
                key: vec![track.to_owned(), region.path().to_owned()],
                setting: Setting::new(&devices[region.path()], any_device, "", ""),
                recurs,
                ..reading(region)
            }));
        }
        readings[first..].reverse();
    }
    Process {
        identity: Identity::of_profile(profile, path),
        name: Member::of(&data.labels).name,
        labels: data.labels.clone(),
        devices: Vec::from_iter(data.devices.iter().map(|device| device.info.clone())),
        readings,
        progress: Some(progress(profile)),
        error: data.errors.first().map(|error| error.message.clone()),
    }
}

fn progress(profile: &Profile) -> Progress {
    let data = &profile.data;
    let tallies = || data.rows.iter().map(|row| &row.tally);
    let pending = tallies().fold(0, |sum, tally| tally.pending.saturating_add(sum));
    // Files of version 1 have no kinds.
    let is_timeout = |error: &ErrorData| match error.kind {
        Some(kind) => kind == ErrorKind::Timeout,
        None => error.message.contains("made no progress"),
    };
    Progress {
        steps: data.steps,
        open: tallies().fold(0, |sum, tally| tally.open.saturating_add(sum)),
        pending,
        interim: data.interim,
        // A wait that ran out for work that ended after all was no hang.
        timed_out: pending > 0 && data.errors.iter().any(is_timeout),
        lost_device: tallies().any(|tally| tally.lost.get(&Loss::DeviceLost) > Some(&0))
            || profile
                .error_kinds()
                .any(|kind| kind == Some(ErrorKind::DeviceLost)),
    }
}

/// The calls that stand for work that was enqueued whole, whether or not they have a time.
fn work_calls(region: &RegionStats) -> u64 {
    region
        .calls()
        .saturating_sub(region.open())
        .saturating_sub(region.tally.captured)
}

/// Whether its calls span a third of the steps and reach into their later half, unlike those of a
/// set-up, a warm-up or a last output.
fn recurs(region: &RegionStats, window: Range<u64>) -> Option<bool> {
    let (kept, steps) = (region.kept_steps(), window.end - window.start);
    if kept.is_empty() {
        return None;
    }
    let called = || region.steps.totals().map(|(step, _)| step);
    let (Some(first), Some(last)) = (called().next(), called().last()) else {
        return Some(false);
    };
    // Earlier steps leave the record only when later ones have filled it.
    let first = if kept.start > window.start {
        window.start
    } else {
        first
    };
    Some(last - first >= (steps / 3).max(1) && last >= window.start + steps / 2)
}

fn reading(region: &RegionStats) -> Reading {
    let tally = &region.tally;
    let mut notes = region_notes(region, false);
    // These cast no doubt on its time.
    notes.retain(|note| !note.ends_with('?') && !note.ends_with(" a call"));
    let ran_nothing = tally.watched.calls > 0 && tally.watched_busy_ns == 0;
    Reading {
        name: region.path().to_owned(),
        figures: figures(region),
        calls: work_calls(region),
        timed: region.timed(),
        lost: region.lost(),
        pending: region.pending(),
        sampled: region.is_estimate(),
        launch_bound: region.launch_bound() > Some(0.5),
        no_work: ran_nothing || region.total_ns() == Some(0),
        elsewhere: region.share_elsewhere(),
        notes,
        ..Reading::default()
    }
}

fn figures(region: &RegionStats) -> Option<Figures> {
    // The calls before a crash say nothing for the run.
    if region.lost_to(Loss::DeviceLost) > 0 {
        return None;
    }
    let (times, calls) = (&region.tally.times, work_calls(region));
    let median = Median::by_index(times.count(), |index| times.nth_ns(index))?;
    // The histogram's buckets are that wide.
    let median = Estimate::of_median(median, times.count(), median.ns / 256).times(calls as f64);
    let mean = Estimate::of_mean(times, 0)?.moved_to(region.whole_ns()? as f64);
    // Busy times are only summed. They scatter no more than the spans around them.
    let busy = region.whole_busy_ns().map(|ns| {
        let counted = calls.saturating_sub(region.uncounted()).max(1);
        let [a, b] = [mean, median].map(|span| span.moved_to(share_of(ns, calls, counted) as f64));
        if a.error_ns < b.error_ns { a } else { b }
    });
    Some(Figures { mean, median, busy })
}
