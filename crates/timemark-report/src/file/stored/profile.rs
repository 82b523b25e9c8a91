use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use timemark_core::ErrorKind;

use super::budget::Budget;
use super::parts::{KernelNames, Sum};
use super::row::Row;
use super::run::Run;
use super::timeline::Timeline;
use super::{Checked, Device, ensure, is_default};
use crate::file::Named;
use crate::labels::Labels;
use crate::raw::{DeviceData, ErrorData, MAX_REGION_DEPTH, ProfileData, Role, TrackData};

const NS_PER_S: u64 = 1_000_000_000;
/// Above what the paths of a profiler with the default limits can come to.
const SPELLED_BYTES: u64 = 72 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Profile {
    labels: Labels,
    #[serde(default, skip_serializing_if = "is_default")]
    interim: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    failure: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    run: Option<Run>,
    /// Seconds and nanoseconds. As one number, a tool that reads numbers as doubles would round it.
    start_unix: Option<(u64, u32)>,
    wall_ns: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    paused_ns: u64,
    first_step: u64,
    steps: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    timed_steps: Sum,
    #[serde(default, skip_serializing_if = "is_default")]
    skipped_steps: Sum,
    #[serde(default, skip_serializing_if = "is_default")]
    first_step_ns: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    budget: Option<Budget>,
    devices: Vec<UsedDevice>,
    tracks: Vec<Track>,
    #[serde(default, skip_serializing_if = "is_default")]
    kernel_names: Vec<String>,
    rows: Vec<Row>,
    errors: Vec<Failure>,
    limits_passed: BTreeMap<String, u64>,
    timeline: Option<Timeline>,
}

