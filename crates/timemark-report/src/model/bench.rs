//! A benchmark's measurements.

use timemark_core::{Clock, Conditions, DeviceInfo};

use super::kernels::Kernels;
use crate::median::Median;
use crate::{BenchMethod, BenchStop, BenchWarning, CacheMode};

/// One measured case. `BenchResult::from` derives the statistics.
#[derive(Clone, Debug, PartialEq)]
pub struct BenchData {
    /// The user's name.
    pub name: String,
    /// The user's parameters, in the order given.
    pub params: Vec<(String, String)>,
    /// Where it ran.
    pub device: DeviceInfo,
    /// What the samples measure.
    pub clock: Clock,
    /// The valid samples as measured, in the order taken. There must be at least one.
    pub samples_ns: Vec<u64>,
    /// The samples that were dropped as invalid.
    pub invalid_samples: u64,
    /// The median busy time, where the vendor tells.
    pub busy_ns: Option<u64>,
    /// The median time that the host took to launch the work.
    pub host_ns: Option<u64>,
    /// Whether the samples hold work on other queues too.
    pub all_queues: bool,
    /// What one run executed: the run with the median busy time.
    pub kernels: Kernels,
    /// Why there are no kernel times, though they were asked for.
    pub kernel_problem: Option<String>,
    /// What the marks add to each sample.
    pub floor: Option<Floor>,
    /// The step of the device's clock.
    pub tick_ns: Option<u64>,
    /// The bytes that one run of the work moves.
    pub bytes: Option<u64>,
    /// The floating-point operations of one run of the work.
    pub flops: Option<u64>,
    /// Whether the samples were gated, and why not.
    pub method: BenchMethod,
    /// The cache's real state: warm where a flush was asked for and is impossible.
    pub cache: CacheMode,
    /// Whether the samples were taken under the work's own steady load.
    pub sustained: bool,
    /// The worst conditions seen while sampling.
    pub conditions: Option<Conditions>,
    /// Why sampling ended.
    pub stop: BenchStop,
    /// A later release's name for a reason that is `Other` to this one.
    pub unknown_stop: Option<String>,
    /// What the benchmark noticed. Those that follow from the fields above are added.
    pub warnings: Vec<BenchWarning>,
    /// The warnings of a later release, by their names in its file.
    pub unknown_warnings: Vec<String>,
}

/// In this many samples, the longest one is taken for an accident of the machine.
pub const SAMPLES_PER_STALL: usize = 1000;

/// Whether the mean of samples in rising order is over a fifth and a tick away from their median.
pub fn is_uneven(sorted_ns: &[u64], tick_ns: u64) -> bool {
    let kept = &sorted_ns[..sorted_ns.len() - sorted_ns.len() / SAMPLES_PER_STALL];
    Median::of_sorted(kept).is_some_and(|median| {
        mean_ns(kept).abs_diff(median.ns) > (median.ns / 5).saturating_add(tick_ns)
    })
}

pub(crate) fn mean_ns(samples_ns: &[u64]) -> u64 {
    let total_ns: u128 = samples_ns.iter().copied().map(u128::from).sum();
    (total_ns / samples_ns.len().max(1) as u128) as u64
}

/// The time that two marks add to a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Floor {
    /// The estimate.
    pub ns: u64,
    /// Its error bar.
    pub error_ns: u64,
}
