//! A profiler's results.

mod advice;
mod budget;
pub(crate) mod cells;
mod device;
mod estimate;
mod family;
mod fold;
mod footnotes;
mod history;
mod kernel_table;
mod lasting_change;
mod method;
mod over_time;
mod record;
mod region;
mod sampling;
mod saving;
pub(crate) mod section;
mod span;
mod table;
mod title;
mod track;
mod view;
mod waiting;
mod work;

use std::fmt;
use std::ops::Range;
use std::time::Duration;

pub(crate) use budget::notes as budget_notes;
pub use device::DeviceStats;
pub(crate) use estimate::share_of;
pub(crate) use footnotes::{
    ESTIMATE_NOTE, NO_REGION_NOTE, OVER_WALL, SIDE_BY_SIDE, problems, remainders as remainder_notes,
};
pub use history::StepBlock;
pub use lasting_change::LastingChange;
pub use method::RegionMethod;
pub(crate) use record::{for_role, region_notes, region_record, work_record};
pub use region::RegionStats;
pub(crate) use sampling::unexplained_note;
pub use span::TimelineSpan;
use timemark_core::ErrorKind;
pub(crate) use title::{clock_text, untraced_lines};
pub use track::TrackStats;
pub use view::View;

use crate::labels::Member;
use crate::raw::ProfileData;
use crate::{Role, Spread, Table, labels, path};

/// What a profiler measured in one window. It displays as its [`table`](Self::table).
///
/// A region's path is its ancestors' names and its own, joined by `/`. Within a name, `/` is
/// written `\/` and `\` is written `\\`. Only the calls that use a file block.
#[derive(Clone, PartialEq)]
pub struct Profile {
    pub(crate) data: Box<ProfileData>,
    /// The path of each row.
    pub(crate) paths: Vec<String>,
    /// How each track's estimates are cut to fit the wall time.
    fits: Vec<sampling::Fit>,
    /// Whether rows tell their own kernels from their children's, as no file before version 3 does.
    knows_own_kernels: bool,
}

#[doc(hidden)]
impl From<ProfileData> for Profile {
    fn from(mut data: ProfileData) -> Self {
        labels::add_process(&mut data.labels);
        Self::new(data)
    }
}

/// As `Profile::from`, which also reads the environment for the process's labels.
pub fn labelled_profile(data: ProfileData) -> Profile {
    Profile::new(data)
}

impl Profile {
    pub(crate) fn new(mut data: ProfileData) -> Self {
        budget::presume_calls(&mut data);
        let mut paths: Vec<String> = Vec::with_capacity(data.rows.len());
        for row in &data.rows {
            let mut path = row
                .parent
                .map_or_else(String::new, |parent| paths[parent].clone());
            match row.role.row_name() {
                Some(name) => path.push_str(name),
                None => path::push_name(&mut path, row.parent.is_some(), &row.name),
            }
            paths.push(path);
        }
        let tallies = || data.rows.iter().map(|row| &row.tally);
        let knows_own_kernels = tallies().any(|tally| tally.own_busy_ns > 0)
            || tallies().all(|tally| tally.fully_seen_busy_ns == 0);
        Self {
            fits: sampling::fits(&data),
            data: Box::new(data),
            paths,
            knows_own_kernels,
        }
    }

    /// The region at `path`, folded over every track that has it.
    ///
    /// The escapes in a path may be left out where that is not ambiguous. The
    /// [`remainders`](Self::remainders) are found by their names too.
    pub fn region(&self, path: &str) -> Option<RegionStats> {
        self.find(0..self.data.rows.len(), path)
    }

    /// Every region, folded over tracks, in program order with each parent before its children.
    pub fn regions(&self) -> Vec<RegionStats> {
        regions_of(self.fold(0..self.data.rows.len()))
    }

    /// The rows of traced tracks that are no regions, folded over tracks: `(outside)`, and
    /// `(timemark)` and `(overlap)` where they have a time. Each has a [`Role`] of its own, and the
    /// last is to be taken off any sum.
    pub fn remainders(&self) -> Vec<RegionStats> {
        self.remainders_among(0..self.data.rows.len())
    }

