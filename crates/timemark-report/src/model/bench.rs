//! A benchmark's measurements.

use timemark_core::{Clock, DeviceInfo};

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
    /// The valid samples as measured, in any order. There must be at least one.
    pub samples_ns: Vec<u64>,
    /// The samples that were dropped as invalid.
    pub invalid_samples: u64,
    /// The median busy time, where the vendor tells.
    pub busy_ns: Option<u64>,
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
    /// Why sampling ended.
    pub stop: BenchStop,
    /// What the benchmark noticed. `NoFloor` and `InvalidSamples` are added from the fields above.
    pub warnings: Vec<BenchWarning>,
}

/// The time that two marks add to a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Floor {
    /// The estimate.
    pub ns: u64,
    /// Its error bar.
    pub error_ns: u64,
}
