//! Joins the windows that `take` has ended, so that a file holds the whole run.

use std::collections::BTreeMap;

use timemark_report::raw::{Block, ProfileData, RowData, StepTotals, Sum, TimelineData, TrackData};

/// The latest steps whose totals a row keeps, unless one window alone has more.
const STEPS: usize = 1024;
const ERRORS: usize = 128;

/// Their rows' records of steps have no end, so that adding a window costs only what it holds.
#[derive(Clone, Default)]
pub(super) struct Windows {
    all: Option<ProfileData>,
    /// The rows that may have had calls in the step in progress. Its totals come with the window in
    /// which it ends, and are unknown for a row that this window lacks.
    in_progress: Vec<usize>,
}

impl Windows {
    /// Adds the window that began where these ended. A timeline keeps `spans` for each device.
    pub(super) fn add(&mut self, mut window: ProfileData, spans: usize) {
        let all = self.all.get_or_insert_with(|| ProfileData {
            start_unix_ns: window.start_unix_ns,
            first_step: window.first_step,
            ..ProfileData::default()
        });
        let tracks = add_tracks(all, &window);
        let rows = add_rows(all, &mut window, &tracks, &mut self.in_progress);
        if let Some(timeline) = window.timeline {
            // Reading a window takes time, which belongs to neither.
            let starts = window.start_unix_ns.zip(all.start_unix_ns);
            let since_ns = starts.map_or(0, |(its_ns, first_ns)| its_ns.saturating_sub(first_ns));
            all.wall_ns = all.wall_ns.max(since_ns);
            let whole = all.timeline.get_or_insert_default();
            add_timeline(whole, timeline, &rows, all.wall_ns as i64);
            trim(all, spans.saturating_mul(2), spans);
        }
        for error in window.errors {
            let has_room = all.errors.len() < ERRORS;
            match all
                .errors
                .iter_mut()
                .find(|known| known.message == error.message)
            {
                // One that lasts comes again in each window, with its count so far.
                Some(known) => known.count = known.count.max(error.count),
                None => all.errors.extend(has_room.then_some(error)),
            }
        }
        for (limit, count) in window.limits_passed {
            *all.limits_passed.entry(limit).or_default() += count;
        }
        all.labels = window.labels;
        all.steps += window.steps;
        all.paused_ns += window.paused_ns;
        all.first_step_ns = all.first_step_ns.or(window.first_step_ns);
        all.timed_steps.merge(window.timed_steps);
        all.skipped_steps.merge(window.skipped_steps);
        if let Some(budget) = window.budget {
            all.budget.get_or_insert_default().merge(budget);
        }
        all.wall_ns += window.wall_ns;
    }

    /// The profile of these windows and the current one.
    pub(super) fn with(&self, current: ProfileData, spans: usize) -> ProfileData {
        if self.all.is_none() {
            return current;
        }
        let mut windows = self.clone();
        windows.add(current, spans);
        let mut all = windows.all.unwrap_or_default();
        let steps = all.first_step..all.first_step + all.steps;
        (all.rows.iter_mut()).for_each(|row| row.steps.keep(steps.clone()));
        trim(&mut all, spans, spans);
        all
    }
}

/// Returns where each of the window's tracks stands in `all`.
fn add_tracks(all: &mut ProfileData, window: &ProfileData) -> Vec<usize> {
    // Traced tracks have one entry, whose id grows with the devices that they meet.
    fn key(data: &ProfileData, device: usize) -> Option<&str> {
        let is_traced = |track: &TrackData| track.device == device && track.traced;
        (!data.tracks.iter().any(is_traced)).then(|| data.devices[device].info.id())
    }

    let before = all.devices.len();
    let devices = Vec::from_iter(window.devices.iter().enumerate().map(|(at, device)| {
        let found = (0..before).find(|&known| key(all, known) == key(window, at));
        let Some(index) = found else {
            all.devices.push(device.clone());
            return all.devices.len() - 1;
        };
        let sum = |ours: Option<u64>, theirs: Option<u64>| Some(ours? + theirs?);
        let known = &mut all.devices[index];
        known.info = device.info.clone();
        known.covered_ns = sum(known.covered_ns, device.covered_ns);
        known.mark_cost_ns = sum(known.mark_cost_ns, device.mark_cost_ns);
        known.alignment_error_ns = known.alignment_error_ns.max(device.alignment_error_ns);
        index
    }));
    Vec::from_iter(window.tracks.iter().map(|track| {
        let mut track = track.clone();
        track.device = devices[track.device];
        let is_same =
            |known: &TrackData| (&known.name, known.device) == (&track.name, track.device);
        let found = all.tracks.iter().position(is_same);
        found.unwrap_or_else(|| {
            all.tracks.push(track);
            all.tracks.len() - 1
        })
    }))
}

