use std::fmt;
use std::time::Duration;

use timemark_core::{Clock, Conditions, DeviceInfo};

use crate::file::Named;
use crate::model::bench::{is_uneven, mean_ns};
use crate::raw::{BenchData, Median, Scaled};
use crate::table::printable;
use crate::units::{counted, scaled};
use crate::{BenchMethod, BenchStop, BenchWarning, CacheMode, KernelStats};

/// The range of fewer samples holds the true median less than 9 times in 10.
const FEWEST_FOR_ERROR_BAR: u64 = 5;
/// Every short kernel is launched more slowly than it runs, which is no cause for a warning.
const NOTABLE_HOST_NS: u64 = 100_000;

/// The device time of one piece of work, and how it was measured. It displays as one line.
#[derive(Clone, PartialEq)]
pub struct BenchResult {
    pub(crate) data: BenchData,
    sorted_ns: Vec<u64>,
    pub(crate) median: Median,
}

#[doc(hidden)]
impl From<BenchData> for BenchResult {
    fn from(mut data: BenchData) -> Self {
        let mut sorted_ns = data.samples_ns.clone();
        sorted_ns.sort_unstable();
        let conditions = data.conditions.clone().unwrap_or_default();
        let uneven = is_uneven(&sorted_ns, data.tick_ns.unwrap_or(0));
        let median = Median::of_sorted(&sorted_ns).expect("a result has a sample");
        let implied = [
            (BenchWarning::HostBound, is_host_bound(&data, median.ns)),
            (BenchWarning::NoFloor, data.floor.is_none()),
            (BenchWarning::InvalidSamples, data.invalid_samples > 0),
            (BenchWarning::Uneven, uneven),
            (BenchWarning::Throttled, !conditions.throttles().is_empty()),
            (BenchWarning::Shared, conditions.other_processes() > Some(0)),
            (BenchWarning::NoKernelTimes, data.kernel_problem.is_some()),
        ];
        let implied = implied.into_iter().filter(|&(_, holds)| holds);
        data.warnings.extend(implied.map(|(warning, _)| warning));
        data.warnings.sort_unstable();
        data.warnings.dedup();
        Self {
            median,
            data,
            sorted_ns,
        }
    }
}

fn is_host_bound(data: &BenchData, raw_ns: u64) -> bool {
    data.host_ns.is_some_and(|host_ns| match data.method {
        BenchMethod::Gated => host_ns >= raw_ns.saturating_add(NOTABLE_HOST_NS),
        // The queue was nearly empty when the last launch came, and no wait had emptied it.
        _ => data.warnings.contains(&BenchWarning::QueueFull) && host_ns >= raw_ns - raw_ns / 20,
    })
}

impl BenchResult {
    /// The name that the benchmark was given.
    pub fn name(&self) -> &str {
        &self.data.name
    }

