use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::row::Row;
use super::timeline::Timeline;
use super::{Checked, Device, ensure};
use crate::file::MAX_BYTES;
use crate::labels::Labels;
use crate::raw::{DeviceData, ErrorData, MAX_REGION_DEPTH, ProfileData, TrackData};

const NS_PER_S: u64 = 1_000_000_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Profile {
    labels: Labels,
    /// Seconds and nanoseconds. As one number, a tool that reads numbers as doubles would round it.
    start_unix: Option<(u64, u32)>,
    wall_ns: u64,
    first_step: u64,
    steps: u64,
    devices: Vec<UsedDevice>,
    tracks: Vec<Track>,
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
}

#[derive(Serialize, Deserialize)]
struct Failure {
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
        });
        let errors = data.errors.iter().cloned();
        Self {
            labels: data.labels.clone(),
            start_unix: data
                .start_unix_ns
                .map(|ns| (ns / NS_PER_S, (ns % NS_PER_S) as u32)),
            wall_ns: data.wall_ns,
            first_step: data.first_step,
            steps: data.steps,
            devices: devices.collect(),
            tracks: tracks.collect(),
            rows: data.rows.iter().map(Row::from).collect(),
            errors: errors
                .map(|ErrorData { message, count, .. }| Failure { message, count })
                .collect(),
            limits_passed: data.limits_passed.clone(),
            timeline: data.timeline.as_ref().map(Timeline::from),
        }
    }
}

impl Profile {
    pub(crate) fn read(self) -> Checked<crate::Profile> {
        let devices = self.devices.into_iter().map(|used| {
            let (info, clock) = used.device.read()?;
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
        });
        let start_unix_ns = self
            .start_unix
            .map(|(s, ns)| s.saturating_mul(NS_PER_S).saturating_add(ns.into()));
        let window = self.first_step..self.first_step.saturating_add(self.steps);
        let row_count = self.rows.len();
        let data = ProfileData {
            labels: self.labels,
            start_unix_ns,
            wall_ns: self.wall_ns,
            first_step: self.first_step,
            steps: self.steps,
            devices: devices.collect::<Checked<_>>()?,
            tracks: tracks.collect(),
            rows: self
                .rows
                .into_iter()
                .map(|row| row.read(window.clone()))
                .collect::<Checked<_>>()?,
            errors: self
                .errors
                .into_iter()
                .map(|Failure { message, count }| ErrorData {
                    kind: None,
                    message,
                    count,
                })
                .collect(),
            limits_passed: self.limits_passed,
            timeline: self
                .timeline
                .map(|timeline| timeline.read(row_count))
                .transpose()?,
            interim: false,
        };
        check_links(&data)?;
        Ok(crate::Profile::new(data))
    }
}

/// Checks every index, and that a small file does not spell out into huge tables.
fn check_links(data: &ProfileData) -> Checked<()> {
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
        text_bytes += (bytes + name.len()) as u64;
    }
    ensure(text_bytes <= MAX_BYTES, || {
        "its paths are over 256 MiB together".to_owned()
    })
}