/// Returns where each of the window's rows stands in `all`.
fn add_rows(
    all: &mut ProfileData,
    window: &mut ProfileData,
    tracks: &[usize],
    in_progress: &mut Vec<usize>,
) -> Vec<usize> {
    let known = all.rows.iter().enumerate();
    let known =
        known.map(|(index, row)| ((row.track, row.parent, row.name.clone(), row.role), index));
    let known = BTreeMap::from_iter(known);
    let (first, end) = (window.first_step, window.first_step + window.steps);
    let mut places: Vec<usize> = Vec::with_capacity(window.rows.len());
    let mut split = Vec::new();
    for row in window.rows.drain(..) {
        let key = (
            tracks[row.track],
            row.parent.map(|at| places[at]),
            row.name,
            row.role,
        );
        let place = known.get(&key).copied().unwrap_or_else(|| {
            all.rows.push(RowData {
                track: key.0,
                parent: key.1,
                name: key.2,
                role: key.3,
                steps: StepTotals::unbounded(),
                ..RowData::default()
            });
            all.rows.len() - 1
        });
        places.push(place);
        let mut blocks = row.history.iter();
        if blocks.any(|(steps, block)| steps.end > window.steps && block != Block::default()) {
            split.push(place);
        }

        let whole = &mut all.rows[place];
        whole.tally.merge(&row.tally);
        whole.tally.carried = Sum::default();
        let kept = row.steps.kept();
        let first_kept = if kept.is_empty() { end } else { kept.start };
        if first_kept > first {
            whole.steps.keep(first_kept..u64::MAX);
        }
        let room = STEPS.max(row.steps.totals().len());
        row.steps
            .totals()
            .for_each(|total| whole.steps.add(total, room));
        for (steps, block) in row.history.iter() {
            whole
                .history
                .add(first - all.first_step + steps.start, block);
        }
    }
    if first < end {
        for place in in_progress
            .drain(..)
            .filter(|place| !places.contains(place))
        {
            all.rows[place].steps.add((first, None), STEPS);
        }
    }
    in_progress.extend(split);
    in_progress.sort_unstable();
    in_progress.dedup();
    places
}

fn add_timeline(all: &mut TimelineData, window: TimelineData, rows: &[usize], since_ns: i64) {
    for mut span in window.spans {
        span.row = rows[span.row];
        span.start_ns += since_ns;
        span.enqueued_ns = (span.enqueued_ns).map(|(from, to)| (from + since_ns, to + since_ns));
        all.spans.push(span);
    }
    for mut kernel in window.kernels {
        kernel.row = rows[kernel.row];
        kernel.start_ns += since_ns;
        all.kernels.push(kernel);
    }
    let ends = window.step_ends.into_iter();
    all.step_ends
        .extend(ends.map(|(step, ns)| (step, ns + since_ns)));
    all.dropped += window.dropped;
}

/// Cuts each list of the timeline that is over `most` a device to its latest `spans` a device.
fn trim(all: &mut ProfileData, most: usize, spans: usize) {
    let Some(timeline) = &mut all.timeline else {
        return;
    };
    let for_all = |count: usize| count.saturating_mul(all.devices.len());
    let excess =
        |count: usize| usize::from(count > for_all(most)) * count.saturating_sub(for_all(spans));
    timeline.dropped += timeline.spans.drain(..excess(timeline.spans.len())).len() as u64;
    timeline.kernels.drain(..excess(timeline.kernels.len()));
    timeline.step_ends.drain(..excess(timeline.step_ends.len()));
}
