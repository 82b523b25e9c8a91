//! What a comparison keeps of one saved result: a reading for each of its cases.

use std::collections::BTreeSet;
use std::sync::Arc;

use timemark_core::{Clock, DeviceInfo};

use super::estimate::Estimate;
use crate::jobs::Identity;
use crate::labels::Labels;
use crate::raw::Kernels;

/// A kernel with a smaller share of a busy time is not kept, so that large jobs fit in memory.
const KEPT_SHARE: f64 = 0.005;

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
    /// Why its program failed.
    pub(super) failure: Option<String>,
}

/// How far a profiled program came.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub(super) steps: u64,
    /// Without what a tracer tells to be its own time, or the program's start.
    pub(super) wall_ns: u64,
    /// With marks, what the first step took beyond the mean of the others.
    pub(super) lead_in_ns: u64,
    /// The busy time that several top rows of a traced track count.
    pub(super) overlap_ns: u64,
    pub(super) open: u64,
    pub(super) pending: u64,
    pub(super) interim: bool,
    pub(super) timed_out: bool,
    pub(super) lost_device: bool,
}

impl Process {
    /// How it failed to come to a good end, as what follows "a run".
    pub(super) fn ill_end(&self) -> Option<&'static str> {
        let progress = self.progress?;
        let ends = [
            (progress.lost_device, "lost its device"),
            (progress.timed_out, "hung"),
            (self.failure.is_some(), "failed"),
            (progress.interim, "had not ended"),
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
    /// The share by which a budget's bursts may miss the run. It is no part of the `figures`, since
    /// the whole is timed in every step.
    pub(super) doubt: f64,
    /// Whether it was called all through the steps. `None` if they are not on record.
    pub(super) recurs: Option<bool>,
    /// The nearest region around it that has a time, as an index into its process's readings.
    pub(super) parent: Option<usize>,
    /// Whether it is the time of a traced track that is in no region.
    pub(super) is_outside: bool,
    /// The host's time that it goes with, as a share of its own.
    pub(super) host_share: f64,
    /// Its time over the wall time: 1 for a benchmark.
    pub(super) share_of_run: f64,
    /// Its kernels, each with its share of the busy time.
    pub(super) kernels: Vec<(Arc<str>, f64)>,
    /// Whether its queue ran nothing: a benchmark then reads no longer than its bare marks.
    pub(super) no_work: bool,
    /// The share of its work that ran on other queues. A benchmark only tells that some did, as 1.
    pub(super) elsewhere: Option<f64>,
    pub(super) clock_mhz: Option<u32>,
    pub(super) shared: bool,
    pub(super) notes: Vec<String>,
}

impl Reading {
    /// The device's own part of so much of its time.
    pub(super) fn device_ns(&self, ns: f64) -> f64 {
        ns * (1.0 - self.host_share).max(0.0)
    }
}

/// The time of all a reading's calls, taken in three ways.
#[derive(Clone, Copy)]
pub(super) struct Figures {
    pub(super) mean: Estimate,
    /// With each call taken at the median, which rare long calls do not move.
    pub(super) median: Estimate,
    pub(super) busy: Option<Estimate>,
}

impl Figures {
    /// With spans that are known no better than to a share of `doubt`. The more of a span is idle,
    /// the less its doubt says of the busy time.
    pub(super) fn doubted(self, doubt: f64) -> Self {
        let busy_share = |busy: Estimate| (busy.ns / self.mean.ns.max(1.0)).min(1.0);
        Self {
            mean: self.mean.doubted(doubt),
            median: self.median.doubted(doubt),
            busy: self.busy.map(|busy| busy.doubted(doubt * busy_share(busy))),
        }
    }
}

/// One of the [`Figures`].
pub(super) type Pick = fn(Figures) -> Option<Estimate>;

pub(super) const MEAN: Pick = |figures| Some(figures.mean);
pub(super) const MEDIAN: Pick = |figures| Some(figures.median);
pub(super) const BUSY: Pick = |figures| figures.busy;

pub(super) fn kernel_shares(kernels: &Kernels) -> Vec<(Arc<str>, f64)> {
    let all = kernels.named.values().chain([&kernels.rest]);
    let all_ns: f64 = all.map(|runs| runs.ns as f64).sum();
    let shares = (kernels.named.iter()).map(|(name, runs)| (name.clone(), runs.ns as f64 / all_ns));
    shares.filter(|&(_, share)| share >= KEPT_SHARE).collect()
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

    pub(super) fn differs_only_in_devices(&self, other: &Self) -> bool {
        self.0[1..] == other.0[1..]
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
