use std::ffi::CString;

use timemark::RegionStats;

use crate::guard::{free, given, make, read, read_ns};
use crate::kernel_stats::timemark_kernel_stats;
use crate::text::{Text, c_string};

/// What became of one region's calls. It owns its figures, so it may outlive its profile. Always,
/// calls = timed + skipped + open + pending + lost, and the times come from the timed calls.
pub(crate) struct timemark_region_stats {
    stats: RegionStats,
    path: CString,
    name: CString,
}

impl From<RegionStats> for timemark_region_stats {
    fn from(stats: RegionStats) -> Self {
        Self {
            path: c_string(stats.path()),
            name: c_string(stats.name()),
            stats,
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_path(stats: Option<&timemark_region_stats>) -> Text<'_> {
    read(stats, |this| Some((&this.path).into()))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_name(stats: Option<&timemark_region_stats>) -> Text<'_> {
    read(stats, |this| Some((&this.name).into()))
}

/// How many ancestors it has.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_depth(stats: Option<&timemark_region_stats>) -> usize {
    read(stats, |this| Some(this.stats.depth()))
}

/// How often it was opened.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_calls(stats: Option<&timemark_region_stats>) -> u64 {
    read(stats, |this| Some(this.stats.calls()))
}

/// The calls that have a time.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_timed(stats: Option<&timemark_region_stats>) -> u64 {
    read(stats, |this| Some(this.stats.timed()))
}

/// The calls left untimed on purpose, as by sampling.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_skipped(stats: Option<&timemark_region_stats>) -> u64 {
    read(stats, |this| Some(this.stats.skipped()))
}

/// The calls that had not closed.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_open(stats: Option<&timemark_region_stats>) -> u64 {
    read(stats, |this| Some(this.stats.open()))
}

/// The calls that had closed, and that the device had not finished.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_pending(stats: Option<&timemark_region_stats>) -> u64 {
    read(stats, |this| Some(this.stats.pending()))
}

/// The calls that will never have a time.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_lost(stats: Option<&timemark_region_stats>) -> u64 {
    read(stats, |this| Some(this.stats.lost()))
}

/// The time of the timed calls, and of those that sampling skipped, taken at the mean.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_total_ns(stats: Option<&timemark_region_stats>) -> i64 {
    read_ns(stats, |this| this.stats.total())
}

/// Whether the total is an estimate.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_is_estimate(stats: Option<&timemark_region_stats>) -> bool {
    read(stats, |this| Some(this.stats.is_estimate()))
}

/// Whether the total lacks calls: lost, pending or open ones.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_is_partial(stats: Option<&timemark_region_stats>) -> bool {
    read(stats, |this| Some(this.stats.is_partial()))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_mean_ns(stats: Option<&timemark_region_stats>) -> i64 {
    read_ns(stats, |this| this.stats.mean())
}

#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_median_ns(stats: Option<&timemark_region_stats>) -> i64 {
    read_ns(stats, |this| this.stats.median())
}

/// The time that a `share` of the calls did not exceed: 0 is the shortest, and 1 the longest.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_quantile_ns(
    stats: Option<&timemark_region_stats>,
    share: f64,
) -> i64 {
    read_ns(stats, |this| this.stats.quantile(share))
}

/// The time that the device spent executing, where the vendor tells it.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_busy_ns(stats: Option<&timemark_region_stats>) -> i64 {
    read_ns(stats, |this| this.stats.busy())
}

/// The host's own time in the region.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_host_ns(stats: Option<&timemark_region_stats>) -> i64 {
    read_ns(stats, |this| this.stats.host())
}

/// The share of its span, from 0 to 1, in which the queue ran nothing.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_idle(stats: Option<&timemark_region_stats>) -> f64 {
    read(stats, |this| this.stats.idle())
}

/// The share of calls that closed on a queue that had run dry, and so measure the host.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_launch_bound(stats: Option<&timemark_region_stats>) -> f64 {
    read(stats, |this| this.stats.launch_bound())
}

/// The share of calls during which another queue of the device had a span.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_overlapped(stats: Option<&timemark_region_stats>) -> f64 {
    read(stats, |this| this.stats.overlapped())
}

/// The bytes that were added to it, as a double since a long run can pass 2^64.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_bytes(stats: Option<&timemark_region_stats>) -> f64 {
    read(stats, |this| Some(this.stats.bytes()? as f64))
}

/// A rate is on busy time where that is known, and else on the span.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_bytes_per_second(stats: Option<&timemark_region_stats>) -> f64 {
    read(stats, |this| this.stats.bytes_per_second())
}

/// The flops that were added to it.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_flops(stats: Option<&timemark_region_stats>) -> f64 {
    read(stats, |this| Some(this.stats.flops()? as f64))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_flops_per_second(stats: Option<&timemark_region_stats>) -> f64 {
    read(stats, |this| this.stats.flops_per_second())
}

/// The items that were added to it.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_items(stats: Option<&timemark_region_stats>) -> f64 {
    read(stats, |this| Some(this.stats.items()? as f64))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_items_per_second(stats: Option<&timemark_region_stats>) -> f64 {
    read(stats, |this| this.stats.items_per_second())
}

/// How many kernels it has by name, with `timemark_profiler_time_kernels`.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_kernel_count(stats: Option<&timemark_region_stats>) -> usize {
    read(stats, |this| Some(this.stats.kernels().len()))
}

/// The kernels come with the longest total first.
#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_kernel_at(
    stats: Option<&timemark_region_stats>,
    index: usize,
) -> Option<Box<timemark_kernel_stats>> {
    make(|| timemark_kernel_stats::at(given(stats)?.stats.kernels(), index))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_region_stats_free(stats: Option<Box<timemark_region_stats>>) {
    free(stats);
}