#[derive(Serialize, Deserialize)]
struct UsedDevice {
    device: Device,
    covered_ns: Option<u64>,
    mark_cost_ns: Option<u64>,
    alignment_error_ns: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct Track {
    name: String,
    device: usize,
    ordered_by_marks: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    traced: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    untraced_because: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Failure {
    #[serde(default, skip_serializing_if = "is_default")]
    kind: Option<String>,
    message: String,
    count: u64,
}

impl From<&ProfileData> for Profile {
    fn from(data: &ProfileData) -> Self {
        let devices = data.devices.iter().map(|device| UsedDevice {
            device: Device::new(&device.info, device.clock),
            covered_ns: device.covered_ns,
            mark_cost_ns: device.mark_cost_ns,
            alignment_error_ns: device.alignment_error_ns,
        });
        let tracks = data.tracks.iter().map(|track| Track {
            name: track.name.clone(),
            device: track.device,
            ordered_by_marks: track.ordered_by_marks,
            traced: track.traced,
            untraced_because: track.untraced_because.clone(),
        });
        let errors = data.errors.iter().map(|error| Failure {
            kind: error.kind.map(|kind| kind.name().to_owned()),
            message: error.message.clone(),
            count: error.count,
        });
        let mut names = KernelNames::default();
        let rows = Vec::from_iter(data.rows.iter().map(|row| Row::new(row, &mut names)));
        let timeline = data.timeline.as_ref();
        let timeline = timeline.map(|timeline| Timeline::new(timeline, &mut names));
        Self {
            labels: data.labels.clone(),
            interim: data.interim,
            failure: data.failure.clone(),
            run: data.run.clone().map(Run::from),
            start_unix: data
                .start_unix_ns
                .map(|ns| (ns / NS_PER_S, (ns % NS_PER_S) as u32)),
            wall_ns: data.wall_ns,
            paused_ns: data.paused_ns,
            first_step: data.first_step,
            steps: data.steps,
            first_step_ns: data.first_step_ns,
            timed_steps: data.timed_steps.into(),
            skipped_steps: data.skipped_steps.into(),
            budget: data.budget.as_ref().map(Budget::new),
            devices: devices.collect(),
            tracks: tracks.collect(),
            kernel_names: names.into_list(),
            rows,
            errors: errors.collect(),
            limits_passed: data.limits_passed.clone(),
            timeline,
        }
    }
}

impl Profile {
    /// Makes its text shorter by about `bytes`, at the cost of the timeline's earliest part, or
    /// else of the times of single steps. False if only the rows' statistics are left.
    pub(crate) fn shed(&mut self, bytes: usize) -> bool {
        let timeline = self.timeline.as_mut();
        timeline.is_some_and(|timeline| timeline.shed(bytes))
            || self
                .rows
                .iter_mut()
                .fold(false, |any, row| row.shed_steps() | any)
    }

    pub(crate) fn read(self, file_bytes: u64) -> Checked<crate::Profile> {
        let devices = self.devices.into_iter().map(|used| {
            let (info, clock) = used.device.read()?;
            ensure(used.covered_ns <= Some(self.wall_ns), || {
                format!("`covered_ns` of {} is more than `wall_ns`", info.id())
            })?;
            Ok(DeviceData {
                info,
                clock,
                covered_ns: used.covered_ns,
                mark_cost_ns: used.mark_cost_ns,
                alignment_error_ns: used.alignment_error_ns,
            })
        });
        let tracks = self.tracks.into_iter().map(|track| TrackData {
            name: track.name,
            device: track.device,
            ordered_by_marks: track.ordered_by_marks,
            traced: track.traced,
            untraced_because: track.untraced_because,
        });
        let start_unix_ns = self
            .start_unix
            .map(|(s, ns)| s.saturating_mul(NS_PER_S).saturating_add(ns.into()));
        let window = self.first_step..self.first_step.saturating_add(self.steps);
        let names = Vec::from_iter(self.kernel_names.into_iter().map(Arc::from));
        let row_count = self.rows.len();
        let data = ProfileData {
            labels: self.labels,
            start_unix_ns,
            wall_ns: self.wall_ns,
            paused_ns: self.paused_ns,
            first_step: self.first_step,
            steps: self.steps,
            first_step_ns: self.first_step_ns,
            timed_steps: self.timed_steps.into(),
            skipped_steps: self.skipped_steps.into(),
            budget: self.budget.map(Budget::read).transpose()?,
            devices: devices.collect::<Checked<_>>()?,
            tracks: tracks.collect(),
            rows: self
                .rows
                .into_iter()
                .map(|row| row.read(window.clone(), &names))
                .collect::<Checked<_>>()?,
            errors: self
                .errors
                .into_iter()
                .map(
                    |Failure {
                         kind,
                         message,
                         count,
                     }| ErrorData {
                        kind: kind.and_then(|kind| ErrorKind::from_name(&kind).ok()),
                        message,
                        count,
                    },
                )
                .collect(),
            limits_passed: self.limits_passed,
            timeline: self
                .timeline
                .map(|timeline| timeline.read(row_count, &names))
                .transpose()?,
            interim: self.interim,
            failure: self.failure,
            run: self.run.map(Run::read),
        };
        check_links(&data, file_bytes)?;
        Ok(crate::Profile::new(data))
    }
}

/// Checks every index, and that a small file does not spell out into huge tables.
fn check_links(data: &ProfileData, file_bytes: u64) -> Checked<()> {
    let mut text_bytes = 0;
    let mut track_bytes = Vec::new();
    for track in &data.tracks {
        let device = data.devices.get(track.device);
        let device = device.ok_or_else(|| format!("the track {:?} has no device", track.name))?;
        track_bytes.push(track.name.len() + device.info.id().len());
        text_bytes += device.info.id().len() as u64;
    }
    let mut depth_and_bytes: Vec<(usize, usize)> = Vec::with_capacity(data.rows.len());
    for (index, row) in data.rows.iter().enumerate() {
        let name = &row.name;
        let root = track_bytes
            .get(row.track)
            .ok_or_else(|| format!("the region {name:?} has no track"))?;
        let fits_role = row.parent.is_none() && data.tracks[row.track].traced;
        ensure(row.role == Role::Region || fits_role, || {
            format!("{name:?} is no region, and no top row of a traced track")
        })?;
        let (depth, bytes) = match row.parent {
            None => (0, *root),
            Some(parent) if parent < index && data.rows[parent].track == row.track => {
                depth_and_bytes[parent]
            }
            Some(_) => {
                return Err(format!(
                    "the parent of {name:?} is no earlier row of its track"
                ));
            }
        };
        ensure(depth < MAX_REGION_DEPTH, || {
            format!("its regions are nested over {MAX_REGION_DEPTH} deep")
        })?;
        depth_and_bytes.push((depth + 1, bytes + name.len() + 1));
        // A table indents each level by two spaces.
        text_bytes += (bytes + name.len() + 2 * depth) as u64;
    }
    ensure(text_bytes <= SPELLED_BYTES.max(2 * file_bytes), || {
        let size = text_bytes >> 20;
        format!(
            "its regions are nested so deep that their paths come to {size} MiB, over the limit of 72 MiB"
        )
    })
}
