use std::ffi::CString;

use timemark::BenchResult;

use crate::guard::{free, given, make, read, read_ns};
use crate::kernel_stats::timemark_kernel_stats;
use crate::text::{Text, c_string};

/// The device time of one piece of work, and how it was measured.
pub(crate) struct timemark_bench_result {
    pub(crate) result: BenchResult,
    line: CString,
    warnings: Vec<CString>,
}

impl From<BenchResult> for timemark_bench_result {
    fn from(result: BenchResult) -> Self {
        Self {
            line: c_string(&result),
            warnings: result.warnings().iter().map(c_string).collect(),
            result,
        }
    }
}

/// The result as one line, with no line end.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_line(result: Option<&timemark_bench_result>) -> Text<'_> {
    read(result, |this| Some((&this.line).into()))
}

/// The work's own time: the raw time less the floor.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_time_ns(result: Option<&timemark_bench_result>) -> i64 {
    read_ns(result, |this| Some(this.result.time()))
}

/// The mean sample less the floor: what each of many runs costs, the rare long ones included.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_mean_ns(result: Option<&timemark_bench_result>) -> i64 {
    read_ns(result, |this| Some(this.result.mean()))
}

/// The median sample as measured, the marks' cost included.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_raw_ns(result: Option<&timemark_bench_result>) -> i64 {
    read_ns(result, |this| Some(this.result.raw()))
}

/// What the marks add to a sample, where the device let it be measured.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_floor_ns(result: Option<&timemark_bench_result>) -> i64 {
    read_ns(result, |this| this.result.floor())
}

/// The error bar of the work's time, where there are enough samples for one.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_error_bar_ns(result: Option<&timemark_bench_result>) -> i64 {
    read_ns(result, |this| this.result.error_bar())
}

/// The median time spent executing, where the vendor tells it.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_busy_ns(result: Option<&timemark_bench_result>) -> i64 {
    read_ns(result, |this| this.result.busy())
}

/// The sample, as measured, that a `share` of the samples did not exceed.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_quantile_ns(
    result: Option<&timemark_bench_result>,
    share: f64,
) -> i64 {
    read_ns(result, |this| Some(this.result.quantile(share)))
}

/// How many valid samples were taken.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_samples(result: Option<&timemark_bench_result>) -> u64 {
    read(result, |this| Some(this.result.samples()))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_bytes_per_second(
    result: Option<&timemark_bench_result>,
) -> f64 {
    read(result, |this| this.result.bytes_per_second())
}

#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_flops_per_second(
    result: Option<&timemark_bench_result>,
) -> f64 {
    read(result, |this| this.result.flops_per_second())
}

/// Whether a gate kept the host's launch delay out of the samples.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_gated(result: Option<&timemark_bench_result>) -> bool {
    read(result, |this| Some(this.result.gated()))
}

/// How many kernels the work ran by name, with `timemark_bench_time_kernels`.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_kernel_count(result: Option<&timemark_bench_result>) -> usize {
    read(result, |this| Some(this.result.kernels().len()))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_kernel_at(
    result: Option<&timemark_bench_result>,
    index: usize,
) -> Option<Box<timemark_kernel_stats>> {
    make(|| timemark_kernel_stats::at(given(result)?.result.kernels(), index))
}

/// How many reasons there are to doubt the time.
#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_warning_count(result: Option<&timemark_bench_result>) -> usize {
    read(result, |this| Some(this.warnings.len()))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_warning_at(
    result: Option<&timemark_bench_result>,
    index: usize,
) -> Text<'_> {
    read(result, |this| Some(this.warnings.get(index)?.into()))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_bench_result_free(result: Option<Box<timemark_bench_result>>) {
    free(result);
}