    /// The tracks, each with its own regions. Tracks of one name on one device are one.
    pub fn tracks(&self) -> Vec<TrackStats<'_>> {
        let rows = self.group_rows(self.data.tracks.len(), |track| track);
        let tracks = self.data.tracks.iter().zip(rows);
        tracks
            .map(|(data, rows)| TrackStats {
                profile: self,
                data,
                rows,
            })
            .collect()
    }

    /// The track called `name`. `None` also if several devices have one:
    /// [`tracks`](Self::tracks) tells those apart.
    pub fn track(&self, name: &str) -> Option<TrackStats<'_>> {
        let mut named = self
            .tracks()
            .into_iter()
            .filter(|track| track.name() == name);
        named.next().filter(|_| named.next().is_none())
    }

    /// The devices, each with its regions folded over its tracks.
    pub fn devices(&self) -> Vec<DeviceStats<'_>> {
        let rows = self.group_rows(self.data.devices.len(), |track| {
            self.data.tracks[track].device
        });
        let mut traced = vec![false; rows.len()];
        for track in &self.data.tracks {
            traced[track.device] |= track.traced;
        }
        let devices = self.data.devices.iter().zip(traced).zip(rows);
        devices
            .map(|((data, traced), rows)| DeviceStats {
                profile: self,
                data,
                traced,
                rows,
            })
            .collect()
    }

    /// How the region at `path` is spread over the tracks that have it, on whatever device: the
    /// slowest track, and the maximum in each step. A member is named `track (device)`.
    pub fn across_tracks(&self, path: &str) -> Option<Spread> {
        let path = path::resolve(self.paths.iter().map(String::as_str), path)?;
        let spreads = self.tracks().into_iter().filter_map(|track| {
            let member = Member::named(track.name()).on(track.device().id());
            let stats = self.sum(
                track
                    .rows
                    .into_iter()
                    .filter(|&row| self.paths[row] == path),
            )?;
            Some(Spread::new(&member, stats, self.window()))
        });
        spreads.reduce(|mut all, spread| {
            all.merge(spread);
            all
        })
    }

    /// How many steps ended in the window.
    pub fn steps(&self) -> u64 {
        self.data.steps
    }

    /// The window's length on the host's clock.
    pub fn wall(&self) -> Duration {
        Duration::from_nanos(self.data.wall_ns)
    }

    /// How much longer the steps that sampling skipped took than the timed ones explain: a stall,
    /// or work that no timed step had. It is in no region. `None` unless both kinds of step ended.
    pub fn unexplained(&self) -> Option<Duration> {
        sampling::unexplained_ns(&self.data).map(Duration::from_nanos)
    }

    /// Whether it is a periodic save, from a run that had not ended.
    pub fn is_interim(&self) -> bool {
        self.data.interim
    }

    /// Why the run failed, such as `exit status 1`: a panic, an uncaught exception, an exit status
    /// other than 0, or a signal. Only what a profiler prints or saves by itself can tell.
    ///
    /// SIGTERM does not fail a forked child, since a pool ends its workers that way. Signals are
    /// known only on Linux, and the exit status only with glibc.
    pub fn failure(&self) -> Option<&str> {
        self.data.failure.as_deref()
    }

    /// The distinct errors that the profiler met, the first first, each with how often it came.
    pub fn errors(&self) -> impl Iterator<Item = (&str, u64)> {
        self.data
            .errors
            .iter()
            .map(|error| (error.message.as_str(), error.count))
    }

    /// The kind of each of the [`errors`](Self::errors), in their order. `None` where the file
    /// that it was read from does not tell.
    pub fn error_kinds(&self) -> impl Iterator<Item = Option<ErrorKind>> {
        self.data.errors.iter().map(|error| error.kind)
    }

    /// The profiler's limits that were passed, each with how often.
    ///
    /// The names are `paths`, `depth`, `name_bytes`, `tracks`, `pending`, `errors` and `graph_ring`.
    pub fn limits_passed(&self) -> impl Iterator<Item = (&str, u64)> {
        let limits = self
            .data
            .limits_passed
            .iter()
            .filter(|(_, count)| **count > 0);
        limits.map(|(limit, count)| (limit.as_str(), *count))
    }

    /// The labels, by key: the user's, `host`, `pid` and, under a launcher, `rank`.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.data
            .labels
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The value of one label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.data.labels.get(key).map(String::as_str)
    }

    /// Sets a label.
    pub fn set_label(&mut self, key: &str, value: impl ToString) {
        self.data.labels.insert(key.to_owned(), value.to_string());
    }

    /// The spans of the timeline, by rising start. `None` if no timeline was kept.
    pub fn timeline(&self) -> Option<Vec<TimelineSpan<'_>>> {
        let spans = self.data.timeline.as_ref()?.spans.iter();
        let mut spans = Vec::from_iter(spans.map(|data| TimelineSpan {
            profile: self,
            data,
        }));
        spans.sort_by_key(|span| (span.data.start_ns, span.data.row));
        Some(spans)
    }

    /// How many spans the timeline lacks, as too old to keep or with no known place. They are still
    /// in the statistics.
    pub fn timeline_dropped(&self) -> u64 {
        self.data
            .timeline
            .as_ref()
            .map_or(0, |timeline| timeline.dropped)
    }

    /// The table with each track's rows apart.
    pub fn table(&self) -> Table {
        self.view(View::Regions)
    }

    /// The table with one row for each path, fed by every track that has it.
    pub fn folded_table(&self) -> Table {
        self.folded_view(View::Regions)
    }

    /// A table of its regions, their kernels or their history, with each track's rows apart.
    pub fn view(&self, view: View) -> Table {
        table::by_track(self, view)
    }

    /// As [`view`](Self::view), with one row for each path.
    pub fn folded_view(&self, view: View) -> Table {
        table::folded(self, view)
    }

    /// The numbers of the steps that ended in the window.
    pub(crate) fn window(&self) -> Range<u64> {
        self.data.first_step..self.data.first_step.saturating_add(self.data.steps)
    }
}

/// Those of `rows` that are the program's.
fn regions_of(mut rows: Vec<RegionStats>) -> Vec<RegionStats> {
    rows.retain(|row| row.role() == Role::Region);
    rows
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table().fmt(f)
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile")
            .field("labels", &self.data.labels)
            .field("steps", &self.data.steps)
            .field("errors", &self.data.errors)
            .field("regions", &self.regions())
            .finish_non_exhaustive()
    }
}
