//! What a comparison keeps of one saved result: a reading for each of its cases.

use std::collections::BTreeSet;
use std::sync::Arc;

use timemark_core::{Clock, DeviceInfo};

use super::estimate::Estimate;
use crate::jobs::Identity;
use crate::labels::Labels;

/// One suite or profile.
pub(super) struct Process {
    pub(super) identity: Identity,
    pub(super) name: Arc<str>,
    pub(super) labels: Labels,
    pub(super) devices: Vec<DeviceInfo>,
    pub(super) readings: Vec<Reading>,
    /// `None` for a suite.
    pub(super) progress: Option<Progress>,
    /// The first error that it met.
    pub(super) error: Option<String>,
}

/// How far a profiled program came.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub(super) steps: u64,
    pub(super) open: u64,
    pub(super) pending: u64,
    pub(super) interim: bool,
    pub(super) timed_out: bool,
    pub(super) lost_device: bool,
}

impl Progress {
    /// How it failed to come to a good end, as what follows "a run".
    pub(super) fn ill_end(self) -> Option<&'static str> {
        let ends = [
            (self.lost_device, "lost its device"),
            (self.timed_out, "hung"),
            (self.interim, "had not ended"),
        ];
        ends.into_iter()
            .find_map(|(holds, end)| holds.then_some(end))
    }
}

/// One process's measurement of one case.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) name: String,
    pub(super) track: Option<String>,
    /// What identifies it within a process, beside its setting.
    pub(super) key: Vec<String>,
    pub(super) setting: Setting,
    /// Its place by time, if other cases of its process have its key and its setting.
    pub(super) repeat: Option<usize>,
    /// `None` if it has no time.
    pub(super) figures: Option<Figures>,
    /// The calls that its figures are of together: 1 for a benchmark.
    pub(super) calls: u64,
    pub(super) timed: u64,
    pub(super) lost: u64,
    pub(super) pending: u64,
    /// Whether sampling or the depth skipped calls.
    pub(super) sampled: bool,
    /// Whether it was called all through the steps. `None` if they are not on record.
    pub(super) recurs: Option<bool>,
    /// Whether most of its calls waited for the host.
    pub(super) launch_bound: bool,
    /// Whether its queue ran nothing: a benchmark then reads no longer than its bare marks.
    pub(super) no_work: bool,
    /// The share of its work that ran on other queues. A benchmark only tells that some did, as 1.
    pub(super) elsewhere: Option<f64>,
    pub(super) clock_mhz: Option<u32>,
    pub(super) shared: bool,
    pub(super) notes: Vec<String>,
}

/// The time of all a reading's calls, taken in three ways.
#[derive(Clone, Copy)]
pub(super) struct Figures {
    pub(super) mean: Estimate,
    /// With each call taken at the median, which rare long calls do not move.
    pub(super) median: Estimate,
    pub(super) busy: Option<Estimate>,
}

/// What two measurements must share to be compared.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Setting([String; 4]);

impl Setting {
    const NAMES: [&str; 4] = ["device", "clock", "cache mode", "method"];

    pub(super) fn new(
        devices: &[(&DeviceInfo, Clock)],
        any_device: bool,
        cache: &str,
        method: &str,
    ) -> Self {
        let models = devices.iter().filter(|_| !any_device);
        Self([
            listed(models.map(|(device, _)| model(device))),
            listed(devices.iter().map(|(_, clock)| clock.to_string())),
            cache.to_owned(),
            method.to_owned(),
        ])
    }

    pub(super) fn has_devices_of(&self, other: &Self) -> bool {
        self.0[0] == other.0[0]
    }

    pub(super) fn differences(&self, other: &Self) -> Vec<String> {
        let pairs = Self::NAMES.iter().zip(self.0.iter().zip(&other.0));
        let differing = pairs.filter(|(_, (ours, theirs))| ours != theirs);
        differing
            .map(|(what, (ours, theirs))| format!("the {what} differs ({ours}, against {theirs})"))
            .collect()
    }
}

/// A device counts by its model: another card of the same kind, under any index, will do.
pub(super) fn model(device: &DeviceInfo) -> String {
    let backend = device.id().split(':').next().unwrap_or_default();
    format!("{} through {backend}", device.name())
}

/// Each distinct item once, in order.
pub(super) fn listed(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(items)).join(" and ")
}
