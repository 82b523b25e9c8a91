//! Benchmark results.

mod kernel_table;
mod method;
mod result;
mod saving;
mod suite;
mod table;
mod warning;

pub use method::{BenchMethod, BenchStop, CacheMode};
pub use result::BenchResult;
pub use suite::Suite;
pub use warning::BenchWarning;
