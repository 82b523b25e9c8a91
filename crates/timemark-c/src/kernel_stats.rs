use std::ffi::CString;

use timemark::KernelStats;

use crate::guard::{free, read, read_ns};
use crate::status::{Failure, Outcome};
use crate::text::{Text, c_string};

/// The runs of one kernel, in a region or in a benchmark. It owns its figures.
pub(crate) struct timemark_kernel_stats {
    stats: KernelStats,
    name: CString,
}

impl timemark_kernel_stats {
    pub(crate) fn at(kernels: Vec<KernelStats>, index: usize) -> Outcome<Self> {
        let absent = || Failure::misuse(format!("there is no kernel at {index}"));
        let stats = kernels.into_iter().nth(index).ok_or_else(absent)?;
        let name = c_string(stats.name());
        Ok(Self { stats, name })
    }
}

#[unsafe(no_mangle)]
extern "C" fn timemark_kernel_stats_name(stats: Option<&timemark_kernel_stats>) -> Text<'_> {
    read(stats, |this| Some((&this.name).into()))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_kernel_stats_calls(stats: Option<&timemark_kernel_stats>) -> u64 {
    read(stats, |this| Some(this.stats.calls()))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_kernel_stats_total_ns(stats: Option<&timemark_kernel_stats>) -> i64 {
    read_ns(stats, |this| Some(this.stats.total()))
}

#[unsafe(no_mangle)]
extern "C" fn timemark_kernel_stats_free(stats: Option<Box<timemark_kernel_stats>>) {
    free(stats);
}
