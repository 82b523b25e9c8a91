//! The sentences under a profile's table.

use std::time::Duration;

use timemark_core::Clock;

use super::record::told_doubt;
use super::{DeviceStats, Profile, RegionStats, advice, budget, family, kernel_table, waiting};
use crate::Role;
use crate::units::{Scaled, counted, percent, ratio};

pub(crate) const NO_REGION_NOTE: &str = "No region was recorded.";
pub(crate) const ESTIMATE_NOTE: &str = "~ marks an estimate: sampling timed only some of the \
    steps. The others are taken at their mean, less what timing is seen to cost.";

/// A total may pass the wall time by so much for no more than the clocks' error, or an estimate's.
pub(crate) const OVER_WALL: f64 = 1.05;
/// The note of a row that passes it by more.
pub(crate) const SIDE_BY_SIDE: &str = "calls side by side";

/// From this share of idle time on, the note on coverage tells it.
const TOLD_IDLE: f64 = 0.1;
/// Less of the wall time than this is not worth a sentence.
const TOLD_COST: f64 = 0.01;

pub(super) fn of(profile: &Profile, regions: &[&RegionStats]) -> Vec<String> {
    let sampled = regions.iter().any(|region| region.is_sampled());
    let devices = profile.devices();
    let mut notes = traced(profile);
    notes.extend(ends(profile));
    notes.extend(tracing_cost(profile, sampled));
    let used = devices
        .iter()
        .filter(|it| !it.rows.is_empty() && !it.traced);
    notes.extend(used.map(|device| coverage(profile, device, sampled)));
    if regions.is_empty() {
        notes.push(NO_REGION_NOTE.to_owned());
    }
    if sampled && profile.steps() == 0 && profile.budget().is_none() {
        notes.push("Sampling goes by steps, and none ended; call step after each.".to_owned());
    }
    notes.extend(remainders(regions));
    notes.extend(marks(regions));
    let mut doubts = regions.iter().filter_map(|region| told_doubt(region));
    if doubts.any(|share| share < 1.0) {
        notes.push("+- is the 95% interval of an estimate, where that is 2% or more.".to_owned());
    }
    notes.extend(unexplained(profile));
    notes.extend(side_by_side(profile, regions));
    notes.extend(rates(regions));
    notes.extend(kernel_table::scaling_note(regions.iter().copied()));
    notes.extend(advice::of(regions, profile.data.wall_ns));
    for device in devices
        .iter()
        .filter(|device| device.clock() == Clock::Busy)
    {
        let id = device.info().id();
        notes.push(format!(
            "The clock of {id} counts only time spent executing, not idle gaps."
        ));
    }
    for track in profile
        .data
        .tracks
        .iter()
        .filter(|track| track.ordered_by_marks)
    {
        let name = &track.name;
        let id = profile.data.devices[track.device].info.id();
        notes.push(match id.starts_with("cuda") || id.starts_with("hip") {
            true => format!(
                "{name} is on stream 0, where each mark waits for every blocking stream and holds \
                 it up, so those cannot overlap. Non-blocking streams, as PyTorch's are, still can."
            ),
            false => {
                format!("The queue of {name} is out of order, and timing put its regions in order.")
            }
        });
    }
    if profile.timeline_dropped() > 0 {
        let dropped = counted(profile.timeline_dropped(), "span");
        notes.push(format!(
            "The timeline lacks {dropped}, too old to keep or to fit in the file, or with no known \
             place; the table lacks none."
        ));
    }
    notes
}

/// The sentence of each traced track.
fn traced(profile: &Profile) -> Vec<String> {
    let mut tracks = profile.tracks();
    tracks.retain(|track| track.is_traced() && !track.rows.is_empty());
    let sentences = tracks.iter().flat_map(|track| {
        let device = match tracks.len() {
            1 => "the device".to_owned(),
            _ => format!("the device of {}", track.name()),
        };
        let rows = track.all_rows();
        let waiting = waiting::sentence(&rows, &device);
        waiting
            .into_iter()
            .chain(collectives(&rows, profile.steps()))
    });
    sentences.collect()
}

