//! A profiler's measurements. Host times are nanoseconds since the profile's window began.

use std::collections::BTreeMap;

use timemark_core::{Clock, DeviceInfo, ErrorKind};

use super::budget::BudgetData;
use super::history::History;
use super::role::Role;
use super::step_totals::StepTotals;
use super::sum::Sum;
use super::tally::Tally;
use super::timeline::TimelineData;

/// The most levels of regions that a saved file may hold.
pub const MAX_REGION_DEPTH: usize = 1024;

/// One window of a profiler.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProfileData {
    /// The user's labels.
    pub labels: BTreeMap<String, String>,
    /// When the window began by the system's clock, which lines up the ranks of a job.
    pub start_unix_ns: Option<u64>,
    /// The window's length.
    pub wall_ns: u64,
    /// The part of it in which the profiler was off.
    pub paused_ns: u64,
    /// The number of the window's first step, counted from the profiler's creation.
    pub first_step: u64,
    /// How many steps ended in the window.
    pub steps: u64,
    /// The wall time and count of the ended steps that sampling timed. Time while the profiler
    /// was off is not in it.
    pub timed_steps: Sum,
    /// The same of the steps that sampling skipped.
    pub skipped_steps: Sum,
    /// The wall time of its first step, which holds the program's start. `None` until that ends.
    pub first_step_ns: Option<u64>,
    /// What its budget saw, if it had one.
    pub budget: Option<BudgetData>,
    /// The devices, in the order of their first tracks.
    pub devices: Vec<DeviceData>,
    /// The tracks, in the order of creation. Each name stands once for each device.
    pub tracks: Vec<TrackData>,
    /// The rows, in the order of first use. A parent comes before its children.
    pub rows: Vec<RowData>,
    /// Distinct errors, the first first.
    pub errors: Vec<ErrorData>,
    /// How often each limit was passed, by its name: `paths`, `depth`, `name_bytes`, `tracks`,
    /// `pending`, `errors`, `graph_ring`.
    pub limits_passed: BTreeMap<String, u64>,
    /// The timeline, if one was kept.
    pub timeline: Option<TimelineData>,
    /// Whether it is a periodic save, from a run that had not ended.
    pub interim: bool,
    /// Why the run failed, such as `exit status 1` or `ValueError: bad shape`.
    pub failure: Option<String>,
    /// The run that it is part of. Only a file that `TIMEMARK_SAVE` asked for has one.
    pub run: Option<RunData>,
}

impl ProfileData {
    /// The wall time in which the profiler was on.
    pub(crate) fn recorded_ns(&self) -> u64 {
        self.wall_ns.saturating_sub(self.paused_ns)
    }

    /// The mean wall time of the steps that ended after the first.
    pub(crate) fn later_step_ns(&self) -> Option<u64> {
        let ended_ns = self.timed_steps.ns.saturating_add(self.skipped_steps.ns);
        (ended_ns.checked_sub(self.first_step_ns?)?).checked_div(self.steps.checked_sub(1)?)
    }
}

/// What tells the files of one run from those that an earlier run left in their folder. Times are
/// microseconds since 1970.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunData {
    /// The same in all processes that are known to be of one run: `TIMEMARK_RUN`, or else a name
    /// for the run's first process.
    pub id: String,
    /// When the run's first process began.
    pub began_us: u64,
    /// When this file was written.
    pub saved_us: u64,
    /// When the earlier run's file that this one replaced was written.
    pub replaced_us: Option<u64>,
    /// The file's name as `TIMEMARK_SAVE` gave it, with all but `{rank}` filled in.
    pub series: String,
    /// The name that the file was written under. One that was renamed since is no leftover.
    pub name: String,
}

/// One error that the profiler met.
#[derive(Clone, Debug, PartialEq)]
pub struct ErrorData {
    /// `None` in a file that has no kinds, or one that this release does not know.
    pub kind: Option<ErrorKind>,
    /// Its text.
    pub message: String,
    /// How often it came.
    pub count: u64,
}

/// One device of a profile.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceData {
    /// Its description.
    pub info: DeviceInfo,
    /// What its rows measure.
    pub clock: Clock,
    /// The union of its timed spans. `None` where spans could not be placed in time.
    pub covered_ns: Option<u64>,
    /// An estimate of all the host's time that the profiler spent on its regions.
    pub mark_cost_ns: Option<u64>,
    /// How far its spans may lie from their true place on the host's clock.
    pub alignment_error_ns: Option<u64>,
}

/// The tracks of one name on one device.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrackData {
    /// The user's name.
    pub name: String,
    /// An index into the devices.
    pub device: usize,
    /// Whether its marks gave an order to an out-of-order queue.
    pub ordered_by_marks: bool,
    /// Whether it is on `Queue::all()`, and a tracer timed it. Its top rows then account for the
    /// whole wall time. Traced tracks have an entry of their own among the devices.
    pub traced: bool,
    /// Why a track on `Queue::all()` found no tracer. Its rows are then the host's.
    pub untraced_because: Option<String>,
}

/// One region on one track.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RowData {
    /// An index into the tracks.
    pub track: usize,
    /// An index into the rows.
    pub parent: Option<usize>,
    /// The user's name, which may hold any character, `/` too.
    pub name: String,
    /// What it stands for. A row that is no region has one call for each step and each reading.
    pub role: Role,
    /// What became of its calls. A row that only holds children may have none.
    pub tally: Tally,
    /// Its time in each of the window's latest steps. None is kept for a region in a graph.
    pub steps: StepTotals,
    /// Its time over the whole window. A graph's replay counts in the step that read it.
    pub history: History,
}

impl RowData {
    /// Its tally with what follows from a remainder's role: none has host time, tracing's share and
    /// the start-up are all idle, and the overlap is all busy.
    pub(crate) fn tally_for_role(&self) -> Tally {
        let (tally, role) = (self.tally.clone(), self.role);
        let all = |is_busy: bool, sum: Sum| Sum {
            ns: if is_busy { sum.ns } else { 0 },
            ..sum
        };
        let mut tally = match role {
            Role::Region => return tally,
            Role::Outside => tally,
            Role::Tracing | Role::Overlap | Role::StartUp => {
                let busy = all(role == Role::Overlap, tally.timed());
                Tally {
                    busy_ns: busy.ns,
                    busy_calls: busy.calls,
                    warm_up_busy: all(role == Role::Overlap, tally.warm_up),
                    fully_seen: tally.timed(),
                    fully_seen_busy_ns: busy.ns,
                    ..tally
                }
            }
        };
        (tally.host, tally.warm_up_host) = Default::default();
        tally
    }
}
