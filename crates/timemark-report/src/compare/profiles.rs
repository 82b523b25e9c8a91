//! Reads a profile for a comparison.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use timemark_core::{DeviceKind, ErrorKind};

use super::estimate::Estimate;
use super::names::forget_addresses;
use super::reading::{Figures, Process, Progress, Reading, Setting, kernel_shares};
use crate::jobs::Identity;
use crate::labels::Member;
use crate::profile::{region_notes, share_of};
use crate::raw::{ErrorData, Median};
use crate::units::ratio;
use crate::{Loss, Profile, RegionStats, Role};

/// The share of a launch-bound parent's host time that its other children are taken to have. Their
/// queue was at work when they closed, but may have been dry when they opened.
const INHERITED: f64 = 0.5;

/// Makes a reading for each region of each track name.
pub(super) fn read(profile: &Profile, path: Option<&Path>, any_device: bool) -> Process {
    let data = &profile.data;
    // Kernel records slow the host's launches, and some kernels too.
    let method = match data.rows.iter().any(|row| row.tally.fully_seen.calls > 0) {
        true => "kernel times on",
        false => "kernel times off",
    };
    let mut readings: Vec<Reading> = Vec::new();
    for (track, rows) in profile.rows_by_track_name() {
        let mut devices: HashMap<&str, Vec<_>> = HashMap::new();
        for &row in &rows {
            let device = &data.devices[data.tracks[data.rows[row].track].device];
            devices
                .entry(&profile.paths[row])
                .or_default()
                .push((&device.info, device.clock));
        }
        let mut regions = profile.fold(rows.into_iter());
        regions.retain(|region| matches!(region.role(), Role::Region | Role::Outside));
        let mut timed_around: HashMap<&str, Option<usize>> = HashMap::new();
        for (region, inside) in regions.iter().zip(insides(&regions, profile.window())) {
            let parent = region
                .parent_path()
                .and_then(|path| *timed_around.get(path)?);
            let (figures, devices) = (figures(region, inside.samples), &devices[region.path()]);
            let own = figures.map(|_| readings.len());
            timed_around.insert(region.path(), own.or(parent));
            let host_share = match devices.iter().any(|own| own.0.kind() == DeviceKind::Host) {
                true => 1.0,
                false => host_share(region, parent.map(|index| &readings[index])),
            };
            let method = if region.is_traced() { "traced" } else { method };
            let ns = figures.map_or(0.0, |figures| figures.mean.ns);
            // The calls of one burst are alike, so their own scatter says too little.
            let doubt = profile.budget().and_then(|_| region.doubt());
            readings.extend((work_calls(region) > 0).then(|| Reading {
                track: Some(track.to_owned()),
                key: vec![track.to_owned(), region.path().to_owned()],
                setting: Setting::new(devices, any_device, "", method),
                figures,
                doubt: doubt.unwrap_or(0.0),
                recurs: inside.recurs,
                parent,
                host_share,
                share_of_run: (ns / (data.wall_ns as f64).max(1.0)).min(1.0),
                ..reading(region)
            }));
        }
    }
    forget_addresses(&mut readings);
    Process {
        identity: Identity::of_profile(profile, path),
        name: Member::of(&data.labels).name,
        labels: data.labels.clone(),
        devices: Vec::from_iter(data.devices.iter().map(|device| device.info.clone())),
        readings,
        progress: Some(progress(profile)),
        error: data.errors.first().map(|error| error.message.clone()),
        failure: data.failure.clone(),
    }
}

/// What a region's own calls, and those inside them, tell of it.
#[derive(Clone, Copy, Default)]
struct Inside {
    recurs: Option<bool>,
    samples: u64,
}

/// A region around the loop has one call, and yet it grows with the steps and averages many.
fn insides(regions: &[RegionStats], window: Range<u64>) -> Vec<Inside> {
    let mut of_children: HashMap<&str, Inside> = HashMap::new();
    let mut insides = Vec::from_iter(regions.iter().rev().map(|region| {
        let children = of_children.remove(region.path()).unwrap_or_default();
        let recurs = children.recurs.filter(|&recurs| recurs);
        let own = Inside {
            recurs: recurs.or_else(|| self::recurs(region, window.clone())),
            samples: children.samples.max(region.timed()),
        };
        if let Some(parent) = region.parent_path() {
            let all = of_children.entry(parent).or_default();
            all.recurs = all.recurs.max(own.recurs);
            all.samples = all.samples.max(own.samples);
        }
        own
    }));
    insides.reverse();
    insides
}

