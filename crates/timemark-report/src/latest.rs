//! What a running job did between two of its saves.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::profile::cells::{Scale, signed};
use crate::profile::share_of;
use crate::raw::Sum;
use crate::table::Record;
use crate::units::{Scaled, counted, or_unknown};
use crate::{Profile, Role, Table};

/// The sums of some running profiles at one moment. It is not public API.
#[derive(Debug, Default)]
pub struct Progress {
    profiles: u64,
    /// Both over all the profiles.
    steps: u64,
    wall_ns: u64,
    is_running: bool,
    /// By path, and then by track and device.
    rows: BTreeMap<String, BTreeMap<[String; 2], Counted>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Counted {
    role: Role,
    timed: Sum,
    skipped: u64,
}

impl Counted {
    fn merge(mut self, other: &Self) -> Self {
        self.timed.merge(other.timed);
        (self.role, self.skipped) = (other.role, self.skipped.saturating_add(other.skipped));
        self
    }
}

impl Progress {
    /// Adds one process.
    pub fn add(&mut self, profile: &Profile) {
        let data = &profile.data;
        self.profiles += 1;
        self.steps = self.steps.saturating_add(data.steps);
        self.wall_ns = self.wall_ns.saturating_add(data.wall_ns);
        self.is_running |= data.interim;
        for (row, path) in data.rows.iter().zip(&profile.paths) {
            let track = &data.tracks[row.track];
            let place =
                [track.name.as_str(), data.devices[track.device].info.id()].map(str::to_owned);
            // Steps that are not traced have none of these.
            let is_estimated = !matches!(row.role, Role::Tracing | Role::StartUp);
            let own = Counted {
                role: row.role,
                timed: row.tally.timed(),
                skipped: row.tally.unsampled * u64::from(is_estimated),
            };
            let all = self
                .rows
                .entry(path.clone())
                .or_default()
                .entry(place)
                .or_default();
            *all = all.merge(&own);
        }
    }

    /// Whether any of them will be saved again.
    pub fn is_running(&self) -> bool {
        self.is_running
    }

    /// Gives their `table` a column of the time since an `earlier` moment of the same run.
    pub fn beside(&self, mut table: Table, earlier: Option<&Self>) -> Table {
        let is_same_run = |earlier: &&Self| {
            (earlier.profiles == self.profiles && earlier.wall_ns < self.wall_ns)
                && (earlier.steps < self.steps || self.steps == 0)
        };
        let Some(earlier) = earlier.filter(is_same_run) else {
            return table;
        };
        let (steps, members) = (self.steps.saturating_sub(earlier.steps), self.profiles);
        let scale = match steps {
            0 => Scale { steps, members },
            _ => Scale::of(steps),
        };
        table.insert_column("latest", |record| {
            let Some(now) = self.find(record) else {
                return String::new();
            };
            let before = earlier.find(record).unwrap_or_default();
            let timed = now.timed.without(before.timed);
            let skipped = now.skipped.saturating_sub(before.skipped);
            let text = match (timed.calls, skipped) {
                (0, 1..) => or_unknown(None),
                (calls, _) => {
                    let ns = share_of(timed.ns, calls.saturating_add(skipped), calls.max(1));
                    scale.cell(Some(ns), skipped > 0)
                }
            };
            signed(now.role, text)
        });
        let wall = Scaled(Duration::from_nanos(
            (self.wall_ns - earlier.wall_ns) / members,
        ));
        table.notes.insert(
            0,
            match steps {
                0 => format!("latest is the total of the last {wall}."),
                _ => format!(
                    "latest is the ms/step of the last {wall}, with {}.",
                    counted(steps.div_ceil(members), "step")
                ),
            },
        );
        table
    }

    /// The calls behind a row. A job's rows, and folded ones, are of several devices or tracks.
    fn find(&self, record: &Record) -> Option<Counted> {
        let text = |name| record.iter().find(|(field, _)| *field == name)?.1.as_str();
        let (track, device) = (text("track"), text("device").filter(|_| self.profiles == 1));
        let places = self.rows.get(text("region")?)?.iter();
        let places = places.filter(|(place, _)| {
            track.is_none_or(|it| it == place[0]) && device.is_none_or(|it| it == place[1])
        });
        places
            .map(|(_, counted)| *counted)
            .reduce(|all, one| all.merge(&one))
    }
}