    /// Its parameters as names and values, in the order given.
    pub fn params(&self) -> impl Iterator<Item = (&str, &str)> {
        let params = self.data.params.iter();
        params.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The device that it ran on.
    pub fn device(&self) -> &DeviceInfo {
        &self.data.device
    }

    /// What the samples measure.
    pub fn clock(&self) -> Clock {
        self.data.clock
    }

    /// The work's own time: [`raw`](Self::raw) less the [`floor`](Self::floor).
    ///
    /// Work that is too short to tell from the floor reads as one tick of the device's clock.
    pub fn time(&self) -> Duration {
        self.less_floor(self.median.ns)
    }

    /// The mean sample less the floor: what each of many runs costs, the rare long ones included.
    pub fn mean(&self) -> Duration {
        self.less_floor(mean_ns(&self.sorted_ns))
    }

    /// The median sample as measured, the marks' cost included. Rank and compare by this.
    pub fn raw(&self) -> Duration {
        Duration::from_nanos(self.median.ns)
    }

    /// What the marks add to a sample, where the device let it be measured.
    pub fn floor(&self) -> Option<Duration> {
        self.data.floor.map(|floor| Duration::from_nanos(floor.ns))
    }

    /// The error bar of [`time`](Self::time): the median's 95% confidence interval and the floor's
    /// error together, and at least one tick. `None` under 5 samples, which give no interval.
    pub fn error_bar(&self) -> Option<Duration> {
        (self.samples() >= FEWEST_FOR_ERROR_BAR).then(|| self.least_error())
    }

    /// The [`error_bar`](Self::error_bar). Where there is none, it is no less than the time itself.
    pub fn error(&self) -> Duration {
        self.error_bar()
            .unwrap_or_else(|| self.least_error().max(self.time()))
    }

    /// Each valid sample as measured, the floor included, in the order taken. A file from before
    /// this method holds them in rising order.
    pub fn raw_samples(&self) -> impl ExactSizeIterator<Item = Duration> {
        let samples_ns = self.data.samples_ns.iter();
        samples_ns.map(|&ns| Duration::from_nanos(ns))
    }

    /// The sample, as measured, that a `share` of the samples did not exceed. A share of 0 or less
    /// gives the shortest, and 1 or more the longest.
    pub fn quantile(&self, share: f64) -> Duration {
        let samples = &self.sorted_ns;
        let rank = (share * samples.len() as f64).ceil() as usize;
        Duration::from_nanos(samples[rank.clamp(1, samples.len()) - 1])
    }

    /// Its title, with its cache mode where the modes are `mixed`.
    pub(crate) fn title_among(&self, mixed: bool) -> String {
        match mixed {
            true => format!("{} ({})", self.title(), self.cache()),
            false => self.title(),
        }
    }

    /// How many valid samples were taken.
    pub fn samples(&self) -> u64 {
        self.data.samples_ns.len() as u64
    }

    /// How many samples were dropped because their time could not be true.
    pub fn invalid_samples(&self) -> u64 {
        self.data.invalid_samples
    }

    /// The median time spent executing, with kernel times on or where the vendor tells it.
    pub fn busy(&self) -> Option<Duration> {
        self.data.busy_ns.map(Duration::from_nanos)
    }

    /// The median time that the host spent in the work, launching it or waiting. A loop runs no
    /// faster than this. `None` where the host is the device.
    pub fn host_time(&self) -> Option<Duration> {
        self.data.host_ns.map(Duration::from_nanos)
    }

    /// Whether work was found on other queues, and is in the time.
    pub fn all_queues(&self) -> bool {
        self.data.all_queues
    }

    /// What one run of the work executed, the longest first: the run with the median
    /// [`busy`](Self::busy) time. Empty without kernel times.
    pub fn kernels(&self) -> Vec<KernelStats> {
        self.data.kernels.stats()
    }

    /// Why there are no kernel times, if they were asked for and could not be had.
    pub fn kernel_problem(&self) -> Option<&str> {
        self.data.kernel_problem.as_deref()
    }

    /// The bytes that the work moves, if the benchmark was told.
    pub fn bytes(&self) -> Option<u64> {
        self.data.bytes
    }

    /// The work's floating-point operations, if the benchmark was told.
    pub fn flops(&self) -> Option<u64> {
        self.data.flops
    }

    /// [`bytes`](Self::bytes) over [`time`](Self::time). `None` if the time is within its error
    /// bar of zero.
    pub fn bytes_per_second(&self) -> Option<f64> {
        self.rate(self.data.bytes?)
    }

    /// [`flops`](Self::flops) over [`time`](Self::time). `None` if the time is within its error
    /// bar of zero.
    pub fn flops_per_second(&self) -> Option<f64> {
        self.rate(self.data.flops?)
    }

    /// Whether a gate kept the host's launch delay out of the samples.
    pub fn gated(&self) -> bool {
        self.data.method == BenchMethod::Gated
    }

    /// Whether the samples were gated, and if not, why.
    pub fn method(&self) -> BenchMethod {
        self.data.method
    }

    /// The state that the cache really had.
    pub fn cache(&self) -> CacheMode {
        self.data.cache
    }

    /// Whether the samples were taken under the work's own steady load, and not from rest.
    pub fn sustained(&self) -> bool {
        self.data.sustained
    }

    /// The worst that was seen while sampling: the lowest clock, every reason for throttling, and
    /// the most other processes. `None` where the backend cannot tell; CUDA needs feature `nvml`.
    ///
    /// It looks before and after the samples, and every 0.1 s between, and never sets a clock or a
    /// limit. A process that only holds a context counts as sharing the device.
    pub fn conditions(&self) -> Option<&Conditions> {
        self.data.conditions.as_ref()
    }

    /// Why sampling ended.
    pub fn stop(&self) -> BenchStop {
        self.data.stop
    }

    /// The reasons to doubt the time.
    pub fn warnings(&self) -> &[BenchWarning] {
        &self.data.warnings
    }

    /// The names of the warnings that a later release saved, and this one does not know.
    pub fn unknown_warnings(&self) -> &[String] {
        &self.data.unknown_warnings
    }

    /// Every warning in a few words, with this result's own figures.
    pub(crate) fn brief_warnings(&self) -> Vec<String> {
        let known = self.warnings().iter().map(|&warning| self.brief(warning));
        known.chain(self.unknown_warnings().to_vec()).collect()
    }

    fn brief(&self, warning: BenchWarning) -> String {
        let detail = match (warning, self.conditions()) {
            (BenchWarning::InvalidSamples, _) => {
                return counted(self.invalid_samples(), "invalid sample");
            }
            (BenchWarning::Uneven, _) => Some(format!("mean {}", Scaled(self.mean()))),
            (BenchWarning::NoKernelTimes, _) => self.data.kernel_problem.clone(),
            (BenchWarning::Throttled, Some(conditions)) => {
                let reasons = conditions.throttles().iter().map(ToString::to_string);
                Some(Vec::from_iter(reasons).join(" and "))
            }
            _ => None,
        };
        let detail = detail.map_or_else(String::new, |detail| format!(" ({detail})"));
        format!("{}{detail}", warning.brief())
    }

    /// The time, with its error bar where it has one.
    pub(crate) fn time_text(&self) -> String {
        match self.error_bar() {
            Some(error) => format!("{} +- {}", Scaled(self.time()), Scaled(error)),
            None => Scaled(self.time()).to_string(),
        }
    }

    pub(crate) fn method_text(&self) -> String {
        let load = if self.sustained() { ", sustained" } else { "" };
        let reach = if self.all_queues() {
            ", with other queues"
        } else {
            ""
        };
        format!("{}{reach}{load}", self.method())
    }

    /// The reason to stop as files name it.
    pub(crate) fn stop_name(&self) -> &str {
        (self.data.unknown_stop.as_deref()).unwrap_or(self.stop().name())
    }

    pub(crate) fn stop_text(&self) -> String {
        (self.data.unknown_stop.clone()).unwrap_or_else(|| self.stop().to_string())
    }

    pub(crate) fn clock_text(&self) -> Option<String> {
        Some(format!("{} MHz", self.conditions()?.clock_mhz()?))
    }

    pub(crate) fn tick_ns(&self) -> u64 {
        self.data.tick_ns.unwrap_or(0).max(1)
    }

    /// The name and the parameters: `saxpy n=1024`.
    pub(crate) fn title(&self) -> String {
        let params = self
            .params()
            .map(|(name, value)| format!(" {name}={value}"));
        format!("{}{}", self.name(), String::from_iter(params))
    }

    pub(crate) fn bandwidth_text(&self) -> Option<String> {
        let units = ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"];
        Some(scaled(self.bytes_per_second()?, &units))
    }

    pub(crate) fn compute_text(&self) -> Option<String> {
        let units = ["FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s"];
        Some(scaled(self.flops_per_second()?, &units))
    }

    fn rate(&self, amount: u64) -> Option<f64> {
        (self.time() > self.least_error()).then(|| amount as f64 / self.time().as_secs_f64())
    }

    fn less_floor(&self, ns: u64) -> Duration {
        let floor_ns = self.data.floor.map_or(0, |floor| floor.ns);
        Duration::from_nanos(ns.saturating_sub(floor_ns).max(self.tick_ns().min(ns)))
    }

    /// The error that the samples show, however few they are.
    fn least_error(&self) -> Duration {
        let floor_ns = self.data.floor.map_or(0, |floor| floor.error_ns);
        let both_ns = (self.median.error_ns() as f64).hypot(floor_ns as f64);
        Duration::from_nanos((both_ns.ceil() as u64).max(self.tick_ns()))
    }
}

impl fmt::Display for BenchResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = vec![format!("{}: {}", self.title(), self.time_text())];
        parts.extend(self.bandwidth_text());
        parts.extend(self.compute_text());
        parts.push(format!("raw {}", Scaled(self.raw())));
        parts.extend(self.busy().map(|busy| format!("busy {}", Scaled(busy))));
        let host_time = self.host_time().filter(|time| !time.is_zero());
        parts.extend(host_time.map(|time| format!("host {}", Scaled(time))));
        let samples = counted(self.samples(), "sample");
        parts.push(format!("{samples} ({})", self.stop_text()));
        parts.push(format!("{}, {} cache", self.method_text(), self.cache()));
        parts.push(format!("{} clock of {}", self.clock(), self.device()));
        parts.extend(self.clock_text());
        let warnings = self.brief_warnings().into_iter();
        parts.extend(warnings.map(|warning| format!("warning: {warning}")));
        f.write_str(&printable(&parts.join(", ")))
    }
}

impl fmt::Debug for BenchResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BenchResult({self})")
    }
}