/// The share of a region on a device that goes with the host's speed: its idle time, where that is
/// known, and else a guess from the calls that were launch-bound.
fn host_share(region: &RegionStats, parent: Option<&Reading>) -> f64 {
    if region.is_traced() {
        // Its idle time is what the device did not hide of the host's, and moves with all of that.
        let all = region
            .total()
            .unwrap_or_default()
            .max(Duration::from_nanos(1));
        let host = region.host().unwrap_or_default();
        return region.idle().unwrap_or(1.0) * host.div_duration_f64(all).max(1.0);
    }
    region.idle().unwrap_or_else(|| {
        let own = region.launch_bound().unwrap_or(0.0).min(1.0);
        // It cannot have waited for longer than the host spent in it.
        let host_ns = region.host().map(|time| time.as_nanos() as u64);
        let most = host_ns
            .zip(region.total_ns())
            .and_then(|(host, all)| ratio(host, all));
        let inherited = parent.map_or(0.0, |parent| INHERITED * parent.host_share);
        own + (1.0 - own) * inherited.min(most.unwrap_or(1.0))
    })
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
    let most = |role, time: fn(&RegionStats) -> Option<u64>| {
        let rows = (0..data.rows.len()).filter(|&row| data.rows[row].role == role);
        let times = rows.filter_map(|row| time(&profile.sum([row].into_iter())?));
        times.max().unwrap_or(0)
    };
    let beyond_the_others = |first_ns: u64| first_ns.checked_sub(data.later_step_ns()?);
    let has_marks_only = !data.tracks.iter().any(|track| track.traced);
    Progress {
        steps: data.steps,
        lead_in_ns: (data.first_step_ns.filter(|_| has_marks_only))
            .and_then(beyond_the_others)
            .unwrap_or(0),
        wall_ns: (data.wall_ns)
            .saturating_sub(most(Role::Tracing, RegionStats::total_ns))
            .saturating_sub(most(Role::StartUp, RegionStats::total_ns))
            .saturating_sub(most(Role::Outside, lead_in_ns)),
        overlap_ns: most(Role::Overlap, RegionStats::total_ns),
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

/// What the first steps have `outside` the regions beyond the later ones: the program's start.
fn lead_in_ns(outside: &RegionStats) -> Option<u64> {
    let history = outside.history();
    let (first, later) = history.split_first()?;
    let mut usual = Vec::from_iter(later.iter().filter_map(|block| block.total()));
    usual.sort_unstable();
    let more = first.total()?.checked_sub(*usual.get(usual.len() / 2)?)?;
    Some(more.as_nanos() as u64)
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
    let ran_nothing = tally.fully_seen.calls > 0 && tally.fully_seen_busy_ns == 0;
    Reading {
        name: region.path().to_owned(),
        calls: work_calls(region),
        timed: region.timed(),
        lost: region.lost(),
        pending: region.pending(),
        sampled: region.is_estimate(),
        kernels: kernel_shares(&tally.kernels),
        is_outside: !region.is_region(),
        no_work: region.is_region() && (ran_nothing || region.total_ns() == Some(0)),
        elsewhere: region.share_elsewhere(),
        notes,
        ..Reading::default()
    }
}

fn figures(region: &RegionStats, samples: u64) -> Option<Figures> {
    // The calls before a crash say nothing for the run.
    if region.lost_to(Loss::DeviceLost) > 0 || work_calls(region) == 0 {
        return None;
    }
    let (times, calls) = (&region.tally.times, work_calls(region));
    let median = Median::by_index(times.count(), |index| times.nth_ns(index))?;
    // The histogram's buckets are that wide.
    let median = Estimate::of_median(median, samples, median.ns / 256).times(calls as f64);
    let mean = Estimate::of_mean(times, samples, 0)?.moved_to(region.whole_ns()? as f64);
    // Busy times are only summed. They scatter no more than the spans around them.
    let busy = region.whole_busy_ns().map(|ns| {
        let counted = calls.saturating_sub(region.uncounted()).max(1);
        let [a, b] = [mean, median].map(|span| span.moved_to(share_of(ns, calls, counted) as f64));
        if a.error_ns < b.error_ns { a } else { b }
    });
    Some(Figures { mean, median, busy })
}