/// A budget tells its own. In steps that sampling skips, and on OpenCL, nothing is seen of the tracer's.
fn tracing_cost(profile: &Profile, sampled: bool) -> Option<String> {
    let data = &profile.data;
    let share = ratio(profile.cost()?.as_nanos() as u64, data.recorded_ns())?;
    let is_opencl = |it: &DeviceStats<'_>| it.traced && it.info().id().contains("opencl");
    let is_partial = sampled || profile.devices().iter().any(is_opencl);
    let about = if is_partial { "at least" } else { "about" };
    (data.budget.is_none() && share >= TOLD_COST).then(|| {
        let share = percent(share.min(1.0));
        format!("Tracing took {about} {share} of the wall time.")
    })
}

/// The true length of a step, where the run's two ends make the title's a fifth longer.
fn ends(profile: &Profile) -> Option<String> {
    let (data, step_ns) = (&profile.data, profile.data.later_step_ns()?);
    let is_traced = data.tracks.iter().any(|track| track.traced);
    (is_traced && ratio(data.wall_ns / data.steps, step_ns)? > 1.2).then(|| {
        format!(
            "After the first, a step took {}. ms/step also shares out the run's start and its end.",
            Scaled(Duration::from_nanos(step_ns))
        )
    })
}

fn collectives(rows: &[RegionStats], steps: u64) -> Option<String> {
    let (mut ns, mut hidden_ns) = (0.0, 0.0);
    for row in rows.iter().filter(|row| row.depth == 0) {
        let time_ns = row.collective_ns().unwrap_or(0) as f64;
        ns += time_ns;
        hidden_ns += time_ns * row.hidden().unwrap_or(0.0);
    }
    let time = Scaled(Duration::from_nanos(ns as u64 / steps.max(1)));
    let per = if steps > 0 { " a step" } else { "" };
    (ns > 0.0).then(|| {
        let hidden = percent(hidden_ns / ns);
        format!("Collectives ran for {time}{per}, {hidden} of it hidden behind other work.")
    })
}

/// What the rows mean that a reader cannot guess.
pub(crate) fn remainders(regions: &[&RegionStats]) -> Vec<String> {
    let notes = [
        (
            Role::Tracing,
            "(timemark) is idle time that tracing caused.",
        ),
        (
            Role::Overlap,
            "(overlap) takes off the time in which several regions' kernels ran at once.",
        ),
        (
            Role::StartUp,
            "(start-up) came before the first launch, and does not count as waiting.",
        ),
    ];
    let shown = notes
        .into_iter()
        .filter(|(role, _)| regions.iter().any(|row| row.role == *role));
    shown.map(|(_, note)| note.to_owned()).collect()
}

pub(super) fn unexplained(profile: &Profile) -> Option<String> {
    super::unexplained_note(profile.unexplained()?, profile.wall())
}

/// Whether `region` took more than the window lasted, on the device or on the host.
pub(super) fn passes_the_wall(profile: &Profile, region: &RegionStats) -> bool {
    // An estimate that was not fitted to the wall time may pass it for that alone.
    let is_fitted = profile.data.skipped_steps.calls > 0;
    let (span_ns, host_ns) = match is_fitted {
        true => (region.total_ns(), region.host.total_ns()),
        false => (Some(region.tally.timed().ns), Some(region.tally.host.ns)),
    };
    let share = ratio(span_ns.max(host_ns).unwrap_or(0), profile.data.wall_ns);
    share > Some(OVER_WALL) && region.tally.carried.calls == 0 && region.is_region()
}

fn side_by_side(profile: &Profile, regions: &[&RegionStats]) -> Option<String> {
    let over = regions
        .iter()
        .filter(|region| passes_the_wall(profile, region));
    let region = over.max_by_key(|region| region.total().max(region.host()))?;
    let shared = match region.marked {
        true => " Calls that share a queue each hold the others' work too.",
        false => "",
    };
    Some(format!(
        "{} passes the wall time: it sums calls that were open side by side, on several threads \
         or queues.{shared}",
        region.path()
    ))
}

/// Why the profile may lack something, which every table of it tells.
pub(super) fn gaps(profile: &Profile) -> Vec<String> {
    let interim = "The run had not ended when this was saved.";
    let interim = profile.is_interim().then(|| interim.to_owned());
    let problems = problems(profile.limits_passed(), profile.errors());
    let failure = profile
        .failure()
        .map(|why| format!("The run failed: {why}"));
    let notes = budget::notes(profile).into_iter().chain(failure);
    notes.chain(interim).chain(problems).collect()
}

/// What `~` means, for each cause that `regions` have.
pub(super) fn marks(regions: &[&RegionStats]) -> impl Iterator<Item = String> + use<> {
    let any = |test: fn(&RegionStats) -> bool| regions.iter().any(|region| test(region));
    let sampled = any(RegionStats::is_sampled).then_some(ESTIMATE_NOTE);
    let too_deep = any(|region| region.tally.too_deep > 0).then_some(
        "Calls deeper than the profiler's depth are counted, not timed. A row that has timed \
         calls too takes them at its mean (~).",
    );
    let partial = any(|region| region.is_partial() && region.timed() > 0)
        .then_some("~ marks a total that lacks the row's lost, pending or open calls.");
    let notes = [sampled, too_deep, partial].into_iter().flatten();
    notes.map(str::to_owned)
}

fn rates(regions: &[&RegionStats]) -> Option<String> {
    let any_on = |clock| {
        regions
            .iter()
            .any(|region| region.rate_clock() == Some(clock))
    };
    let note = match (any_on(Clock::Busy), any_on(Clock::Span)) {
        (true, true) => {
            "Rates are over busy time in the rows that have it, and else over the span."
        }
        (true, false) => "Rates are over busy time.",
        (false, true) => "Rates are over the span, idle gaps included.",
        (false, false) => return None,
    };
    Some(note.to_owned())
}

fn coverage(profile: &Profile, device: &DeviceStats<'_>, sampled: bool) -> String {
    let subject = if sampled {
        "Sampled regions"
    } else {
        "Regions"
    };
    let place = match profile.data.devices.len() {
        1 => String::new(),
        _ => format!(" on {}", device.info().id()),
    };
    let share = device
        .data
        .covered_ns
        .and_then(|ns| ratio(ns, profile.data.wall_ns));
    let share = share.map_or("an unknown share".to_owned(), percent);
    let regions = device.regions();
    let idle = match idle_share(&regions) {
        Some(idle) if idle >= TOLD_IDLE => format!(", but are {} idle", percent(idle)),
        None if regions.iter().any(advice::seems_launch_bound) => ", idle gaps included".to_owned(),
        _ => String::new(),
    };
    let cost = |ns: u64, per: &str| {
        let time = Scaled(Duration::from_nanos(ns));
        match regions.iter().any(|region| !region.kernels().is_empty())
            && profile.budget().is_none()
        {
            true => format!(
                " Marks cost the host about {time} {per}. Kernel times slow each launch besides, \
                 by what only a budget measures."
            ),
            false => format!(" Profiling costs the host about {time} {per}."),
        }
    };
    let cost = match (device.data.mark_cost_ns, profile.steps()) {
        (None, _) => " The cost of profiling is unknown.".to_owned(),
        (Some(0), _) => String::new(),
        (Some(ns), 0) => cost(ns, "in all"),
        (Some(ns), steps) => cost(ns.div_ceil(steps), "a step"),
    };
    format!("{subject}{place} cover {share} of the wall time{idle}.{cost}")
}

/// The idle share of the outermost regions that have one.
fn idle_share(regions: &[RegionStats]) -> Option<f64> {
    let (mut idle_ns, mut total_ns) = (0.0, 0.0);
    // The depth of the region whose descendants are counted with it.
    let mut counted = None;
    for region in regions {
        counted = counted.filter(|&depth| depth < region.depth);
        if (counted.is_none() || !family::is_within_parent(region))
            && let Some((idle, ns)) = region.idle().zip(region.total_ns())
        {
            idle_ns += idle * ns as f64;
            total_ns += ns as f64;
            counted = counted.or(Some(region.depth));
        }
    }
    (total_ns > 0.0).then(|| idle_ns / total_ns)
}

/// A sentence for each limit passed and each error.
pub(crate) fn problems<'a>(
    limits: impl Iterator<Item = (&'a str, u64)>,
    errors: impl Iterator<Item = (&'a str, u64)>,
) -> impl Iterator<Item = String> {
    let limits = limits.map(|(limit, count)| {
        let times = counted(count, "time");
        format!(
            "The profiler's {limit} limit was passed {times}; raise it where the profiler is made."
        )
    });
    limits.chain(errors.map(|(message, count)| match count {
        1 => format!("error: {message}"),
        _ => format!("error, {}: {message}", counted(count, "time")),
    }))
}
